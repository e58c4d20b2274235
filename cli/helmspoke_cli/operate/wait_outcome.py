"""Decides whether a wait is over, and how it ended. It does no I/O."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from helmspoke_core.api.kinds import HELM_RELEASE_SET, Ref
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.gates import OF_A_HOLD, unhandled_request
from helmspoke_core.fleet.health import is_healthy, why_unreported
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.reasons import ClientReason, reason_info


class Outcome(IntEnum):
    """How a wait ended. Each value is the exit code; 2 is for wrong usage."""

    DONE = 0
    NO_HEALTH = 1
    """An object reports no health, so it is an error to wait for that."""
    FAILED = 3
    TIMED_OUT = 4
    SUPERSEDED = 5


@dataclass(frozen=True, slots=True)
class Goal:
    """What to wait for. By default, it is that each object is Ready for its current spec."""

    deleted: bool = False
    generation: int | None = None
    fail_fast: bool = False
    healthy: bool = False
    rolled_back: bool = False
    """Wait until a rollback is complete, instead of for Ready."""
    forced: bool = False
    """Helm was asked to run, so it is no success if a release is Ready without that."""
    cluster_resumed: bool = False
    """The cluster was resumed just now, so `Suspended` is old news, and no failure."""
    leaving: Mapping[Ref, str] = field(default_factory=dict)
    """The set revision that each of these children must have left."""


def judge(
    goal: Goal, first: HubObject, now: HubObject, children: Collection[HubObject] = ()
) -> Outcome | None:
    """The outcome for one object, or None to keep waiting. `first` is how the wait found it.

    `children` are those of a set. They matter only to a wait for health.
    """
    gone = now.ready.reason == ClientReason.NOT_FOUND or now.meta.uid != first.meta.uid
    if goal.deleted:
        return Outcome.DONE if gone else None
    if gone or now.meta.deleting:
        return Outcome.FAILED
    if goal.generation and now.meta.generation > goal.generation:
        return Outcome.SUPERSEDED
    if now.meta.generation < (goal.generation or first.meta.generation):
        return None
    if awaits_request(now) or _is_old_news(goal, now):
        return None
    if goal.rolled_back or now.ready.reason in OF_A_HOLD:
        return _judge_rollback(goal, now)
    if goal.healthy and why_unreported(now, children):
        return Outcome.NO_HEALTH
    if now.ready.holds:
        if not goal.healthy or is_healthy(now, children):
            return Outcome.DONE
        return Outcome.FAILED if goal.fail_fast and now.degraded else None
    return Outcome.FAILED if now.stalled or (goal.fail_fast and now.failing) else None


def awaits_request(item: HubObject) -> bool:
    """Whether status is from before a request to reconcile, roll back or resume."""
    reason = item.ready.reason
    if reason_info(reason).blocks_requests:
        return False
    if item.request_pending:
        return True
    if (request := unhandled_request(item)) is None:
        return False
    # A resume is taken only when the spec can be deployed, so any other reason is news.
    return reason != Reason.AGENT_TOO_OLD if request.to else reason in OF_A_HOLD


def _is_old_news(goal: Goal, item: HubObject) -> bool:
    if item.ref in goal.leaving and goal.leaving[item.ref] == item.spec.get("setRevision"):
        return True
    return goal.cluster_resumed and item.ready.reason == Reason.SUSPENDED


def _judge_rollback(goal: Goal, item: HubObject) -> Outcome | None:
    """A hold lasts until someone acts. So it ends a wait, in success only if it was the goal."""
    if item.ready.reason == Reason.ROLLED_BACK:
        return Outcome.DONE if goal.rolled_back else Outcome.FAILED
    if item.ready.reason == Reason.ROLLING_BACK:
        return Outcome.FAILED if goal.fail_fast and not goal.rolled_back else None
    is_stopped = item.ready.reason == Reason.ROLLBACK_STOPPED or item.stalled
    return Outcome.FAILED if is_stopped else None


class Waiter:
    """The state of a wait for several objects. One that stops being Ready is awaited again."""

    def __init__(
        self, items: Sequence[HubObject], goal: Goal, children: Sequence[HubObject] = ()
    ) -> None:
        self._goal = goal
        self._first = {item.ref: item for item in items}
        self._open: dict[Ref, Outcome | None] = {}
        self.latest: dict[Ref, HubObject] = {}
        self._children: dict[Ref, dict[Ref, HubObject]] = {
            item.ref: {} for item in items if goal.healthy and item.kind == HELM_RELEASE_SET
        }
        for child in children:
            self._file_under_its_set(child)
        for item in items:
            self.latest[item.ref] = item
            self._judge(item.ref)

    def take(self, item: HubObject) -> bool:
        """Record a new version of an object, and return whether the object is still awaited."""
        for release_set in self._file_under_its_set(item):
            self._judge(release_set)
        if item.ref not in self._first:
            return False
        self.latest[item.ref] = item
        self._judge(item.ref)
        return item.ref in self._open

    def children_of(self, ref: Ref) -> Collection[HubObject]:
        return self._children.get(ref, {}).values()

    def outcome(self) -> Outcome | None:
        return next(filter(None, self._open.values()), None) if self._open else Outcome.DONE

    def at_fault(self, outcome: Outcome) -> list[HubObject]:
        """The objects that caused this outcome."""
        blamed = None if outcome is Outcome.TIMED_OUT else outcome
        return [self.latest[ref] for ref, own in self._open.items() if own is blamed]

    def _judge(self, ref: Ref) -> None:
        first, now = self._first[ref], self.latest[ref]
        self._open[ref] = judge(self._goal, first, now, self.children_of(ref))
        if self._open[ref] is Outcome.DONE:
            del self._open[ref]

    def _file_under_its_set(self, item: HubObject) -> set[Ref]:
        """Returns the awaited sets that the object is a child of, or has been until now."""
        changed = {ref for ref, known in self._children.items() if known.pop(item.ref, None)}
        if item.parent and item.parent in self._children:
            self._children[item.parent][item.ref] = item
            changed.add(item.parent)
        return changed
