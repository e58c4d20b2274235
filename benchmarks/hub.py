"""Measures the real hub on a real API server, with a fleet of simulated agents."""

import asyncio
import contextlib
import json
import random
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator

import aiohttp
from aiohttp import web

from benchmarks.bench import (
    Bench,
    chart_spec,
    mebibytes,
    open_bench,
    ratios,
    ready_generation,
    release,
    spread,
    until,
)
from benchmarks.failover import fail_over
from benchmarks.fleet import Fleet
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import ALERT, HELM_RELEASE_SET, PROVIDER, Key
from helmspoke_core.api.names import child_name
from helmspoke_core.service import background
from helmspoke_hub.settings import DEFAULT_NAMESPACE

_EDITS = 200
_EDITS_IN_A_FAILOVER = 20
_SET = "everywhere"


async def measure_size(agents: int, releases: int, rest_seconds: float, rounds: int) -> Json:
    """Each cluster has the child of one set, and other releases that need it to be Healthy."""
    hub_args = ["--notification-hosts=127.0.0.1"]
    async with open_bench([], hub_args) as bench, background() as start:
        fleet, namespace = Fleet(bench), await bench.namespace("fleet")
        await fleet.join(agents, start)
        await _set(bench, namespace, {})
        await fleet.until_idle()
        numbers, dice = range(releases - agents), random.Random(1)

        def numbered(n: int, tag: str) -> Json:
            cluster = f"c{n % agents}"
            base = {"name": child_name(_SET, cluster), "healthy": True}
            key = Key(namespace, f"app-{n}")
            return release(key, cluster, values={"tag": tag}, dependsOn=[base])

        def edits(count: int, tag: str) -> list[Json]:
            return [numbered(n, tag) for n in dice.sample(numbers, min(count, len(numbers)))]

        async with _alert_on_everything(bench) as messages:
            created = await fleet.cost(bench.deploy(numbered(n, "v1") for n in numbers))
            created["hub CPU ms for each"] = round(1000 * created["hub CPU"] / len(numbers), 2)
            result: Json = {"agents": agents, "releases": releases, "creating them": created}
            result |= await _at_rest(fleet, rest_seconds)
            _progress(result)
            delays = [await _edit(fleet, body) for body in edits(_EDITS, "v2")]
            result["ms from an edit to its agent"] = {
                "median": round(statistics.median(delays)),
                "99th percentile": round(statistics.quantiles(delays, n=100)[98]),
                "n": len(delays),
            }
            for name, kill in (("a planned hand-over", False), ("a killed hub", True)):
                each = []
                for number in range(rounds):
                    edited = edits(_EDITS_IN_A_FAILOVER, f"{kill}-{number}")
                    each.append(await fail_over(fleet, edited, kill=kill))
                    _progress({name: each[-1]})
                result[name] = {what: spread([one[what] for one in each], 1) for what in each[0]}
            result["messages of the Alert"] = len(messages)
    return result


def _progress(figures: Json) -> None:
    """The whole benchmark takes long, so it shows figures as they come."""
    print(json.dumps(figures), file=sys.stderr, flush=True)


@contextlib.asynccontextmanager
async def _alert_on_everything(bench: Bench) -> AsyncIterator[list[bytes]]:
    """Create an Alert for all releases, sets and clusters. Gives the messages that it sends."""
    messages: list[bytes] = []

    async def receive(request: web.BaseRequest) -> web.Response:
        messages.append(await request.read())
        return web.Response()

    await (runner := web.ServerRunner(web.Server(receive))).setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        key, address = Key(DEFAULT_NAMESPACE, "all"), f"http://127.0.0.1:{runner.addresses[0][1]}"
        provider = {"type": "generic", "address": address}
        await bench.apply([PROVIDER.body(key, spec=provider)], PROVIDER)
        sources = [{"kind": "TargetCluster", "name": "*"}] + [
            {"kind": kind, "name": "*", "namespace": "*"}
            for kind in ("HelmRelease", "HelmReleaseSet")
        ]
        alert = {"providerRef": {"name": key.name}, "eventSources": sources}
        await bench.apply([ALERT.body(key, spec=alert)], ALERT)
        while not ready_generation(await bench.hub.request("GET", ALERT.path(*key))):
            await asyncio.sleep(0.2)
        yield messages
    finally:
        await runner.cleanup()


