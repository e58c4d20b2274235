"""All the releases that the agent holds: orders come in, passes run, and reports go out."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from functools import partial

from helmspoke_agent.cluster.target import Cluster
from helmspoke_agent.cluster.watches import ObjectWatches, RecordVersions
from helmspoke_agent.controller.accept import apply_order
from helmspoke_agent.controller.assignment_store import AssignmentStore
from helmspoke_agent.controller.own_secrets import SecretWriters
from helmspoke_agent.controller.reconciliation import Reconciliation, Services
from helmspoke_agent.controller.release_state import AssignedRelease
from helmspoke_agent.controller.saved_assignment import SavedAssignment
from helmspoke_agent.inputs.poller import Poller
from helmspoke_agent.lifecycle.actions.uninstall import ObjectsRemain
from helmspoke_agent.lifecycle.context import Superseded
from helmspoke_agent.redaction.secrets import Redacted, Secrets, without_text
from helmspoke_agent.sources.store import Sources
from helmspoke_core import logs
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.status import Condition
from helmspoke_core.assignment import Assign, Order, Stamp, Uninstall
from helmspoke_core.backoff import backoff
from helmspoke_core.faults import Fault, Reason, UserError
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.queue import WorkQueue
from helmspoke_core.report import Removed, Report

log = logging.getLogger(__name__)

Listener = Callable[[Redacted | Removed], None]


class ReleaseController:
    def __init__(self, cluster: Cluster, sources: Sources, own: Kube) -> None:
        """`own` has the agent's rights. It is for its own Secrets, and to hear of changes."""
        self._assigned: dict[Key, AssignedRelease] = {}
        self._told: dict[Key, Report] = {}
        self._listener: Listener | None = None
        self._draining = False
        self.queue = WorkQueue("release", self._work)
        self.services = Services(
            cluster,
            sources,
            Poller(sources, self._source_changed),
            ObjectWatches(own, self._wake, self._recorded),
            AssignmentStore(own, cluster.settings.namespace),
            self._publish,
            self._confirm,
        )

    def __iter__(self) -> Iterator[AssignedRelease]:
        return iter(self._assigned.values())

    @property
    def is_connected(self) -> bool:
        """Whether reports reach the hub."""
        return self._listener is not None

    async def load(self) -> None:
        async for saved in self.services.store.load():
            since = time.monotonic() if saved.edited else None
            self._assigned[saved.key] = AssignedRelease(
                saved.key, saved, stored=saved, poll_since=since
            )
            self.queue.add(saved.key)
        log.info("loaded %d saved assignments", len(self._assigned))

    def stamps(self) -> dict[Key, Stamp]:
        return {
            key: Stamp() if assigned.saved.ending else assigned.saved.stamp
            for key, assigned in self._assigned.items()
            if assigned.saved
        }

    def secret_writers(self) -> SecretWriters:
        stored = (assigned for assigned in self if assigned.stored)
        secret_key = self.services.store.secret_key
        return {secret_key(each.key): partial(self._save_again, each) for each in stored}

    async def _save_again(self, assigned: AssignedRelease) -> None:
        async with assigned.saving:
            if assigned.stored:
                await self.services.store.save(assigned.stored)

    def send_reports_to(self, listener: Listener | None) -> None:
        """Send `listener` every report there is, and then each that changes."""
        self._listener = listener
        self._told.clear()
        for key, assigned in self._assigned.items():
            assigned.may_uninstall = False
            self._publish(key)

    def accept(self, order: Order) -> None:
        assigned = self._assigned.setdefault(order.key, AssignedRelease(order.key))
        before = assigned.saved
        saved, assigned.refusal = apply_order(before, order)
        assigned.may_uninstall = isinstance(order, Uninstall) and not assigned.refusal
        assigned.confirmed = False
        if saved != before:
            assigned.saved, assigned.faults = saved, 0
            if assigned.preparing and not assigned.preparing.expired():
                assigned.preparing.reschedule(0)
        if isinstance(order, Assign) and saved:
            now = time.monotonic()
            if before is None or before.desired_json != saved.desired_json:
                assigned.assigned_at = now
            if order.look not in (0, assigned.look) or (before and _asks_to_poll(before, saved)):
                assigned.poll_since, assigned.look = now, order.look or assigned.look
        self._told.pop(order.key, None)
        if assigned.refusal or saved == before or (isinstance(order, Assign) and order.admitted):
            self._publish(order.key)
        self._wake(order.key)

    async def drain(self, seconds: float) -> None:
        """Start nothing new, and give what is running some time to finish."""
        self._draining = self.services.cluster.helm.draining = True
        deadline = time.monotonic() + seconds
        while self.services.cluster.helm.running and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        deadline = min(deadline, time.monotonic() + 2)  # To write down how they ended.
        while len(self.queue) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)

    async def _work(self, key: Key) -> float | None:
        assigned = self._assigned.get(key)
        if assigned is None or assigned.saved is None or self._draining:
            return None
        assigned.in_pass = True
        try:
            with logs.tagged(release=key), logs.redacted(assigned.secrets.redact):
                delay = await self._attempt(
                    assigned, Reconciliation(self.services, assigned, assigned.saved)
                )
        finally:
            assigned.in_pass = False
        return 0 if assigned.records_changed.exceed(assigned.records_seen) else delay

    async def _attempt(self, assigned: AssignedRelease, current: Reconciliation) -> float | None:
        try:
            delay = await self._run(assigned, current)
            assigned.faults = 0
        except Superseded:
            return 0
        except Exception as error:
            fault = await _as_fault(error, assigned.secrets)
            if fault is None:
                return 0.1
            log.info("%s: %s", fault.reason, fault.message)
            assigned.unsettle(current.basis, Condition.not_ready(fault))
            cap = 5 if isinstance(fault, ObjectsRemain) else 60
            delay = backoff(assigned.faults, first=1, cap=cap)
            assigned.faults += 1
        assigned.handled = current.basis.controls
        self._publish(assigned.key)
        if self._assigned.get(assigned.key) is assigned:
            await self.services.flush(assigned)
        return delay

    async def _run(self, assigned: AssignedRelease, current: Reconciliation) -> float | None:
        if (ending := current.basis.ending) is None:
            return await current.converge()
        if not await current.end(ending):
            return None
        async with assigned.saving:
            await self.services.store.delete(assigned.key)
            assigned.stored = None
        if assigned.saved is None or assigned.saved.ending != ending:
            raise Superseded
        del self._assigned[assigned.key]
        self._told.pop(assigned.key, None)
        self._confirm(Removed(assigned.key, ending.uid))
        return None

    def _confirm(self, removed: Removed) -> None:
        if assigned := self._assigned.get(removed.key):
            assigned.confirmed = True
        if self._listener:
            self._listener(removed)

    def _wake(self, key: Key) -> None:
        if assigned := self._assigned.get(key):
            assigned.woken.set()
            self.queue.add(key)

    def _recorded(self, key: Key, versions: RecordVersions) -> None:
        if assigned := self._assigned.get(key):
            assigned.records_changed = assigned.records_changed.merged(versions)
            if not assigned.in_pass and versions.exceed(assigned.records_seen):
                self.queue.add(key)

    def _source_changed(self, key: Key) -> None:
        self._publish(key)
        if (assigned := self._assigned.get(key)) and assigned.faults:
            self._wake(key)

    def _publish(self, key: Key) -> None:
        assigned = self._assigned.get(key)
        if not (assigned and self._listener) or assigned.confirmed:
            return
        if (report := assigned.report()) and report != self._told.get(key):
            self._told[key] = report
            self._listener(assigned.secrets.redact_report(report))


def _asks_to_poll(before: SavedAssignment, after: SavedAssignment) -> bool:
    edited = before.stamp.generation != after.stamp.generation
    return edited or before.controls.requested_at != after.controls.requested_at


async def _as_fault(error: Exception, secrets: Secrets) -> Fault | None:
    """None for a write that lost a race, which the next pass sees past."""
    if isinstance(error, Fault):
        return error
    if isinstance(error, KubeError) and error.status == 409:
        return None
    if isinstance(error, KubeError) and error.status == 403:
        remedy = "Grant the account that right in the target cluster"
        return Fault(Reason.ACCESS_DENIED, f"{await secrets.quote(str(error))}. {remedy}")
    if isinstance(error, UserError):
        return Fault(Reason.RECONCILE_ERROR, await secrets.quote(str(error)))
    log.error("unexpected %s", without_text(error))
    message = f"The agent met an unexpected {type(error).__name__}: see its log, and report it"
    return Fault(Reason.RECONCILE_ERROR, message)
