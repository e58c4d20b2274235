"""Composes a set's status. Its size doesn't depend on the number of clusters."""

import math
from collections.abc import Sequence

from helmspoke_core.api import names
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Ref
from helmspoke_core.api.release_set import Counts, SetStatus, WaveStatus
from helmspoke_core.api.status import INPUTS_STALE, Condition
from helmspoke_core.faults import Reason
from helmspoke_hub.sets.history.entries import pinned_sources
from helmspoke_hub.sets.members import AssessedMember
from helmspoke_hub.sets.progress import wave_names
from helmspoke_hub.sets.rollout.model import RolloutPhase
from helmspoke_hub.sets.status.inputs import StatusInputs
from helmspoke_hub.sets.status.readiness import readiness
from helmspoke_hub.state.objects import ReleaseSet
from helmspoke_hub.writes.conditions import as_stored, timestamp_of, with_progress

_FAILURES_LISTED = 10
_OTHERS_LISTED = 20
_FAILURES_REMEMBERED = 50
_WAVE_STATES = {
    RolloutPhase.AWAITING_APPROVAL: "AwaitingApproval",
    RolloutPhase.AWAITING_WINDOW: "AwaitingWindow",
    RolloutPhase.SOAKING: "Soaking",
}


def compose(inputs: StatusInputs, held_at: str | None, now: float) -> Json:
    progress, (ready, waiting_for) = inputs.progress, readiness(inputs)
    since, revision, window = progress.soaking_since, inputs.newest.revision, inputs.next_window
    failures = [each.failure for each in inputs.assessed if each.failure]
    status = SetStatus(
        **_counts(inputs, inputs.assessed).model_dump(),
        revision=progress.revision,
        last_good_revision=progress.last_good,
        sources=pinned_sources(revision.contents)[:_OTHERS_LISTED] or None if revision else None,
        wave=inputs.wave,
        waves=_waves(inputs),
        soaking_since=timestamp_of(math.ceil(since)) if since else None,
        next_window=timestamp_of(window.opens) if window and window.opens else None,
        failures=tuple(failures[:_FAILURES_LISTED]) or None,
        failed_on_revision=tuple(sorted(progress.failed)[:_FAILURES_REMEMBERED]) or None,
        failing_before=tuple(sorted(progress.failing_before)[:_FAILURES_REMEMBERED]) or None,
        degraded_before=_degraded_before(inputs) or None,
        relabelled=progress.relabelled or None,
        silent=tuple(each.member.name for each in inputs.silent[:_OTHERS_LISTED]) or None,
        orphaned=len(inputs.orphans),
        orphans=tuple(inputs.orphans[:_OTHERS_LISTED]) or None,
        waiting_for=str(waiting_for) if waiting_for else None,
        held_at=held_at,
        last_handled_reconcile_at=_last_handled(inputs),
        rollback=inputs.ledger.hold,
        handled_rollbacks=inputs.ledger.handled or None,
        history=inputs.ledger.history or None,
    )
    conditions = with_progress(ready)
    if stale := inputs.newest.stale:
        message = f"Clusters keep their pins, as newer revisions can't be looked for: {stale}"
        conditions.append(Condition.of(INPUTS_STALE, True, Reason.SOURCE_NOT_READY, message))
    return status.as_json() | _conditions(inputs.parent, conditions, now)


def with_new_readiness(
    parent: ReleaseSet, ready: Condition, waiting_for: Ref | None, now: float
) -> Json:
    """The set's stored status with another Ready condition. It keeps the rollout's progress."""
    status = {name: value for name, value in parent.status.items() if name != "waitingFor"}
    if waiting_for:
        status["waitingFor"] = str(waiting_for)
    return status | _conditions(parent, with_progress(ready), now)


def _conditions(parent: ReleaseSet, conditions: Sequence[Condition], now: float) -> Json:
    generation = parent.meta.generation
    stored = as_stored(conditions, generation, parent.status, now)
    return {"observedGeneration": generation, "conditions": stored}


def _degraded_before(inputs: StatusInputs) -> tuple[str, ...]:
    """If there are too many, those are kept that can no longer be seen on their old revision."""
    if not (clusters := inputs.progress.degraded_before):
        return ()
    moved = {e.member.name for e in inputs.assessed if inputs.is_updated(e)}
    first = sorted(clusters, key=lambda c: (c not in moved, c not in inputs.rollout.moves, c))
    return tuple(sorted(first[:_FAILURES_REMEMBERED]))


def _counts(inputs: StatusInputs, assessed: Sequence[AssessedMember]) -> Counts:
    online = [each for each in assessed if each.child.online]
    health = [healthy.status for each in assessed if (healthy := each.child.health_report.healthy)]
    return Counts(
        clusters=len(assessed),
        updated=sum(inputs.is_updated(e) for e in assessed if e.member.enrolled or e.child.online),
        ready=sum(each.is_ready for each in assessed),
        failed=sum(each.failure is not None for each in assessed),
        healthy=health.count("True"),
        degraded=health.count("False"),
        offline=len(assessed) - len(online),
        suspended=sum(each.state.inactive for each in online),
    )


def _waves(inputs: StatusInputs) -> tuple[WaveStatus, ...]:
    waves, waves_done = wave_names(inputs.parent.spec), inputs.progress.waves_done
    members: list[list[AssessedMember]] = [[] for _ in waves]
    for each in inputs.assessed:
        members[each.member.wave].append(each)
    current = _WAVE_STATES.get(inputs.rollout.phase, "Rolling")
    states = ["Done"] * waves_done + [current] + ["Pending"] * len(waves)
    return tuple(
        WaveStatus.model_validate({"name": name, "state": state} | _counts(inputs, some).as_json())
        for name, state, some in zip(waves, states, members, strict=False)
    )


def _last_handled(inputs: StatusInputs) -> str | None:
    """A request is handled once each poller has polled, and each failed member has retried."""
    pollers = set(inputs.newest.pollers)
    reachable = (e for e in inputs.assessed if not (e.state.inactive or e.child.held))
    asked = (e for e in reachable if e.child.key in pollers or e.failure)
    if any(e.sync or e.child.request_pending for e in asked):
        return inputs.parent.status.get("lastHandledReconcileAt")
    return inputs.parent.meta.annotations.get(names.REQUESTED_AT)
