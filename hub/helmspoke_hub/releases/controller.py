"""The HelmRelease controller: it applies the decisions about each release.

It sends orders to the release's agent, makes poll requests, and writes output copies, status and
the finalizer.
"""

import asyncio
import time
from collections.abc import Mapping

from helmspoke_core.api.kinds import HELM_RELEASE, TARGET_CLUSTER, Key, Ref
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.api.status import HEALTHY, READY, Condition, stored_condition
from helmspoke_core.faults import Fault, Reason
from helmspoke_hub.assignment.output_copies import conflict_among, stale_copies
from helmspoke_hub.reconcile import live_checks
from helmspoke_hub.reconcile.approvals import delete_approvals, retire
from helmspoke_hub.reconcile.controller import RECHECK_SECONDS, FinalizingController
from helmspoke_hub.releases import status
from helmspoke_hub.releases.deletion import LiveRead, plan_deletion
from helmspoke_hub.releases.first_round import FirstRound
from helmspoke_hub.releases.output_writes import delete_copies, write_copies
from helmspoke_hub.releases.plan import ReleaseDecision, plan_handover, plan_release
from helmspoke_hub.state.hub_state import HubState
from helmspoke_hub.state.objects import Release
from helmspoke_hub.writes.writer import Notice, Outdated, ResourceWriter

_DELAY_AFTER_REPORT_SECONDS = 1
_DELAY_BEFORE_REPORT_SECONDS = 4


