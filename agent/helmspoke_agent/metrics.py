"""The active agent's metrics. They tell how its cluster fares when the hub can't."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import Metric

from helmspoke_agent.connection.identity import Identity
from helmspoke_agent.controller.controller import Releases
from helmspoke_core import pki
from helmspoke_core.metrics import gauge, gauges, of_queues, readiness


def read(identity: Identity, releases: Releases) -> Iterator[Metric]:
    means = releases.means
    yield gauge(
        "helmspoke_agent_connected",
        "Whether the agent is in session with the hub.",
        releases.is_heard,
    )
    if identity.enrolled:
        yield gauge(
            "helmspoke_agent_certificate_remaining_seconds",
            "The time until the agent's certificate expires.",
            pki.seconds_to_expiry(identity.enrolled.certificate.encode()),
        )
    reports = (assigned.report() for assigned in releases)
    yield gauges(
        "helmspoke_agent_releases",
        "The releases that the agent holds, by the readiness that it finds.",
        ("ready", "reason"),
        Counter(readiness(report.findings.ready if report else None) for report in reports),
    )
    yield gauges(
        "helmspoke_agent_sources",
        "The sources in use, by whether their last poll worked.",
        ("state",),
        {"ok": 0, "failing": 0} | Counter("failing" if p.fault else "ok" for p in means.poller),
    )
    yield gauge(
        "helmspoke_agent_helm_processes",
        "Helm processes, whether busy or waiting for objects.",
        means.cluster.helm.running,
    )
    yield from of_queues(releases.queue, means.poller.queue)
