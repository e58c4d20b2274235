"""Composes a set's status. Its size doesn't depend on the number of clusters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from helmspoke_core.api import names
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Ref
from helmspoke_core.api.release_set import (
    Counts,
    Failure,
    PinnedSource,
    SetStatus,
    WaveStatus,
)
from helmspoke_core.api.status import INPUTS_STALE, READY, Condition, stored_condition
from helmspoke_core.faults import Reason
from helmspoke_hub.sets.members import EARLIER_FAILURE, AssessedMember
from helmspoke_hub.sets.memory import failure
from helmspoke_hub.sets.next_revision.decide import NewestRevision, paused_fault
from helmspoke_hub.sets.progress import wave_names
from helmspoke_hub.sets.rollout.model import Health, RolloutDecision, RolloutPhase, RolloutProgress
from helmspoke_hub.state.objects import ReleaseSet
from helmspoke_hub.writes.conditions import as_stored, timestamp_of, with_progress

_FAILURES_LISTED = 10
_OTHERS_LISTED = 20
_FAILURES_REMEMBERED = 50


@dataclass(frozen=True, slots=True)
class StatusInputs:
    """Everything that a set's status is made from."""

    parent: ReleaseSet
    newest: NewestRevision
    assessed: Sequence[AssessedMember]
    rollout: RolloutDecision
    orphans: Sequence[str]
    held: bool
    """The rollout is stopped after a restore."""

    @property
    def progress(self) -> RolloutProgress:
        return self.rollout.progress

    @property
    def wave(self) -> str | None:
        """The name of the wave in progress."""
        done = self.rollout.phase is RolloutPhase.DONE
        return None if done else wave_names(self.parent.spec)[self.progress.waves_done]

    @property
    def silent(self) -> list[AssessedMember]:
        return [each for each in self.assessed if self.progress.waits_for_silent(each.state)]

    def is_updated(self, each: AssessedMember) -> bool:
        return each.state.revision is not None and each.state.has(self.progress.revision)


def compose(inputs: StatusInputs, held_at: str | None, now: float) -> Json:
    progress, (ready, waiting_for) = inputs.progress, _readiness(inputs)
    since = progress.soaking_since
    failures = [each.failure for each in inputs.assessed if each.failure]
    status = SetStatus(
        **_counts(inputs, inputs.assessed).model_dump(),
        revision=progress.revision,
        last_good_revision=progress.last_good,
        sources=_sources(inputs.newest)[:_OTHERS_LISTED] or None,
        wave=inputs.wave,
        waves=_waves(inputs),
        soaking_since=timestamp_of(math.ceil(since)) if since else None,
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
        updated=sum(map(inputs.is_updated, assessed)),
        ready=sum(map(_is_ready, assessed)),
        failed=sum(each.failure is not None for each in assessed),
        healthy=health.count("True"),
        degraded=health.count("False"),
        offline=len(assessed) - len(online),
        suspended=sum(each.state.inactive for each in online),
    )


def _is_ready(each: AssessedMember) -> bool:
    return each.state.health is Health.READY and not (each.state.inactive or each.failure)


def _waves(inputs: StatusInputs) -> tuple[WaveStatus, ...]:
    waves, waves_done = wave_names(inputs.parent.spec), inputs.progress.waves_done
    members: list[list[AssessedMember]] = [[] for _ in waves]
    for each in inputs.assessed:
        members[each.member.wave].append(each)
    current = "Soaking" if inputs.rollout.phase is RolloutPhase.SOAKING else "Rolling"
    states = ["Done"] * waves_done + [current] + ["Pending"] * len(waves)
    return tuple(
        WaveStatus.model_validate({"name": name, "state": state} | _counts(inputs, some).as_json())
        for name, state, some in zip(waves, states, members, strict=False)
    )


def _sources(newest: NewestRevision) -> tuple[PinnedSource, ...]:
    pins = newest.revision.contents.pins.values() if newest.revision else ()
    return tuple(
        PinnedSource(kind=pin.source.kind, **pin.source.key._asdict(), revision=pin.revision)
        for pin in pins
        if pin.revision
    )


def _last_handled(inputs: StatusInputs) -> str | None:
    """A request is handled once each poller has polled, and each failed member has retried."""
    pollers = set(inputs.newest.pollers)
    reachable = (e for e in inputs.assessed if not (e.state.inactive or e.child.held))
    asked = (e for e in reachable if e.child.key in pollers or e.failure)
    if any(e.sync or e.child.request_pending for e in asked):
        return inputs.parent.status.get("lastHandledReconcileAt")
    return inputs.parent.meta.annotations.get(names.REQUESTED_AT)


def _readiness(inputs: StatusInputs) -> tuple[Condition, Ref | None]:
    """The Ready condition, and the dependency that the set waits for."""
    if stop := _why_stopped(inputs):
        return stop, inputs.newest.waiting_for
    if inputs.rollout.phase is RolloutPhase.DONE and (ready := _after_rollout(inputs)):
        return ready, None
    for each in inputs.assessed:
        if each.member.wave <= inputs.progress.waves_done and (wait := _waits_for(inputs, each)):
            ref, why = wait
            message = f"{each.member.name} is waiting for {ref}, which {why}"
            return Condition.of(READY, False, Reason.DEPENDENCY_NOT_READY, message), ref
    if inputs.rollout.phase is RolloutPhase.SOAKING:
        return Condition.of(READY, None, Reason.SOAKING, _soak_message(inputs)), None
    where = f"Wave {inputs.wave} is changing" if inputs.wave else "Some clusters are at work"
    return Condition.progressing(where), None


