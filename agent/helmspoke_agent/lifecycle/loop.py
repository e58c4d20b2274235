"""The lifecycle's loop: observe, decide and act, until there is nothing more to do."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import assert_never

from helmspoke_agent.cluster import outputs
from helmspoke_agent.cluster.target import Target
from helmspoke_agent.cluster.watches import RecordVersions
from helmspoke_agent.lifecycle import status
from helmspoke_agent.lifecycle.actions import adopt, remediate, rollback, wait
from helmspoke_agent.lifecycle.actions.deploy import deploy
from helmspoke_agent.lifecycle.actions.test import run_tests
from helmspoke_agent.lifecycle.context import ActionContext
from helmspoke_agent.lifecycle.decide import (
    Action,
    AwaitApproval,
    Decision,
    NoAction,
    Ownership,
    Rest,
    RetryAt,
    RollbackTo,
    decide,
)
from helmspoke_agent.lifecycle.drift import check_and_record_drift
from helmspoke_agent.lifecycle.earlier_secrets import learn_older_secrets
from helmspoke_agent.lifecycle.observe import Observation, observe, wanted_state
from helmspoke_agent.lifecycle.outdated_crds import check_crds
from helmspoke_agent.lifecycle.protect import guard
from helmspoke_agent.lifecycle.protect.guard import Clearance
from helmspoke_agent.lifecycle.snapshots import snapshots_of
from helmspoke_core.accounts import Account, ServiceAccount
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.api.status import Condition, Observed
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.report import Findings
from helmspoke_helm.storage.record import Record

MAX_ACTIONS = 12
_RECHECK_SECONDS = 5
_RECHECK_DELETION_SECONDS = 60
_WITHOUT_HELM = (Action.TAKE_RECORD, Action.CLAIM_REVISION, Action.MOVE_HISTORY, Action.UNLOCK)


@dataclass(frozen=True, slots=True)
class LifecycleResult:
    """The state of a release once there is nothing more to do for now."""

    findings: Findings
    again_in: float | None
    """The seconds after which to reconcile again, if the release's interval may be too long."""
    seen: RecordVersions
    """The versions of the records that the findings are based on."""
    is_watched: bool
    """The release is in sync, and nothing can change its findings without an event."""


async def run_lifecycle(context: ActionContext) -> LifecycleResult:
    """Take one action after another until none is due. Raises `Superseded` or a `UserError`."""
    after_action: Observation | None = None
    known = context.known_history
    for _ in range(MAX_ACTIONS):
        observation = after_action or await observe(context, was_small=known.is_small)
        known.is_small = observation.has_small_history
        if observation.state.ownership is Ownership.OURS:
            observation = await adopt.settle_ownership(context, observation)
        context.cancellation.raise_if_superseded()
        decision = decide(wanted_state(context, observation), observation.state)
        if isinstance(decision, NoAction | RetryAt):
            return await _finish(context, observation, decision)
        if clearance := await _clear(context, observation, decision):
            observation = replace(observation, owner=clearance.owner)
            if clearance.pending:
                return await _finish(context, observation, AwaitApproval(clearance.pending))
        if decision is Action.UPGRADE:
            observation = replace(observation, known_as_own=await context.health.known_as_own())
        if decision not in _WITHOUT_HELM:
            context.health.action_began()
            conditions = tuple(status.conditions_during(observation, decision))
            conditions += (crds,) if (crds := context.known_crds.condition) else ()
            observed = await _observed(context, observation, decision)
            context.note_findings(Findings(conditions=conditions, observed=observed))
            await learn_older_secrets(context, observation.history, context.inputs.values.tree)
        outcome = await _act(context, observation, decision, clearance)
        after_action = None
        del observation  # A wait may be long, and must not keep Helm's records in memory.
        if isinstance(outcome, wait.Waiting):
            outcome = await wait.finish(context, outcome)
        after_action = outcome
    raise keeps_changing(context.target)


def keeps_changing(target: Target) -> Fault:
    message = f"Helm release {target.release} keeps changing: stop whatever else manages it"
    return Fault(Reason.STATE_ERROR, message)


async def _clear(
    context: ActionContext, observation: Observation, action: Action | RollbackTo
) -> Clearance | None:
    """Check an action for protected objects. None: it is of a sort that deletes nothing."""
    owner, history = observation.owner, observation.history
    match action:
        case Action.INSTALL if owner:
            return await guard.before_deploy(context, owner, history, "install")
        case Action.UPGRADE if owner:
            return await guard.before_deploy(context, owner, history, "upgrade")
        case Action.UNINSTALL if owner:
            return await guard.before_remedial_uninstall(context, owner, history)
        case RollbackTo() if owner:
            good = _record_of(observation, action)
            return await guard.before_rollback(context, owner, history, good, by_hand=False)
    return None


def _record_of(observation: Observation, action: RollbackTo) -> Record:
    return next(record for record in observation.history if record.revision == action.revision)


