"""An Alert's journal: its open incidents, and the messages that have not been delivered.

The two are stored together, so an incident counts as told exactly when its message is queued.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, Self

from helmspoke_core.api.alert import Severity
from helmspoke_core.fleet.causes import Cause
from helmspoke_hub.alerts.endings import Ending
from helmspoke_hub.alerts.model import Topic
from helmspoke_hub.alerts.objects import unix_time
from helmspoke_hub.providers.notification import Notification, Subject

MOST_INCIDENTS = 500
MOST_MESSAGES = 500
MESSAGE_SECONDS = 24 * 3600
"""How long a message is tried."""


@dataclass(frozen=True, slots=True)
class Member:
    """An object that has, or has just had, the problem of an incident."""

    topic: Topic
    streak: str
    calm: float
    """The seconds for which the problem must stay away."""
    hidden: bool = False
    ended_at: float | None = None
    """Since when the problem has been away."""

    def away_since(self, when: float | None) -> "Member":
        return shared_member(self.topic, self.streak, self.calm, self.hidden, when)


shared_member = lru_cache(maxsize=1024)(Member)
"""Makes a `Member`. Thousands are equal, and a copy for each would keep the collector busy."""


@dataclass(slots=True)
class Incident:
    """One root cause, from its first problem until the last is over.

    A decision changes only its own copy.
    """

    id: str
    """Empty until it is told."""
    topic: Topic
    severity: Severity
    causes: tuple[Cause, ...]
    """Its cause, and then those that it had before."""
    since: float
    latest: float
    """When the problem of its newest member began."""
    opened_at: float
    """When the hub first saw it."""
    grown_at: float
    """When the hub last saw a new member."""
    members: dict[str, Member] = field(default_factory=dict)
    """By `Kind namespace/name`."""
    endings: dict[Ending, str] = field(default_factory=dict)
    """How it ended for the members that have left, with the name of one for each way."""
    clusters: tuple[str, ...] = ()
    """The first of `cluster_count` clusters."""
    cluster_count: int = 0
    subject: Subject | None = None
    """What its message was about. None: it has not been told yet."""
    title: str = ""
    reason: str = ""
    remediations: tuple[str, ...] = ()
    """Those that have been told."""

    def copy(self) -> Self:
        return replace(self, members=dict(self.members), endings=dict(self.endings))


@dataclass(frozen=True, slots=True)
class Journal:
    """All that an Alert remembers."""

    version: Literal[1] = 1
    incidents: tuple[Incident, ...] = ()
    recovered: dict[str, float] = field(default_factory=dict)
    """When each recent problem ended, by topic and object. One that comes back is flapping."""
    made: int = 0
    """How many messages there have been. It makes their ids differ."""
    queue: tuple[Notification, ...] = ()
    dropped: int = 0
    """How many messages were given up."""
    dropped_untold: int = 0
    """How many of those no message has reported yet."""

    def with_messages(self, messages: list[Notification]) -> Self:
        """Queue them. If there is no room, the oldest are dropped."""
        queued = replace(self, queue=(*self.queue, *messages), made=self.made + len(messages))
        return queued.dropping(queued.queue[:-MOST_MESSAGES])

    def without_expired(self, now: float) -> Self:
        return self.dropping(
            tuple(m for m in self.queue if unix_time(m.at) + MESSAGE_SECONDS < now)
        )

    def delivered(self, message: Notification) -> Self:
        return replace(self, queue=tuple(each for each in self.queue if each.id != message.id))

    def dropping(self, messages: tuple[Notification, ...]) -> Self:
        ids = {each.id for each in messages}
        kept = tuple(each for each in self.queue if each.id not in ids)
        if not (lost := len(self.queue) - len(kept)):
            return self
        return replace(
            self, queue=kept, dropped=self.dropped + lost, dropped_untold=self.dropped_untold + lost
        )
