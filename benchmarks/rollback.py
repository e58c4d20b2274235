"""Measures how soon `helmspoke rollback --now` reaches a fleet of simulated agents."""

import asyncio
import sys
import time

from benchmarks.bench import chart_spec, cpu_seconds, open_bench, ready_generation, spread, until
from benchmarks.hub import Fleet
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE_SET, Key
from helmspoke_core.api.names import child_name
from helmspoke_core.service import background


async def measure(agents: int, rounds: int) -> Json:
    """The time runs from the start of the command until the last agent has the old values."""
    reached, settled, cpu = [], [], []
    async with open_bench([]) as bench, background() as start:
        fleet, hub = Fleet(bench), bench.process("hub")
        await fleet.join(agents, start)
        key = Key(await bench.namespace("rollback"), "shop")
        await _roll_out(fleet, key, "good")
        for number in range(rounds):
            await _roll_out(fleet, key, f"bad-{number}")
            started, before = time.monotonic(), cpu_seconds(hub)
            await _helmspoke(fleet, "rollback", key, "--now")
            await until(lambda: _all_have(fleet, key, "good"))
            reached.append(max(fleet.assigned_at.values()) - started)
            await _until_reason(fleet, key, "RolledBack")
            settled.append(time.monotonic() - started)
            cpu.append(cpu_seconds(hub) - before)
            await _roll_out(fleet, key, "good", resume=True)
    return {
        "agents": agents,
        "seconds until every agent has it": spread(reached),
        "seconds until the set is RolledBack": spread(settled),
        "hub CPU": spread(cpu),
    }


async def _roll_out(fleet: Fleet, key: Key, tag: str, *, resume: bool = False) -> None:
    """The waves are those of a careful fleet, apart from a soak. `--now` ignores them."""
    canary = {"name": "canary", "clusterSelector": {"matchLabels": {"tenth": "yes"}}}
    spec = {
        "clusterSelector": {},
        "template": {"spec": chart_spec("workload") | {"values": {"tag": tag}}},
        "rollout": {"waves": [canary], "maxUnavailable": "25%"},
    }
    await fleet.bench.apply([HELM_RELEASE_SET.body(key, spec=spec)], HELM_RELEASE_SET)
    if resume:
        await _helmspoke(fleet, "resume", key)
    while not ready_generation(await fleet.bench.hub.request("GET", HELM_RELEASE_SET.path(*key))):
        await asyncio.sleep(0.5)
    await fleet.until_idle()


async def _until_reason(fleet: Fleet, key: Key, reason: str) -> None:
    while True:
        body = await fleet.bench.hub.request("GET", HELM_RELEASE_SET.path(*key))
        if body["status"]["conditions"][0]["reason"] == reason:
            return
        await asyncio.sleep(0.2)


def _all_have(fleet: Fleet, key: Key, tag: str) -> bool:
    children = (
        (a, Key(key.namespace, child_name(key.name, a.token.cluster))) for a in fleet.agents
    )
    return all(agent.tags[child] == tag for agent, child in children)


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
