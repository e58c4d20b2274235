"""A problem: one thing that an Alert may tell, as the status of one object shows it."""

from dataclasses import dataclass
from enum import StrEnum, auto

from helmspoke_core.api.alert import Severity
from helmspoke_core.api.kinds import Ref
from helmspoke_core.api.status import Condition
from helmspoke_core.fleet import diagnosis
from helmspoke_core.fleet.causes import Cause
from helmspoke_core.fleet.objects import HubObject
from helmspoke_hub.alerts.objects import unix_time


class Topic(StrEnum):
    """The kind of a problem. It decides which problems are joined, and when each is over."""

    FAILURE = auto()
    DEGRADED = auto()
    SOURCE = auto()
    OFFLINE = auto()
    DRIFT = auto()
    APPROVAL = auto()
    ROLLBACK = auto()
    AUTOMATIC_ROLLBACK = auto()


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing to tell, as the status of one object shows it."""

    topic: Topic
    member: Ref
    """The object whose status shows it."""
    subject: Ref
    """The object that a message names: the member, its set, or a source."""
    happened: str
    """Completes a sentence that begins with the subject."""
    reason: str
    message: str
    since: float
    cause: Cause
    streak: str = ""
    """While this stays, it is the same problem, whatever the text of the latest attempt is."""
    severity: Severity = "error"
    cluster: str = ""
    set_revision: str | None = None
    """That of the member, if it is a set's child."""
    remedy: str = ""
    command: str = ""
    patience: float = 2
    """The seconds for which it must last, and in which others with its cause are gathered."""
    blocks: bool = True
    """It keeps the member from being Ready."""
    busy: bool = False
    """More is about to be known: a remediation runs, or other clusters of the set are at work."""
    remediation: str = ""
    """The reason of the remediation that has followed the failure."""
    fallback: bool = False
    """It is told only if nothing that the member waits for has a problem."""
    missing: Ref | None = None
    """The dependency that does not exist."""
    hidden: bool = False
    """The Alert may not see the member."""


def problem_in(
    subject: HubObject, topic: Topic, happened: str, condition: Condition, cause: Cause
) -> Problem:
    """The problem that one of the object's conditions shows."""
    return Problem(
        topic,
        subject.ref,
        subject.parent or subject.ref,
        happened,
        condition.reason,
        condition.message,
        unix_time(condition.last_transition_time),
        cause,
        streak=cause.digest,
        cluster=subject.cluster,
        set_revision=subject.spec.get("setRevision") if subject.parent else None,
        remedy=diagnosis.remedy(subject) or "",
    )
