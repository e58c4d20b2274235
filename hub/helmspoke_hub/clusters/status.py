"""Composes a TargetCluster's status. It only reads the view."""

from helmspoke_core.api.base import Json
from helmspoke_core.api.cluster import AgentStatus
from helmspoke_core.api.status import CONNECTED, Condition
from helmspoke_core.faults import Reason
from helmspoke_core.installation.enrolment import enrolment_key, enrolment_of
from helmspoke_hub.state.agents import AgentView, Presence
from helmspoke_hub.state.objects import Cluster
from helmspoke_hub.state.view import HubView
from helmspoke_hub.writes.conditions import as_stored, timestamp_of

_ORPHANS_LISTED = 50


def status_of(view: HubView, cluster: Cluster, now: float, monotonic: float) -> Json | None:
    """The status that a cluster should have. None until its agent has had time to connect.

    Installations share the object, so each writes its own entry and keeps those of the others.
    `now` and `monotonic` are the current values of `time.time` and `time.monotonic`.
    """
    old, agent = view.status(cluster), view.agent(cluster.key.name)
    if agent.presence is Presence.UNKNOWN:
        return None
    entries = {
        entry["installation"]: entry
        for entry in old.get("agents", ())
        if enrolment_key(entry["installation"]) in cluster.meta.annotations
    }
    installation = view.settings.name
    ours = entries.pop(installation, {})
    if enrolment_of(cluster.meta, installation):
        entries[installation] = _entry(installation, agent, ours, now - monotonic).as_json()
    connected = _connected(cluster.key.name, entries)
    return {
        "observedGeneration": cluster.meta.generation,
        "conditions": as_stored([connected], cluster.meta.generation, old, now),
        "agents": [entries[name] for name in sorted(entries)],
    }


def _entry(installation: str, agent: AgentView, old: Json, clock_offset: float) -> AgentStatus:
    """`clock_offset` turns a monotonic time into a Unix time."""
    online = agent.presence is Presence.ONLINE
    entry = AgentStatus.model_validate(old | {"installation": installation, "connected": online})
    if not (agent.info and agent.heard_at):
        return entry
    orphans = sorted(str(key) for key in agent.releases() if not agent.is_home_of(key))
    last_seen = entry.last_seen
    if old.get("connected") != online or not last_seen:
        last_seen = timestamp_of(agent.heard_at + clock_offset)
    return entry.copy_with(
        version=agent.info.version,
        capabilities=tuple(sorted(agent.info.capabilities)) or None,
        helm_version=agent.info.helm_version,
        kubernetes_version=agent.info.kubernetes_version,
        ca=agent.info.ca,
        orphaned=tuple(orphans[:_ORPHANS_LISTED]) or None,
        orphaned_count=len(orphans) or None,
        last_seen=last_seen,
    )


def _connected(cluster: str, entries: dict[str, Json]) -> Condition:
    if not entries:
        message = f"No agent has enrolled: install one with `helmspoke cluster token {cluster}`"
        return Condition.of(CONNECTED, False, Reason.NOT_ENROLLED, message)
    if offline := sorted(name for name, entry in entries.items() if not entry["connected"]):
        message = f"The agent of installation {', '.join(offline)} is offline: check its log"
        return Condition.of(CONNECTED, False, Reason.CLUSTER_OFFLINE, message)
    return Condition.of(CONNECTED, True, Reason.AGENT_CONNECTED, "The agent is connected")
