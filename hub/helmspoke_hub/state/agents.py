"""What the hub knows of each cluster's agent. None of it is durable: a handshake refills it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

from helmspoke_core.api.kinds import Key
from helmspoke_core.assignment import Assign, Forget, Order, Stamp
from helmspoke_core.outbox import Outbox
from helmspoke_core.pki import Identity
from helmspoke_core.report import Removed, Report
from helmspoke_hub.state.rate_limit import TokenBucket
from helmspoke_hub.state.tracker import Input, Tracker

_LINK = Input[str]("the agent of a cluster")
_ASSIGNED = Input[str]("the list of releases that an agent has")
_RELEASE = Input[tuple[str, Key]]("one release on an agent")
_PRESENCE_AT_FIRST = Input[None]("the presence of an agent that has no link")


class Presence(Enum):
    UNKNOWN = auto()
    """The hub has just started, and the agent has had no time to connect."""
    ONLINE = auto()
    OFFLINE = auto()


@dataclass(frozen=True, slots=True)
class AgentInfo:
    version: str
    helm_version: str
    kubernetes_version: str
    ca: str


@dataclass(eq=False)
class Session:
    identity: Identity
    instance: str
    outbox: Outbox[Order]
    sent: dict[Key, object] = field(default_factory=dict)
    """What each release's last order asked for beyond its stamp."""
    closed: asyncio.Event = field(default_factory=asyncio.Event)


class AgentView(Protocol):
    """The read-only half of `Link`, for code that decides."""

    @property
    def cluster(self) -> str: ...
    @property
    def info(self) -> AgentInfo | None: ...
    @property
    def heard_at(self) -> float | None: ...
    @property
    def presence(self) -> Presence: ...
    def held(self) -> list[Key]: ...
    def is_home_of(self, key: Key) -> bool: ...
    def stamp(self, key: Key) -> Stamp | None: ...
    def report(self, key: Key) -> Report | None: ...
    def has_removed(self, key: Key, uid: str) -> bool: ...


