"""Measures the health engine: how soon it reports a crash, and what it costs the agent."""

import asyncio
import re
import statistics
import sys
import time
from collections.abc import Awaitable, Iterable

from benchmarks.bench import Bench, mebibytes, open_bench, release, spread, until
from helmspoke_core.api.base import Json, seconds
from helmspoke_core.api.kinds import POD, Key, Kind
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.api.status import HEALTHY, READY
from helmspoke_core.service import background
from helmspoke_sandbox.nodes import OUTCOME

AGENT = "agent-east"
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")

_PER_NAMESPACE = 100
_SETTLE_SECONDS = 3
_FREQUENT = 5
_WATCHES = re.compile(r'^apiserver_longrunning_requests\{.*verb="WATCH".* (\d+)$', re.MULTILINE)


async def measure(few: int, others: int, waiting: int, many: int, rest_seconds: float) -> Json:
    """Each step leaves its Pods running, so the later ones work in a crowded cluster."""
    result: Json = {}

    async def step(name: str, measuring: Awaitable[object]) -> None:
        started = time.monotonic()
        result[name] = await measuring
        print(f"measured in {time.monotonic() - started:.0f} s: {name}", file=sys.stderr)

    async with open_bench(["east"]) as bench:
        first = await _keys(bench, "few", few)
        await _deploy_healthy(bench, first)
        await step(f"watches with {few} releases", _agents_watches(bench))
        await _deploy_healthy(bench, first, timeout="6m")  # Only the new agent can answer an edit.
        await step("seconds from a crash to Healthy=False", _crashes(bench, first))
        await step(f"MiB with {others} workloads of others", _with_others(bench, others))
        await step(f"{waiting} releases that wait", _hanging(bench, waiting))
        await step(f"at rest with {many}", _at_rest(bench, first, many, rest_seconds))
        await step(f"watches with {many} releases", _agents_watches(bench))
    return result


async def _keys(bench: Bench, prefix: str, count: int) -> list[Key]:
    keys = [Key(f"{prefix}-{n // _PER_NAMESPACE}", f"{prefix}-{n}") for n in range(count)]
    for namespace in {key.namespace for key in keys}:
        await bench.namespace(namespace)
    return keys


def _with_a_pod(key: Key, outcome: str, **spec: object) -> Json:
    return release(key, "east", "workload", values={"tag": "v1", "outcome": outcome}, **spec)


async def _deploy_healthy(bench: Bench, keys: list[Key], **spec: object) -> None:
    await bench.deploy(_with_a_pod(key, "ready", **spec) for key in keys)
    await _until_healthy(bench, keys)


async def _until_healthy(bench: Bench, keys: list[Key]) -> None:
    await until(lambda: all(bench.condition(key, HEALTHY).get("status") == "True" for key in keys))


async def _crashes(bench: Bench, keys: list[Key]) -> Json:
    return spread([await _crash(bench, key) for key in keys], digits=3)


async def _crash(bench: Bench, key: Key) -> float:
    """Crash a release's Pod once, since the agent damps a release that flaps. Then mend it.

    The time includes the node simulator's: it writes the crash into the Pod's status.
    """
    east = bench.targets["east"]
    [pod] = await east.list(POD, key.namespace, labels=f"app={key.name}")
    started = time.monotonic()
    await east.patch(POD, Key.of(pod), {"metadata": {"annotations": {OUTCOME: "fail"}}})
    await until(lambda: bench.condition(key, HEALTHY).get("status") == "False", pause=0.002)
    elapsed = time.monotonic() - started
    await east.patch(POD, Key.of(pod), {"metadata": {"annotations": {OUTCOME: "ready"}}})
    await asyncio.sleep(0.2)
    return elapsed


