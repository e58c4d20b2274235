"""Measures the real hub on a real API server, with a fleet of simulated agents."""

import asyncio
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field

from benchmarks.bench import (
    Bench,
    chart_spec,
    cpu_seconds,
    mebibytes,
    open_bench,
    ratios,
    ready_generation,
    release,
    spread,
    until,
)
from benchmarks.simulated import SimulatedAgent
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE_SET, TARGET_CLUSTER, Key
from helmspoke_core.assignment import Assign
from helmspoke_core.installation.enrolment import issue_token
from helmspoke_core.service import background
from helmspoke_core.token import Token
from helmspoke_hub.settings import DEFAULT_NAMESPACE

_EDITS = 200


@dataclass
class Fleet:
    """The simulated agents of one benchmark, and a record of the assignments that they received."""

    bench: Bench
    agents: list[SimulatedAgent] = field(default_factory=list)
    assignments: int = 0
    assigned_at: dict[Key, float] = field(default_factory=dict)

    async def join(
        self, count: int, start: Callable[[Coroutine[object, object, object]], None]
    ) -> None:
        """Enrol and connect `count` agents.

        The first tenth of the clusters get the label `tenth`.
        """

        async def some(numbers: range) -> None:
            for n in numbers:
                labels = {"labels": {"tenth": "yes"} if n < count // 10 else {}}
                spec = {"access": [{"namespace": "*"}]}
                cluster = TARGET_CLUSTER.body(Key("", f"c{n}"), labels, spec=spec)
                await self.bench.hub.create(TARGET_CLUSTER, cluster)
                token = await issue_token(self.bench.hub, DEFAULT_NAMESPACE, f"c{n}", 3600)
                self.agents.append(agent := SimulatedAgent(Token.decode(token), self._assigned))
                start(agent.run(await agent.enrol()))

        await asyncio.gather(*(some(range(first, count, 16)) for first in range(16)))
        await until(lambda: all(agent.connected_at for agent in self.agents))

    def _assigned(self, order: Assign) -> None:
        self.assignments += 1
        self.assigned_at[order.key] = time.monotonic()

    async def until_idle(self) -> float:
        """Wait until the hub is idle, and return the time at which it became idle."""
        hub = self.bench.process("hub")
        while True:
            since, before = time.monotonic(), cpu_seconds(hub)
            await asyncio.sleep(1)
            if cpu_seconds(hub) - before < 0.2:
                return since

    async def cost(self, work: Awaitable[object]) -> dict[str, float]:
        """The time that `work` takes, and the hub's CPU time and writes until it is idle again."""
        hub, started = self.bench.process("hub"), time.monotonic()
        cpu, writes = cpu_seconds(hub), self.bench.release_writes
        await work
        seconds = time.monotonic() - started
        await self.until_idle()
        return {
            "seconds": round(seconds, 2),
            "hub CPU": round(cpu_seconds(hub) - cpu, 2),
            "writes to releases": self.bench.release_writes - writes,
        }


async def measure_size(agents: int, releases: int, rest_seconds: float) -> Json:
    async with open_bench([]) as bench, background() as start:
        fleet, namespace = Fleet(bench), await bench.namespace("fleet")
        await fleet.join(agents, start)

        def numbered(n: int, tag: str) -> Json:
            return release(Key(namespace, f"app-{n}"), f"c{n % agents}", values={"tag": tag})

        created = await fleet.cost(bench.deploy(numbered(n, "v1") for n in range(releases)))
        result: Json = {"agents": agents, "releases": releases, "creating them": created}
        result["hub MiB"] = mebibytes(bench.process("hub"))
        result["at rest"] = await bench.at_rest("hub", ["hub"], rest_seconds)
        edited = random.Random(1).sample(range(releases), min(_EDITS, releases))
        delays = [await _edit(fleet, numbered(n, "v2")) for n in edited]
        result["ms from an edit to its agent"] = {
            "median": round(statistics.median(delays)),
            "99th percentile": round(statistics.quantiles(delays, n=100)[98]),
            "n": len(delays),
        }
        result["restart"] = await _restart(fleet)
    return result


async def _edit(fleet: Fleet, body: Json) -> float:
    started = time.monotonic()
    await fleet.bench.deploy([body])
    return 1000 * (fleet.assigned_at[Key.of(body)] - started)


async def _restart(fleet: Fleet) -> Json:
    bench = fleet.bench
    await fleet.until_idle()
    assignments, writes, started = fleet.assignments, bench.release_writes, time.monotonic()
    await asyncio.to_thread(bench.sandbox.restart, "hub", kill=True)
    await until(lambda: all(agent.connected_at > started for agent in fleet.agents))
    connected = time.monotonic() - started
    idle = await fleet.until_idle() - started
    return {
        "seconds until all are connected": round(connected, 1),
        "seconds until the hub is idle": round(idle, 1),
        "assignments sent": fleet.assignments - assignments,
        "releases written": bench.release_writes - writes,
        "hub MiB": mebibytes(bench.process("hub")),
    }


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
    key = Key(namespace, "everywhere")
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
