"""What the rules of a rollout take and give: members, policy, progress and the decision.

In this module, "revision" always means a set revision.
"""

from dataclasses import dataclass
from enum import Enum, auto


class Health(Enum):
    """How a child is doing on the revision that it has. The least healthy are moved first."""

    FAILED = auto()
    BUSY = auto()
    READY = auto()
    ABSENT = auto()


class WorkloadState(Enum):
    """How the objects of a child are, on the revision that it has."""

    UNJUDGED = auto()
    """Its agent can't judge them, or `health.disabled` is set. Only Ready counts."""
    UNKNOWN = auto()
    """There is no verdict now, as during an action or after the hub's restart."""
    CURRENT = auto()
    CHANGING = auto()
    """An object is not current, and `health.grace` has not run out."""
    RESTARTING = auto()
    """A container keeps restarting, although the child is not degraded at this moment."""
    DEGRADED = auto()

    @property
    def is_well(self) -> bool:
        return self in (WorkloadState.CURRENT, WorkloadState.UNJUDGED)

    @property
    def is_unwell(self) -> bool:
        return self in (WorkloadState.RESTARTING, WorkloadState.DEGRADED)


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
    workloads: WorkloadState = WorkloadState.UNJUDGED
    begun: bool = True
    """Its agent has been sent its child's spec. Until then, a window that closes holds it back."""

    @property
    def in_flight(self) -> bool:
        return self.health is Health.BUSY or not self.reported

    @property
    def urgency(self) -> tuple[int, bool]:
        """A key that sorts the least healthy first."""
        return self.health.value, not self.workloads.is_unwell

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
class Gates:
    """The state of the approvals and windows at this moment. Each field has indexes of waves."""

    unapproved: frozenset[int] = frozenset()
    """They need an approval of the newest revision, and have none."""
    approved_before: frozenset[int] = frozenset()
    """They had one earlier in this rollout, so they may pass if no member has to move."""
    windowed: frozenset[int] = frozenset()
    closed: frozenset[int] = frozenset()
    """They have windows, and none is open."""

    def lets_begin(self, member: MemberState) -> bool:
        """Whether the windows let a member change. An inactive one would, whenever it returns."""
        return member.wave not in (self.windowed if member.inactive else self.closed)

    def holds_back(self, member: MemberState) -> bool:
        """Whether a member would change now if a window were open."""
        return member.wave in self.closed and not member.inactive


NO_GATES = Gates()


@dataclass(frozen=True, slots=True)
class RolloutProgress:
    """How far a rollout has come. It is stored in status, so that a new hub can continue it."""

    revision: str | None = None
    last_good: str | None = None
    waves_done: int = 0
    soaking_since: float | None = None
    failed: frozenset[str] = frozenset()
    """The clusters that failed on the revision, and have not recovered on it since."""
    failing_before: frozenset[str] = frozenset()
    """The clusters that were already failing when a relabel reopened a finished rollout."""
    degraded_before: frozenset[str] = frozenset()
    """The clusters that were unwell on the last good revision, and have not been well since."""
    relabelled: bool = False
    """A relabel has changed what the last good revision renders, and has not passed its waves."""

    def restarted_for(self, revision: str | None) -> "RolloutProgress":
        """The progress of a new rollout, which replaces this one and starts at the first wave."""
        return RolloutProgress(
            revision,
            self.last_good,
            degraded_before=self.degraded_before,
            relabelled=self.relabelled,
        )

    def has_reached(self, member: MemberState) -> bool:
        """After a revert, a later wave may be failing on the good revision for its own reasons."""
        return member.wave <= self.waves_done or self.revision != self.last_good

    def waits_for_silent(self, member: MemberState) -> bool:
        """Whether a silent member still counts as changing, so that its wave waits for it."""
        return member.silent and member.revision == self.revision != self.last_good


class RolloutPhase(Enum):
    """The state of a wave, or of the whole rollout."""

    AWAITING_APPROVAL = auto()
    AWAITING_WINDOW = auto()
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
    """When the current soak ends. None if its time is already up."""
    not_current: tuple[str, ...] = ()
    """The clusters that a soak waits for, after its time is up."""
    awaiting_window: tuple[str, ...] = ()
    """The clusters that have a change to make, and whose windows are closed."""
    urgent: frozenset[str] = frozenset()
    """Of `moves`, the clusters that a rollback takes off a bad revision."""
