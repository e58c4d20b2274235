"""Measures one agent: its memory, idle cost, downloads, and speed with many releases."""

import asyncio
import contextlib
import os

import psutil

from benchmarks.bench import MIB, Bench, mebibytes, open_bench, ratios, spread, until, workloads
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import CONFIG_MAP, SECRET, Key
from helmspoke_core.kube.data import data_fields
from helmspoke_core.service import background

AGENT = "agent-east"
POLL_SECONDS = 60

_TIME_EACH = "ms for each"
_PARTS = ("commands", "apiserver-east", "etcd", AGENT, "hub")


async def measure_few(few: int, unrelated: int, rest_seconds: float) -> Json:
    async with open_bench(["east"]) as bench:
        namespace = await bench.namespace("few", interval=f"{POLL_SECONDS}s")
        result = {f"{few} releases": await _install(bench, [namespace], few)}
        result["requests to the source for those"] = _requests(bench, 0)
        await bench.deploy(workloads(namespace, range(few, 2 * few)))
        await asyncio.sleep(3)
        seen = len(bench.log("files"))
        result[f"at rest with {2 * few}"] = await bench.at_rest(
            AGENT, ["hub", "east"], rest_seconds
        )
        result["requests to the source at rest"] = _requests(bench, seen)
        result[f"MiB with {unrelated} unrelated objects"] = await _memory_with_unrelated(
            bench, unrelated
        )
    return result


async def measure_many(few: int, many: int, namespaces: int, rounds: int) -> Json:
    """Time a few installs and then many, on a new cluster in each round."""
    small, large = [], []
    for _ in range(rounds):
        async with open_bench(["east"]) as bench:
            small.append(await _install(bench, [await bench.namespace("few")], few))
            await bench.forget("few")
            names = [await bench.namespace(f"many-{n}") for n in range(namespaces)]
            large.append(await _install(bench, names, many // namespaces))
    slowdown = ratios([run[_TIME_EACH] for run in large], [run[_TIME_EACH] for run in small])
    return {
        f"{count} releases": {figure: spread([run[figure] for run in runs]) for figure in runs[0]}
        for count, runs in ((few, small), (many, large))
    } | {"ratio of the times for each": slowdown}


async def _install(bench: Bench, namespaces: list[str], each: int) -> Json:
    releases = [body for namespace in namespaces for body in workloads(namespace, range(each))]
    agent, peak = bench.process(AGENT), {"agent": 0, "children": 0, "processes": 0}

    async def sample() -> None:
        while True:
            with contextlib.suppress(psutil.Error):
                children = [child.memory_full_info().pss for child in agent.children()]
                now = (mebibytes(agent), round(sum(children) / MIB), len(children))
                peak.update({name: max(peak[name], n) for name, n in zip(peak, now, strict=True)})
            await asyncio.sleep(1)

    async with background() as start:
        start(sample())
        before = bench.cpu_by_process()
        seconds = await bench.deploy(releases)
    cpu = bench.cpu_by_process() - before
    return {
        _TIME_EACH: round(1000 * seconds / len(releases)),
        **{f"CPU ms for each: {part}": round(cpu[part] / len(releases)) for part in _PARTS},
        "agent MiB": mebibytes(agent),
        "agent MiB at peak": peak["agent"],
        "Helm MiB at peak (PSS)": peak["children"],
        "Helm processes at peak": peak["processes"],
    }


def _requests(bench: Bench, since: int) -> Json:
    lines = bench.log("files")[since:]
    return {name: sum(name in line for line in lines) for name in ("index.yaml", ".tgz")}


async def _memory_with_unrelated(bench: Bench, count: int) -> Json:
    """The agent's memory without `count` unrelated objects, and with them.

    It is measured after a restart in both cases, and also after the agent saw them being created.
    """

    async def restarted() -> int:
        await asyncio.to_thread(bench.sandbox.restart, AGENT)
        agent, last = bench.process(AGENT), -1.0
        while sum(agent.cpu_times()[:2]) - last > 0.05:
            last = sum(agent.cpu_times()[:2])
            await asyncio.sleep(1)
        await until(lambda: all(bench.ready.values()))
        return mebibytes(agent)

    async def create(numbers: range) -> None:
        for n in numbers:
            kind = (SECRET, CONFIG_MAP)[n % 2]
            data = data_fields(kind, {"key": os.urandom(512).hex().encode()})
            await bench.targets["east"].create(
                kind, kind.body(Key("default", f"other-{n}"), **data)
            )

    without = await restarted()
    await asyncio.gather(*(create(range(first, count, 16)) for first in range(16)))
    watched = mebibytes(bench.process(AGENT))
    return {"without": without, "after watching them come": watched, "with": await restarted()}