async def _at_rest(fleet: Fleet, seconds: float) -> Json:
    bench, agents_cpu = fleet.bench, fleet.agents_cpu
    at_rest = await bench.at_rest(fleet.leader, ["hub"], seconds)
    simulated = {
        "processes": len(fleet.pools),
        "MiB": sum(map(mebibytes, fleet.pools)),
        "percent of a core at rest": round(100 * (fleet.agents_cpu - agents_cpu) / seconds, 1),
    }
    url, scrapes = f"{bench.sandbox.processes.get(fleet.leader).url}/metrics", []
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        for _ in range(3):
            started = time.monotonic()
            await (await http.get(url)).read()
            scrapes.append(time.monotonic() - started)
    return {
        "hub MiB": mebibytes(fleet.hub),
        "at rest": at_rest,
        "seconds of a scrape of the metrics": spread(scrapes),
        "the simulated agents": simulated,
    }


async def _edit(fleet: Fleet, body: Json) -> float:
    started = time.monotonic()
    await fleet.bench.deploy([body])
    return 1000 * (fleet.assigned_at[Key.of(body)] - started)


async def measure_growth(agents: int, rounds: int) -> Json:
    """Compare the cost of a set, and of an output, for a tenth of the fleet and for all of it."""
    few = agents // 10
    costs: dict[str, dict[int, list[dict[str, float]]]] = defaultdict(lambda: defaultdict(list))
    async with open_bench([]) as bench, background() as start:
        fleet = Fleet(bench)
        await fleet.join(agents, start)
        await fleet.until_idle()
        for number in range(rounds):
            for count, labels in ((few, {"tenth": "yes"}), (agents, {})):
                namespace = await bench.namespace(f"over-{count}-{number}")
                costs["a set"][count].append(await fleet.cost(_set(bench, namespace, labels)))
                costs["an output"][count].append(await _fan_out(fleet, namespace, count))
    return {
        f"{subject}: {figure}": {
            f"over {few}": spread(small := [cost[figure] for cost in by_count[few]]),
            f"over {agents}": spread(large := [cost[figure] for cost in by_count[agents]]),
            "growth": ratios(large, small),
        }
        for subject, by_count in costs.items()
        for figure in by_count[few][0]
    }


async def _set(bench: Bench, namespace: str, labels: dict[str, str]) -> None:
    key = Key(namespace, _SET)
    template = {"spec": chart_spec("workload") | {"values": {"tag": "${cluster.name}"}}}
    spec = {"clusterSelector": {"matchLabels": labels}, "template": template}
    await bench.apply([HELM_RELEASE_SET.body(key, spec=spec)], HELM_RELEASE_SET)
    while not ready_generation(await bench.hub.request("GET", HELM_RELEASE_SET.path(*key))):
        await asyncio.sleep(0.2)


async def _fan_out(fleet: Fleet, namespace: str, count: int) -> dict[str, float]:
    bench = fleet.bench
    keys = [Key(namespace, f"consumer-{n}") for n in range(count)]
    read = {"kind": "HelmRelease", "name": "db", "output": "out", "valuesKey": "value"}
    consumers = [
        release(key, f"c{n}", valuesFrom=[read | {"targetPath": "tag"}])
        for n, key in enumerate(keys)
    ]

    def producer(tag: str) -> Json:
        produces = [{"kind": "ConfigMap", "name": "out"}]
        return release(Key(namespace, "db"), "c0", produces=produces, values={"tag": tag})

    async def change() -> None:
        started = time.monotonic()
        await bench.deploy([producer("two")])
        await until(lambda: all(fleet.assigned_at[k] > started and bench.ready[k] for k in keys))

    await bench.deploy([producer("one"), *consumers])
    await fleet.until_idle()
    return await fleet.cost(change())
