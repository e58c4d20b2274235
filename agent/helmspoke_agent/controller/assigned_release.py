"""One release that is assigned to this agent, from its first order until it is removed."""

import logging
from collections.abc import Callable
from functools import partial

from helmspoke_agent.cluster.target import forbidden
from helmspoke_agent.cluster.watches import RecordVersions
from helmspoke_agent.controller.current_assignment import CurrentAssignment
from helmspoke_agent.controller.output_follower import OutputFollower
from helmspoke_agent.controller.reconciliation import Reconciliation
from helmspoke_agent.controller.reporter import Listener, Reporter
from helmspoke_agent.controller.saved_assignment import SavedAssignment
from helmspoke_agent.controller.services import Services
from helmspoke_agent.controller.source_follower import SourceFollower
from helmspoke_agent.health.release import ReleaseHealth
from helmspoke_agent.lifecycle.actions.uninstall import ObjectsRemain
from helmspoke_agent.lifecycle.context import KnownCrds, KnownHistory, Superseded
from helmspoke_agent.redaction.secrets import Secrets, without_text
from helmspoke_core import logs
from helmspoke_core.api.kinds import Key
from helmspoke_core.assignment import Assign, Order
from helmspoke_core.backoff import backoff
from helmspoke_core.faults import Fault, Reason, UserError
from helmspoke_core.kube.client import KubeError

log = logging.getLogger(__name__)


class AssignedRelease:
    """Passes a release's orders and events to its parts, and says when to reconcile it again."""

    def __init__(
        self,
        key: Key,
        services: Services,
        stored: SavedAssignment | None,
        listener: Listener | None,
        on_removed: Callable[[Key], object],
        count: Callable[[], int],
    ) -> None:
        """`stored` is the assignment in the release's Secret, if it has one.

        `count` returns the number of releases that the agent has.
        """
        self._key = key
        self._cluster = services.cluster
        self._on_removed = on_removed
        self._count = count
        self._secrets = Secrets()
        self._known_crds, self._known_history = KnownCrds(), KnownHistory()
        self.assignment = CurrentAssignment(key, services.store, stored)
        self._follower = SourceFollower(key, services, self.assignment, self._secrets, self._polled)
        self.health = ReleaseHealth(
            key, services.health, self._secrets, lambda: self.reporter.publish()
        )
        self.reporter: Reporter = Reporter(
            key, self.assignment, self._follower, self.health, self._secrets, listener
        )
        self._reconcile_soon = partial(services.wake, key)
        self._outputs = OutputFollower(services.kind_watches, self._reconcile_soon)
        self._running: Reconciliation | None = None
        self._failures = 0
        self._records_read = self._records_changed = RecordVersions()

    @property
    def secrets(self) -> Secrets:
        return self._secrets

    @property
    def is_failing(self) -> bool:
        """Whether the last reconciliation of this assignment ended with a fault."""
        return self._failures > 0

    def accept(self, order: Order) -> bool:
        """Apply an order from the hub. Returns whether the release must be reconciled.

        It needn't be if all that is new in the order is a poll request.
        """
        before, approvals = self.assignment.latest, self.assignment.approvals()
        refusal = self.assignment.accept(order)
        after = self.assignment.latest
        if after is not before:
            self._failures = 0
            if self._running:
                self._running.cancellation.assignment_changed()
        if isinstance(order, Assign) and after:
            self._follower.assigned(before, after, order.look)
        is_known = after is before and not refusal and self.assignment.approvals() == approvals
        only_polls = is_known and isinstance(order, Assign) and order.look and self._answer_hub()
        self.reporter.note_order(refusal)
        if refusal or after is before or (isinstance(order, Assign) and order.admitted):
            self.reporter.publish()
        return not only_polls

    def _answer_hub(self) -> bool:
        """A release that is failing is reconciled instead: a push may have brought the fix."""
        return not self.is_failing and self._follower.answer_hub()

    def _polled(self) -> None:
        if self._answer_hub():
            self.reporter.publish()
        else:
            self._reconcile_soon()

    def wake(self) -> None:
        """Let a running reconciliation check whether it is out of date."""
        self.health.history_may_differ = True
        if self._running:
            self._running.cancellation.wake()

    def note_record_change(self, versions: RecordVersions) -> bool:
        """Note a write to the release's records. Returns whether to reconcile it now.

        A reconciliation reads its own writes and those of its Helm commands, so these call for no
        further reconciliation. If one is running, it checks this when it ends.
        """
        self._records_changed = self._records_changed.merged(versions)
        self.health.history_may_differ = True
        return self._running is None and versions.exceed(self._records_read)

    def note_output_change(self) -> bool:
        """Note a change to an output. Returns whether to reconcile the release now.

        A running reconciliation may have yet to read the outputs, as when its Helm command wrote
        them. Otherwise another follows it.
        """
        if self._running:
            self._running.has_unread_outputs = True
        return self._running is None

    async def reconcile(self) -> float | None:
        """Reconcile the release once. Returns the seconds until the next time, if one is due."""
        self._outputs.stop()
        if (assignment := self.assignment.latest) is None:
            return None
        self._records_read = self._records_changed = RecordVersions()
        self._running = running = Reconciliation(
            assignment,
            self._cluster,
            self.assignment,
            self._follower,
            self.health,
            self.reporter,
            self._secrets,
            self._known_crds,
            self._known_history,
        )
        try:
            with logs.tagged(release=self._key), logs.redacted(self._secrets.redact):
                delay = await self._run_and_report(running)
        finally:
            self._running = None
        is_behind = running.has_unread_outputs or self._records_changed.exceed(self._records_read)
        return 0 if is_behind else delay

    async def _run_and_report(self, reconciliation: Reconciliation) -> float | None:
        try:
            delay = await self._run(reconciliation)
            self._failures = 0
        except Superseded:
            return 0
        except Exception as error:
            fault = await _as_fault(error, self._secrets)
            if fault is None:
                return 0.1
            log.info("%s: %s", fault.reason, fault.message)
            self.reporter.note_fault(reconciliation.assignment, fault)
            await reconciliation.follow_stored_history()
            cap = 5 if isinstance(fault, ObjectsRemain) else 60
            delay = backoff(self._failures, first=1, cap=cap)
            self._failures += 1
        self.reporter.note_handled(reconciliation.assignment.controls)
        self.reporter.publish()
        await self.assignment.flush()
        return delay

    async def _run(self, reconciliation: Reconciliation) -> float | None:
        if (ending := reconciliation.assignment.ending) is None:
            delay, self._records_read = await reconciliation.converge(self._outputs, self._count())
            return delay
        if await reconciliation.end(ending):
            if not await self.assignment.delete(ending):
                raise Superseded
            self._on_removed(self._key)
            self.reporter.confirm_removal(ending.uid)
        return None


async def _as_fault(error: Exception, secrets: Secrets) -> Fault | None:
    """An error as status may show it. None for a write conflict, which only needs a retry."""
    if isinstance(error, Fault):
        return error
    if isinstance(error, KubeError) and error.status == 409:
        return None
    if isinstance(error, KubeError) and error.status == 403:
        return forbidden(error, await secrets.quote(str(error)))
    if isinstance(error, UserError):
        return Fault(Reason.RECONCILE_ERROR, await secrets.quote(str(error)))
    log.error("unexpected %s", without_text(error))
    message = f"The agent met an unexpected {type(error).__name__}: see its log, and report it"
    return Fault(Reason.RECONCILE_ERROR, message)
