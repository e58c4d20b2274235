"""Wakes a release when a ConfigMap or Secret that it reads changes, or one of its records."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from helmspoke_agent.cluster.kind_watches import KindWatches, Listener, Subject
from helmspoke_agent.cluster.paced_call import PacedCall
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import DATA_KINDS, SECRET, Key
from helmspoke_core.kube.client import Kube

RECORDS = "records"


class Watched(NamedTuple):
    """An object that a release subscribes to, or all the records of a Helm release."""

    kind: str
    """`ConfigMap`, `Secret`, or `RECORDS` for a Helm release's history and owner record."""
    key: Key
    is_output: bool = False

    def subjects(self) -> Iterator[Subject]:
        if self.kind != RECORDS:
            yield Subject.of(DATA_KINDS[self.kind], self.key)
            return
        for kind in DATA_KINDS.values():
            for part in RecordVersions._fields:
                yield Subject.records_of(kind, part, self.key)


class RecordVersions(NamedTuple):
    """The resourceVersion of a release's owner record, and the newest one in its Helm history.

    They are kept apart because the two are read at different moments.
    """

    owner: int = 0
    history: int = 0

    def merged(self, other: "RecordVersions") -> "RecordVersions":
        return RecordVersions(*map(max, self, other))

    def exceed(self, other: "RecordVersions") -> bool:
        """Whether either version is newer than the one in `other`."""
        return self.merged(other) != other


class ObjectWatches:
    """The ConfigMaps, Secrets and records that each release has subscribed to."""

    def __init__(
        self,
        watches: KindWatches,
        wake: Callable[[Key], None],
        records_changed: Callable[[Key, RecordVersions], None],
        output_changed: Callable[[Key], None],
    ) -> None:
        """`wake` is called for any change that the other two are not.

        `records_changed` is for a record in a Secret, and `output_changed` for an object that is an
        output of the release and nothing else to it. That call is paced, because it leads to reads,
        and an operator may write an output many times a second.
        """
        self._watches = watches
        self._wake = wake
        self._records_changed = records_changed
        self._output_changed = output_changed
        self._listeners: dict[Key, Listener] = {}
        self._outputs: dict[Key, set[Subject]] = {}
        self._paced: dict[Key, PacedCall] = {}

    def subscribe(
        self, release: Key, watched: Iterable[Watched], account: Kube | None = None
    ) -> None:
        """Replace what a release watches. Call this before reading, so that no change is missed."""
        listener = self._listeners.pop(release, None) or partial(self._changed, release)
        outputs, others = set[Subject](), set[Subject]()
        for each in watched:
            (outputs if each.is_output else others).update(each.subjects())
        self._outputs.pop(release, None)
        paced = self._paced.pop(release, None)
        if outputs := outputs - others:
            self._outputs[release] = outputs
            self._paced[release] = paced or PacedCall(partial(self._output_changed, release))
        if subjects := outputs | others:
            self._listeners[release] = listener
        self._watches.subscribe(listener, subjects, account)

    def history_changed(self, helm_release: Key) -> None:
        """Wake the releases of a history that is kept in SQL, where no watch can see it."""
        self._watches.notify(Subject.records_of(SECRET, "history", helm_release), None)

    def _changed(self, release: Key, subject: Subject, metadata: Json | None) -> None:
        part, is_record, _ = subject.name.partition("/")
        if metadata and is_record and subject.kind == SECRET:
            versions = RecordVersions(**{part: int(metadata["resourceVersion"])})
            self._records_changed(release, versions)
        elif subject in self._outputs.get(release, ()):
            self._paced[release]()
        else:
            self._wake(release)
