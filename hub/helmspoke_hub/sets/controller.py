"""Keeps each set, its children and its status in step.

A pass goes over all of a set's clusters, so passes are spaced: however many children change
meanwhile, they bring one pass and at most one write of status.
"""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from helmspoke_core import logs
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, Key, Ref
from helmspoke_core.api.names import RELEASE_LABEL
from helmspoke_core.api.release_set import Counts, SetSpec, SetStatus
from helmspoke_core.api.status import Condition
from helmspoke_core.faults import Fault
from helmspoke_core.queue import WorkQueue
from helmspoke_hub.gate.poll_barrier import Looks
from helmspoke_hub.releases.deletion import RECHECK_SECONDS, confirm_deletion, is_swept_up
from helmspoke_hub.set_revisions import store
from helmspoke_hub.sets import apply as writes
from helmspoke_hub.sets import deletion
from helmspoke_hub.sets import status as summary
from helmspoke_hub.sets.plan import survey
from helmspoke_hub.sets.progress import Memory
from helmspoke_hub.state.cache import ReleaseSet, World
from helmspoke_hub.state.data_cache import Loading
from helmspoke_hub.writes.writer import Outdated, Writer

T = TypeVar("T")

_LEAST_PAUSE, _MOST_PAUSE = 0.05, 3
_PAUSE_PER_SECOND_OF_WORK = 10
_SECONDS_BETWEEN_COUNTS = 1


