"""Chooses the next action for a release that a rollback holds. It is pure."""

from dataclasses import dataclass
from enum import Enum, auto

from helmspoke_agent.lifecycle.decide import (
    Action,
    NoAction,
    ObservedState,
    Ownership,
    RollbackTo,
    WantedState,
    prerequisite,
)
from helmspoke_agent.ownership.record import RollbackAttempt


class Stop(Enum):
    """Why a rollback can't reach its revision, or is no longer on it. The hold stays."""

    NOT_A_NUMBER = auto()
    NOT_INSTALLED = auto()
    NO_SUCH_REVISION = auto()
    NOT_SEALED = auto()
    FAILED = auto()
    REPLACED = auto()
    """The rollback succeeded, and then someone else ran Helm."""


class Bookkeeping(Enum):
    """An action that only a hold has."""

    RECORD_SUCCESS = auto()
    """Helm has rolled back, but the agent stopped before it had recorded that."""


@dataclass(frozen=True, slots=True)
class Progress:
    """What a hold asks for, and how far it has come."""

    to: int | None
    attempt: RollbackAttempt | None = None
    """The last run of Helm for this request."""
    exists: bool = True
    """Helm has the revision `to`. It is looked for only while the attempt has no result."""
    sealed: bool = True


HoldDecision = Action | RollbackTo | Bookkeeping | NoAction | Stop


def decide(wanted: WantedState, observed: ObservedState, progress: Progress) -> HoldDecision:
    """The one thing to do next. It is never an install, an upgrade or an uninstall.

    `NoAction.IN_SYNC` means that the rollback is done, and its revision is the deployed one.
    """
    if observed.ownership is Ownership.NOBODY:
        return Stop.NOT_INSTALLED
    first, due = prerequisite(wanted, observed), _next_step(observed, progress)
    if isinstance(first, NoAction) or first is Action.WAIT:
        return first
    if not wanted.suspended:
        return first or due
    return due if isinstance(due, NoAction | Stop) else NoAction.SUSPENDED


def foresee(wanted: WantedState, observed: ObservedState, progress: Progress) -> HoldDecision:
    """The decision once the prerequisites are done, if the release is not suspended."""
    if observed.ownership is Ownership.NOBODY:
        return Stop.NOT_INSTALLED
    first = prerequisite(wanted, observed)
    return first if isinstance(first, NoAction) else _next_step(observed, progress)


def _next_step(observed: ObservedState, progress: Progress) -> HoldDecision:
    latest, attempt = observed.latest, progress.attempt
    if attempt:
        is_own = latest is not None and latest.ours and latest.revision == attempt.revision
        is_deployed = is_own and latest is not None and latest.status == "deployed"
        if attempt.result and not attempt.result.ok:
            return Stop.FAILED
        if attempt.result:
            return NoAction.IN_SYNC if is_deployed else Stop.REPLACED
        if is_deployed:
            return Bookkeeping.RECORD_SUCCESS
    if progress.to is None:
        return Stop.NOT_A_NUMBER
    if latest is None:
        return Stop.NOT_INSTALLED
    if not progress.exists:
        return Stop.NO_SUCH_REVISION
    return RollbackTo(progress.to) if progress.sealed else Stop.NOT_SEALED
