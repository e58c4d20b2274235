"""Keeps the verdicts on a release's objects up to date, by reading those that a watch names."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping

from helmspoke_agent.cluster.kind_watches import KindWatches, Subject
from helmspoke_agent.cluster.target import Target
from helmspoke_agent.health.expected import Leeway
from helmspoke_agent.health.expressions import Judge
from helmspoke_agent.health.live_object import LiveObject
from helmspoke_agent.health.verdict import State
from helmspoke_agent.redaction.secrets import without_text
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Kind
from helmspoke_core.backoff import backoff
from helmspoke_core.faults import UserError
from helmspoke_helm.manifests import ObjectRef

log = logging.getLogger(__name__)

_READERS = 3
"""Half of a release's requests at once, so that its actions go on while its objects are read."""
_LONGEST_RETRY_SECONDS = 30
_UNEXPECTED = "the agent met an unexpected error: see its log"


class Tracker:
    """The objects of one release. Its owner calls `refresh` whenever the tracker calls `wake`."""

    def __init__(
        self, target: Target, judge: Judge, watches: KindWatches, wake: Callable[[], None]
    ) -> None:
        self._target = target
        self._judge = judge
        self._watches = watches
        self._wake = wake
        self._objects: dict[ObjectRef, LiveObject] = {}
        self._by_subject: dict[Subject, tuple[LiveObject, ...]] = {}
        self._changed: set[LiveObject] = set()
        self._to_retry: set[LiveObject] = set()
        self._reading: set[LiveObject] = set()
        self._retries = 0
        self._round = self._round_read = 0

    def __iter__(self) -> Iterator[LiveObject]:
        return iter(self._objects.values())

    @property
    def has_read(self) -> bool:
        """Whether a refresh has tried every object since the last call of `track` or `read_all`."""
        return self._round_read == self._round

    def known_as_own(self) -> frozenset[ObjectRef]:
        """The objects that were read as the release's, and whose watch has seen no change since."""
        unsure = self._changed | self._to_retry | self._reading
        return frozenset(
            each.ref
            for each in self
            if each.was_found_owned and each not in unsure
            if each.kind and self._watches.is_watched(Subject.of(each.kind, each.ref.key))
        )

    def track(self, expected: Mapping[ObjectRef, Leeway]) -> None:
        """Follow these objects from now on, and read each of them."""
        before = self._objects
        self._objects = {
            ref: before.get(ref) or LiveObject(ref, leeway, self._judge)
            for ref, leeway in expected.items()
        }
        for ref, each in self._objects.items():
            each.leeway = expected[ref]
        self._changed, self._to_retry = set(), set()
        self._subscribe()
        self.read_all()

    def read_all(self) -> None:
        self._round += 1
        for each in self:
            each.pod_changed(None)
        self._changed.update(self)
        self._wake()

    def close(self) -> None:
        self._objects, self._changed, self._to_retry = {}, set(), set()
        self._subscribe()

    @property
    def has_work(self) -> bool:
        return bool(self._changed or self._to_retry) or not self.has_read

    async def refresh(self) -> float | None:
        """Read what has changed. Returns the seconds after which some object needs another read."""
        this_round, due = self._round, self._changed | self._to_retry
        self._changed, self._to_retry, self._reading = set(), set(), due
        _, failed = await self._discover([each for each in due if not each.kind], afresh=False)
        await self._read(due - failed)
        lost = [each for each in due if each.was_not_found and not each.error]
        moved, _ = await self._discover(lost, afresh=True)
        await self._read(moved)
        self._round_read, self._reading = this_round, set()
        self._to_retry = {each for each in due if self._follows(each) and _needs_retry(each)}
        self._retries = self._retries + 1 if self._to_retry else 0
        if not self._to_retry:
            return None
        return backoff(self._retries - 1, first=0.5, cap=_LONGEST_RETRY_SECONDS)

    def _follows(self, each: LiveObject) -> bool:
        return self._objects.get(each.ref) is each

    async def _read(self, due: Iterable[LiveObject]) -> None:
        pending = filter(self._follows, due)

        async def reader() -> None:
            for each in pending:
                try:
                    await each.read(self._target, self._judge)
                except Exception as error:  # One object must not hide the others.
                    _note_failure(each, error)

        async with asyncio.TaskGroup() as readers:
            for _ in range(_READERS):
                readers.create_task(reader())

    async def _discover(
        self, objects: list[LiveObject], *, afresh: bool
    ) -> tuple[set[LiveObject], set[LiveObject]]:
        """Find and watch the objects' kinds. Returns those that changed, and those that failed.

        An object that is not found may be of an API version that the cluster no longer serves.
        """
        discovery = self._target.cluster.discovery
        find = discovery.kind_in_any_version if afresh else discovery.kind
        kinds: dict[tuple[str, str], Kind | Exception | None] = {}
        for name in {each.ref[:2] for each in objects}:
            try:
                kinds[name] = await find(*name)
            except Exception as error:  # One API can be down while the others work.
                kinds[name] = error
        moved, failed = set(), set()
        for each in objects:
            if isinstance(kind := kinds[each.ref[:2]], Exception):
                _note_failure(each, kind)
                failed.add(each)
            elif kind != each.kind:
                each.kind = kind
                moved.add(each)
        if moved:
            self._subscribe()
        return moved, failed

    def _subscribe(self) -> None:
        self._by_subject = {}
        for each in self:
            for subject in each.subjects():
                self._by_subject[subject] = (*self._by_subject.get(subject, ()), each)
        self._watches.subscribe(self._on_change, self._by_subject, self._target.kube)

    def _on_change(self, subject: Subject, metadata: Json | None) -> None:
        for each in self._by_subject.get(subject, ()):
            if subject.kind != each.kind:
                each.pod_changed(metadata["name"] if metadata else None)
            elif each.job:
                each.job.note_event(metadata)
            self._changed.add(each)
        self._wake()


def _note_failure(each: LiveObject, error: Exception) -> None:
    text = str(error) if isinstance(error, UserError) else _UNEXPECTED
    if text is _UNEXPECTED and each.error != text:
        log.error("unexpected %s", without_text(error))
    each.read_failed(text)


def _needs_retry(each: LiveObject) -> bool:
    """Whether the verdict can change with no event, as when a right is granted."""
    forbidden = each.verdict is not None and each.verdict.state is State.FORBIDDEN
    return bool(each.error) or forbidden or each.kind is None or each.changes_with_time