class Link:
    """One cluster's agent. Reads are tracked, and writes wake the readers."""

    def __init__(
        self,
        cluster: str,
        tracker: Tracker,
        presence: Presence,
        cluster_of: Callable[[Key], str | None],
    ) -> None:
        self.cluster = cluster
        self.session: Session | None = None
        self.info: AgentInfo | None = None
        self.heard_at: float | None = None
        # Here and not on the session, so that to reconnect earns nothing.
        self.calls = TokenBucket(per_second=1, burst=20)
        self.enrolments = TokenBucket(per_second=1, burst=10)
        self.messages = TokenBucket(per_second=50, burst=2000)
        self._tracker = tracker
        self._presence = presence
        self._cluster_of = cluster_of
        self._stamps: dict[Key, Stamp] = {}
        self._answers: dict[Key, Report | Removed] = {}

    @property
    def presence(self) -> Presence:
        self._tracker.read(_LINK, self.cluster)
        return self._presence

    def held(self) -> list[Key]:
        """The releases that the agent has an assignment for."""
        self._tracker.read(_LINK, self.cluster)
        self._tracker.read(_ASSIGNED, self.cluster)
        return list(self._stamps)

    def is_home_of(self, key: Key) -> bool:
        """Whether the hub has this release, and for this cluster."""
        return self._cluster_of(key) == self.cluster

    def stamp(self, key: Key) -> Stamp | None:
        """The assignment that the agent has, or is being sent."""
        self._read(key)
        return self._stamps.get(key)

    def report(self, key: Key) -> Report | None:
        self._read(key)
        return answer if isinstance(answer := self._answers.get(key), Report) else None

    def has_removed(self, key: Key, uid: str) -> bool:
        self._read(key)
        return self._answers.get(key) == Removed(key, uid)

    def offer(self, key: Key, order: Order | None) -> None:
        """Send `order` unless the agent has it, in place of any that is still waiting."""
        if self.session is None:
            return
        if order is None or self._is_known(self.session, order):
            self.session.outbox.withdraw(key)
        else:
            self.session.outbox.put(key, order)

    def sending(self, session: Session, order: Order) -> None:
        session.sent[order.key] = _extras(order)
        if isinstance(order, Assign):
            self._stamps[order.key] = order.stamp
        else:  # Whatever follows a removal must be sent in full.
            self._stamps[order.key] = Stamp()
        self._changed(order.key)

    def received(self, answer: Report | Removed) -> None:
        """Only answers about the cluster's own releases are kept, which bounds what we hold."""
        if answer.key not in self._stamps:
            return
        if isinstance(answer, Removed) and self._stamps[answer.key] == Stamp():
            del self._stamps[answer.key]
            self._tracker.changed(_ASSIGNED, self.cluster)
        if self.is_home_of(answer.key):
            self._answers[answer.key] = answer
        else:
            self.discard(answer.key)
        self._changed(answer.key)

    def discard(self, key: Key) -> None:
        """Drop what is kept about a release that is gone. If it returns, it is sent afresh."""
        self._answers.pop(key, None)
        if self.session:
            self.session.outbox.withdraw(key)
            self.session.sent.pop(key, None)
        if key in self._stamps:
            self._stamps[key] = self._stamps[key]._replace(controls="")
            self._tracker.changed(_ASSIGNED, self.cluster)

    def open(self, session: Session, info: AgentInfo, held: dict[Key, Stamp]) -> None:
        self.close()
        self.session, self.info, self._stamps = session, info, held
        self.heard_at = time.monotonic()
        self._become(Presence.ONLINE)
        for key, stamp in held.items():
            # It was being uninstalled, and has been let go since: nobody asks for that any more.
            if stamp == Stamp() and not self.is_home_of(key):
                session.outbox.put(key, Forget(key, ""))

    def close(self) -> None:
        if self.session:
            self.session.closed.set()
        self.session = None

    def go_offline(self) -> None:
        self.close()
        if self._presence is not Presence.OFFLINE:
            self._become(Presence.OFFLINE)

    def _become(self, presence: Presence) -> None:
        self._presence = presence
        self._answers.clear()
        self._tracker.changed(_LINK, self.cluster)

    def _is_known(self, session: Session, order: Order) -> bool:
        if isinstance(order, Assign) and order.stamp != self._stamps.get(order.key):
            return False
        return _extras(order) in (None, session.sent.get(order.key))

    def _read(self, key: Key) -> None:
        self._tracker.read(_LINK, self.cluster)
        self._tracker.read(_RELEASE, (self.cluster, key))

    def _changed(self, key: Key) -> None:
        self._tracker.changed(_RELEASE, (self.cluster, key))


def _extras(order: Order) -> object:
    if not isinstance(order, Assign):
        return order
    return (order.admitted, order.look) if order.admitted or order.look else None


class Links:
    def __init__(
        self,
        tracker: Tracker,
        *,
        exists: Callable[[str], bool],
        cluster_of: Callable[[Key], str | None],
        silence_seconds: float,
    ) -> None:
        self.silence_seconds = silence_seconds
        self._cluster_of = cluster_of
        self._tracker = tracker
        self._exists = exists
        self._links: dict[str, Link] = {}
        self._presence_at_first = Presence.UNKNOWN

    def __getitem__(self, cluster: str) -> Link:
        if cluster not in self._links:
            presence = self._presence_at_first
            self._links[cluster] = Link(cluster, self._tracker, presence, self._cluster_of)
        return self._links[cluster]

    def view(self, cluster: str) -> AgentView:
        """A cluster's link, for reading. If it has none, this is a blank that is not stored."""
        if link := self._links.get(cluster):
            return link
        self._tracker.read(_PRESENCE_AT_FIRST, None)
        return Link(cluster, self._tracker, self._presence_at_first, self._cluster_of)

    def close_all(self) -> None:
        """Have every agent shake hands again."""
        for link in self._links.values():
            link.close()

    async def watch_silence(self) -> None:
        started = time.monotonic()
        while True:
            await asyncio.sleep(1)
            deadline = time.monotonic() - self.silence_seconds
            if started < deadline and self._presence_at_first is Presence.UNKNOWN:
                self._presence_at_first = Presence.OFFLINE
                self._tracker.changed(_PRESENCE_AT_FIRST, None)
            for cluster, link in list(self._links.items()):
                if (link.heard_at or started) < deadline:
                    link.go_offline()
                    if not self._exists(cluster):
                        del self._links[cluster]
