"""What the hub knows of each cluster's agent. It is kept in memory, and a handshake refills it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from helmspoke_core.api.kinds import Key
from helmspoke_core.assignment import Approvals, Assign, Forget, Order, Stamp
from helmspoke_core.capabilities import Capability, Method
from helmspoke_core.outbox import Outbox
from helmspoke_core.pki import Identity
from helmspoke_core.report import Removed, Report
from helmspoke_hub.state.backlog import Backlog, Rush
from helmspoke_hub.state.packed import PackedReport
from helmspoke_hub.state.rate_limit import TokenBucket
from helmspoke_hub.state.requests import Requester, not_connected, too_old
from helmspoke_hub.state.silence import TICK_SECONDS, SilenceClock
from helmspoke_hub.state.tracker import Input, Tracker
from helmspoke_proto.v1 import hub_pb2 as pb

_AGENT = Input[str]("the agent of a cluster")
_CAPABILITIES = Input[str]("the capabilities of a cluster's agent")
_ASSIGNED = Input[str]("the list of releases that an agent has")
_RELEASE = Input[tuple[str, Key]]("one release on an agent")
_PRESENCE_AT_FIRST = Input[None]("the presence of an agent that has not connected")


class Presence(Enum):
    """Whether the hub hears from an agent."""

    UNKNOWN = auto()
    """The hub has just started, and the agent has had no time to connect."""
    ONLINE = auto()
    OFFLINE = auto()


@dataclass(frozen=True, slots=True)
class AgentInfo:
    """What an agent said of itself in its last handshake."""

    version: str
    helm_version: str
    kubernetes_version: str
    ca: str
    """The CA that signed its certificate."""
    capabilities: frozenset[Capability]


class AgentSession:
    """The state of one open stream to an agent."""

    def __init__(self, identity: Identity, instance: str, silence_seconds: float) -> None:
        self.identity = identity
        self.instance = instance
        self.takes_parts = False
        """Whether the agent takes a large message in parts."""
        self.outbox: Outbox[Order | pb.SessionResponse] = Outbox(silence_seconds)
        self.requests = Requester(identity.cluster, self.outbox)
        self.sent: dict[Key, object] = {}
        """What each release's last order asked for, other than its stamp."""
        self.approvals: dict[Key, Approvals] = {}
        """The approvals in each release's last order, if it had any."""
        self.closed = asyncio.Event()
        self.reading = asyncio.Event()
        """Set when the hub begins to read the agent's messages: see `Backlog`."""


class AgentView(Protocol):
    """The read-only half of `Agent`, for code that decides."""

    @property
    def cluster(self) -> str: ...
    @property
    def info(self) -> AgentInfo | None: ...
    @property
    def heard_at(self) -> float | None: ...
    @property
    def presence(self) -> Presence: ...
    @property
    def capabilities(self) -> frozenset[Capability]: ...
    def releases(self) -> list[Key]: ...
    def is_home_of(self, key: Key) -> bool: ...
    def stamp(self, key: Key) -> Stamp | None: ...
    def report(self, key: Key) -> Report | None: ...
    def has_removed(self, key: Key, uid: str) -> bool: ...


