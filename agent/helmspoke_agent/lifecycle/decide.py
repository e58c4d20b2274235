"""The one decision: given what is wanted and what is there, what is the next action?"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto

from helmspoke_agent.ownership.record import ActionName, ActionResult, Attempts
from helmspoke_core.api import actions
from helmspoke_core.api.base import seconds
from helmspoke_core.api.release import ReleaseSpec

LOCKED_STATUSES = ("pending-install", "pending-upgrade", "pending-rollback", "uninstalling")

_LONGEST_BACKOFF = 300


class Ownership(Enum):
    OURS = auto()
    NOBODY = auto()
    OTHER_RELEASE = auto()
    OTHER_INSTALLATION = auto()


@dataclass(frozen=True, slots=True)
class WantedState:
    spec: ReleaseSpec
    now: datetime
    suspended: bool = False
    forced: bool = False
    requested_at: str | None = None
    has_owned: bool = False
    """This agent has held the owner record under this assignment."""
    stale_lock_after: timedelta = timedelta(minutes=30)


@dataclass(frozen=True, slots=True)
class LatestRevision:
    """Helm's newest revision."""

    revision: int
    status: str
    ours: bool = True
    matches: bool = False
    """It has the chart, values and post-rendering that are wanted."""
    recorded: bool = True
    """The owner record knows that it deployed, and has its seal. After a crash, it may not."""
    age: timedelta = timedelta()


@dataclass(frozen=True, slots=True)
class ObservedState:
    ownership: Ownership = Ownership.OURS
    latest: LatestRevision | None = None
    """None if there is no history, or if it ends in an uninstall."""
    misplaced: bool = False
    """The history is on another driver, or in another namespace."""
    ever_deployed: bool = False
    adopted: bool = False
    survivors: bool = False
    """Helm knows of no release, yet objects of it are live, or have not gone yet."""
    rollback_target: int | None = None
    attempts: Attempts = field(default_factory=Attempts)
    test: ActionResult | None = None
    """The test result of the newest revision."""


class Action(Enum):
    """An action that needs no argument."""

    TAKE_RECORD = auto()
    CLAIM_REVISION = auto()
    MOVE_HISTORY = auto()
    UNLOCK = auto()
    INSTALL = auto()
    UPGRADE = auto()
    TEST = auto()
    UNINSTALL = auto()


@dataclass(frozen=True, slots=True)
class Rollback:
    revision: int


class NoAction(Enum):
    """Why there is nothing to do."""

    IN_SYNC = auto()
    CONFLICT = auto()
    ADOPTION_REQUIRED = auto()
    LOCKED = auto()
    HISTORY_LOST = auto()
    SUSPENDED = auto()
    RETRIES_EXCEEDED = auto()
    NO_ROLLBACK_TARGET = auto()


@dataclass(frozen=True, slots=True)
class RetryAt:
    time: datetime


Decision = Action | Rollback | NoAction | RetryAt


def decide(wanted: WantedState, observed: ObservedState) -> Decision:
    action = _take_charge(wanted, observed) or _converge(wanted, observed)
    if not wanted.suspended or isinstance(action, NoAction):
        return action
    # A suspended release changes nothing, but is still Ready if nothing needs to change.
    settled = _converge(wanted, observed) is NoAction.IN_SYNC or action is Action.CLAIM_REVISION
    return (
        NoAction.IN_SYNC if settled and observed.ownership is Ownership.OURS else NoAction.SUSPENDED
    )


def _take_charge(wanted: WantedState, observed: ObservedState) -> Decision | None:
    """What must come before any Helm command: the owner record, the lock, the history's place."""
    ownership, latest = observed.ownership, observed.latest
    if ownership is Ownership.OTHER_RELEASE:
        return NoAction.CONFLICT
    if ownership is Ownership.OTHER_INSTALLATION and wanted.has_owned:
        return NoAction.CONFLICT
    if ownership is Ownership.NOBODY and latest and not wanted.spec.adopt:
        return NoAction.ADOPTION_REQUIRED
    if latest and latest.status in LOCKED_STATUSES:
        # Passes don't overlap, so a lock of our own is that of a process that has died.
        dead = latest.ours and ownership is Ownership.OURS
        if not (dead or wanted.forced or latest.age > wanted.stale_lock_after):
            return NoAction.LOCKED
        if ownership is Ownership.OURS:
            return Action.UNLOCK
    if ownership is not Ownership.OURS:
        return Action.TAKE_RECORD
    return Action.MOVE_HISTORY if observed.misplaced else None


