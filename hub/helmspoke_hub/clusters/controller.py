"""The TargetCluster controller: it writes status, and disconnects an agent that is revoked."""

import time
from collections.abc import Mapping

from helmspoke_core.api.cluster import ClusterSpec
from helmspoke_core.api.kinds import TARGET_CLUSTER, Key
from helmspoke_core.installation.enrolment import enrolment_of
from helmspoke_hub.clusters.status import status_of
from helmspoke_hub.reconcile.controller import Controller
from helmspoke_hub.state.hub_state import HubState
from helmspoke_hub.state.objects import Cluster
from helmspoke_hub.writes.writer import ResourceWriter


class TargetClusterController(Controller[ClusterSpec]):
    """Keeps each cluster's status up to date with what the hub knows of its agent."""

    def __init__(self, state: HubState, writer: ResourceWriter) -> None:
        super().__init__(state, writer, TARGET_CLUSTER, limit=4)

    def _log_tags(self, cluster: Cluster) -> Mapping[str, object]:
        return {"cluster": cluster.key.name}

    def _object_changed(self, key: Key) -> None:
        """A revoked agent is disconnected here, so that it doesn't wait in the queue."""
        cluster, agent = self._state.view.cluster(key.name), self._state.agents[key.name]
        enrolment = cluster and enrolment_of(cluster.meta, self._state.settings.name)
        if not enrolment or (agent.session and not enrolment.admits(agent.session.identity)):
            agent.go_offline()
        super()._object_changed(key)

    async def _reconcile(self, cluster: Cluster) -> None:
        now, monotonic = time.time(), time.monotonic()
        status = self._decide(cluster.key, lambda view: status_of(view, cluster, now, monotonic))
        if status:
            await self._writer.set_status(cluster, status)