class Agent:
    """One cluster's agent, as the hub knows it: its session, its assignments and its reports."""

    def __init__(
        self,
        cluster: str,
        tracker: Tracker,
        presence: Presence,
        cluster_of: Callable[[Key], str | None],
        stored_capabilities: Callable[[str], frozenset[Capability]],
    ) -> None:
        self.cluster = cluster
        self.session: AgentSession | None = None
        self.info: AgentInfo | None = None
        self.heard_at: float | None = None
        # The rate limits are not in the session, so that a reconnect doesn't reset them.
        self.calls = TokenBucket(per_second=1, burst=20)
        self.enrolments = TokenBucket(per_second=1, burst=10)
        self.messages = TokenBucket(per_second=50, burst=2000)
        self._tracker = tracker
        self._presence = presence
        self._cluster_of = cluster_of
        self._stored_capabilities = stored_capabilities
        self._stamps: dict[Key, Stamp] = {}
        self._answers: dict[Key, PackedReport | Removed] = {}

    @property
    def presence(self) -> Presence:
        self._tracker.read(_AGENT, self.cluster)
        return self._presence

    @property
    def capabilities(self) -> frozenset[Capability]:
        """What the agent said last, also if that was before the hub restarted.

        Otherwise a restart would change its assignments, and with them its releases' status.
        """
        self._tracker.read(_CAPABILITIES, self.cluster)
        return self.info.capabilities if self.info else self._stored_capabilities(self.cluster)

    @property
    def awaits_its_turn(self) -> bool:
        """Whether it has a session that the hub doesn't read yet. It may not be silent at all."""
        return self.session is not None and not self.session.reading.is_set()

    def releases(self) -> list[Key]:
        """The releases that the agent has an assignment for."""
        self._tracker.read(_AGENT, self.cluster)
        self._tracker.read(_ASSIGNED, self.cluster)
        return list(self._stamps)

    def is_home_of(self, key: Key) -> bool:
        """Whether the hub has this release, and for this cluster."""
        return self._cluster_of(key) == self.cluster

    def stamp(self, key: Key) -> Stamp | None:
        """The stamp of the assignment that the agent has, or is being sent."""
        self._read(key)
        return self._stamps.get(key)

    def report(self, key: Key) -> Report | None:
        self._read(key)
        answer = self._answers.get(key)
        return answer.unpacked(key) if isinstance(answer, PackedReport) else None

    def has_removed(self, key: Key, uid: str) -> bool:
        self._read(key)
        return self._answers.get(key) == Removed(key, uid)

    def offer(self, key: Key, order: Order | None) -> None:
        """Queue `order`, in place of an unsent one, unless the agent already has it."""
        if self.session is None:
            return
        if order is None or self._is_known(self.session, order):
            self.session.outbox.withdraw(key)
            if isinstance(order, Assign):
                self._share_stamp(key, order.stamp)
        else:
            self.session.outbox.put(key, order)
            self.hurry()

    def hurry(self) -> None:
        """Read the agent's messages now, because something waits for them."""
        if self.session:
            self.session.reading.set()

    async def request(
        self, method: Method, body: bytes, *, seconds: float, max_bytes: int
    ) -> bytes:
        """Ask the agent something, and return its response: see `Requester.request`."""
        if self.session is None or self.info is None:
            raise not_connected(self.cluster, method)
        if method not in self.info.capabilities:
            raise too_old(self.cluster, method)
        self.hurry()
        requests = self.session.requests
        return await requests.request(method, body, seconds=seconds, max_bytes=max_bytes)

    def sending(self, session: AgentSession, order: Order) -> None:
        """Note that `order` has left the outbox."""
        session.sent[order.key] = _extras(order)
        session.approvals.pop(order.key, None)
        if isinstance(order, Assign) and order.approvals:
            session.approvals[order.key] = order.approvals
        if isinstance(order, Assign):
            self._stamps[order.key] = order.stamp
        else:  # Whatever follows a removal must be sent in full.
            self._stamps[order.key] = Stamp()
        self._changed(order.key)

    def received(self, answer: Report | Removed) -> None:
        """Keep an answer, if it is about one of the cluster's releases. That bounds the memory."""
        if answer.key not in self._stamps:
            return
        if isinstance(answer, Removed) and self._stamps[answer.key] == Stamp():
            del self._stamps[answer.key]
            self._tracker.changed(_ASSIGNED, self.cluster)
        if not self.is_home_of(answer.key):
            self.discard(answer.key)
        elif isinstance(answer, Removed):
            self._answers[answer.key] = answer
        else:
            held = self._stamps[answer.key]  # One object for both, which saves memory.
            stamp = held if held == answer.stamp else answer.stamp
            self._answers[answer.key] = PackedReport.of(stamp, answer.findings)
        self._changed(answer.key)

    def discard(self, key: Key) -> None:
        """Forget a deleted release. If it is created again, its assignment is sent again."""
        self._answers.pop(key, None)
        if self.session:
            self.session.outbox.withdraw(key)
            self.session.sent.pop(key, None)
            self.session.approvals.pop(key, None)
        if key in self._stamps:
            self._stamps[key] = self._stamps[key]._replace(controls="")
            self._tracker.changed(_ASSIGNED, self.cluster)

    def open(self, session: AgentSession, info: AgentInfo, stamps: dict[Key, Stamp]) -> None:
        """Begin a session, in place of any other. `stamps` are the assignments that it has."""
        self.close()
        earlier = self.capabilities
        self.session, self.info, self._stamps = session, info, stamps
        if info.capabilities != earlier:
            self._tracker.changed(_CAPABILITIES, self.cluster)
        self.heard_at = time.monotonic()
        self._become(Presence.ONLINE)
        for key, stamp in stamps.items():
            # The agent was uninstalling it, but the HelmRelease has been removed without that.
            if stamp == Stamp() and not self.is_home_of(key):
                session.outbox.put(key, Forget(key, ""))

    def close(self) -> None:
        """End the session. The agent stays online until it has been silent for too long."""
        if self.session:
            self.session.requests.close()
            self.session.closed.set()
            self.hurry()  # It gives up its place in the backlog.
        self.session = None

    def go_offline(self) -> None:
        self.close()
        if self._presence is not Presence.OFFLINE:
            self._become(Presence.OFFLINE)

    def _share_stamp(self, key: Key, stamp: Stamp) -> None:
        """Keep `stamp` in place of the equal ones that the agent has sent, to save memory."""
        self._stamps[key] = stamp
        if isinstance(answer := self._answers.get(key), PackedReport) and answer.stamp == stamp:
            self._answers[key] = answer._replace(stamp=stamp)

    def _become(self, presence: Presence) -> None:
        self._presence = presence
        self._answers.clear()
        self._tracker.changed(_AGENT, self.cluster)

    def _is_known(self, session: AgentSession, order: Order) -> bool:
        if isinstance(order, Assign) and order.stamp != self._stamps.get(order.key):
            return False
        if isinstance(order, Assign) and order.approvals != session.approvals.get(order.key, {}):
            return False
        return _extras(order) in (None, session.sent.get(order.key))

    def _read(self, key: Key) -> None:
        self._tracker.read(_AGENT, self.cluster)
        self._tracker.read(_RELEASE, (self.cluster, key))

    def _changed(self, key: Key) -> None:
        self._tracker.changed(_RELEASE, (self.cluster, key))