def _converge(wanted: WantedState, observed: ObservedState) -> Decision:
    latest = observed.latest
    deploy = Action.UPGRADE if latest and observed.ever_deployed else Action.INSTALL
    if wanted.forced and not wanted.suspended:
        return deploy
    if observed.survivors:
        return NoAction.HISTORY_LOST
    if not (latest and latest.status == "deployed" and latest.matches):
        return _after_failures(wanted, observed, deploy)
    if not (latest.ours and latest.recorded):
        return Action.CLAIM_REVISION
    if not wanted.spec.test.enable:
        return NoAction.IN_SYNC
    if observed.test is None:
        return Action.TEST
    if observed.test.ok or ignores_test_failures(wanted.spec, observed.attempts.action):
        return NoAction.IN_SYNC
    options = _options(wanted.spec, observed.attempts.action)
    counts = observed.attempts.revision == latest.revision
    redeploy = counts and (options.remediation or _retry_interval(options))
    return _after_failures(wanted, observed, deploy if redeploy else Action.TEST)


def _after_failures(wanted: WantedState, observed: ObservedState, again: Decision) -> Decision:
    attempts, latest = observed.attempts, observed.latest
    if attempts.failed_at is None:
        return again
    options = _options(wanted.spec, attempts.action)
    interval = _retry_interval(options)
    meddled = latest and not latest.ours  # That is corrected whatever the counters say.
    if options.remediation and not interval and not meddled:
        remedy = _remedy(options.remediation, observed)
        if remedy and attempts.remediation is None:
            return remedy
        if _is_spent(options.remediation, attempts):
            if not remedy or (attempts.remediation and attempts.remediation.ok):
                return NoAction.RETRIES_EXCEEDED
            again = remedy
    delay = interval or min(2.0 ** min(attempts.failures - 1, 16), _LONGEST_BACKOFF)
    due = attempts.failed_at + timedelta(seconds=delay)
    hurried = wanted.requested_at != attempts.requested_at
    return again if hurried or due <= wanted.now else RetryAt(due)


def _remedy(policy: actions.InstallRemediation, observed: ObservedState) -> Decision | None:
    """What the spec asks for after the last failure, if that made the revision that is there."""
    attempts, latest = observed.attempts, observed.latest
    if not (latest and attempts.failure and attempts.failure.revision):
        return None
    last_too = policy.remediate_last_failure
    if last_too is None:
        last_too = isinstance(policy, actions.UpgradeRemediation) and policy.retries > 0
    if _is_spent(policy, attempts) and not last_too:
        return None
    failed_here = latest.revision == attempts.failure.revision
    if isinstance(policy, actions.UpgradeRemediation) and policy.strategy == "rollback":
        if not (failed_here or latest.status == "failed"):  # It may be a rollback that failed.
            return None
        target = observed.rollback_target
        return Rollback(target) if target else NoAction.NO_ROLLBACK_TARGET
    return Action.UNINSTALL if failed_here and not observed.adopted else None


def _is_spent(policy: actions.InstallRemediation, attempts: Attempts) -> bool:
    return 0 <= policy.retries < attempts.counted


def ignores_test_failures(spec: ReleaseSpec, action: ActionName | None) -> bool:
    remediation = _options(spec, action).remediation
    chosen = remediation.ignore_test_failures if remediation else None
    return spec.test.ignore_failures if chosen is None else chosen


def _options(spec: ReleaseSpec, action: ActionName | None) -> actions.Install | actions.Upgrade:
    return spec.install if action == "install" else spec.upgrade


def _retry_interval(options: actions.Install | actions.Upgrade) -> float | None:
    if options.strategy and options.strategy.name == "RetryOnFailure":
        return max(seconds(options.strategy.retry_interval or "5m"), 1)
    return None
