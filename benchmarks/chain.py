"""Measures how fast a change passes along a chain of releases on alternating clusters."""

import json
import time
from datetime import datetime
from itertools import pairwise

from benchmarks.bench import Bench, open_bench, release, spread, until
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key

CLUSTERS = ("east", "west")


async def measure(hops: int, rounds: int) -> Json:
    """A hop's overhead is the time from the end of one Helm process to the start of the next."""
    async with open_bench(CLUSTERS) as bench:
        namespace = await bench.namespace("chain")
        keys = [Key(namespace, f"link-{n}") for n in range(hops + 1)]
        await bench.deploy([_link(keys, n, "first") for n in range(len(keys))])
        overheads, totals = [], []
        for number in range(rounds):
            started = time.monotonic()
            await bench.apply([_link(keys, 0, f"round {number}")])
            await until(lambda n=number: len(_helm_runs(bench, keys[-1])) == 2 * (n + 2))  # type: ignore[misc]
            totals.append(time.monotonic() - started)
            runs = [_helm_runs(bench, key)[-2:] for key in keys]
            overheads += [1000 * (after[0] - before[1]) for before, after in pairwise(runs)]
    return {"hops": hops, "overhead ms a hop": spread(overheads, 0), "seconds": spread(totals)}


def _link(keys: list[Key], number: int, value: str) -> Json:
    key, before = keys[number], keys[number - 1].name
    spec: Json = {"produces": [{"kind": "ConfigMap", "name": key.name}]}
    if number == 0:
        spec["values"] = {"value": value}
    else:
        read = {"kind": "HelmRelease", "name": before, "output": before}
        spec["valuesFrom"] = [read | {"valuesKey": "value", "targetPath": "value"}]
    return release(key, CLUSTERS[number % 2], "relay", **spec)


def _helm_runs(bench: Bench, key: Key) -> list[float]:
    """When each of a release's Helm commands began and ended, from the agents' logs."""
    lines = (line for name in CLUSTERS for line in bench.log(f"agent-{name}") if f'"{key}"' in line)
    return [
        datetime.fromisoformat(entry["time"]).timestamp()
        for entry in map(json.loads, lines)
        if entry["message"].startswith(("Running Helm", "Helm exited"))
    ]