def _extras(order: Order) -> object:
    if not isinstance(order, Assign):
        return order
    return (order.admitted, order.look) if order.admitted or order.look else None


class Agents:
    """Every cluster's `Agent`, by the cluster's name."""

    def __init__(
        self,
        tracker: Tracker,
        *,
        exists: Callable[[str], bool],
        cluster_of: Callable[[Key], str | None],
        stored_capabilities: Callable[[str], frozenset[Capability]],
        silence_seconds: float,
    ) -> None:
        self.silence_seconds = silence_seconds
        self.handshakes = 0
        """How many sessions have been opened."""
        self.rush = Rush()
        self.backlog = Backlog(self.rush)
        self._cluster_of = cluster_of
        self._stored_capabilities = stored_capabilities
        self._tracker = tracker
        self._exists = exists
        self._agents: dict[str, Agent] = {}
        self._presence_at_first = Presence.UNKNOWN

    @property
    def count(self) -> int:
        return len(self._agents)

    def __getitem__(self, cluster: str) -> Agent:
        if cluster not in self._agents:
            self._agents[cluster] = self._blank(cluster)
        return self._agents[cluster]

    def view(self, cluster: str) -> AgentView:
        """A cluster's agent, for reading. For an unknown cluster it is a blank, not stored."""
        if agent := self._agents.get(cluster):
            return agent
        self._tracker.read(_PRESENCE_AT_FIRST, None)
        return self._blank(cluster)

    def _blank(self, cluster: str) -> Agent:
        presence = self._presence_at_first
        return Agent(cluster, self._tracker, presence, self._cluster_of, self._stored_capabilities)

    def close_all(self) -> None:
        """End every session, so that each agent makes a new handshake."""
        for agent in self._agents.values():
            agent.close()

    async def watch_silence(self) -> None:
        """Mark each agent as offline when it has been silent for too long. Never returns."""
        started = time.monotonic()
        clock = SilenceClock(self.silence_seconds, started)
        while True:
            handshakes = self.handshakes
            await asyncio.sleep(TICK_SECONDS)
            deadline = clock.tick(time.monotonic(), self.handshakes - handshakes)
            if started < deadline and self._presence_at_first is Presence.UNKNOWN:
                self._presence_at_first = Presence.OFFLINE
                self._tracker.changed(_PRESENCE_AT_FIRST, None)
            for cluster, agent in list(self._agents.items()):
                if (agent.heard_at or started) < deadline and not agent.awaits_its_turn:
                    agent.go_offline()
                    if not self._exists(cluster):
                        del self._agents[cluster]
