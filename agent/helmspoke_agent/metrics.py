"""The active agent's metrics. They show the state of its releases even while the hub is down."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import Metric

from helmspoke_agent.connection.identity import AgentIdentity
from helmspoke_agent.controller.controller import ReleaseController
from helmspoke_core import pki
from helmspoke_core.metrics import gauge, gauges, of_queues, readiness


def read(identity: AgentIdentity, controller: ReleaseController) -> Iterator[Metric]:
    """The current value of each metric, for one scrape."""
    services = controller.services
    yield gauge(
        "helmspoke_agent_connected",
        "Whether the agent is in session with the hub.",
        controller.is_connected,
    )
    if identity.enrolled:
        yield gauge(
            "helmspoke_agent_certificate_remaining_seconds",
            "The time until the agent's certificate expires.",
            pki.seconds_to_expiry(identity.enrolled.certificate.encode()),
        )
    yield gauges(
        "helmspoke_agent_releases",
        "The releases that the agent holds, by the readiness that it finds.",
        ("ready", "reason"),
        Counter(map(readiness, controller.ready_conditions())),
    )
    yield gauges(
        "helmspoke_agent_sources",
        "The sources in use, by whether their last poll worked.",
        ("state",),
        {"ok": 0, "failing": 0} | Counter("failing" if p.fault else "ok" for p in services.poller),
    )
    yield gauge(
        "helmspoke_agent_helm_processes",
        "Helm processes, whether busy or waiting for objects.",
        services.cluster.helm.running,
    )
    yield gauge(
        "helmspoke_agent_watches",
        "The watches that the releases share.",
        len(services.kind_watches),
    )
    yield from of_queues(controller.queue, services.poller.queue, services.health.queue)
