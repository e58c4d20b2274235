"""Compares Helmspoke's installs and upgrades with a loop of helm commands and with helmfile."""

import asyncio
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import yaml

from benchmarks.bench import HERE, Bench, open_bench, ratios, spread, workloads
from helmspoke_agent.helm import arguments
from helmspoke_agent.helm.program import DISCOVERY_CACHE, TUNING
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.process import run
from helmspoke_sandbox import programs

AT_ONCE = 4
CHART = str(HERE / "workload")

_PHASES = ("install", "upgrade")

Contender = Callable[[Bench, str, int, int], Awaitable[object]]


async def measure(releases: int, rounds: int) -> Json:
    """The order of the contenders rotates, so that none always runs on the fullest cluster."""
    names = list(CONTENDERS)
    seconds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    cpu: dict[str, Counter[str]] = defaultdict(Counter)
    requests: dict[str, Counter[str]] = defaultdict(Counter)
    async with open_bench(["east"]) as bench:
        for number in range(rounds):
            for name in names[number % len(names) :] + names[: number % len(names)]:
                namespace = await bench.namespace(f"{name}-{number}")
                requests_before = await bench.requests("hub", "east")
                for version, phase in enumerate(_PHASES, 1):
                    before, started = bench.cpu_by_process(), time.monotonic()
                    await CONTENDERS[name](bench, namespace, releases, version)
                    seconds[phase][name].append(time.monotonic() - started)
                    cpu[name] += bench.cpu_by_process() - before
                seconds["both"][name].append(sum(seconds[p][name][-1] for p in _PHASES))
                requests[name] += await bench.requests("hub", "east") - requests_before
                await bench.forget(namespace)
    actions = len(_PHASES) * rounds * releases
    result: Json = {
        "releases": releases,
        "CPU ms for each install or upgrade": {n: _each(cpu[n], actions) for n in names},
        "requests for each install or upgrade": {n: _each(requests[n], actions) for n in names},
    }
    for phase, times in seconds.items():
        result[f"{phase} seconds"] = {name: spread(times[name]) for name in names}
        result[f"{phase} ratios"] = {
            name: ratios(times["helmspoke"], times[name]) for name in names if name != "helmspoke"
        }
    return result


def _each(totals: Counter[str], actions: int) -> Json:
    parts = [("all", totals.total()), *totals.most_common()]
    return {part: share for part, total in parts if (share := round(total / actions, 1))}


async def _helmspoke(bench: Bench, namespace: str, count: int, version: int) -> None:
    await bench.deploy(workloads(namespace, range(count), version))


async def _loop(bench: Bench, namespace: str, count: int, version: int, *, tuned: bool) -> None:
    verb, spec = "install" if version == 1 else "upgrade", ReleaseSpec(cluster="east")
    slots = asyncio.Semaphore(AT_ONCE)
    cache = bench.sandbox.processes.get("agent-east").option("--cache-dir")
    tuning = TUNING | {"KUBECACHEDIR": f"{cache}/helm/{DISCOVERY_CACHE}"}

    async def one(name: str) -> None:
        argv = [verb, name, f"--namespace={namespace}", "--wait"]
        if tuned:
            argv = arguments.command(verb, Key(namespace, name))
            install = arguments.install(spec, replace=False)
            argv += install if version == 1 else arguments.upgrade(spec, True)
        async with slots:
            argv += [CHART, f"--set=tag={name}-v{version}"]
            await _run(bench, ["helm", *argv], tuning if tuned else {})

    await asyncio.gather(*map(one, _names(namespace, count)))


async def _helmfile(bench: Bench, namespace: str, count: int, version: int) -> None:
    releases = [
        {
            "name": name,
            "namespace": namespace,
            "chart": CHART,
            "values": [{"tag": f"{name}-v{version}"}],
        }
        for name in _names(namespace, count)
    ]
    program = str(programs.ensure("helmfile") / "helmfile")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "helmfile.yaml")
        defaults = {"wait": True, "createNamespace": False}
        file.write_text(yaml.safe_dump({"helmDefaults": defaults, "releases": releases}))
        argv = [program, f"--file={file}", "sync", "--skip-deps", f"--concurrency={AT_ONCE}"]
        await _run(bench, argv, {"HELMFILE_UPGRADE_NOTICE_DISABLED": "1"})


def _names(namespace: str, count: int) -> list[str]:
    """Release names that are unique across namespaces.

    Otherwise the agent would mistake these releases for its own, stored by Flux in another
    namespace.
    """
    return [f"{namespace}-{n}" for n in range(count)]


async def _run(bench: Bench, argv: Sequence[str], env: Mapping[str, str]) -> None:
    """Run with the agent's account, so the API server checks the same token and roles each time."""
    agent = bench.sandbox.processes.get("agent-east")
    env = {**agent.env, "KUBECONFIG": agent.option("--kubeconfig"), **env}
    done = await run(argv, timeout=1800, env=env)
    if done.code:
        raise RuntimeError(f"{argv[0]} failed: {done.stderr[-2000:]}")


CONTENDERS: dict[str, Contender] = {
    "helmspoke": _helmspoke,
    "floor": partial(_loop, tuned=True),
    "loop": partial(_loop, tuned=False),
    "helmfile": _helmfile,
}
