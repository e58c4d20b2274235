"""Helpers for Prometheus metrics, and the metrics that the hub and the agent both have.

Metrics are computed from a service's state at each scrape, so none can become stale. A scrape runs
on the event loop, so it sees one consistent state.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from prometheus_client import REGISTRY, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from helmspoke_core.api.status import Condition
from helmspoke_core.faults import Reason
from helmspoke_core.kube.client import Kube
from helmspoke_core.queue import WorkQueue
from helmspoke_core.version import VERSION

Series = Mapping[Any, float]
"""A value for each label, or for each tuple of labels."""

_REASONS = frozenset(Reason)


@dataclass(frozen=True, eq=False)
class _Reader(Collector):
    read: Callable[[], Iterable[Metric]]

    def collect(self) -> Iterable[Metric]:
        return self.read()

    def describe(self) -> Iterable[Metric]:
        """Without this method, registering would read everything once."""
        return ()


@contextlib.contextmanager
def exposing(read: Callable[[], Iterable[Metric]]) -> Iterator[None]:
    """Within the block, each scrape calls `read` and includes the metrics that it returns."""
    REGISTRY.register(reader := _Reader(read))
    try:
        yield
    finally:
        REGISTRY.unregister(reader)


def gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(name, meaning, float(value))


def gauges(name: str, meaning: str, labels: tuple[str, ...], series: Series) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=labels)
    for key, value in series.items():
        family.add_metric(key if isinstance(key, tuple) else (key,), float(value))
    return family


def readiness(ready: Condition | None) -> tuple[str, str]:
    """The values of the labels `ready` and `reason` for a Ready condition.

    Another program may have written any text as the reason, so an unknown one becomes `Other`.
    """
    if ready is None:
        return "Unknown", Reason.PROGRESSING.value
    return ready.status, ready.reason if ready.reason in _REASONS else "Other"


def of_service(component: str, kube: Kube, leading: bool) -> Iterator[Metric]:
    """The metrics that a standby has too. `component` is `helmspoke-hub` or `helmspoke-agent`."""
    yield gauges(
        "helmspoke_build_info", "Always 1.", ("component", "version"), {(component, VERSION): 1}
    )
    yield gauges(
        "helmspoke_leader",
        "1 if this process holds the Lease, and 0 if it stands by.",
        ("component",),
        {component: leading},
    )
    yield gauge("helmspoke_tasks", "The asyncio tasks that are alive.", len(asyncio.all_tasks()))
    requests = CounterMetricFamily(
        "helmspoke_kubernetes_requests",
        "Requests to the API server, Helm's aside. The code 0 stands for no answer.",
        labels=("method", "code"),
    )
    for (method, code), count in kube.answers.items():
        requests.add_metric((method, str(code)), count)
    yield requests


def of_queues(*queues: WorkQueue[Any]) -> Iterator[Metric]:
    yield gauges(
        "helmspoke_queue_depth",
        "Objects that are due or in work.",
        ("queue",),
        {queue.name: len(queue) for queue in queues},
    )
    yield gauges(
        "helmspoke_queue_failing",
        "Objects whose last turn ended in an error that is in the log and not in status.",
        ("queue",),
        {queue.name: queue.failing for queue in queues},
    )
    turns = CounterMetricFamily(
        "helmspoke_queue_turns", "How often work on an object has begun.", labels=("queue",)
    )
    for queue in queues:
        turns.add_metric((queue.name,), queue.turns)
    yield turns