class Sets:
    def __init__(self, world: World, writer: Writer, looks: Looks) -> None:
        self._world = world
        self._writer = writer
        self._looks = looks
        self._memories: dict[Key, Memory] = {}
        self._orphaning: dict[Key, str] = {}  # The UID of each set that leaves its children.
        self.queue = WorkQueue("HelmReleaseSet", self._reconcile)
        world.on_change(HELM_RELEASE_SET, self._changed)

    def _changed(self, key: Key) -> None:
        if (parent := self._world.release_set(key)) and deletion.is_orphaning(parent.meta):
            self._orphaning[key] = parent.meta.uid
        self.queue.add(key)

    async def _reconcile(self, key: Key) -> float | None:
        if memory := self._memories.get(key):
            await asyncio.sleep(memory.next_pass - time.monotonic())
        if (parent := self._world.release_set(key)) is None:
            self._forget(key)
            return None
        try:
            with logs.tagged(set=key):
                return await self._dispatch(parent)
        except Loading:
            return None
        except Outdated:
            return 0.2

    async def _dispatch(self, parent: ReleaseSet) -> float | None:
        if not self._world.is_ours(parent.meta):
            await self._hand_over(parent)
            return None
        if parent.key not in self._memories:
            self._memories[parent.key] = Memory.recalling(SetStatus.model_validate(parent.status))
        try:
            if parent.meta.deleting:
                return await self._delete(parent) if self._writer.holds(parent) else None
            if not self._writer.holds(parent):
                await self._writer.set_finalizer(parent, True)
                return 0
            return await self._roll_out(parent, self._memories[parent.key])
        except Fault as fault:
            self._world.board.post(parent.key, None)
            await self._say(parent, Condition.not_ready(fault))
            return RECHECK_SECONDS

    async def _roll_out(self, parent: ReleaseSet, memory: Memory) -> float | None:
        world, key = self._world, parent.key
        found = self._watch(key, partial(survey, world, self._looks, parent, memory, time.time()))
        world.board.post(key, found.posting)
        if found.unsaved:
            await store.save(world, key, found.unsaved)
            return _LEAST_PAUSE
        # Status comes first. A new hub would move a child back from a revision that status doesn't
        # name, and would not know that a relabel has reopened a wave.
        is_new = any(found.status.get(f) != parent.status.get(f) for f in ("revision", "wave"))
        if is_new:
            await self._writer.set_status(parent, found.status)
        if await writes.carry_out(world, memory, found.steps):
            return 0
        later = [] if is_new else await self._report(parent, memory, found.status)
        if found.in_use != memory.kept and not found.steps:
            await store.collect(world, key, found.in_use)
            memory.kept = found.in_use
        times = [found.wake_at, *(each.until for each in memory.rejections.values())]
        delays = [when - time.time() for when in times if when and when > time.time() - 1]
        delays += [RECHECK_SECONDS] if found.steps else []
        return min([*delays, *later], default=None)

    async def _report(self, parent: ReleaseSet, memory: Memory, status: Json) -> list[float]:
        """Write status, unless only counts have changed and it is too soon. Then says how long."""
        if status == parent.status:
            return []
        wait = memory.next_status - time.monotonic()
        if wait > 0 and _gist(status) == _gist(parent.status):
            return [wait]
        await self._writer.set_status(parent, status)
        memory.next_status = time.monotonic() + _SECONDS_BETWEEN_COUNTS
        return []

    async def _delete(self, cached: ReleaseSet) -> float | None:
        world, key = self._world, cached.key
        parent = await confirm_deletion(world.kube, cached, SetSpec)
        orphaning = (
            deletion.is_orphaning(parent.meta) or self._orphaning.get(key) == parent.meta.uid
        )
        if not (orphaning or await is_swept_up(world.kube, parent)):
            remains = self._watch(key, partial(deletion.remains_of, world, key))
            world.board.post(key, remains.posting)
            if not remains.dependent:
                await deletion.delete_children(world, parent, remains.children)
            if remains.children or await deletion.has_children(world.kube, key):
                waiting_for = {"waitingFor": str(remains.dependent)} if remains.dependent else {}
                await self._say(parent, remains.ready, waiting_for)
                return RECHECK_SECONDS
            await store.collect(world, key, ())
        await self._writer.set_finalizer(parent, False)
        return None

    async def _hand_over(self, parent: ReleaseSet) -> None:
        """The children follow the set's label, even if no installation watches that one yet."""
        self._forget(parent.key)
        if not self._writer.holds(parent):
            return
        label = parent.meta.labels.get(RELEASE_LABEL)
        for key in list(self._world.children(parent.key).values()):
            child = self._world.release(key)
            if child and child.meta.labels.get(RELEASE_LABEL) != label:
                changes = {"metadata": {"labels": {RELEASE_LABEL: label}}}
                await self._world.kube.patch(HELM_RELEASE, key, changes)
        await self._writer.set_finalizer(parent, False)

    async def _say(self, parent: ReleaseSet, ready: Condition, more: Json | None = None) -> None:
        """Replace readiness, and keep the rollout's progress."""
        kept = {name: value for name, value in parent.status.items() if name != "waitingFor"}
        status = summary.with_readiness(parent, kept | (more or {}), ready)
        await self._writer.set_status(parent, status)

    def _watch(self, key: Key, compute: Callable[[], T]) -> T:
        def wake() -> None:
            self._world.board.doubt(key)
            self.queue.add(key)

        started = time.monotonic()
        try:
            return self._world.tracker.watch(("set", key), compute, wake)
        finally:
            pause = (time.monotonic() - started) * _PAUSE_PER_SECOND_OF_WORK
            pause = min(max(pause, _LEAST_PAUSE), _MOST_PAUSE)
            self._memories[key].next_pass = time.monotonic() + pause

    def _forget(self, key: Key) -> None:
        self._world.tracker.forget(("set", key))
        self._world.board.post(key, None)
        self._looks.forget(Ref(HELM_RELEASE_SET.name, key))
        self._memories.pop(key, None)
        self._orphaning.pop(key, None)


def _gist(status: Json) -> object:
    """What can't wait: the rollout's progress, which a new hub needs, and the verdict."""
    rest = {k: v for k, v in status.items() if k not in Counts.model_fields and k != "failures"}
    waves = [(wave["name"], wave["state"]) for wave in status.get("waves", ())]
    conditions = [(c["status"], c["reason"]) for c in status.get("conditions", ())]
    return rest | {"waves": waves, "conditions": conditions}
