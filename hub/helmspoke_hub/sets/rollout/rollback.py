"""The rules of a rollback, as one pure function: which members return to the held revision now.

A rollback goes through the waves, with no soak, approval or window. Health doesn't stop it, and
neither does a change of labels: that waits until the hold ends.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True, slots=True)
class Rollback:
    """What a rollback is asked to do."""

    to: str
    now: bool = False
    """Every member moves at once."""
    stops_on_failure: bool = False
    """No further member moves while more than `max_failures` have failed on `to`."""
    only_from: frozenset[str] | None = None
    """The revisions to leave, or None for all. A member on any other catches up in its windows."""
    failing_before: frozenset[str] | None = None
    """The members that were already failing on `to`. None if the rollback begins now."""

    def is_urgent(self, member: MemberState) -> bool:
        """Whether the member runs what the rollback is to remove."""
        if member.revision in (None, self.to):
            return False
        return self.only_from is None or member.revision in self.only_from


def plan_rollback(
    policy: RolloutPolicy,
    members: Sequence[MemberState],
    rollback: Rollback,
    *,
    halted: bool,
    gates: Gates = NO_GATES,
) -> RolloutDecision:
    """Choose the members to move. While `halted`, only those that have no child yet do."""
    returned = [member for member in members if member.revision == rollback.to]
    failing = frozenset(m.cluster for m in returned if m.health is Health.FAILED)
    excused = failing if rollback.failing_before is None else _still_excused(members, rollback)
    failed = frozenset(m.cluster for m in returned if not m.inactive) & failing - excused
    too_many = len(failed) > policy.max_failures
    stopped = too_many and rollback.stops_on_failure

    waves: list[list[MemberState]] = [[] for _ in policy.soaks]
    for member in members:
        waves[member.wave].append(member)
    unsettled = (i for i, wave in enumerate(waves) if any(_awaited(m, rollback) for m in wave))
    waves_done = next(unsettled, len(waves))

    late = [m for m in members if _can_move(m, rollback) and not rollback.is_urgent(m)]
    late = [m for m in late if m.revision is None or not (halted or stopped)]
    moving = [member for member in late if gates.lets_begin(member)]
    if not (halted or stopped):
        moving += _urgent_moves(policy, waves, waves_done, rollback)

    stranded = any(rollback.is_urgent(m) and m.unwritable and not m.inactive for m in members)
    phase = RolloutPhase.ROLLING if waves_done < len(waves) else RolloutPhase.DONE
    if stopped or (phase is RolloutPhase.DONE and (too_many or stranded)):
        phase, waves_done = RolloutPhase.FAILED, min(waves_done, len(waves) - 1)
    return RolloutDecision(
        {member.cluster: rollback.to for member in moving},
        RolloutProgress(rollback.to, rollback.to, waves_done, None, failed, excused),
        phase,
        awaiting_window=tuple(member.cluster for member in late if gates.holds_back(member)),
        urgent=frozenset(member.cluster for member in moving if rollback.is_urgent(member)),
    )


def _still_excused(members: Sequence[MemberState], rollback: Rollback) -> frozenset[str]:
    recovered = {m.cluster for m in members if m.health is Health.READY and m.reported}
    return (rollback.failing_before or frozenset()) - recovered


def _awaited(member: MemberState, rollback: Rollback) -> bool:
    """Whether the member's wave waits for it."""
    if member.inactive or member.unwritable:
        return False
    return rollback.is_urgent(member) or (member.revision == rollback.to and member.in_flight)


def _can_move(member: MemberState, rollback: Rollback) -> bool:
    free = member.reported and not (member.unwritable or member.waiting)
    return free and member.revision != rollback.to


def _urgent_moves(
    policy: RolloutPolicy, waves: list[list[MemberState]], waves_done: int, rollback: Rollback
) -> Iterator[MemberState]:
    """An inactive member moves at once, so that it never takes the bad revision on its return."""
    for index, wave in enumerate(waves):
        changing = sum(m.revision == rollback.to and m.in_flight and not m.inactive for m in wave)
        slots = policy.at_once(len(wave)) - changing if index <= waves_done else 0
        for member in sorted(wave, key=lambda member: member.urgency):
            if not (rollback.is_urgent(member) and _can_move(member, rollback)):
                continue
            # One that has not begun has nothing to undo, and its window may open at any moment.
            if rollback.now or member.inactive or not member.begun:
                yield member
            elif slots > 0:
                slots -= 1
                yield member
