"""The rules of a rollout, as one pure function: which members get which set revision now.

In this module, "revision" always means a set revision.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto


class Health(Enum):
    """How a child is doing on the revision that it has. The least healthy are moved first."""

    FAILED = auto()
    BUSY = auto()
    READY = auto()
    ABSENT = auto()


@dataclass(frozen=True, slots=True)
class MemberState:
    """What the rules of a rollout need to know about one member."""

    cluster: str
    wave: int
    revision: str | None = None
    health: Health = Health.ABSENT
    inactive: bool = False
    """It is offline or suspended. It can't prove a revision, and no wave waits for it."""
    suspended: bool = False
    """It is suspended, so its failure doesn't count either."""
    stale: bool = False
    """Its labels or vars have changed what its revision renders. That change waits for its wave."""
    reported: bool = True
    """False while its health comes only from stored status, as after the hub's restart."""
    presumed_ready: bool = False
    """It was Ready, and has had nothing new to apply since. Only a report may be missing."""
    silent: bool = False
    """It went offline while it was applying its revision, which may be the cause."""
    unwritable: bool = False
    """The newest revision can't be written for it. That doesn't affect other members."""
    waiting: bool = False
    """It may not take the newest revision yet."""
    can_fall_back: bool = True
    """The last good revision can be written for it."""
    unresolved: frozenset[str] = frozenset()
    """Its sources that the newest revision has no pin for. One cluster resolves each."""

    def has(self, revision: str | None) -> bool:
        """Whether its child is exactly what that revision renders for it now."""
        return self.revision == revision and not self.stale


