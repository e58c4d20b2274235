"""The long-lived objects that all releases share."""

from collections.abc import Callable
from dataclasses import dataclass

from helmspoke_agent.cluster.kind_watches import KindWatches
from helmspoke_agent.cluster.target import Cluster
from helmspoke_agent.cluster.watches import ObjectWatches
from helmspoke_agent.controller.assignment_store import AssignmentStore
from helmspoke_agent.health.release import HealthEngine
from helmspoke_agent.inputs.poller import Poller
from helmspoke_agent.sources.store import Sources
from helmspoke_core.api.kinds import Key


@dataclass(frozen=True, slots=True)
class Services:
    """What the agent has one of, for all its releases."""

    cluster: Cluster
    sources: Sources
    poller: Poller
    kind_watches: KindWatches
    watches: ObjectWatches
    health: HealthEngine
    store: AssignmentStore
    wake: Callable[[Key], None]
    """Has a release reconciled."""
