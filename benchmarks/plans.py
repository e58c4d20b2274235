"""Measures plans: against upgrades on a real agent, and over a fleet of simulated agents."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable

from benchmarks.bench import (
    Bench,
    chart_spec,
    cpu_seconds,
    mebibytes,
    open_bench,
    ratios,
    ready_generation,
    spread,
    workloads,
)
from benchmarks.fleet import Fleet
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE_SET, RELEASE_PLAN, SECRET, Key
from helmspoke_core.planning import stored_bytes
from helmspoke_core.service import background

_LOGIN = {"kind": "Secret", "name": "login", "valuesKey": "password", "targetPath": "password"}


async def measure_against_upgrades(releases: int, rounds: int) -> Json:
    """Each round plans a change to all releases, and then makes that change."""
    result: Json = {"releases": releases}
    async with open_bench(["east"]) as bench:
        for case, more in (("plain", {}), ("secret", {"valuesFrom": [_LOGIN]})):
            namespace = await bench.namespace(case)
            login = SECRET.body(Key(namespace, "login"), stringData={"password": "correct-horse"})
            await bench.targets["east"].create(SECRET, login)
            seconds = defaultdict(list)
            for version in range(1, rounds + 2):
                bodies = workloads(namespace, range(releases), version)
                bodies = [body | {"spec": body["spec"] | more} for body in bodies]
                if version == 1:
                    await bench.deploy(bodies)
                    continue
                took, _ = await _plan(bench, Key(namespace, f"v{version}"), bodies, releases)
                seconds["plan"].append(took)
                seconds["upgrade"].append(await bench.deploy(bodies))
            result["with a value from a Secret" if more else "with plain values"] = {
                "seconds": {what: spread(readings) for what, readings in seconds.items()},
                "plan / upgrade": ratios(seconds["plan"], seconds["upgrade"]),
            }
            await bench.forget(namespace)
    return result


async def measure_fleet(agents: int, rounds: int) -> Json:
    """Plan a change to a set whose diff holds each cluster's name."""
    async with open_bench([]) as bench, background() as start:
        fleet, key = Fleet(bench), Key(await bench.namespace("fleet"), "everywhere")
        await fleet.join(agents, start)
        await bench.apply([_set(key, "v1")], HELM_RELEASE_SET)
        while not ready_generation(await bench.hub.request("GET", HELM_RELEASE_SET.path(*key))):
            await asyncio.sleep(0.2)
        await fleet.until_idle()
        hub, seconds, cpu = bench.process("hub"), [], []
        for number in range(rounds):
            before, name = cpu_seconds(hub), Key(key.namespace, f"round-{number}")
            took, plan = await _plan(bench, name, [_set(key, "v2")], agents)
            seconds.append(took)
            cpu.append(cpu_seconds(hub) - before)
        return {
            "agents": agents,
            "seconds until grouped": spread(seconds),
            "hub CPU": spread(cpu),
            "hub MiB": mebibytes(hub),
            "releases in each group": [group["count"] for group in plan["status"]["groups"]],
            "KiB of the ReleasePlan": round(stored_bytes(plan) / 2**10, 1),
        }


def _set(key: Key, version: str) -> Json:
    """A tenth of the clusters get other values, and so form a second group."""
    template = {"spec": chart_spec("workload") | {"values": {"tag": version}}}
    tenth = {"clusterSelector": {"matchLabels": {"tenth": "yes"}}, "values": {"tag": f"{version}b"}}
    spec = {"clusterSelector": {}, "template": template, "overrides": [tenth]}
    return HELM_RELEASE_SET.body(key, spec=spec)


async def _plan(bench: Bench, key: Key, bodies: Iterable[Json], changes: int) -> tuple[float, Json]:
    """Create a ReleasePlan. Returns the seconds until it has its result, and the whole object."""
    objects = [
        {"kind": b["kind"], "name": b["metadata"]["name"], "spec": b["spec"]} for b in bodies
    ]
    started = time.monotonic()
    plan = await bench.hub.create(RELEASE_PLAN, RELEASE_PLAN.body(key, spec={"objects": objects}))
    while not plan.get("status", {}).get("conditions"):
        await asyncio.sleep(0.2)
        plan = await bench.hub.request("GET", RELEASE_PLAN.path(*key))
    if plan["status"].get("summary") != {"changed": changes}:
        raise RuntimeError(
            f"the plan does not list {changes} changes: {str(plan['status'])[:2000]}"
        )
    return time.monotonic() - started, plan
