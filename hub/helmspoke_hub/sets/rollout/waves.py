"""The rules of a rollout, as one pure function: which members get which set revision now.

In this module, "revision" always means a set revision.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from helmspoke_hub.sets.rollout import workloads
from helmspoke_hub.sets.rollout.model import (
    NO_GATES,
    Gates,
    Health,
    MemberState,
    RolloutDecision,
    RolloutPhase,
    RolloutPolicy,
    RolloutProgress,
)


def plan_rollout(
    policy: RolloutPolicy,
    members: Sequence[MemberState],
    progress: RolloutProgress,
    now: float,
    *,
    halted: bool,
    orphans: Sequence[MemberState] = (),
    gates: Gates = NO_GATES,
) -> RolloutDecision:
    """Advance the rollout as far as it can go, and choose the members to move.

    While `halted`, no child changes, but a member that has no child gets the last good revision.
    `orphans` are no longer selected, and still have a child. Only their failures count.
    """
    was_finished = progress.waves_done == len(policy.soaks)
    everyone, progress = [*members, *orphans], _reopened(policy, members, progress)
    if progress.waves_done < len(policy.soaks):
        progress = workloads.with_degraded_before(everyone, progress, was_finished=was_finished)
        progress = _with_failures(progress, everyone)
    waves: list[list[MemberState]] = [[] for _ in policy.soaks]
    for member in members:
        waited_for = progress.waits_for_silent(member)
        waves[member.wave].append(replace(member, inactive=False) if waited_for else member)
    decision = _advance(policy, waves, everyone, progress, gates, now)
    progress, phase = decision.progress, decision.phase
    due = {}
    if progress.last_good:
        due = {m.cluster: progress.last_good for m in members if _gets_last_good(m, progress)}
    if progress.revision and not halted:
        for member in _members_to_move(policy, waves, progress, phase, gates, set(due)):
            due[member.cluster] = progress.revision
    held_back = {m.cluster for m in members if m.cluster in due and not gates.lets_begin(m)}
    return replace(
        decision,
        moves={cluster: revision for cluster, revision in due.items() if cluster not in held_back},
        awaiting_window=tuple(
            m.cluster for m in members if gates.holds_back(m) and (m.cluster in due or not m.begun)
        ),
    )


def _reopened(
    policy: RolloutPolicy, members: Sequence[MemberState], progress: RolloutProgress
) -> RolloutProgress:
    """Go back to the first wave with a stale member, whose new release is not proven yet."""
    stale = [member for member in members if member.stale and not member.unwritable]
    if all(member.inactive or member.waiting for member in stale):
        return progress
    # An inactive member reopens its wave only if no other member of that wave is active.
    active_waves = {member.wave for member in members if not (member.inactive or member.unwritable)}
    first = min(m.wave for m in stale if not m.inactive or m.wave not in active_waves)
    if first >= progress.waves_done:
        return progress
    if progress.waves_done == len(policy.soaks):
        failing = frozenset(m.cluster for m in members if m.health is Health.FAILED)
        progress = replace(progress, failing_before=failing)
    return replace(progress, waves_done=first, soaking_since=None)


def _with_failures(progress: RolloutProgress, members: Sequence[MemberState]) -> RolloutProgress:
    """Record failures. One lasts until the member recovers, even if its child or labels change."""
    failed, failing_before = set(), set()
    for member in members:
        name, on_revision = member.cluster, member.has(progress.revision)
        ready = on_revision and member.health is Health.READY and member.reported
        if member.suspended or (ready and not workloads.stays_failed(member, progress)):
            continue
        reached = progress.has_reached(member)
        fails = on_revision and member.health is Health.FAILED and reached and not member.inactive
        if name in progress.failing_before and on_revision:
            failing_before.add(name)
        elif name in progress.failed or fails:
            failed.add(name)
    return replace(progress, failed=frozenset(failed), failing_before=frozenset(failing_before))


def _gets_last_good(member: MemberState, progress: RolloutProgress) -> bool:
    """Whether a member has no child yet, and the last good revision can be written for it."""
    # The newest revision may have become the last good one in this very reconciliation.
    is_newest = progress.last_good == progress.revision
    writable = not member.unwritable if is_newest else member.can_fall_back
    return member.health is Health.ABSENT and writable


def _advance(
    policy: RolloutPolicy,
    waves: list[list[MemberState]],
    everyone: Sequence[MemberState],
    progress: RolloutProgress,
    gates: Gates,
    now: float,
) -> RolloutDecision:
    """Pass each wave that is Ready and has soaked. The decision has no moves yet."""
    while progress.waves_done < len(waves):
        progress = workloads.with_unwell_as_failed(policy, everyone, progress)
        phase = _wave_phase(policy, waves, progress)
        if phase in (RolloutPhase.ROLLING, RolloutPhase.DONE):
            phase = _phase_at_gate(waves[progress.waves_done], progress, gates) or phase
        if phase is not RolloutPhase.DONE:
            if phase is RolloutPhase.AWAITING_APPROVAL or not _still_soaks(policy, waves, progress):
                progress = replace(progress, soaking_since=None)
            return RolloutDecision({}, progress, phase)
        if (soak := policy.soaks[progress.waves_done]) and _soak_matters(waves, progress):
            since = now if progress.soaking_since is None else progress.soaking_since
            progress = replace(progress, soaking_since=since)
            if now < since + soak:
                return RolloutDecision({}, progress, RolloutPhase.SOAKING, since + soak)
            if clusters := workloads.not_current(waves[progress.waves_done], progress):
                return RolloutDecision({}, progress, RolloutPhase.SOAKING, not_current=clusters)
        if workloads.any_unheard(everyone, progress):
            return RolloutDecision({}, progress, RolloutPhase.ROLLING)
        progress = replace(progress, waves_done=progress.waves_done + 1, soaking_since=None)
    finished = RolloutProgress(progress.revision, progress.revision, progress.waves_done)
    return RolloutDecision({}, finished, RolloutPhase.DONE)


def _wave_phase(
    policy: RolloutPolicy, waves: list[list[MemberState]], progress: RolloutProgress
) -> RolloutPhase:
    """The phase of the wave in progress, if its soak is ignored."""
    index, target = progress.waves_done, progress.revision
    reached = (m for wave in waves[: index + 1] for m in wave if m.has(target))
    failing = {member.cluster for member in reached if member.health is Health.FAILED}
    if len((failing | progress.failed) - progress.failing_before) > policy.max_failures:
        return RolloutPhase.FAILED
    eligible = [member for member in waves[index] if not member.unwritable]
    if not eligible and 0 < index == len(waves) - 1:
        return RolloutPhase.DONE  # The other waves have taken every cluster.
    active = [member for member in eligible if not member.inactive]
    if not active:
        return RolloutPhase.BLOCKED
    if target is None or any(not m.has(target) or m.in_flight for m in active):
        return RolloutPhase.ROLLING
    acceptable = (
        (m.health is Health.READY and m.cluster not in progress.failed)
        or m.cluster in progress.failing_before
        for m in active
    )
    return RolloutPhase.DONE if any(acceptable) else RolloutPhase.FAILED


def _phase_at_gate(
    wave: list[MemberState], progress: RolloutProgress, gates: Gates
) -> RolloutPhase | None:
    """The phase of the wave in progress, if its approval or its windows keep it waiting."""
    index, target = progress.waves_done, progress.revision
    if target is None:
        return None
    active = [member for member in wave if not (member.inactive or member.unwritable)]
    is_good = target == progress.last_good
    if is_good:  # A member that joins needs no approval of that.
        to_move = any(not m.has(target) and m.health is not Health.ABSENT for m in active)
    else:
        to_move = not all(m.has(target) and m.begun for m in active)
    # Even with nobody to move, passing would let the revision through to late members.
    consented = is_good or index in gates.approved_before
    if index in gates.unapproved and (to_move or not consented):
        return RolloutPhase.AWAITING_APPROVAL
    begun = [member for member in active if member.has(target) and member.begun]
    if index in gates.closed and len(begun) < len(active) and not any(m.in_flight for m in begun):
        return RolloutPhase.AWAITING_WINDOW
    return None


def _still_soaks(
    policy: RolloutPolicy, waves: list[list[MemberState]], progress: RolloutProgress
) -> bool:
    """Whether a soak may continue: the wave lacks only reports that are expected to say Ready."""

    def presumed(member: MemberState) -> MemberState:
        if member.presumed_ready and member.has(progress.revision):
            return replace(member, health=Health.READY, reported=True, inactive=False)
        return member

    if progress.soaking_since is None:
        return False
    presumed_waves = [list(map(presumed, wave)) for wave in waves]
    return _wave_phase(policy, presumed_waves, progress) is RolloutPhase.DONE


def _soak_matters(waves: list[list[MemberState]], progress: RolloutProgress) -> bool:
    """A soak is skipped if the later waves already have the revision, as after a revert."""
    later = [member for wave in waves[progress.waves_done + 1 :] for member in wave]
    if not later:
        return progress.revision != progress.last_good
    return not all(member.has(progress.revision) for member in later)


def _members_to_move(
    policy: RolloutPolicy,
    waves: list[list[MemberState]],
    progress: RolloutProgress,
    phase: RolloutPhase,
    gates: Gates,
    joining: set[str],
) -> Iterator[MemberState]:
    """The members that get the newest revision, if their windows let them.

    A finished wave stays open for late members. Once the rollout has failed, only the members that
    failed on the revision may try it again. One whose labels were fixed may do so even if the fix
    reopened an earlier wave. Otherwise its failure would block that wave.
    """
    target, opened = progress.revision, waves[: progress.waves_done + 1]
    if phase is RolloutPhase.FAILED:
        opened += [[m for m in wave if m.revision == target] for wave in waves[len(opened) :]]
    on_target = [m for wave in opened for m in wave if m.has(target) and not m.inactive]
    resolving = {name for m in on_target if m.health is not Health.FAILED for name in m.unresolved}
    for wave in opened:
        updated = [member for member in wave if member.has(target) and not member.inactive]
        slots = policy.at_once(len(wave)) - sum(member.in_flight for member in updated)
        for member in sorted(wave, key=lambda member: member.urgency):
            if not _may_move(member, target) or member.cluster in joining:
                continue
            if member.wave >= progress.waves_done and member.wave in gates.unapproved:
                continue
            if phase is RolloutPhase.FAILED and member.cluster not in progress.failed:
                continue
            if member.inactive:
                # It applies the revision whenever it returns, even if that has failed elsewhere by
                # then. So it gets only a proven revision, unless it has none at all.
                unassigned = member.revision is None and phase is not RolloutPhase.FAILED
                safe = phase is RolloutPhase.DONE or unassigned
                if safe and not (member.unresolved or member.stale):
                    yield member
            elif slots > 0 and resolving.isdisjoint(member.unresolved):
                slots -= 1
                if gates.lets_begin(member):
                    resolving |= member.unresolved
                yield member
        if not all(member.reported for member in updated):
            return  # This wave may have failed while the hub was down.


def _may_move(member: MemberState, target: str | None) -> bool:
    return not member.has(target) and member.reported and not (member.unwritable or member.waiting)
