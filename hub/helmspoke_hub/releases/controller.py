"""Keeps each release, its agent and its status in step.

Each pass plans from one instant of the caches, with no I/O, and then carries the plan out.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from helmspoke_core import logs
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, Key, Ref
from helmspoke_core.api.status import READY, Condition, stored_condition
from helmspoke_core.assignment import Assign, Forget
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.queue import WorkQueue
from helmspoke_hub.assignment import output_copies as outputs
from helmspoke_hub.gate import dependencies
from helmspoke_hub.gate.poll_barrier import Looks
from helmspoke_hub.gate.release_state import Standing, standing_of, stored_ready, was_ready
from helmspoke_hub.releases import decide as verdict
from helmspoke_hub.releases import deletion as removal
from helmspoke_hub.releases import status
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.cache import Release, World
from helmspoke_hub.state.data_cache import Loading
from helmspoke_hub.writes.writer import Outdated, Writer

T = TypeVar("T")

_PATIENCE_SECONDS = 1
_PATIENCE_FOR_NO_NEWS = 4


@dataclass(frozen=True, slots=True)
class Plan:
    order: Assign | None
    copies: tuple[outputs.Copy, ...]
    status: Json | None
    answered: bool
    """Whether the agent has reported on this assignment."""
    absent: tuple[Ref, ...]
    """The optional inputs that an upgrade would go without."""


class Releases:
    def __init__(self, world: World, writer: Writer, looks: Looks) -> None:
        self._world = world
        self._writer = writer
        self._looks = looks
        self._cluster_of: dict[Key, str] = {}
        self._progressing_since: dict[Key, float] = {}
        self.queue = WorkQueue("HelmRelease", self._reconcile, limit=16)
        world.on_change(HELM_RELEASE, self.queue.add)

    async def _reconcile(self, key: Key) -> float | None:
        release = self._world.release(key)
        if release is None:
            self._forget(key)
            return None
        try:
            if not isinstance(release.parsed, str):
                self._cluster_of[key] = release.parsed.cluster
            with logs.tagged(release=key, cluster=self._cluster_of.get(key, "")):
                return await self._dispatch(release)
        except Loading:
            return None
        except Outdated:
            return 0.2

    async def _dispatch(self, release: Release) -> float | None:
        if not self._world.is_ours(release.meta):
            await self._hand_over(release)
            return None
        try:
            if not release.meta.deleting:
                return await self._apply(release, self._watch(release, self._plan))
            if self._writer.holds(release):
                live = await removal.read_live(self._world.kube, release)
                plan = self._watch(release, lambda _: removal.plan_removal(self._world, live))
                await removal.carry_out(self._world, self._writer, plan)
                return removal.RECHECK_SECONDS
        except Fault as fault:
            ready = Condition.not_ready(fault)
            kept = release.status.get("outputs")
            await self._writer.set_status(release, status.compose(release, ready, outputs=kept))
            return removal.RECHECK_SECONDS
        return None

    def _plan(self, release: Release) -> Plan:
        world, key = self._world, release.key
        world.status(release)
        standing = standing_of(world, key)
        ancestry = dependencies.ancestry_of(world, key)
        blocker = None
        if not standing.delivered or standing.awaiting_admission:
            blocker = dependencies.first_blocker(world, ancestry.ancestors)
        situation = verdict.Situation(
            key,
            release.spec.cluster,
            standing,
            ancestry.cycle,
            blocker or self._looks.awaited(key, standing.awaiting_admission, ancestry.ancestors),
            self._looks.due(key, standing),
            self._recalled(release, standing),
        )
        order = verdict.order_for(situation)
        upgrading = order and order.desired and standing.held and not standing.delivered
        absent = standing.assignment.absent if upgrading else ()
        return Plan(
            order, standing.copies, self._status(release, situation), standing.current, absent
        )

    def _recalled(self, release: Release, standing: Standing) -> Condition | None:
        ready = stored_ready(self._world, release)
        outdated = (
            ready and ready.holds and not was_ready(self._world, release, standing.assignment)
        )
        return None if outdated else ready

    def _status(self, release: Release, situation: verdict.Situation) -> Json | None:
        if (ready := verdict.readiness(situation)) is None:
            return None
        standing, assignment = situation.standing, situation.standing.assignment
        stale = dependencies.stale_inputs(self._world, assignment.producers)
        still_ready = standing.findings is None and was_ready(self._world, release, assignment)
        awaited = ready.reason == Reason.OUTPUTS_PENDING
        waiting = ready.reason == Reason.DEPENDENCY_NOT_READY and situation.blocker
        return status.compose(
            release,
            ready,
            standing.findings,
            others=[stale] if stale else [],
            outputs=[copy.status(awaited=awaited).as_json() for copy in standing.copies],
            readyDigest=(ready.holds or still_ready) and assignment.stamp.desired,
            waitingFor=waiting and str(waiting.ref),
        )

    async def _apply(self, release: Release, plan: Plan) -> float | None:
        """Each step that writes changes what the plan read, and so brings another pass."""
        link = self._world.links[release.spec.cluster]
        assigning = plan.order is not None and link.session is not None
        # One that has a history came from another installation, or from a backup.
        if (assigning or "history" in release.status) and not self._writer.holds(release):
            await self._writer.set_finalizer(release, True)
            return None
        await removal.check_not_swept_up(self._world.kube, plan.absent)
        link.offer(release.key, plan.order)
        due = [copy for copy in plan.copies if copy.due]
        if due and not outputs.conflict_among(plan.copies):
            await outputs.write_copies(self._world, due)
            return None
        if patience := self._patience(release, plan):
            return patience
        if plan.status is not None:
            stale = outputs.stale_copies(release, keep=plan.copies)
            await outputs.delete_copies(self._world, release.key, stale)
            await self._writer.set_status(release, plan.status)
        return None

    def _patience(self, release: Release, plan: Plan) -> float:
        """How long "Progressing" may go unwritten, as the result often follows at once.

        Only while status is of an older generation, which says the same to kubectl and kstatus.
        """
        ready = stored_condition(plan.status or {}, READY)
        outdated = release.status.get("observedGeneration") != release.meta.generation
        if not (outdated and ready and ready.reason == Reason.PROGRESSING):
            self._progressing_since.pop(release.key, None)
            return 0
        since = self._progressing_since.setdefault(release.key, time.monotonic())
        patience = _PATIENCE_SECONDS if plan.answered else _PATIENCE_FOR_NO_NEWS
        return max(since + patience - time.monotonic(), 0)

    async def _hand_over(self, release: Release) -> None:
        """Let go of a release that another installation has, and leave it running."""
        if isinstance(release.parsed, str):
            return
        link = self._world.links[release.spec.cluster]
        held, presence = self._watch(release, lambda r: (link.stamp(r.key), link.presence))
        link.offer(release.key, held and Forget(release.key, release.meta.uid, handover=True))
        if presence is Presence.OFFLINE or (presence is Presence.ONLINE and not held):
            await self._writer.set_finalizer(release, False)

    def _watch(self, release: Release, compute: Callable[[Release], T]) -> T:
        wake = partial(self.queue.add, release.key)
        return self._world.tracker.watch(("plan", release.key), lambda: compute(release), wake)

    def _forget(self, key: Key) -> None:
        self._world.tracker.forget(("plan", key))
        self._looks.forget(key)
        self._progressing_since.pop(key, None)
        if cluster := self._cluster_of.pop(key, None):
            self._world.links[cluster].discard(key)
