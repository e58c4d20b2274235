"""How a rollout obeys the health of its members' workloads. These are rules of `plan_rollout`.

In this module, "revision" always means a set revision.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from helmspoke_hub.sets.rollout.model import (
    MemberState,
    RolloutPolicy,
    RolloutProgress,
    WorkloadState,
)


def with_degraded_before(
    members: Sequence[MemberState], progress: RolloutProgress, *, was_finished: bool
) -> RolloutProgress:
    """Excuse the members that are unwell before they take the change, until they are well.

    Only trouble on the last good revision is an excuse. Otherwise a canary that one bad revision
    has broken would let the next bad one through. An unproven relabel is such a change too.
    `was_finished` says that a relabel has just reopened the rollout. If that needs another input,
    the revision has a new ID, although every member still runs what was proven.
    """
    relabel_begins = was_finished or (
        not _is_unproven(progress)
        and any(m.stale and not (m.unwritable or m.inactive or m.waiting) for m in members)
    )

    def runs_what_is_proven(member: MemberState) -> bool:
        if relabel_begins:
            return member.revision in (progress.last_good, progress.revision)
        untouched = member.stale or not (progress.relabelled or member.has(progress.revision))
        return member.revision == progress.last_good and untouched

    def is_excused(member: MemberState) -> bool:
        if member.cluster in progress.degraded_before:
            return not member.workloads.is_well
        return (
            member.workloads.is_unwell
            and runs_what_is_proven(member)
            and member.cluster not in progress.failed
        )

    return replace(
        progress,
        degraded_before=frozenset(member.cluster for member in members if is_excused(member)),
        relabelled=progress.relabelled or relabel_begins,
    )


def with_unwell_as_failed(
    policy: RolloutPolicy, members: Sequence[MemberState], progress: RolloutProgress
) -> RolloutProgress:
    """Record as failed each member that is degraded on the revision, whatever its wave.

    A container that keeps restarting is a failure only while a wave with a soak is in progress.
    """
    soaks = bool(policy.soaks[progress.waves_done])
    unwell = {
        member.cluster
        for member in members
        if member.workloads.is_unwell
        and (soaks or member.workloads is WorkloadState.DEGRADED)
        and _answers_for_health(member, progress)
        and progress.has_reached(member)
    }
    return replace(progress, failed=progress.failed | unwell)


def stays_failed(member: MemberState, progress: RolloutProgress) -> bool:
    """Whether a failed member that is Ready has yet to show that its workloads are well."""
    failed = member.cluster in progress.failed
    return failed and not member.workloads.is_well and _is_judged(member, progress)


def not_current(wave: Iterable[MemberState], progress: RolloutProgress) -> tuple[str, ...]:
    """The clusters that keep a wave's soak from passing. No verdict is as bad as not current."""
    return tuple(
        member.cluster
        for member in wave
        if not (member.workloads.is_well or member.unwritable or member.cluster in progress.failed)
        and _answers_for_health(member, progress)
    )


def any_unheard(members: Iterable[MemberState], progress: RolloutProgress) -> bool:
    """Whether a member that has the revision may have degraded while the hub was away."""
    return any(
        not (member.reported or member.workloads.is_well or member.cluster in progress.failed)
        and _answers_for_health(member, progress)
        for member in members
    )


def _is_unproven(progress: RolloutProgress) -> bool:
    """A revert to the last good revision is proven, so poor health never blocks the way back."""
    return progress.revision != progress.last_good or progress.relabelled


def _is_judged(member: MemberState, progress: RolloutProgress) -> bool:
    return _is_unproven(progress) and member.cluster not in progress.degraded_before


def _answers_for_health(member: MemberState, progress: RolloutProgress) -> bool:
    """Whether the state of a member's workloads says something about the revision now."""
    return (
        member.has(progress.revision)
        and not (member.inactive or member.suspended)
        and member.cluster not in progress.failing_before
        and _is_judged(member, progress)
    )
