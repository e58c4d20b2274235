"""From the verdicts on a release's objects to its `Healthy` condition. The time is an argument.

Each change of the condition is a write on the hub, so only bad news is passed on at once.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Protocol

from helmspoke_agent.health.verdict import State, Verdict, describe
from helmspoke_helm.manifests import ObjectRef

FIRST_PAUSE_SECONDS = 1
LONGEST_RECOVERY_SECONDS = 30
"""The longest that a flapping release must be current before it is called healthy again."""
LONGEST_MESSAGE_PAUSE_SECONDS = 120
CALM_SECONDS = 600
"""After being healthy for this long, a release no longer counts as flapping."""


class Level(Enum):
    """How a release's objects are, taken together."""

    CURRENT = auto()
    IN_PROGRESS = auto()
    """Some are not current, and have not been so for longer than the grace period."""
    DEGRADED = auto()
    FORBIDDEN = auto()
    UNREADABLE = auto()


class Assessment(NamedTuple):
    """A level, and the objects that are its cause."""

    level: Level
    objects: str = ""


class Judged(Protocol):
    """An object that has been judged."""

    @property
    def ref(self) -> ObjectRef: ...
    @property
    def verdict(self) -> Verdict | None: ...
    @property
    def not_current_since(self) -> float | None: ...


def assess(objects: Iterable[Judged], grace: float, now: float) -> tuple[Assessment, float]:
    """How the objects are at this moment, and when the next grace period ends."""
    not_current, forbidden, unreadable, grace_ends = {}, {}, {}, math.inf
    for each in objects:
        if (verdict := each.verdict) is None or verdict.is_current:
            continue
        if verdict.state is State.FORBIDDEN:
            forbidden[each.ref] = verdict
        elif verdict.state is State.UNREADABLE:
            unreadable[each.ref] = verdict
        else:
            not_current[each.ref] = verdict
            since = now if each.not_current_since is None else each.not_current_since
            grace_ends = min(grace_ends, now if verdict.has_failed else since + grace)
    if grace_ends <= now:
        return Assessment(Level.DEGRADED, describe(not_current)), math.inf
    if forbidden:
        return Assessment(Level.FORBIDDEN, describe(forbidden)), grace_ends
    if unreadable:
        return Assessment(Level.UNREADABLE, describe(unreadable)), grace_ends
    level = Level.IN_PROGRESS if not_current else Level.CURRENT
    return Assessment(level, describe(not_current)), grace_ends


@dataclass(slots=True)
class Damper:
    """Chooses the assessment that is shown, so that a flapping Pod causes few changes.

    - A release that was current stays so while objects are in progress within the grace period.
    - A degraded release stays so until all is current, for a time that doubles with each relapse.
    - While the level stays, its message changes less and less often.
    """

    shown: Assessment | None = None
    _shown_at: float = 0
    _message_pause: float = FIRST_PAUSE_SECONDS
    _relapses: int = 0
    _current_since: float | None = None

    def update(self, actual: Assessment, now: float) -> float:
        """Take how the objects are now. Returns the time at which to call this again."""
        if actual.level is not Level.CURRENT:
            self._current_since = None
        elif self._current_since is None:
            self._current_since = now
        if (due := self._due(actual)) > now:
            return due
        before = self.shown.level if self.shown else None
        if actual.level is before:
            self._message_pause = min(2 * self._message_pause, LONGEST_MESSAGE_PAUSE_SECONDS)
        else:
            self._message_pause = FIRST_PAUSE_SECONDS
        if before is Level.CURRENT and now - self._shown_at >= CALM_SECONDS:
            self._relapses = 0
        if before is Level.DEGRADED and actual.level is Level.CURRENT:
            self._relapses += 1
        self.shown, self._shown_at = actual, now
        return math.inf

    def _due(self, actual: Assessment) -> float:
        """From when `actual` may be shown."""
        if self.shown is None:
            return -math.inf
        if actual == self.shown:
            return math.inf
        match self.shown.level, actual.level:
            case Level.CURRENT | Level.DEGRADED, Level.IN_PROGRESS:
                return math.inf
            case Level.DEGRADED, Level.CURRENT if self._current_since is not None:
                pause: float = FIRST_PAUSE_SECONDS * 2 ** min(self._relapses, 10)
                return self._current_since + min(pause, LONGEST_RECOVERY_SECONDS)
            case before, after if before is after:
                return self._shown_at + self._message_pause
        return -math.inf
