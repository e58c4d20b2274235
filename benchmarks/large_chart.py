"""Measures one agent with large charts and drift detection: its memory, Helm's, and its CPU."""

import asyncio
import contextlib
import re
import statistics
from collections.abc import Awaitable
from pathlib import Path

import psutil

from benchmarks.bench import MIB, Bench, mebibytes, open_bench, release
from benchmarks.edge import AGENT
from benchmarks.large_chart_files import COMPONENTS, chart_file, large_chart
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.service import background
from helmspoke_sandbox.publish import Publisher

_CHECKS = 3
"""The drift checks of each release, in each phase that has them."""
_SECONDS_FOR_A_CHECK = 1.5
_SAMPLE_SECONDS = 0.2
_CHECKING = ("apiserver-east", AGENT)
_PARTS = ("commands", *_CHECKING)


async def measure(charts: int, upgrades: int) -> Json:
    """Install different charts at once, check them for drift, upgrade them, and check again."""
    async with open_bench(["east"]) as bench:
        keys = [Key(await bench.namespace(f"large-{n}"), f"stack{n}") for n in range(charts)]
        await asyncio.to_thread(_publish, bench, keys)
        result: Json = {"agent MiB with no release": mebibytes(bench.process(AGENT))}
        result["install"] = await _deploy(bench, keys, 0)
        result["drift checks"] = await _check_drift(bench, keys, 0)
        for number in range(1, upgrades + 1):
            result[f"upgrade {number}"] = await _deploy(bench, keys, number)
        result["drift checks after the upgrades"] = await _check_drift(bench, keys, upgrades)
    return result


def _publish(bench: Bench, keys: list[Key]) -> None:
    charts = []
    for seed, key in enumerate(keys):
        files = large_chart(key.name, seed)
        charts += [files, files | chart_file(key.name, "1.0.1")]
    Publisher(bench.sandbox).index_chart("charts", *charts)


def _releases(keys: list[Key], upgrade: int, interval: str) -> list[Json]:
    """The first upgrade is to a new version of the chart. Each later one changes one value."""
    values = {"part0": {"settings": {"upgrade": str(upgrade)}}}
    spec: Json = {"driftDetection": {"mode": "enabled"}, "interval": interval, "values": values}
    bodies = [release(key, "east", key.name, **spec) for key in keys]
    for body in bodies:
        body["spec"]["chart"]["spec"]["version"] = "1.0.1" if upgrade else "1.0.0"
    return bodies


async def _deploy(bench: Bench, keys: list[Key], upgrade: int) -> Json:
    async def deploy() -> Json:
        before = bench.cpu_by_process()
        seconds = await bench.deploy(_releases(keys, upgrade, "1h"))
        cpu = bench.cpu_by_process() - before
        return {
            "seconds for all": round(seconds, 1),
            **{f"CPU ms for each: {part}": round(cpu[part] / len(keys)) for part in _PARTS},
        }

    return await _memory_during(bench, deploy())


async def _check_drift(bench: Bench, keys: list[Key], upgrade: int) -> Json:
    """Shorten the interval, so that all releases are checked at nearly the same time."""
    interval = round(_SECONDS_FOR_A_CHECK * len(keys))

    async def check() -> Json:
        await bench.deploy(_releases(keys, upgrade, f"{interval}s"))
        first, before, resident = await _checks(bench), bench.cpu_by_process(), []
        while (checks := await _checks(bench) - first) < (_CHECKS - 1) * len(keys):
            await asyncio.sleep(2)
            resident.append(mebibytes(bench.process(AGENT)))
        cpu = bench.cpu_by_process() - before
        if drifted := [k for k in keys if bench.condition(k, "Drifted").get("status") != "False"]:
            raise RuntimeError(f"{drifted[0]} has drifted, or was not checked")
        return {
            **{f"CPU ms for each: {part}": round(cpu[part] / checks) for part in _CHECKING},
            "agent MiB, median": statistics.median(resident),
        }

    return await _memory_during(bench, check())


async def _checks(bench: Bench) -> float:
    """The drift checks so far. Only they patch Deployments: Helm's writes count as `APPLY`."""
    return (await bench.requests("east"))["PATCH deployments on east"] / COMPONENTS


async def _memory_during(bench: Bench, work: Awaitable[Json]) -> Json:
    """The figures of `work`, with the peaks of memory during it and the memory after it."""
    one, together = 0, 0

    async def sample() -> None:
        nonlocal one, together
        while True:
            with contextlib.suppress(psutil.Error, OSError):
                helms = agent.children()
                one = max([one, *map(_peak_mebibytes, helms)])
                together = max(together, sum(helm.memory_full_info().pss for helm in helms))
            await asyncio.sleep(_SAMPLE_SECONDS)

    agent = bench.process(AGENT)
    Path(f"/proc/{agent.pid}/clear_refs").write_text("5")  # The kernel forgets the peak so far.
    async with background() as start:
        start(sample())
        start(_raise_if_one_fails(bench))
        figures = await work
    await asyncio.sleep(2)
    figures |= {"agent MiB at peak": _peak_mebibytes(agent), "agent MiB after": mebibytes(agent)}
    if one:
        figures["one Helm MiB at peak"] = one
        figures["all Helm MiB at peak (PSS)"] = round(together / MIB)
    return figures


async def _raise_if_one_fails(bench: Bench) -> None:
    while True:
        await asyncio.sleep(1)
        for ready in (bench.condition(key, "Ready") for key in bench.ready):
            if ready.get("reason", "").endswith("Failed"):
                raise RuntimeError(ready["message"])


def _peak_mebibytes(process: psutil.Process) -> int:
    """The kernel's own record of the largest resident size, which misses no short peak."""
    found = re.search(r"^VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text(), re.M)
    return round(int(found[1]) / 1024) if found else 0
