"""A set's status. Pure, and of a size that doesn't depend on the number of clusters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from helmspoke_core.api import names
from helmspoke_core.api.base import Json, timestamp
from helmspoke_core.api.kinds import Ref
from helmspoke_core.api.release_set import (
    LAST_WAVE,
    Counts,
    Failure,
    PinnedSource,
    SetSpec,
    SetStatus,
    WaveStatus,
)
from helmspoke_core.api.status import INPUTS_STALE, READY, Condition
from helmspoke_core.faults import Reason
from helmspoke_hub.sets.members import STANDING_FAILURE, Entry
from helmspoke_hub.sets.next_revision.decide import Newest, paused
from helmspoke_hub.sets.rollout.waves import Health, Phase, Plan
from helmspoke_hub.state.cache import ReleaseSet
from helmspoke_hub.writes.conditions import stamped, with_progress

_FAILURES_LISTED = 10
_OTHERS_LISTED = 20
_FAILURES_REMEMBERED = 50


@dataclass(frozen=True, slots=True)
class Facts:
    parent: ReleaseSet
    newest: Newest
    entries: Sequence[Entry]
    plan: Plan
    orphans: Sequence[str]
    held: bool

    @property
    def wave(self) -> str | None:
        done = self.plan.phase is Phase.DONE
        return None if done else wave_names(self.parent.spec)[self.plan.progress.passed]

    @property
    def silent(self) -> list[Entry]:
        return [entry for entry in self.entries if self.plan.progress.is_held_by(entry.member)]

    def is_updated(self, entry: Entry) -> bool:
        return entry.member.revision is not None and entry.member.has(self.plan.progress.revision)


def wave_names(spec: SetSpec) -> list[str]:
    return [*(wave.name for wave in spec.rollout.waves), LAST_WAVE]


def compose(facts: Facts, held_at: str | None) -> Json:
    progress, (ready, waiting_for) = facts.plan.progress, _readiness(facts)
    since = progress.soaking_since and datetime.fromtimestamp(
        math.ceil(progress.soaking_since), UTC
    )
    failures = [entry.failure for entry in facts.entries if entry.failure]
    status = SetStatus(
        **_counts(facts, facts.entries).model_dump(),
        revision=progress.revision,
        last_good_revision=progress.good,
        sources=_sources(facts.newest)[:_OTHERS_LISTED] or None,
        wave=facts.wave,
        waves=_waves(facts),
        soaking_since=timestamp(since) if since else None,
        failures=tuple(failures[:_FAILURES_LISTED]) or None,
        failed_on_revision=tuple(sorted(progress.failed)[:_FAILURES_REMEMBERED]) or None,
        failing_before=tuple(sorted(progress.excused)[:_FAILURES_REMEMBERED]) or None,
        silent=tuple(entry.seat.name for entry in facts.silent[:_OTHERS_LISTED]) or None,
        orphaned=len(facts.orphans),
        orphans=tuple(facts.orphans[:_OTHERS_LISTED]) or None,
        waiting_for=str(waiting_for) if waiting_for else None,
        held_at=held_at,
        last_handled_reconcile_at=_last_handled(facts),
    )
    others = []
    if stale := facts.newest.stale:
        message = f"Clusters keep their pins, as newer revisions can't be looked for: {stale}"
        others.append(Condition.of(INPUTS_STALE, True, Reason.SOURCE_NOT_READY, message))
    return with_readiness(facts.parent, status.as_json(), ready, *others)


def with_readiness(parent: ReleaseSet, status: Json, ready: Condition, *others: Condition) -> Json:
    generation = parent.meta.generation
    conditions = stamped([*with_progress(ready), *others], generation, parent.status)
    return status | {"observedGeneration": generation, "conditions": conditions}


def _counts(facts: Facts, entries: Sequence[Entry]) -> Counts:
    online = [entry for entry in entries if entry.child.online]
    return Counts(
        clusters=len(entries),
        updated=sum(map(facts.is_updated, entries)),
        ready=sum(map(_is_ready, entries)),
        failed=sum(entry.failure is not None for entry in entries),
        offline=len(entries) - len(online),
        suspended=sum(entry.member.away for entry in online),
    )


def _is_ready(entry: Entry) -> bool:
    return entry.member.health is Health.READY and not (entry.member.away or entry.failure)


def _waves(facts: Facts) -> tuple[WaveStatus, ...]:
    waves, passed = wave_names(facts.parent.spec), facts.plan.progress.passed
    members: list[list[Entry]] = [[] for _ in waves]
    for entry in facts.entries:
        members[entry.seat.wave].append(entry)
    current = "Soaking" if facts.plan.phase is Phase.SOAKING else "Rolling"
    states = ["Done"] * passed + [current] + ["Pending"] * len(waves)
    return tuple(
        WaveStatus.model_validate({"name": name, "state": state} | _counts(facts, some).as_json())
        for name, state, some in zip(waves, states, members, strict=False)
    )


def _sources(newest: Newest) -> tuple[PinnedSource, ...]:
    pins = newest.revision.contents.pins.values() if newest.revision else ()
    return tuple(
        PinnedSource(kind=pin.source.kind, **pin.source.key._asdict(), revision=pin.revision)
        for pin in pins
        if pin.revision
    )


def _last_handled(facts: Facts) -> str | None:
    """A request is handled once each scout has looked, and each failed cluster has tried again."""
    scouts = set(facts.newest.scouts)
    within_reach = (e for e in facts.entries if not (e.member.away or e.child.held))
    asked = (e for e in within_reach if e.child.key in scouts or e.failure)
    if any(e.upkeep or e.child.owes_answer for e in asked):
        return facts.parent.status.get("lastHandledReconcileAt")
    return facts.parent.meta.annotations.get(names.REQUESTED_AT)


def _readiness(facts: Facts) -> tuple[Condition, Ref | None]:
    if stop := _stop(facts):
        return stop, facts.newest.waiting_for
    if facts.plan.phase is Phase.DONE and (verdict := _settled(facts)):
        return verdict, None
    for entry in facts.entries:
        if entry.seat.wave <= facts.plan.progress.passed and (wait := _wait(facts, entry)):
            ref, why = wait
            message = f"{entry.seat.name} is waiting for {ref}, which {why}"
            return Condition.of(READY, False, Reason.DEPENDENCY_NOT_READY, message), ref
    if facts.plan.phase is Phase.SOAKING:
        assert facts.plan.wake_at
        end = timestamp(datetime.fromtimestamp(math.ceil(facts.plan.wake_at), UTC))
        message = f"Wave {facts.wave} is Ready, and soaks until {end}"
        return Condition.of(READY, None, Reason.SOAKING, message), None
    where = f"Wave {facts.wave} is changing" if facts.wave else "Some clusters are at work"
    return Condition.progressing(where), None


def _stop(facts: Facts) -> Condition | None:
    """What keeps the rollout from going on."""
    phase, spec = facts.plan.phase, facts.parent.spec
    if not facts.entries:
        return _false(
            Reason.NO_CLUSTERS,
            "No TargetCluster matches clusterSelector: correct it, or label the clusters",
        )
    if facts.held:
        return _false(
            Reason.HELD_AFTER_RESTORE,
            "Clusters run something other than this set, as after a restore, so nothing is "
            "changed. To roll it out, edit the set or run `helmspoke reconcile` on it",
        )
    if spec.template.spec.get("suspend"):
        return _false(Reason.SUSPENDED, "The template suspends every release: remove suspend")
    if facts.newest.pending:
        return Condition.not_ready(facts.newest.pending)
    if phase is Phase.FAILED:
        return _false(
            Reason.ROLLOUT_FAILED,
            f"The rollout has stopped in wave {facts.wave}: mend or revert the change. "
            f"{_cause_of_stop(facts)}",
        )
    if silent := [e.seat.name for e in facts.silent if e.seat.wave == facts.plan.progress.passed]:
        return _false(
            Reason.WAVE_BLOCKED,
            f"Wave {facts.wave} waits for {silent[0]}, which went offline while it was taking the "
            "revision: reconnect it, revert the change, or suspend its release to go on",
        )
    if phase is Phase.BLOCKED:
        return _blocked(facts)
    if spec.paused and any(not (facts.is_updated(e) or e.member.away) for e in facts.entries):
        return Condition.not_ready(paused())
    return None


def _cause_of_stop(facts: Facts) -> str:
    progress = facts.plan.progress
    for entry in facts.entries:
        if entry.failure and facts.is_updated(entry) and entry.seat.name not in progress.excused:
            return _describe(entry.failure)
    return f"{min(progress.failed)}: {STANDING_FAILURE}"


def _blocked(facts: Facts) -> Condition:
    wave = [entry for entry in facts.entries if entry.seat.wave == facts.plan.progress.passed]
    if first := next((entry.failure for entry in wave if entry.failure), None):
        return _of_failure(first)
    lack = (
        "has no connected cluster to prove the revision: connect or resume one"
        if wave
        else "selects no cluster: correct its clusterSelector"
    )
    return _false(Reason.WAVE_BLOCKED, f"Wave {facts.wave} {lack}, or change the waves")


def _settled(facts: Facts) -> Condition | None:
    """The verdict on a rollout that is done. None while a cluster is still at work."""
    if first := next((entry.failure for entry in facts.entries if entry.failure), None):
        return _of_failure(first)
    present = [entry for entry in facts.entries if not entry.member.away]
    if not present:
        message = "Every cluster is offline or suspended. What is installed keeps running"
        return Condition.of(READY, None, Reason.CLUSTER_OFFLINE, message)
    if not all(_is_ready(entry) and facts.is_updated(entry) for entry in present):
        return None
    which = "Every cluster" if len(present) == len(facts.entries) else "Every connected cluster"
    message = f"{which} is Ready on revision {facts.plan.progress.revision}"
    return Condition.of(READY, True, Reason.ROLLOUT_SUCCEEDED, message)


def _wait(facts: Facts, entry: Entry) -> tuple[Ref, str] | None:
    upstream = entry.upstream
    if entry.member.away:
        return None
    if not facts.is_updated(entry):
        return upstream.behind and (upstream.behind, "its own set has yet to update")
    if upstream.blocker and entry.member.health is Health.BUSY:
        return upstream.blocker.ref, upstream.blocker.why
    return None


def _of_failure(failure: Failure) -> Condition:
    """Under the cluster's own reason, which a newer agent may have coined."""
    return _false(Reason.ROLLOUT_FAILED, _describe(failure)).model_copy(
        update={"reason": failure.reason}
    )


def _describe(failure: Failure) -> str:
    return f"{failure.cluster}: {failure.reason}: {failure.message}"


def _false(reason: Reason, message: str) -> Condition:
    return Condition.of(READY, False, reason, message)