async def _with_others(bench: Bench, count: int) -> Json:
    """The agent's memory before and after it has seen Deployments and their Pods appear.

    The Deployments are paused, and the Pods are created directly. That spares the controllers the
    work for ReplicaSets, which would take minutes.
    """
    east, keys = bench.targets["east"], await _keys(bench, "other", count)
    await asyncio.sleep(_SETTLE_SECONDS)
    before = bench.process(AGENT).memory_info().rss

    async def create(some: Iterable[Key]) -> None:
        for key in some:
            labels = {"app": key.name}
            pod = {"containers": [{"name": "main", "image": "example"}]}
            template = {"metadata": {"labels": labels}, "spec": pod}
            spec = {"selector": {"matchLabels": labels}, "template": template, "paused": True}
            await east.create(DEPLOYMENT, DEPLOYMENT.body(key, spec=spec))
            await east.create(POD, POD.body(key, {"labels": labels}, spec=pod))

    remaining = iter(keys)
    await asyncio.gather(*(create(remaining) for _ in range(8)))
    while await east.list(POD, fields="status.phase=Pending", metadata_only=True):
        await asyncio.sleep(3)
    await asyncio.sleep(_SETTLE_SECONDS)
    after = bench.process(AGENT).memory_info().rss
    return {
        "before": round(before / 2**20, 1),
        "after": round(after / 2**20, 1),
        "percent more": round(100 * (after / before - 1), 1),
    }


async def _hanging(bench: Bench, count: int) -> Json:
    """The agent's processes and memory once every release says that it waits."""
    agent, keys = bench.process(AGENT), await _keys(bench, "hanging", count)
    sizes = [mebibytes(agent)]

    async def sample() -> None:
        while True:
            await asyncio.sleep(0.5)
            sizes.append(mebibytes(agent))

    def all_wait() -> bool:
        messages = (bench.condition(key, READY).get("message", "") for key in keys)
        return all("waiting for Deployment" in message for message in messages)

    async with background() as start:
        start(sample())
        await bench.apply(_with_a_pod(key, "hang", timeout="1h") for key in keys)
        await until(all_wait)
        await asyncio.sleep(_SETTLE_SECONDS)
    result = {
        "Helm processes": sum(child.name() == "helm" for child in agent.children()),
        "agent MiB": mebibytes(agent),
        "agent MiB at peak": max(sizes),
    }
    for namespace in {key.namespace for key in keys}:
        await bench.forget(namespace)
    return result


async def _at_rest(bench: Bench, first: list[Key], count: int, rest_seconds: float) -> Json:
    """Add to the `first` releases until there are `count`, and measure them at rest."""
    await _deploy_healthy(bench, await _keys(bench, "many", count - len(first)))
    # A short rest would miss the reconciliations at the default interval. So a few releases are
    # reconciled as often, together, as all would be: each of them several times during the rest.
    frequent = first[:_FREQUENT]
    interval = seconds(ReleaseSpec(cluster="east").interval) * len(frequent) / count
    await _deploy_healthy(bench, frequent, interval=f"{round(interval)}s")
    await asyncio.sleep(_SETTLE_SECONDS)
    figures = await bench.at_rest(AGENT, ["hub", "east"], rest_seconds)
    writes = figures.pop("writes by anyone")
    return figures | {
        "writes other than Leases": {
            what: n for what, n in writes.items() if " leases " not in what
        },
        "agent MiB": mebibytes(bench.process(AGENT)),
    }


async def _agents_watches(bench: Bench) -> int:
    """The watches that the target's API server has with the agent, less those without it.

    The server does not count watches by client. The agent is started again afterwards.
    """

    async def watches() -> int:
        counts = []
        for _ in range(3):  # A client may be between two watches.
            await asyncio.sleep(0.5)
            counts.append(sum(map(int, _WATCHES.findall(await bench.metrics("east")))))
        return statistics.median_low(counts)

    with_agent = await watches()
    await asyncio.to_thread(bench.sandbox.stop, AGENT)
    without = await watches()
    await asyncio.to_thread(bench.sandbox.start, AGENT)
    return with_agent - without
