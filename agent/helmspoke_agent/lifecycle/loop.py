"""The loop: observe, decide, act, until the release comes to rest."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import assert_never

from helmspoke_agent.cluster import outputs
from helmspoke_agent.cluster.watches import Versions
from helmspoke_agent.lifecycle import status as summary
from helmspoke_agent.lifecycle.actions import adopt as takeover
from helmspoke_agent.lifecycle.actions import remediate
from helmspoke_agent.lifecycle.actions.deploy import deploy
from helmspoke_agent.lifecycle.actions.test import run_tests
from helmspoke_agent.lifecycle.context import Job
from helmspoke_agent.lifecycle.decide import (
    Ownership,
    Rest,
    RetryAt,
    Rollback,
    Step,
    Wanted,
    decide,
)
from helmspoke_agent.lifecycle.drift import check_drift
from helmspoke_agent.lifecycle.observe import Sight, observe
from helmspoke_core.api.status import Condition
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.report import Findings

_MOST_STEPS = 12
_RECHECK_SECONDS = 5
_WITHOUT_HELM = (Step.TAKE_RECORD, Step.CLAIM_REVISION, Step.MOVE_HISTORY, Step.UNLOCK)


@dataclass(frozen=True, slots=True)
class Rested:
    findings: Findings
    again_in: float | None
    """Seconds until the next pass is due, if that is before the release's interval."""
    seen: Versions


async def reconcile(job: Job) -> Rested:
    known: Sight | None = None
    for _ in range(_MOST_STEPS):
        sight = known or await observe(job)
        if sight.observed.ownership is Ownership.OURS:
            sight = await takeover.seal_history(job, sight)
            await job.overseer.record_ownership()
        job.overseer.check_wanted()
        action = decide(_wanted(job, sight), sight.observed)
        if isinstance(action, Rest | RetryAt):
            return await _rest(job, sight, action)
        if action not in _WITHOUT_HELM:
            during = tuple(summary.conditions_during(sight, action))
            observed = summary.observed(job, sight, action)
            job.overseer.note(Findings(conditions=during, observed=observed))
        known = await _act(job, sight, action)
    raise Fault(
        Reason.STATE_ERROR,
        f"Helm release {job.target.release} keeps changing: stop whatever else manages it",
    )


def _wanted(job: Job, sight: Sight) -> Wanted:
    controls = job.controls
    forced_before = sight.owner.forced_at if sight.owner else None
    return Wanted(
        spec=job.spec,
        now=datetime.now(UTC),
        suspended=controls.suspend,
        forced=controls.force_at not in (None, forced_before),
        requested_at=controls.requested_at,
        has_owned=job.has_owned and bool(sight.owner and sight.owner.installation),
        stale_lock_after=job.target.cluster.settings.stale_lock_after,
    )


async def _act(job: Job, sight: Sight, action: Step | Rollback) -> Sight | None:
    """Returns how the release then stands, if that is known without another look."""
    owner = sight.owner
    if action is Step.TAKE_RECORD or owner is None:
        return await takeover.take_record(job, sight)
    match action:
        case Step.CLAIM_REVISION:
            await takeover.claim_revision(job, owner, sight)
        case Step.MOVE_HISTORY:
            await takeover.move_history(job.target, job.overseer.sealer, owner, sight.rendered)
        case Step.UNLOCK:
            await takeover.unlock(job.target, owner, sight)
        case Step.INSTALL:
            return await deploy(job, owner, sight, "install")
        case Step.UPGRADE:
            return await deploy(job, owner, sight, "upgrade")
        case Step.TEST:
            await run_tests(job, owner, sight)
        case Step.UNINSTALL:
            await remediate.uninstall(job, owner, sight)
        case Rollback(revision):
            await remediate.roll_back(job, owner, sight, revision)
        case _:
            assert_never(action)
    return None


async def _rest(job: Job, sight: Sight, rest: Rest | RetryAt) -> Rested:
    ready, *others = summary.conditions(job, sight, rest)
    produced = {}
    if rest is Rest.IN_SYNC:
        if drift := await check_drift(job, sight.history[0]):
            others.append(drift)
        try:
            produced = await outputs.read_all(job.target, job.spec)
        except Fault as fault:
            ready = Condition.not_ready(fault) if ready.holds else ready
    observed = summary.observed(job, sight, rest)
    findings = Findings(conditions=(ready, *others), observed=observed, outputs=produced)
    seen = Versions(
        owner=int(sight.owner.resource_version or 0) if sight.owner else 0,
        history=max((record.resource_version for record in sight.history), default=0),
    )
    if isinstance(rest, RetryAt):
        return Rested(findings, max((rest.time - datetime.now(UTC)).total_seconds(), 0), seen)
    # No watch tells of a lock that grows old, or of objects that go.
    unwatched = rest in (Rest.LOCKED, Rest.HISTORY_LOST)
    return Rested(findings, _RECHECK_SECONDS if unwatched else None, seen)
