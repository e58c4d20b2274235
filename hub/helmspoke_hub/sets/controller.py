"""The HelmReleaseSet controller: it applies the decisions about each set."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, Key, Ref
from helmspoke_core.api.names import RELEASE_LABEL
from helmspoke_core.api.release_set import Counts, SetSpec, SetStatus
from helmspoke_core.api.status import Condition
from helmspoke_core.faults import Fault
from helmspoke_core.kube.client import KubeError
from helmspoke_hub.reconcile.approvals import delete_approvals, retire
from helmspoke_hub.reconcile.controller import RECHECK_SECONDS, FinalizingController
from helmspoke_hub.reconcile.live_checks import confirm_deletion, is_deleted_in_bulk
from helmspoke_hub.set_revisions import store
from helmspoke_hub.sets import apply
from helmspoke_hub.sets.deletion import is_orphaning, plan_set_deletion
from helmspoke_hub.sets.fan_in.store import delete_maps
from helmspoke_hub.sets.history.ledger import Ledger
from helmspoke_hub.sets.history.steps import steps_between
from helmspoke_hub.sets.history.store import delete_ledger, save_ledger
from helmspoke_hub.sets.memory import MemberMemory, memory_from
from helmspoke_hub.sets.pacing import SHORTEST_PAUSE, SetPace, SharedRest
from helmspoke_hub.sets.plan import plan_set
from helmspoke_hub.sets.status.compose import with_new_readiness
from helmspoke_hub.state.hub_state import HubState
from helmspoke_hub.state.objects import ReleaseSet
from helmspoke_hub.state.tracker import OutOfTime
from helmspoke_hub.state.view import HubView
from helmspoke_hub.writes.writer import ResourceWriter

log = logging.getLogger(__name__)

T = TypeVar("T")

_SECONDS_BETWEEN_COUNTS = 1
_BEFORE_CHILDREN = ("revision", "wave", "relabelled", "degradedBefore", "rollback", "history")
_RETRY_SECONDS = 30
_HURRIED_AT_ONCE = 200


@dataclass
class _SetRecord:
    """What the controller keeps about one set."""

    memory: dict[str, MemberMemory]
    pace: SetPace
    kept_revisions: frozenset[str] | None = None
    """The set revisions that the last pruning left."""
    saved_ledger: Ledger = field(default_factory=Ledger)
    next_status: float = 0
    """A monotonic time."""


class HelmReleaseSetController(FinalizingController[SetSpec]):
    """Keeps each set's children, revisions and status up to date."""

    def __init__(self, state: HubState, writer: ResourceWriter) -> None:
        super().__init__(state, writer, HELM_RELEASE_SET)
        self._records: dict[Key, _SetRecord] = {}
        self._orphaning: dict[Key, str] = {}  # The UID of each set deleted with --cascade=orphan.
        self._rest = SharedRest()

    def _log_tags(self, parent: ReleaseSet) -> Mapping[str, object]:
        return {"set": parent.key}

    def _object_changed(self, key: Key) -> None:
        if (parent := self._state.view.release_set(key)) and is_orphaning(parent.meta):
            self._orphaning[key] = parent.meta.uid
        if record := self._records.get(key):
            record.pace.note_edit()
        super()._object_changed(key)

    def _input_changed(self, key: Key) -> None:
        self._state.sets.mark_outdated(key)
        super()._input_changed(key)

    async def _work(self, key: Key) -> float | None:
        if record := self._records.get(key):
            await record.pace.pause()
        while True:
            await self._rest.wait()
            try:
                return await super()._work(key)
            except OutOfTime:
                parent, backlog = self._state.view.release_set(key), self._state.agents.backlog
                await self._records[key].pace.wait_for_next_slice(parent, backlog)

    def _decide(self, key: Key, decision: Callable[[HubView], T], seconds: float = math.inf) -> T:
        with self._records[key].pace.deciding():
            return super()._decide(key, decision, seconds)

    async def _reconcile(self, parent: ReleaseSet) -> float | None:
        if parent.key not in self._records and self._state.view.is_ours(parent.meta):
            memory = memory_from(SetStatus.model_validate(parent.status))
            self._records[parent.key] = _SetRecord(memory, SetPace(self._rest))
        return await super()._reconcile(parent)

    async def _reconcile_live(self, parent: ReleaseSet) -> float | None:
        if not self._writer.has_finalizer(parent):
            await self._writer.set_finalizer(parent, True)
            return 0
        state, key, record = self._state, parent.key, self._records[parent.key]
        decision = self._decide(
            key,
            lambda view: plan_set(view, parent, record.memory, time.time()),
            record.pace.slice_seconds,
        )
        record.memory = dict(decision.memory)
        record.pace.note_last_slice()
        if decision.polls:
            state.polls.request(decision.polls)
        state.sets.publish(key, decision.facts)
        if decision.unsaved:
            await store.save(state, key, decision.unsaved)
            return SHORTEST_PAUSE
        self._hurry_first_members(parent, record)
        record.pace.has_new_edit = False
        delays: list[float] = [] if await retire(state, decision.spent) else [_RETRY_SECONDS]
        # Write new progress before the children. Otherwise a new hub would move a child back from
        # a revision that status doesn't name, and would not know that a relabel reopened a wave
        # or that a cluster was degraded before it moved. Nor would it know of a rollback.
        advanced = any(decision.status.get(f) != parent.status.get(f) for f in _BEFORE_CHILDREN)
        if advanced:
            await self._set_status(parent, decision.status)
            delays += await self._save_ledger(key, record, decision.ledger)
        if await apply.update_children(state, record.memory, decision.updates):
            return 0
        if not advanced:
            delays += await self._write_status(parent, record, decision.status)
            delays += await self._save_ledger(key, record, decision.ledger)
        if decision.updates:
            delays.append(RECHECK_SECONDS)
        elif decision.revisions_in_use != record.kept_revisions:
            await store.prune(state.kube, key, decision.revisions_in_use)
            record.kept_revisions = decision.revisions_in_use
        retries = (each.rejection.until for each in record.memory.values() if each.rejection)
        now = time.time()
        delays += [when - now for when in retries if when > now - 1]
        if decision.wake_at:
            delays.append(max(decision.wake_at - now, 0))
        return min(delays, default=None)

    def _hurry_first_members(self, parent: ReleaseSet, record: _SetRecord) -> None:
        """A member moves only once its agent's report is read. They are in the rollout's order."""
        agents = self._state.agents
        if len(agents.backlog) and not record.pace.is_at_rest(parent):
            waiting = (agents[name] for name in record.memory if agents[name].awaits_its_turn)
            for agent in islice(waiting, _HURRIED_AT_ONCE):
                agent.hurry()

    async def _write_status(self, parent: ReleaseSet, record: _SetRecord, new: Json) -> list[float]:
        """Write status, unless only details have changed and the last write was very recent.

        In that case the result contains the seconds to wait.
        """
        if new == parent.status:
            return []
        wait = record.next_status - time.monotonic()
        if wait > 0 and _urgent_part(new) == _urgent_part(parent.status):
            return [wait]
        await self._set_status(parent, new)
        record.next_status = time.monotonic() + _SECONDS_BETWEEN_COUNTS
        return []

    async def _set_status(self, parent: ReleaseSet, new: Json) -> None:
        await self._writer.set_status(parent, new, steps_between(parent.status, new))

    async def _save_ledger(self, key: Key, record: _SetRecord, ledger: Ledger) -> list[float]:
        """Only a restore reads the copy, so a failure stops nothing. Returns when to retry."""
        if ledger != record.saved_ledger:
            try:
                await save_ledger(self._state, key, ledger)
            except KubeError as error:
                log.warning("the copy of the set's history can't be written: %s", error)
                return [_RETRY_SECONDS]
            record.saved_ledger = ledger
        return []

    async def _reconcile_deletion(self, cached: ReleaseSet) -> float | None:
        state, key = self._state, cached.key
        parent = await confirm_deletion(state.kube, cached, SetSpec)
        orphaning = is_orphaning(parent.meta) or self._orphaning.get(key) == parent.meta.uid
        if not (orphaning or await is_deleted_in_bulk(state.kube, parent)):
            decision = self._decide(key, lambda view: plan_set_deletion(view, parent))
            state.sets.publish(key, decision.facts)
            if not decision.dependent:
                await apply.delete_children(state, parent, decision.children)
            if decision.children or await apply.has_children(state.kube, key):
                await self._write_ready(parent, decision.ready, decision.dependent)
                return RECHECK_SECONDS
            await store.prune(state.kube, key, keep=())
            await delete_ledger(state.kube, key)
            await delete_approvals(state, state.view.approvals(key))
        await delete_maps(state.kube, key)
        await self._writer.set_finalizer(parent, False)
        return None

    async def _hand_over(self, parent: ReleaseSet) -> None:
        """Give the children the set's label, even if no installation watches that label yet."""
        self._forget(parent.key)
        if not self._writer.has_finalizer(parent):
            return
        view, label = self._state.view, parent.meta.labels.get(RELEASE_LABEL)
        for key in list(view.children(parent.key).values()):
            child = view.release(key)
            if child and child.meta.labels.get(RELEASE_LABEL) != label:
                changes = {"metadata": {"labels": {RELEASE_LABEL: label}}}
                await self._state.kube.patch(HELM_RELEASE, key, changes)
        await self._writer.set_finalizer(parent, False)

    async def _report_fault(self, parent: ReleaseSet, fault: Fault) -> None:
        self._state.sets.publish(parent.key, None)
        await self._write_ready(parent, Condition.not_ready(fault))

    async def _write_ready(
        self, parent: ReleaseSet, ready: Condition, waiting_for: Ref | None = None
    ) -> None:
        new = with_new_readiness(parent, ready, waiting_for, time.time())
        await self._writer.set_status(parent, new)

    def _forget(self, key: Key) -> None:
        super()._forget(key)
        self._state.sets.publish(key, None)
        self._state.polls.forget(Ref(HELM_RELEASE_SET.name, key))
        self._records.pop(key, None)
        self._orphaning.pop(key, None)


def _urgent_part(stored: Json) -> Json:
    """The part of a status that can't wait: the progress that a new hub needs, and the reasons."""
    rest = {k: v for k, v in stored.items() if k not in Counts.model_fields and k != "failures"}
    waves = [(wave["name"], wave["state"]) for wave in stored.get("waves", ())]
    conditions = [(c["status"], c["reason"]) for c in stored.get("conditions", ())]
    return rest | {"waves": waves, "conditions": conditions}
