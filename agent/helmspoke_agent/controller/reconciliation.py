"""One reconciliation of one release."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from helmspoke_agent.cluster import field_outputs
from helmspoke_agent.cluster.target import Cluster, Target
from helmspoke_agent.cluster.watches import RecordVersions
from helmspoke_agent.controller.cancellation import Cancellation
from helmspoke_agent.controller.current_assignment import CurrentAssignment
from helmspoke_agent.controller.interval import seconds_until_next
from helmspoke_agent.controller.output_follower import OutputFollower
from helmspoke_agent.controller.reporter import Reporter
from helmspoke_agent.controller.resolution import public_names, target_of
from helmspoke_agent.controller.saved_assignment import ChartDependencies, Ending, SavedAssignment
from helmspoke_agent.controller.source_follower import SourceFollower
from helmspoke_agent.health.release import ReleaseHealth
from helmspoke_agent.inputs.resolve import Inputs
from helmspoke_agent.lifecycle.actions.uninstall import disown, uninstall_release
from helmspoke_agent.lifecycle.actions.wait import give_up
from helmspoke_agent.lifecycle.context import (
    ActingContext,
    ActionContext,
    HoldContext,
    KnownCrds,
    KnownHistory,
    ReleaseContext,
    Superseded,
)
from helmspoke_agent.lifecycle.decide import Ownership
from helmspoke_agent.lifecycle.earlier_secrets import learn_secrets
from helmspoke_agent.lifecycle.hold.loop import run_hold
from helmspoke_agent.lifecycle.hold.status import with_missing_outputs
from helmspoke_agent.lifecycle.loop import LifecycleResult, run_lifecycle
from helmspoke_agent.lifecycle.observe import ownership_of
from helmspoke_agent.ownership.record import read_owner
from helmspoke_agent.ownership.rollback_requests import Hold, RollbackRequests
from helmspoke_agent.ownership.seals import Sealer
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_core.accounts import AgentAccount, NoAccount, parse_account
from helmspoke_core.api.base import seconds
from helmspoke_core.assignment import Removal
from helmspoke_core.faults import Fault, UserError
from helmspoke_helm.storage.history import History

log = logging.getLogger(__name__)

_ADMISSION_RECHECK_SECONDS = 10
_SLOW_INPUTS_SECONDS = 3
"""For how long a release stays Ready while the agent waits for its inputs."""


class Reconciliation:
    """One reconciliation: it resolves the inputs, runs the lifecycle and notes the result.

    For a release that was deleted on the hub, it uninstalls or disowns the Helm release instead.
    It raises `Superseded` if the release changes so that it must start again.
    """

    def __init__(
        self,
        assignment: SavedAssignment,
        cluster: Cluster,
        current: CurrentAssignment,
        follower: SourceFollower,
        health: ReleaseHealth,
        reporter: Reporter,
        secrets: Secrets,
        known_crds: KnownCrds,
        known_history: KnownHistory,
    ) -> None:
        self._assignment = assignment
        self._cluster = cluster
        self._current = current
        self._follower = follower
        self._health = health
        self._reporter = reporter
        self._secrets = secrets
        self._known_crds = known_crds
        self._known_history = known_history
        self._sealer = Sealer(assignment.seal_key)
        self.cancellation = Cancellation(assignment, current, follower, reporter)
        self.has_unread_outputs = False
        """Set this when an output changes. It is cleared just before the outputs are read."""

    @property
    def assignment(self) -> SavedAssignment:
        """The assignment that this reconciliation works from. Later orders don't change it."""
        return self._assignment

    async def converge(
        self, outputs: OutputFollower, releases: int
    ) -> tuple[float, RecordVersions]:
        """Bring the Helm release in line with the assignment. The agent has `releases` in all.

        Returns the seconds until the next reconciliation, and the records that this one has read.
        """
        self._secrets.set_public(public_names(self._assignment))
        invalid_expression = await self._configure_health()
        if hold := self._assignment.rollback_requests.hold:
            result = await self._keep_hold(hold, outputs, invalid_expression)
            interval = seconds(self._assignment.desired.spec.interval)
            return seconds_until_next(interval, result, releases), result.seen
        async with contextlib.AsyncExitStack() as stack:
            with self._reporting_slow_inputs():
                async with self.cancellation.until_assignment_changes():
                    target = await self._catch_up()
                    if invalid_expression:
                        raise invalid_expression
                    if self._awaits_admission():
                        await self.follow_stored_history()
                        self._progress("Waiting for the hub to admit a newer revision")
                        return _ADMISSION_RECHECK_SECONDS, RecordVersions()
                    await field_outputs.check(target, self._assignment.desired.spec)
                    resolving = self._follower.resolve(self._assignment, target)
                    inputs = await stack.enter_async_context(resolving)
            result = await self._run_lifecycle(target, inputs)
        spec, findings = self._assignment.desired.spec, result.findings
        if any(produced.fields for produced in spec.produces):
            findings = await outputs.complete(
                findings, target, spec, await self._secrets_in(inputs)
            )
        self._reporter.note_findings(self._assignment, findings)
        return seconds_until_next(seconds(spec.interval), result, releases), result.seen

    async def end(self, ending: Ending) -> bool:
        """Uninstall the Helm release, or disown it. Raises for as long as that is not done.

        Returns False if an uninstall must wait until the hub asks for it again. The hub may have
        orphaned the release since it last asked.
        """
        self._follower.unsubscribe()  # Otherwise the writes of a failed uninstall would wake it.
        self._health.stop()
        if ending.removal:
            await self._current.flush()  # Save first: otherwise a restart would install it again.
            if not self._current.may_uninstall:
                return False
            await self._uninstall(ending.removal, ending.uid)
        elif self._assignment.desired_json:
            await self._disown(handover=ending.handover)
        return True

    async def follow_stored_history(self) -> None:
        """Report the health of what is deployed, although the lifecycle did not reach its end."""
        if not self._health.needs_history:
            return
        target = target_of(self._assignment, self._cluster)
        self._health.history_may_differ = False
        try:
            owner = await read_owner(target)
            history = History()
            if owner and ownership_of(owner, target) is Ownership.OURS:
                history = await target.history(owner.place)
            if not self._secrets.has_learnt("values"):
                await learn_secrets(self._secrets, history, {}, [])
            await self._health.follow(history)
        except UserError:  # `Ready` says why, and the next try follows soon.
            self._health.history_may_differ = True

    async def _keep_hold(
        self, hold: Hold, outputs: OutputFollower, invalid_expression: Fault | None
    ) -> LifecycleResult:
        """Roll back if that is still due, and report. No source is asked until then.

        The sources are still followed afterwards: a set may learn of new commits from this release.
        """
        assignment, spec = self._assignment, self._assignment.desired.spec
        await self._current.flush()
        target = self._follower.watch(assignment)
        if not self._secrets.has_learnt("credentials"):
            await self._secrets.learn("credentials", [*target.cluster.drivers.secrets])
        context = HoldContext(**vars(self._acting(target)), hold=hold)
        result = await (self._hold_without_expressions if invalid_expression else run_hold)(context)
        # Nothing says which of the revision's values came from a Secret, so all are suspected.
        findings = await outputs.complete(result.findings, target, spec, self._secrets)
        self._reporter.note_findings(assignment, with_missing_outputs(findings, spec))
        self._reporter.note_handled(assignment.controls)
        self._reporter.publish()
        self.cancellation.raise_if_superseded()
        with contextlib.suppress(UserError):
            async with self.cancellation.until_assignment_changes():
                await self._follower.catch_up(assignment)
        return result

    async def _hold_without_expressions(self, context: HoldContext) -> LifecycleResult:
        """The invalid expression may be part of the change that is rolled back, so it is no bar.

        A rollback waits by the built-in rules. Afterwards, `Healthy` shows the fault again.
        """
        unreported = context.spec.health.copy_with(disabled=True)
        spec = context.spec.copy_with(health_check_exprs=(), health=unreported)
        await self._health.configure(context.target, spec, None)
        try:
            return await run_hold(replace(context, spec=spec))
        finally:
            await self._configure_health()

    async def _configure_health(self) -> Fault | None:
        """Returns the fault of an expression that is not valid."""
        assignment = self._assignment
        try:
            target = target_of(assignment, self._cluster)
        except Fault as no_account:
            self._health.cannot_follow(no_account)
            return None
        attempt = (assignment.stamp.desired, assignment.controls.requested_at)
        return await self._health.configure(target, assignment.desired.spec, attempt)

    async def _secrets_in(self, inputs: Inputs) -> Secrets:
        """Only what was read from Secrets. The release's `Secrets` also suspect earlier values."""
        secrets = Secrets()
        secrets.set_public(public_names(self._assignment, inputs))
        await secrets.learn("values", list(inputs.secrets))
        return secrets

    async def _catch_up(self) -> Target:
        """Follow the sources, and go on with the source revisions that were chosen meanwhile."""
        target = await self._follower.catch_up(self._assignment)
        latest = self._current.latest
        if latest is None or latest.stamp != self._assignment.stamp or latest.ending:
            raise Superseded
        self._assignment = latest
        return target

    def _awaits_admission(self) -> bool:
        """Whether an edited spec must wait until the hub admits a newer source revision.

        An edit often comes with a commit, and neither may be deployed without the other.
        """
        if not self._assignment.edited or self._assignment.controls.suspend:
            return False
        if any(source.newest and not source.pinned for source in self._follower.statuses()):
            return True
        self._current.clear_edited()
        return False

    @contextlib.contextmanager
    def _reporting_slow_inputs(self) -> Iterator[None]:
        """If the block is slow, stop showing the release as Ready: an input may have changed."""
        message = "Waiting for the chart and the values from their sources"
        timer = asyncio.get_running_loop().call_later(
            _SLOW_INPUTS_SECONDS,
            lambda: self._reporter.progress_unless_failing(self._assignment, message),
        )
        try:
            yield
        finally:
            timer.cancel()

    async def _run_lifecycle(self, target: Target, inputs: Inputs) -> LifecycleResult:
        assignment = self._assignment
        self.cancellation.compare_with(assignment, inputs)
        self._current.remember_dependencies(
            ChartDependencies(
                revision=inputs.chart_source_revision, chosen=dict(inputs.chart.dependencies)
            )
        )
        self._secrets.set_public(public_names(assignment, inputs))
        context = ActionContext(
            **vars(self._acting(target)),
            inputs=inputs,
            known_crds=self._known_crds,
            will_read_outputs=self._will_read_outputs,
        )
        saving = asyncio.create_task(self._save_early())
        try:
            return await run_lifecycle(context)
        except asyncio.CancelledError:
            saving.cancel()
            raise
        finally:
            await asyncio.wait([saving])

    async def _save_early(self) -> None:
        """Save the assignment while the records are read. No action begins until it is saved.

        If this fails, the lifecycle tries again and reports the error. A new release is saved only
        then, together with its ownership.
        """
        if self._assignment.has_owned:
            with contextlib.suppress(UserError):
                await self._current.flush()

    def _will_read_outputs(self) -> None:
        self.has_unread_outputs = False

    def _acting(self, target: Target) -> ActingContext:
        assignment = self._assignment
        return ActingContext(
            target=target,
            has_owned=assignment.has_owned,
            secrets=self._secrets,
            sealer=self._sealer,
            cancellation=self.cancellation,
            report_progress=self._progress,
            hub_uid=assignment.stamp.uid,
            approvals=self._current.approvals,
            spec=assignment.desired.spec,
            controls=assignment.controls,
            generation=assignment.stamp.generation,
            known_history=self._known_history,
            health=self._health,
            rollback_requests=assignment.rollback_requests,
            note_findings=partial(self._reporter.note_findings, assignment),
            save_ownership=partial(self._current.save_ownership, self._sealer.key),
            inherit_requests=self._inherit_requests,
        )

    def _inherit_requests(self, earlier: RollbackRequests) -> None:
        self._current.inherit_requests(earlier)
        latest = self._current.latest
        if latest is None or latest.rollback_requests != self._assignment.rollback_requests:
            raise Superseded

    async def _uninstall(self, removal: Removal, uid: str) -> None:
        # A hub of version 0.1 names no account when it means the agent's own. It orders no
        # uninstall for a release that has no account.
        account = parse_account(removal.service_account or AgentAccount.on_wire)
        if isinstance(account, NoAccount):
            return
        key = self._assignment.key
        self._secrets.set_public([str(key), str(removal.helm_key)])
        context = ReleaseContext(
            target=self._cluster.target(key, removal.helm_key, account),
            has_owned=self._assignment.has_owned,
            secrets=self._secrets,
            sealer=self._sealer,
            cancellation=self.cancellation,
            report_progress=self._progress,
            hub_uid=uid,
            approvals=self._current.approvals,
        )
        await uninstall_release(context, removal, decrypts=self._assignment.decrypts)

    async def _disown(self, *, handover: bool) -> None:
        assignment = self._assignment
        if not isinstance(assignment.account, NoAccount):
            target = self._cluster.target(assignment.key, assignment.helm_key, assignment.account)
            try:
                await give_up(target)
            except UserError as error:  # No error may block this way of ending a deletion.
                log.warning("a revision may be left pending: %s", error)
        # If the agent has owned the release, the owner record is the agent's own data. It may
        # exist for longer than the release's account does.
        account = AgentAccount() if assignment.has_owned else assignment.account
        if not isinstance(account, NoAccount):
            target = self._cluster.target(assignment.key, assignment.helm_key, account)
            await disown(target, handover=handover)

    def _progress(self, message: str) -> None:
        self._reporter.progress(self._assignment, message)