@dataclass(frozen=True, slots=True)
class RolloutPolicy:
    """The settings of `spec.rollout`."""

    soaks: tuple[float, ...] = (0,)
    """The seconds of soak for each wave. The last wave has the members that no other selects."""
    max_unavailable: int | str = "100%"
    max_failures: int = 0

    def at_once(self, size: int) -> int:
        """How many members of a wave of this size may change at the same time."""
        if isinstance(self.max_unavailable, int):
            return self.max_unavailable
        return max(size * int(self.max_unavailable.rstrip("%")) // 100, 1)


@dataclass(frozen=True, slots=True)
class RolloutProgress:
    """How far a rollout has come. It is stored in status, so that a new hub can continue it."""

    revision: str | None = None
    last_good: str | None = None
    waves_done: int = 0
    soaking_since: float | None = None
    failed: frozenset[str] = frozenset()
    """The clusters that failed on the revision, and have not been Ready on it since."""
    failing_before: frozenset[str] = frozenset()
    """The clusters that were already failing when a relabel reopened a finished rollout."""

    def restarted_for(self, revision: str | None) -> "RolloutProgress":
        """The progress of a new rollout, which replaces this one and starts at the first wave."""
        return RolloutProgress(revision, self.last_good)

    def waits_for_silent(self, member: MemberState) -> bool:
        """Whether a silent member still counts as changing, so that its wave waits for it."""
        return member.silent and member.revision == self.revision != self.last_good


class RolloutPhase(Enum):
    """The state of a wave, or of the whole rollout."""

    ROLLING = auto()
    SOAKING = auto()
    BLOCKED = auto()
    """The wave has no cluster that could prove the revision."""
    FAILED = auto()
    DONE = auto()


@dataclass(frozen=True, slots=True)
class RolloutDecision:
    """The members to move now, and the progress to store."""

    moves: dict[str, str]
    """The revision to write for each of these clusters."""
    progress: RolloutProgress
    phase: RolloutPhase
    """The phase of the wave in progress, or `DONE` when all waves are done."""
    wake_at: float | None = None
    """When the current soak ends."""


def plan_rollout(
    policy: RolloutPolicy,
    members: Sequence[MemberState],
    progress: RolloutProgress,
    now: float,
    *,
    halted: bool,
    orphans: Sequence[MemberState] = (),
) -> RolloutDecision:
    """Advance the rollout as far as it can go, and choose the members to move.

    While `halted`, no child changes, but a member that has no child gets the last good revision.
    `orphans` are no longer selected, and still have a child. Only their failures count.
    """
    progress = _with_failures(policy, _reopened(policy, members, progress), [*members, *orphans])
    waves: list[list[MemberState]] = [[] for _ in policy.soaks]
    for member in members:
        waited_for = progress.waits_for_silent(member)
        waves[member.wave].append(replace(member, inactive=False) if waited_for else member)
    progress, phase, wake_at = _advance(policy, waves, progress, now)
    moves = {}
    if progress.last_good:
        moves = {
            member.cluster: progress.last_good
            for member in members
            if _gets_last_good(member, progress)
        }
    if progress.revision and not halted:
        for member in _members_to_move(policy, waves, progress, phase, set(moves)):
            moves[member.cluster] = progress.revision
    return RolloutDecision(moves, progress, phase, wake_at)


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


def _with_failures(
    policy: RolloutPolicy, progress: RolloutProgress, members: Sequence[MemberState]
) -> RolloutProgress:
    """Record failures. One lasts until the member is Ready, even if its child or labels change."""
    if progress.waves_done == len(policy.soaks):
        return progress
    failed, failing_before = set(), set()
    for member in members:
        name, on_revision = member.cluster, member.has(progress.revision)
        recovered = on_revision and member.health is Health.READY and member.reported
        if member.suspended or recovered:
            continue
        # After a revert, a later wave may be failing on the good revision for reasons of its own.
        reached = member.wave <= progress.waves_done or progress.revision != progress.last_good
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
    policy: RolloutPolicy, waves: list[list[MemberState]], progress: RolloutProgress, now: float
) -> tuple[RolloutProgress, RolloutPhase, float | None]:
    """Pass each wave that is Ready and has soaked. Also returns when the current soak ends."""
    while progress.waves_done < len(waves):
        phase = _wave_phase(policy, waves, progress)
        if phase is not RolloutPhase.DONE:
            if not _still_soaks(policy, waves, progress):
                progress = replace(progress, soaking_since=None)
            return progress, phase, None
        since = now if progress.soaking_since is None else progress.soaking_since
        end = since + policy.soaks[progress.waves_done]
        if policy.soaks[progress.waves_done] and now < end and _soak_matters(waves, progress):
            return replace(progress, soaking_since=since), RolloutPhase.SOAKING, end
        progress = replace(progress, waves_done=progress.waves_done + 1, soaking_since=None)
    finished = RolloutProgress(progress.revision, progress.revision, progress.waves_done)
    return finished, RolloutPhase.DONE, None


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
    if target is None or any(not m.has(target) or _in_flight(m) for m in active):
        return RolloutPhase.ROLLING
    acceptable = (m.health is Health.READY or m.cluster in progress.failing_before for m in active)
    return RolloutPhase.DONE if any(acceptable) else RolloutPhase.FAILED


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
    joining: set[str],
) -> Iterator[MemberState]:
    """The members that get the newest revision now. A finished wave stays open for late members.

    Once the rollout has failed, only the members that failed on the revision may try it again. One
    whose labels were fixed may do so even if the fix reopened an earlier wave. Otherwise its
    failure would block that wave.
    """
    target, opened = progress.revision, waves[: progress.waves_done + 1]
    if phase is RolloutPhase.FAILED:
        opened += [[m for m in wave if m.revision == target] for wave in waves[len(opened) :]]
    on_target = [m for wave in opened for m in wave if m.has(target) and not m.inactive]
    resolving = {name for m in on_target if m.health is not Health.FAILED for name in m.unresolved}
    for wave in opened:
        updated = [member for member in wave if member.has(target) and not member.inactive]
        slots = policy.at_once(len(wave)) - sum(map(_in_flight, updated))
        for member in sorted(wave, key=lambda member: member.health.value):
            if not _may_move(member, target) or member.cluster in joining:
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
                resolving |= member.unresolved
                yield member
        if not all(member.reported for member in updated):
            return  # This wave may have failed while the hub was down.


def _may_move(member: MemberState, target: str | None) -> bool:
    return not member.has(target) and member.reported and not (member.unwritable or member.waiting)


def _in_flight(member: MemberState) -> bool:
    return member.health is Health.BUSY or not member.reported
