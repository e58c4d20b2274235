"""Counts what a piece of work costs the hub and the agents, by their own metrics."""

from collections import Counter

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.bench import Bench

_REQUESTS = "helmspoke_kubernetes_requests_total"
_TURNS = "helmspoke_queue_turns_total"
_RELEASE_QUEUES = ("release", "HelmRelease")


async def costs_so_far(bench: Bench) -> Counter[str]:
    """The reads, writes and reconciliations of the hub, and of all agents together.

    Helm's own requests are not among them.
    """
    costs: Counter[str] = Counter()
    services = {"hub": "hub"} | {f"agent-{cluster}": "agent" for cluster in bench.targets}
    async with aiohttp.ClientSession() as http:
        for service, part in services.items():
            async with http.get(f"{bench.sandbox.processes.get(service).url}/metrics") as response:
                families = text_string_to_metric_families(await response.text())
            for name, labels, value, *_ in (each for family in families for each in family.samples):
                if name == _REQUESTS:
                    what = "reads" if labels["method"] == "GET" else "writes"
                    costs[f"{part} {what}"] += int(value)
                elif name == _TURNS and labels["queue"] in _RELEASE_QUEUES:
                    costs[f"{part} reconciliations"] += int(value)
    return costs