async def _act(
    context: ActionContext,
    observation: Observation,
    action: Action | RollbackTo,
    clearance: Clearance | None,
) -> wait.Waiting | Observation | None:
    """Run an action, up to its wait. Returns the new observation, if the action has read it."""
    owner = observation.owner
    if action is Action.TAKE_RECORD or owner is None:
        return await adopt.take_owner_record(context, observation)
    clearance = clearance or Clearance(owner)
    match action:
        case Action.CLAIM_REVISION:
            await adopt.claim_revision(context, owner, observation)
        case Action.MOVE_HISTORY:
            await adopt.move_history(context, owner, observation.rendered)
        case Action.UNLOCK:
            await adopt.unlock(context.target, owner, observation)
        case Action.INSTALL:
            return await deploy(context, clearance, observation, "install")
        case Action.UPGRADE:
            return await deploy(context, clearance, observation, "upgrade")
        case Action.WAIT:
            return await wait.resume(context, owner)
        case Action.TEST:
            await run_tests(context, owner, observation)
        case Action.UNINSTALL:
            await remediate.uninstall(context, clearance, observation)
        case RollbackTo():
            good = _record_of(observation, action)
            return await rollback.roll_back(context, clearance, observation, good)
        case _:
            assert_never(action)
    return None


async def _finish(
    context: ActionContext, observation: Observation, decision: Rest
) -> LifecycleResult:
    """Build the findings. A release that is in sync also has its drift and its outputs read."""
    ready, *others = status.conditions(context, observation, decision)
    produced = {}
    # Outdated CRDs are a common cause of a failed action, so they are also checked after one.
    has_acted = decision is NoAction.IN_SYNC or observation.state.attempts.failure
    if has_acted and (crds := await check_crds(context)):
        others.append(crds)
    if _runs_newest_revision(observation, decision) and (owner := observation.owner):
        drift, owner = await check_and_record_drift(context, owner, observation.history[0])
        observation = replace(observation, owner=owner)
        others += [drift] if drift else []
    if decision is NoAction.IN_SYNC and (owner := observation.owner):
        owner = await guard.withdraw_request(context.target, owner)
        observation = replace(observation, owner=owner)
        context.will_read_outputs()
        try:
            produced = await outputs.read_all(context.target, context.spec)
        except Fault as fault:
            ready = Condition.not_ready(fault) if ready.holds else ready
    is_ours = observation.state.ownership is Ownership.OURS
    await context.health.follow(observation.history if is_ours else [])
    observed = await _observed(context, observation, decision)
    findings = Findings(
        conditions=(ready, *others),
        observed=observed,
        outputs=produced,
        pending_deletion=decision.pending if isinstance(decision, AwaitApproval) else None,
    )
    is_at_rest = decision is NoAction.IN_SYNC and ready.holds
    has_crds = bool(context.known_crds.comparisons)
    is_watched = is_at_rest and watches_suffice(context.spec, context.target.account, has_crds)
    return replace(result_of(observation, findings, decision), is_watched=is_watched)


def _runs_newest_revision(observation: Observation, decision: Rest) -> bool:
    """Whether the live objects should be those of the newest revision, so that drift counts."""
    if isinstance(decision, AwaitApproval) and (latest := observation.state.latest):
        return latest.status == "deployed" and latest.ours and latest.recorded
    return decision is NoAction.IN_SYNC


def result_of(
    observation: Observation, findings: Findings, decision: Rest | None
) -> LifecycleResult:
    seen = RecordVersions(
        owner=int(observation.owner.resource_version or 0) if observation.owner else 0,
        history=observation.history.resource_version,
    )
    return LifecycleResult(findings, _again_in(decision), seen, is_watched=False)


async def _observed(
    context: ActionContext, observation: Observation, decision: Decision | Rest
) -> Observed:
    owner, place, history = observation.owner, observation.place, observation.history
    snapshots = await snapshots_of(context, owner, place, history) if owner else ()
    return status.observed(context, observation, decision, snapshots)


def watches_suffice(spec: ReleaseSpec, account: Account, has_crds: bool) -> bool:
    """Whether a watch reports every change to a release that is in sync.

    None reports drift, a change to a chart's CRDs, or a right that a ServiceAccount has lost.
    """
    detects_drift = spec.drift_detection.mode != "disabled"
    return not (detects_drift or has_crds or isinstance(account, ServiceAccount))


def _again_in(decision: Rest | None) -> float | None:
    if isinstance(decision, RetryAt):
        return max((decision.time - datetime.now(UTC)).total_seconds(), 0)
    if isinstance(decision, AwaitApproval):  # Another release may take the objects over.
        return _RECHECK_DELETION_SECONDS
    # No watch says when a lock becomes stale, or when the release's objects have been deleted.
    return _RECHECK_SECONDS if decision in (NoAction.LOCKED, NoAction.HISTORY_LOST) else None
