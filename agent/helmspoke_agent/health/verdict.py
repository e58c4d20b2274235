"""The verdict on one object. It is all that the agent keeps of the object."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from helmspoke_helm.manifests import ObjectRef

_MOST_NAMED = 5


class State(StrEnum):
    """How an object is. Except for the last two, these are the statuses of Helm's wait."""

    CURRENT = "Current"
    IN_PROGRESS = "InProgress"
    TERMINATING = "Terminating"
    FAILED = "Failed"
    NOT_FOUND = "NotFound"
    UNKNOWN = "Unknown"
    """Its status has a form that the rules can't read."""
    FORBIDDEN = "Forbidden"
    """The release's account may not read it."""
    UNREADABLE = "Unreadable"
    """It can't be read or judged for another cause, such as an error of the API server."""


class Verdict(NamedTuple):
    """An object's state, and why. Its texts come from the cluster, and are not redacted."""

    state: State
    cause: str = ""
    pod: str = ""
    """One of a workload's Pods that is not ready, and why."""
    broken: bool = False
    """A container crashes or has no image. Helm waits on, but the release is degraded at once."""
    running: bool = False
    """It is a Job that has started. That makes it current, unless an action waits for Jobs."""

    @property
    def is_current(self) -> bool:
        return self.state is State.CURRENT and not self.broken

    @property
    def has_failed(self) -> bool:
        return self.broken or self.state in (State.FAILED, State.NOT_FOUND)

    @property
    def explanation(self) -> str:
        return "; ".join(filter(None, (self.cause, self.pod)))


CURRENT = Verdict(State.CURRENT)


def in_progress(cause: str) -> Verdict:
    return Verdict(State.IN_PROGRESS, cause)


def failed(cause: str) -> Verdict:
    return Verdict(State.FAILED, cause)


def describe(verdicts: Mapping[ObjectRef, Verdict]) -> str:
    """One line that names the first few objects, those that have failed before the others.

    For example: `Deployment web (0 of 2 replicas are ready; pod web-x: Pending, not ready)`.
    """
    refs = sorted(verdicts, key=lambda ref: not verdicts[ref].has_failed)
    lines = [
        f"{ref} ({why})" if (why := verdicts[ref].explanation) else str(ref)
        for ref in refs[:_MOST_NAMED]
    ]
    more = f", and {len(refs) - _MOST_NAMED} more" if len(refs) > _MOST_NAMED else ""
    return ", ".join(lines) + more
