"""The loop: observe, decide, act, until the release comes to rest."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import assert_never

from helmspoke_agent.cluster import outputs
from helmspoke_agent.cluster.watches import RecordVersions
from helmspoke_agent.lifecycle import status as summary
from helmspoke_agent.lifecycle.actions import adopt as takeover
from helmspoke_agent.lifecycle.actions import remediate
from helmspoke_agent.lifecycle.actions.deploy import deploy
from helmspoke_agent.lifecycle.actions.test import run_tests
from helmspoke_agent.lifecycle.context import ActionContext
from helmspoke_agent.lifecycle.decide import (
    Action,
    NoAction,
    Ownership,
    RetryAt,
    Rollback,
    WantedState,
    decide,
)
from helmspoke_agent.lifecycle.drift import check_drift
from helmspoke_agent.lifecycle.observe import Observation, observe
from helmspoke_core.api.status import Condition
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.report import Findings

_MOST_STEPS = 12
_RECHECK_SECONDS = 5
_WITHOUT_HELM = (Action.TAKE_RECORD, Action.CLAIM_REVISION, Action.MOVE_HISTORY, Action.UNLOCK)


@dataclass(frozen=True, slots=True)
class LifecycleResult:
    findings: Findings
    again_in: float | None
    """Seconds until the next pass is due, if that is before the release's interval."""
    seen: RecordVersions


async def reconcile(context: ActionContext) -> LifecycleResult:
    known: Observation | None = None
    for _ in range(_MOST_STEPS):
        observation = known or await observe(context)
        if observation.state.ownership is Ownership.OURS:
            observation = await takeover.seal_history(context, observation)
            await context.overseer.record_ownership()
        context.overseer.check_wanted()
        action = decide(_wanted(context, observation), observation.state)
        if isinstance(action, NoAction | RetryAt):
            return await _rest(context, observation, action)
        if action not in _WITHOUT_HELM:
            during = tuple(summary.conditions_during(observation, action))
            observed = summary.observed(context, observation, action)
            context.overseer.note(Findings(conditions=during, observed=observed))
        known = await _act(context, observation, action)
    raise Fault(
        Reason.STATE_ERROR,
        f"Helm release {context.target.release} keeps changing: stop whatever else manages it",
    )


def _wanted(context: ActionContext, observation: Observation) -> WantedState:
    controls = context.controls
    forced_before = observation.owner.forced_at if observation.owner else None
    return WantedState(
        spec=context.spec,
        now=datetime.now(UTC),
        suspended=controls.suspend,
        forced=controls.force_at not in (None, forced_before),
        requested_at=controls.requested_at,
        has_owned=context.has_owned and bool(observation.owner and observation.owner.installation),
        stale_lock_after=context.target.cluster.settings.stale_lock_after,
    )


async def _act(
    context: ActionContext, observation: Observation, action: Action | Rollback
) -> Observation | None:
    """Returns how the release then stands, if that is known without another look."""
    owner = observation.owner
    if action is Action.TAKE_RECORD or owner is None:
        return await takeover.take_owner_record(context, observation)
    match action:
        case Action.CLAIM_REVISION:
            await takeover.claim_revision(context, owner, observation)
        case Action.MOVE_HISTORY:
            await takeover.move_history(
                context.target, context.overseer.sealer, owner, observation.rendered
            )
        case Action.UNLOCK:
            await takeover.unlock(context.target, owner, observation)
        case Action.INSTALL:
            return await deploy(context, owner, observation, "install")
        case Action.UPGRADE:
            return await deploy(context, owner, observation, "upgrade")
        case Action.TEST:
            await run_tests(context, owner, observation)
        case Action.UNINSTALL:
            await remediate.uninstall(context, owner, observation)
        case Rollback(revision):
            await remediate.roll_back(context, owner, observation, revision)
        case _:
            assert_never(action)
    return None


async def _rest(
    context: ActionContext, observation: Observation, rest: NoAction | RetryAt
) -> LifecycleResult:
    ready, *others = summary.conditions(context, observation, rest)
    produced = {}
    if rest is NoAction.IN_SYNC:
        if drift := await check_drift(context, observation.history[0]):
            others.append(drift)
        try:
            produced = await outputs.read_all(context.target, context.spec)
        except Fault as fault:
            ready = Condition.not_ready(fault) if ready.holds else ready
    observed = summary.observed(context, observation, rest)
    findings = Findings(conditions=(ready, *others), observed=observed, outputs=produced)
    seen = RecordVersions(
        owner=int(observation.owner.resource_version or 0) if observation.owner else 0,
        history=max((record.resource_version for record in observation.history), default=0),
    )
    if isinstance(rest, RetryAt):
        return LifecycleResult(
            findings, max((rest.time - datetime.now(UTC)).total_seconds(), 0), seen
        )
    # No watch tells of a lock that grows old, or of objects that go.
    unwatched = rest in (NoAction.LOCKED, NoAction.HISTORY_LOST)
    return LifecycleResult(findings, _RECHECK_SECONDS if unwatched else None, seen)
