"""Wakes a release when a ConfigMap or Secret that it cares about changes.

Two watches on metadata serve all releases, and hold no object: each pass reads what it needs.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from helmspoke_core.api.kinds import DATA_KINDS, Key, Meta
from helmspoke_core.api.names import OWNER_RECORD_PREFIX
from helmspoke_core.kube.client import Kube
from helmspoke_core.kube.watch import follow_changes

RECORDS = "records"


class Watched(NamedTuple):
    kind: str
    """`ConfigMap`, `Secret`, or `RECORDS` for a Helm release's history and owner record."""
    key: Key


class RecordVersions(NamedTuple):
    """The newest resourceVersions among a release's records. The two are not read at once."""

    owner: int = 0
    history: int = 0

    def merged(self, other: "RecordVersions") -> "RecordVersions":
        return RecordVersions(*map(max, self, other))

    def exceed(self, other: "RecordVersions") -> bool:
        return self.merged(other) != other


class ObjectWatches:
    def __init__(
        self,
        kube: Kube,
        wake: Callable[[Key], None],
        recorded: Callable[[Key, RecordVersions], None],
    ) -> None:
        """`recorded` hears of a change to a record in a Secret."""
        self._recorded = recorded
        self._kube = kube
        self._wake = wake
        self._subjects: dict[Key, set[Watched]] = {}
        self._releases: dict[Watched, set[Key]] = {}

    def subscribe(self, release: Key, subjects: Iterable[Watched]) -> None:
        """Replace a release's subjects. Do it before reading them, so no change is missed."""
        before, after = self._subjects.pop(release, set()), set(subjects)
        if after:
            self._subjects[release] = after
        for subject in after - before:
            self._releases.setdefault(subject, set()).add(release)
        for subject in before - after:
            self._releases[subject].remove(release)
            if not self._releases[subject]:
                del self._releases[subject]

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for name, kind in DATA_KINDS.items():
                changed = partial(self._changed, name)
                tasks.create_task(
                    follow_changes(self._kube, kind, changed=changed, missed=self._wake_all)
                )

    def history_changed(self, helm_release: Key) -> None:
        for release in self._releases.get(Watched(RECORDS, helm_release), ()):
            self._wake(release)

    def _changed(self, kind: str, meta: Meta, deleted: bool) -> None:
        """Anyone may put Helm's labels on an input, so an object can be both things at once."""
        for release in self._releases.get(Watched(kind, meta.key), ()):
            self._wake(release)
        for part, helm_release in _as_record(meta):
            for release in self._releases.get(Watched(RECORDS, helm_release), ()):
                if kind == "Secret":
                    self._recorded(release, RecordVersions(**{part: int(meta.resource_version)}))
                else:
                    self._wake(release)

    def _wake_all(self) -> None:
        for release in self._subjects:
            self._wake(release)


def _as_record(meta: Meta) -> Iterator[tuple[str, Key]]:
    """Whose `history` or `owner` record an object may be."""
    namespace, name = meta.key
    if meta.labels.get("owner") == "helm" and "name" in meta.labels:
        yield "history", Key(namespace, meta.labels["name"])
    if name.startswith(OWNER_RECORD_PREFIX):
        yield "owner", Key(namespace, name.removeprefix(OWNER_RECORD_PREFIX))