class HelmReleaseController(FinalizingController[ReleaseSpec]):
    """Keeps each release's agent, output copies and status up to date."""

    def __init__(self, state: HubState, writer: ResourceWriter) -> None:
        # A write wakes its own release. The repeat finds the status and the report still unpacked.
        super().__init__(state, writer, HELM_RELEASE, limit=16, repeats=1)
        self._cluster_of: dict[Key, str] = {}  # Kept to clean up after the release is deleted.
        self._progressing_since: dict[Key, float] = {}
        self._first_round = FirstRound(self.queue)
        state.objects.on_status(TARGET_CLUSTER, self._first_round.hurry_cluster)

    async def run(self) -> None:
        """Reconcile releases. Of those that the hub found at its start, the pressing come first."""
        for release in self._state.view.all(HELM_RELEASE):
            self._note_cluster(release)
        self._first_round.hold_back(self._state.view)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.queue.run())
            await self._first_round.run(self._state.agents.backlog)

    def _log_tags(self, release: Release) -> Mapping[str, object]:
        cluster = self._state.view.cluster_of(release.key) or self._cluster_of.get(release.key, "")
        return {"release": release.key, "cluster": cluster}

    async def _reconcile(self, release: Release) -> float | None:
        self._note_cluster(release)
        self._first_round.note_checked(release.key)
        return await super()._reconcile(release)

    def _note_cluster(self, release: Release) -> None:
        if not isinstance(release.parsed, str):
            self._cluster_of[release.key] = release.parsed.cluster

    def _hurry(self, dependency: Key) -> None:
        """Take a release, and its agent's reports, out of the backlog: a change waits for them."""
        self._first_round.hurry([dependency])
        if cluster := self._cluster_of.get(dependency):
            self._state.agents[cluster].hurry()

    async def _reconcile_live(self, release: Release) -> float | None:
        """It can stop after any write: the write changes what was read, which wakes it again."""
        state, writer = self._state, self._writer
        decision = self._decide(release.key, lambda view: plan_release(view, release, time.time()))
        if decision.polls:
            state.polls.request(decision.polls)
        state.expressions.request(decision.questions)
        if state.output_paces.put(release.key, decision.output_pace):
            return 0
        agent = state.agents[release.spec.cluster]
        session = agent.session
        if session and decision.awaited and decision.awaited.kind == HELM_RELEASE.name:
            self._hurry(decision.awaited.key)
        assigning = decision.order is not None and session is not None
        # A release that has a history but no finalizer came from another installation or a backup.
        if (assigning or "history" in release.status) and not writer.has_finalizer(release):
            await writer.set_finalizer(release, True)
            return None
        await live_checks.check_not_deleted_in_bulk(state.kube, decision.absent)
        if agent.session is not session:
            raise Outdated  # The order was fitted to the agent of the earlier session.
        agent.offer(release.key, decision.order)
        to_write = [copy for copy in decision.copies if copy.needs_write]
        if to_write and not conflict_among(decision.copies):
            await write_copies(state, to_write)
            return None
        if delay := self._status_delay(release, decision):
            return delay
        if decision.status is not None:
            await delete_copies(state, release.key, stale_copies(release, keep=decision.copies))
            await writer.set_status(release, decision.status, _events(decision.approved))
            if not await retire(state, decision.spent):
                return min(decision.wake_in or RECHECK_SECONDS, RECHECK_SECONDS)
        return decision.wake_in

    def _status_delay(self, release: Release, decision: ReleaseDecision) -> float:
        """The seconds to wait before writing "Progressing". The result often arrives sooner.

        The hub waits only while the status describes an older generation, because kubectl and
        kstatus already take that to mean "in progress".
        """
        ready = stored_condition(decision.status or {}, READY)
        outdated = release.status.get("observedGeneration") != release.meta.generation
        if not (outdated and ready and ready.reason == Reason.PROGRESSING):
            self._progressing_since.pop(release.key, None)
            return 0
        since = self._progressing_since.setdefault(release.key, time.monotonic())
        reported = decision.report_is_current
        delay = _DELAY_AFTER_REPORT_SECONDS if reported else _DELAY_BEFORE_REPORT_SECONDS
        return max(since + delay - time.monotonic(), 0)

    async def _reconcile_deletion(self, cached: Release) -> float | None:
        state, kube = self._state, self._state.kube
        release = await live_checks.confirm_deletion(kube, cached, ReleaseSpec)
        in_bulk = await live_checks.is_deleted_in_bulk(kube, release)
        cluster = await kube.get(TARGET_CLUSTER, Key("", release.spec.cluster))
        live = LiveRead(release, cluster_exists=cluster is not None, deleted_in_bulk=in_bulk)
        decision = self._decide(release.key, lambda view: plan_deletion(view, live, time.time()))
        if decision is None:
            raise Outdated
        state.agents[release.spec.cluster].offer(release.key, decision.order)
        if decision.finished:
            await delete_copies(state, release.key, decision.copies_to_delete)
            await delete_approvals(state, state.view.deletion_approvals(release.key))
            await self._writer.set_finalizer(release, False)
        elif decision.status:
            await self._writer.set_status(release, decision.status, _events(decision.approved))
        return RECHECK_SECONDS

    async def _hand_over(self, release: Release) -> None:
        if isinstance(release.parsed, str):
            return
        decision = self._decide(release.key, lambda view: plan_handover(view, release))
        self._state.agents[release.spec.cluster].offer(release.key, decision.order)
        if decision.remove_finalizer:
            await self._writer.set_finalizer(release, False)

    async def _report_fault(self, release: Release, fault: Fault) -> None:
        ready, outputs = Condition.not_ready(fault), release.status.get("outputs")
        healthy = stored_condition(release.status, HEALTHY)
        new_status = status.compose(release, ready, time.time(), healthy=healthy, outputs=outputs)
        await self._writer.set_status(release, new_status)

    def _forget(self, key: Key) -> None:
        super()._forget(key)
        self._state.polls.forget(Ref(HELM_RELEASE.name, key))
        self._state.output_paces.put(key, None)
        self._progressing_since.pop(key, None)
        if cluster := self._cluster_of.pop(key, None):
            self._state.agents[cluster].discard(key)


def _events(approved: str | None) -> list[Notice]:
    return [Notice(Reason.DELETION_APPROVED, approved)] if approved else []
