"""Decides whether a wait is over, and how it ended. It does no I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from helmspoke_core.api.kinds import Ref
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.reasons import ClientReason, reason_info


class Outcome(IntEnum):
    """How a wait ended. Each value is the exit code; 1 is for errors, and 2 for wrong usage."""

    DONE = 0
    FAILED = 3
    TIMED_OUT = 4
    SUPERSEDED = 5


@dataclass(frozen=True, slots=True)
class Goal:
    """What to wait for. By default, it is that each object is Ready for its current spec."""

    deleted: bool = False
    generation: int | None = None
    fail_fast: bool = False


def judge(goal: Goal, first: HubObject, now: HubObject) -> Outcome | None:
    """The outcome for one object, or None to keep waiting. `first` is how the wait found it."""
    gone = now.ready.reason == ClientReason.NOT_FOUND or now.meta.uid != first.meta.uid
    if goal.deleted:
        return Outcome.DONE if gone else None
    if gone or now.meta.deleting:
        return Outcome.FAILED
    if goal.generation and now.meta.generation > goal.generation:
        return Outcome.SUPERSEDED
    if now.meta.generation < (goal.generation or first.meta.generation):
        return None
    if now.request_pending and not reason_info(now.ready.reason).blocks_requests:
        return None
    if now.ready.holds:
        return Outcome.DONE
    return Outcome.FAILED if now.stalled or (goal.fail_fast and now.failing) else None


class Waiter:
    """The state of a wait for several objects. One that stops being Ready is awaited again."""

    def __init__(self, items: Sequence[HubObject], goal: Goal) -> None:
        self._goal = goal
        self._first = {item.ref: item for item in items}
        self._open: dict[Ref, Outcome | None] = {}
        self.latest: dict[Ref, HubObject] = {}
        for item in items:
            self.take(item)

    def take(self, item: HubObject) -> bool:
        """Record a new version of an object, and return whether the object is still awaited."""
        if item.ref not in self._first:
            return False
        self.latest[item.ref] = item
        self._open[item.ref] = judge(self._goal, self._first[item.ref], item)
        if self._open[item.ref] is Outcome.DONE:
            del self._open[item.ref]
        return item.ref in self._open

    def outcome(self) -> Outcome | None:
        return next(filter(None, self._open.values()), None) if self._open else Outcome.DONE

    def at_fault(self, outcome: Outcome) -> list[HubObject]:
        """The objects that caused this outcome."""
        blamed = None if outcome is Outcome.TIMED_OUT else outcome
        return [self.latest[ref] for ref, own in self._open.items() if own is blamed]
