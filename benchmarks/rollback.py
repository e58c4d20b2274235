"""Measures how soon `helmspoke rollback --now` reaches a fleet of simulated agents."""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import Callable

from benchmarks.bench import chart_spec, open_bench, ready_generation, spread, until
from benchmarks.fleet import Fleet
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE_SET, Key
from helmspoke_core.api.names import child_name
from helmspoke_core.faults import Reason
from helmspoke_core.service import background


async def measure(agents: int, rounds: int) -> Json:
    """The time runs from the start of the command until the last agent has the old values."""
    reached, settled, cpu = [], [], defaultdict[str, list[float]](list)
    async with open_bench([]) as bench, background() as start:
        fleet = Fleet(bench)
        await fleet.join(agents, start)
        key = Key(await bench.namespace("rollback"), "shop")
        await _roll_out(fleet, key, "good")
        for number in range(rounds):
            await _roll_out(fleet, key, f"bad-{number}")
            started, before = time.monotonic(), bench.cpu_by_process()
            await _helmspoke(fleet, "rollback", key, "--now")
            await until(lambda: _all_have(fleet, key, "good"))
            reached.append(time.monotonic() - started)
            await _until_set(fleet, key, _is_rolled_back)
            settled.append(time.monotonic() - started)
            for name, used in (bench.cpu_by_process() - before).items():
                cpu[name].append(used / 1000)
            await _roll_out(fleet, key, "good", resume=True)
    return {
        "agents": agents,
        "seconds until every agent has it": spread(reached),
        "seconds until the set is RolledBack": spread(settled),
        "CPU seconds until then": {name: spread(each) for name, each in cpu.items()},
    }


async def _roll_out(fleet: Fleet, key: Key, tag: str, *, resume: bool = False) -> None:
    """The waves are those of a careful fleet, apart from a soak. `--now` ignores them."""
    canary = {"name": "canary", "clusterSelector": {"matchLabels": {"tenth": "yes"}}}
    spec = {
        "clusterSelector": {},
        "template": {"spec": chart_spec("workload") | {"values": {"tag": tag}}},
        "rollout": {"waves": [canary], "maxUnavailable": "25%"},
    }
    applied = await fleet.bench.apply([HELM_RELEASE_SET.body(key, spec=spec)], HELM_RELEASE_SET)
    if resume:
        await _helmspoke(fleet, "resume", key)
    await _until_set(fleet, key, lambda body: ready_generation(body) == applied[key])
    await fleet.until_idle()


async def _until_set(fleet: Fleet, key: Key, holds: Callable[[Json], bool]) -> None:
    while not holds(await fleet.bench.hub.request("GET", HELM_RELEASE_SET.path(*key))):
        await asyncio.sleep(0.2)


def _is_rolled_back(body: Json) -> bool:
    return bool(body["status"]["conditions"][0]["reason"] == Reason.ROLLED_BACK)


def _all_have(fleet: Fleet, key: Key, tag: str) -> bool:
    children = (Key(key.namespace, child_name(key.name, name)) for name in fleet.connected_at)
    return all(fleet.tags[child] == tag for child in children)


async def _helmspoke(fleet: Fleet, verb: str, key: Key, *flags: str) -> None:
    kubeconfig = str(fleet.bench.sandbox.layout.kubeconfig("hub"))
    command = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "helmspoke_cli", verb, f"set/{key.name}", *flags),
        *("-n", key.namespace, "--kubeconfig", kubeconfig),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.DEVNULL,
    )
    if await command.wait():
        raise RuntimeError(f"helmspoke {verb} has failed")