def _soak_message(inputs: StatusInputs) -> str:
    if end := inputs.rollout.wake_at:
        return f"Wave {inputs.wave} is Ready, and soaks until {timestamp_of(math.ceil(end))}"
    opening = f"Wave {inputs.wave} has soaked, and passes when all its objects are current."
    stored = stored_condition(inputs.parent.status, READY)
    if stored and stored.message.startswith(opening):
        return stored.message  # Otherwise clusters that take turns would cause a write each time.
    return f"{opening} At the end of the soak, those on {inputs.rollout.not_current[0]} were not"


def _unjudgeable(inputs: StatusInputs) -> Condition | None:
    """The Ready condition, if a soak waits for a verdict that won't come by itself."""
    awaited = set(inputs.rollout.not_current)
    for each in inputs.assessed:
        if each.member.name in awaited and (healthy := each.child.health_report.obstacle):
            cause = _describe(failure(each.member.name, healthy.reason, healthy.message))
            return _false(
                Reason.WAVE_BLOCKED,
                f"Wave {inputs.wave} has soaked, but its health is unknown: remove the cause, or "
                f"set health.disabled in the template. {cause}",
            )
    return None


def _why_stopped(inputs: StatusInputs) -> Condition | None:
    """The Ready condition, if something stops the rollout."""
    phase, spec = inputs.rollout.phase, inputs.parent.spec
    if not inputs.assessed:
        return _false(
            Reason.NO_CLUSTERS,
            "No TargetCluster matches clusterSelector: correct it, or label the clusters",
        )
    if inputs.held:
        return _false(
            Reason.HELD_AFTER_RESTORE,
            "Clusters run something other than this set, as after a restore, so nothing is "
            "changed. To roll it out, edit the set or run `helmspoke reconcile` on it",
        )
    if spec.template.spec.get("suspend"):
        return _false(Reason.SUSPENDED, "The template suspends every release: remove suspend")
    if inputs.newest.pending:
        return Condition.not_ready(inputs.newest.pending)
    if phase is RolloutPhase.FAILED:
        return _false(
            Reason.ROLLOUT_FAILED,
            f"The rollout has stopped in wave {inputs.wave}: fix or revert the change. "
            f"{_cause_of_stop(inputs)}",
        )
    wave = inputs.progress.waves_done
    if silent := [each.member.name for each in inputs.silent if each.member.wave == wave]:
        return _false(
            Reason.WAVE_BLOCKED,
            f"Wave {inputs.wave} waits for {silent[0]}, which went offline while it was taking the "
            "revision: reconnect it, revert the change, or suspend its release to go on",
        )
    if phase is RolloutPhase.BLOCKED:
        return _blocked(inputs)
    if unjudgeable := _unjudgeable(inputs):
        return unjudgeable
    if spec.paused and any(not (inputs.is_updated(e) or e.state.inactive) for e in inputs.assessed):
        return Condition.not_ready(paused_fault())
    return None


def _cause_of_stop(inputs: StatusInputs) -> str:
    progress = inputs.progress
    for each in inputs.assessed:
        counts = inputs.is_updated(each) and each.member.name not in progress.failing_before
        if each.failure and counts:
            return _describe(each.failure)
    return f"{min(progress.failed)}: {EARLIER_FAILURE}"


def _blocked(inputs: StatusInputs) -> Condition:
    wave = [each for each in inputs.assessed if each.member.wave == inputs.progress.waves_done]
    if first := next((each.failure for each in wave if each.failure), None):
        return _of_failure(first)
    lack = (
        "has no connected cluster to prove the revision: connect or resume one"
        if wave
        else "selects no cluster: correct its clusterSelector"
    )
    return _false(Reason.WAVE_BLOCKED, f"Wave {inputs.wave} {lack}, or change the waves")


def _after_rollout(inputs: StatusInputs) -> Condition | None:
    """The Ready condition when all waves are done. None while some member is still busy."""
    if first := next((each.failure for each in inputs.assessed if each.failure), None):
        return _of_failure(first)
    active = [each for each in inputs.assessed if not each.state.inactive]
    if not active:
        message = "Every cluster is offline or suspended. What is installed keeps running"
        return Condition.of(READY, None, Reason.CLUSTER_OFFLINE, message)
    if not all(_is_ready(each) and inputs.is_updated(each) for each in active):
        return None
    which = "Every cluster" if len(active) == len(inputs.assessed) else "Every connected cluster"
    message = f"{which} is Ready on revision {inputs.progress.revision}"
    return Condition.of(READY, True, Reason.ROLLOUT_SUCCEEDED, message)


def _waits_for(inputs: StatusInputs, each: AssessedMember) -> tuple[Ref, str] | None:
    """The dependency that a member waits for, and why."""
    needs = each.dependencies
    if each.state.inactive:
        return None
    if not inputs.is_updated(each):
        return needs.behind and (needs.behind, "its own set has yet to update")
    if needs.blocker and each.state.health is Health.BUSY:
        return needs.blocker.ref, needs.blocker.why
    return None


def _of_failure(cause: Failure) -> Condition:
    """Ready=False with the member's own reason, which may be one that only a newer agent knows."""
    return _false(Reason.ROLLOUT_FAILED, _describe(cause)).copy_with(reason=cause.reason)


def _describe(cause: Failure) -> str:
    return f"{cause.cluster}: {cause.reason}: {cause.message}"


def _false(reason: Reason, message: str) -> Condition:
    return Condition.of(READY, False, reason, message)
