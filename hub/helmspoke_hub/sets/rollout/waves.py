"""The rules of a rollout, as one pure function: which clusters get which revision now."""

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
class Member:
    """A selected cluster."""

    cluster: str
    wave: int
    revision: str | None = None
    health: Health = Health.ABSENT
    away: bool = False
    """Offline or suspended: it proves nothing, and nobody waits for it."""
    suspended: bool = False
    """Someone has set it aside, and its failure with it."""
    stale: bool = False
    """Its labels or vars now make another release of its revision. That change needs its wave."""
    heard: bool = True
    """False while its health is only recalled, as after a restart."""
    steady: bool = False
    """It was Ready, and has had nothing new to apply since. At most, a report is awaited."""
    silent: bool = False
    """It is away since it began to apply its revision, which may be the cause."""
    barred: bool = False
    """The newest revision can't be written for it. That concerns no other cluster."""
    waiting: bool = False
    """It may not take the newest revision yet."""
    can_fall_back: bool = True
    """The last good revision can be written for it."""
    unresolved: frozenset[str] = frozenset()
    """Its sources that the newest revision has no pin for. One cluster resolves each."""

    def has(self, revision: str | None) -> bool:
        """Whether its child is what that revision makes for it now."""
        return self.revision == revision and not self.stale


@dataclass(frozen=True, slots=True)
class Policy:
    soaks: tuple[float, ...] = (0,)
    """For each wave. The last wave is that of the clusters that no other selects."""
    max_unavailable: int | str = "100%"
    max_failures: int = 0

    def at_once(self, size: int) -> int:
        if isinstance(self.max_unavailable, int):
            return self.max_unavailable
        return max(size * int(self.max_unavailable.rstrip("%")) // 100, 1)


@dataclass(frozen=True, slots=True)
class Progress:
    """All that a rollout remembers. Status holds it, so a new hub goes on where the last was."""

    revision: str | None = None
    good: str | None = None
    passed: int = 0
    """How many waves are done."""
    soaking_since: float | None = None
    failed: frozenset[str] = frozenset()
    """The clusters that failed on the revision, and have not been Ready on it since."""
    excused: frozenset[str] = frozenset()
    """Those that were already failing when a relabel reopened a rollout that was done."""

    def toward(self, revision: str | None) -> "Progress":
        """A rollout from the first wave, which supersedes this one."""
        return Progress(revision, self.good)

    def is_held_by(self, member: Member) -> bool:
        """Whether a cluster that is away keeps its slot, and keeps its wave from passing."""
        return member.silent and member.revision == self.revision != self.good


class Phase(Enum):
    ROLLING = auto()
    SOAKING = auto()
    BLOCKED = auto()
    """The wave has no cluster that could prove the revision."""
    FAILED = auto()
    DONE = auto()


@dataclass(frozen=True, slots=True)
class Plan:
    moves: dict[str, str]
    """The revision to write for each of these clusters."""
    progress: Progress
    phase: Phase
    """Of the wave in progress, or `DONE` when all are."""
    wake_at: float | None = None


def plan(
    policy: Policy,
    members: Sequence[Member],
    progress: Progress,
    now: float,
    *,
    halted: bool,
    departed: Sequence[Member] = (),
) -> Plan:
    """While `halted`, no cluster changes, but one that joins gets the last good revision.

    `departed` are no longer selected, and still have a child. Only their failures count.
    """
    progress = _with_failures(policy, _reopened(policy, members, progress), [*members, *departed])
    waves: list[list[Member]] = [[] for _ in policy.soaks]
    for member in members:
        waited_for = progress.is_held_by(member)
        waves[member.wave].append(replace(member, away=False) if waited_for else member)
    progress, phase, wake_at = _advance(policy, waves, progress, now)
    moves = {}
    if progress.good:
        moves = {member.cluster: progress.good for member in members if _joins(member, progress)}
    if progress.revision and not halted:
        for member in _due(policy, waves, progress, phase, set(moves)):
            moves[member.cluster] = progress.revision
    return Plan(moves, progress, phase, wake_at)


def _reopened(policy: Policy, members: Sequence[Member], progress: Progress) -> Progress:
    """A relabel makes a release that no wave has proven. The rollout goes back to its wave."""
    stale = [member for member in members if member.stale and not member.barred]
    if all(member.away or member.waiting for member in stale):
        return progress
    # One that is away holds its wave only if nobody else could prove the change there.
    attended = {member.wave for member in members if not (member.away or member.barred)}
    first = min(m.wave for m in stale if not m.away or m.wave not in attended)
    if first >= progress.passed:
        return progress
    if progress.passed == len(policy.soaks):
        failing = frozenset(m.cluster for m in members if m.health is Health.FAILED)
        progress = replace(progress, excused=failing)
    return replace(progress, passed=first, soaking_since=None)


def _with_failures(policy: Policy, progress: Progress, members: Sequence[Member]) -> Progress:
    """A failure stands whatever becomes of the child or its labels, until it is Ready again."""
    if progress.passed == len(policy.soaks):
        return progress
    failed, excused = set(), set()
    for member in members:
        name, on_it = member.cluster, member.has(progress.revision)
        recovered = on_it and member.health is Health.READY and member.heard
        if member.suspended or recovered:
            continue
        # After a revert, a later wave may be failing on the good revision for reasons of its own.
        reached = member.wave <= progress.passed or progress.revision != progress.good
        fails = on_it and member.health is Health.FAILED and reached and not member.away
        if name in progress.excused and on_it:
            excused.add(name)
        elif name in progress.failed or fails:
            failed.add(name)
    return replace(progress, failed=frozenset(failed), excused=frozenset(excused))


def _joins(member: Member, progress: Progress) -> bool:
    """The newest revision may have become the good one just now."""
    writable = not member.barred if progress.good == progress.revision else member.can_fall_back
    return member.health is Health.ABSENT and writable


def _advance(
    policy: Policy, waves: list[list[Member]], progress: Progress, now: float
) -> tuple[Progress, Phase, float | None]:
    while progress.passed < len(waves):
        phase = _judge(policy, waves, progress)
        if phase is not Phase.DONE:
            if not _still_soaks(policy, waves, progress):
                progress = replace(progress, soaking_since=None)
            return progress, phase, None
        since = now if progress.soaking_since is None else progress.soaking_since
        end = since + policy.soaks[progress.passed]
        if policy.soaks[progress.passed] and now < end and _soak_matters(waves, progress):
            return replace(progress, soaking_since=since), Phase.SOAKING, end
        progress = replace(progress, passed=progress.passed + 1, soaking_since=None)
    return Progress(progress.revision, progress.revision, progress.passed), Phase.DONE, None


def _judge(policy: Policy, waves: list[list[Member]], progress: Progress) -> Phase:
    """The wave in progress, leaving its soak aside."""
    index, target = progress.passed, progress.revision
    reached = (m for wave in waves[: index + 1] for m in wave if m.has(target))
    failing = {member.cluster for member in reached if member.health is Health.FAILED}
    if len((failing | progress.failed) - progress.excused) > policy.max_failures:
        return Phase.FAILED
    eligible = [member for member in waves[index] if not member.barred]
    if not eligible and 0 < index == len(waves) - 1:
        return Phase.DONE  # The other waves have taken every cluster.
    present = [member for member in eligible if not member.away]
    if not present:
        return Phase.BLOCKED
    if target is None or any(not m.has(target) or _in_flight(m) for m in present):
        return Phase.ROLLING
    sound = (m.health is Health.READY or m.cluster in progress.excused for m in present)
    return Phase.DONE if any(sound) else Phase.FAILED


def _still_soaks(policy: Policy, waves: list[list[Member]], progress: Progress) -> bool:
    """Whether the wave lacks only reports that are expected to say what the last ones did."""

    def presumed(member: Member) -> Member:
        if member.steady and member.has(progress.revision):
            return replace(member, health=Health.READY, heard=True, away=False)
        return member

    if progress.soaking_since is None:
        return False
    return _judge(policy, [list(map(presumed, wave)) for wave in waves], progress) is Phase.DONE


def _soak_matters(waves: list[list[Member]], progress: Progress) -> bool:
    """Not when it would shield nobody: the later waves have the revision, as after a revert."""
    later = [member for wave in waves[progress.passed + 1 :] for member in wave]
    if not later:
        return progress.revision != progress.good
    return not all(member.has(progress.revision) for member in later)


def _due(
    policy: Policy, waves: list[list[Member]], progress: Progress, phase: Phase, joining: set[str]
) -> Iterator[Member]:
    """Those that get the newest revision now. Waves that are done stay open, for latecomers.

    Once the rollout has failed, only the clusters that failed on it may try it again. One whose
    labels were mended may do so even if that has reopened an earlier wave, which it would block.
    """
    target, opened = progress.revision, waves[: progress.passed + 1]
    if phase is Phase.FAILED:
        opened += [[m for m in wave if m.revision == target] for wave in waves[len(opened) :]]
    there = [m for wave in opened for m in wave if m.has(target) and not m.away]
    resolving = {name for m in there if m.health is not Health.FAILED for name in m.unresolved}
    for wave in opened:
        updated = [member for member in wave if member.has(target) and not member.away]
        room = policy.at_once(len(wave)) - sum(map(_in_flight, updated))
        for member in sorted(wave, key=lambda member: member.health.value):
            if not _may_move(member, target) or member.cluster in joining:
                continue
            if phase is Phase.FAILED and member.cluster not in progress.failed:
                continue
            if member.away:
                # It would apply the revision whenever it came back, even if that had failed since.
                unassigned = member.revision is None and phase is not Phase.FAILED
                if not (member.unresolved or member.stale) and (phase is Phase.DONE or unassigned):
                    yield member
            elif room > 0 and resolving.isdisjoint(member.unresolved):
                room -= 1
                resolving |= member.unresolved
                yield member
        if not all(member.heard for member in updated):
            return  # This wave may have failed while the hub was down.


def _may_move(member: Member, target: str | None) -> bool:
    return not member.has(target) and member.heard and not (member.barred or member.waiting)


def _in_flight(member: Member) -> bool:
    return member.health is Health.BUSY or not member.heard
