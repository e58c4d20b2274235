"""Keeps each TargetCluster's status, and ends the session of an agent that has been revoked."""

import time
from datetime import UTC, datetime, timedelta
from functools import partial

from helmspoke_core import logs
from helmspoke_core.api.base import Json, timestamp
from helmspoke_core.api.cluster import AgentStatus
from helmspoke_core.api.kinds import TARGET_CLUSTER, Key
from helmspoke_core.api.status import CONNECTED, Condition
from helmspoke_core.faults import Reason
from helmspoke_core.installation.enrolment import enrolment_key, enrolment_of
from helmspoke_core.queue import WorkQueue
from helmspoke_hub.state.agents import Link, Presence
from helmspoke_hub.state.cache import Cluster, World
from helmspoke_hub.writes.conditions import stamped
from helmspoke_hub.writes.writer import Outdated, Writer

_ORPHANS_LISTED = 50


class Clusters:
    def __init__(self, world: World, writer: Writer) -> None:
        self._world = world
        self._writer = writer
        self._name = world.settings.name
        self.queue = WorkQueue("TargetCluster", self._reconcile, limit=4)
        world.on_change(TARGET_CLUSTER, self._changed)

    def _changed(self, key: Key) -> None:
        cluster, link = self._world.cluster(key.name), self._world.links[key.name]
        enrolment = cluster and enrolment_of(cluster.meta, self._name)
        if not enrolment or (link.session and not enrolment.admits(link.session.identity)):
            link.go_offline()
        self.queue.add(key)

    async def _reconcile(self, key: Key) -> float | None:
        tracker = self._world.tracker
        if (cluster := self._world.cluster(key.name)) is None:
            tracker.forget(("cluster", key))
            return None
        wake = partial(self.queue.add, key)
        if status := tracker.watch(("cluster", key), partial(self._status, cluster), wake):
            try:
                with logs.tagged(cluster=key.name):
                    await self._writer.set_status(cluster, status)
            except Outdated:
                return 0.2
        return None

    def _status(self, cluster: Cluster) -> Json | None:
        """Installations share the object: each writes its own entry, and keeps the others'."""
        old, link = self._world.status(cluster), self._world.links[cluster.key.name]
        if link.presence is Presence.UNKNOWN:
            return None
        agents = {
            agent["installation"]: agent
            for agent in old.get("agents", ())
            if enrolment_key(agent["installation"]) in cluster.meta.annotations
        }
        ours = agents.pop(self._name, {})
        if enrolment_of(cluster.meta, self._name):
            agents[self._name] = self._entry(link, ours)
        connected = _connected(cluster.key.name, agents)
        return {
            "observedGeneration": cluster.meta.generation,
            "conditions": stamped([connected], cluster.meta.generation, old),
            "agents": [agents[name] for name in sorted(agents)],
        }

    def _entry(self, link: Link, old: Json) -> Json:
        online = link.presence is Presence.ONLINE
        entry = AgentStatus.model_validate(old | {"installation": self._name, "connected": online})
        if link.info and link.heard_at:
            orphans = sorted(str(key) for key in link.held() if not link.is_home_of(key))
            update = {
                "version": link.info.version,
                "helm_version": link.info.helm_version,
                "kubernetes_version": link.info.kubernetes_version,
                "ca": link.info.ca,
                "orphaned": tuple(orphans[:_ORPHANS_LISTED]) or None,
                "orphaned_count": len(orphans) or None,
            }
            if old.get("connected") != online or not entry.last_seen:
                silence = timedelta(seconds=time.monotonic() - link.heard_at)
                update["last_seen"] = timestamp(datetime.now(UTC) - silence)
            entry = entry.model_copy(update=update)
        return entry.as_json()


def _connected(cluster: str, agents: dict[str, Json]) -> Condition:
    if not agents:
        message = f"No agent has enrolled: install one with `helmspoke cluster token {cluster}`"
        return Condition.of(CONNECTED, False, Reason.NOT_ENROLLED, message)
    if silent := sorted(name for name, agent in agents.items() if not agent["connected"]):
        message = f"The agent of installation {', '.join(silent)} is offline: check its log"
        return Condition.of(CONNECTED, False, Reason.CLUSTER_OFFLINE, message)
    return Condition.of(CONNECTED, True, Reason.AGENT_CONNECTED, "The agent is connected")
