"""Measures how long an edit waits behind an output that changes five times a second."""

import asyncio
import contextlib
import itertools
import time
from collections import Counter

from benchmarks.bench import HERE, Bench, open_bench, release, spread
from benchmarks.costs import costs_so_far
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import CONFIG_MAP, Key
from helmspoke_core.service import background
from helmspoke_sandbox.publish import Publisher, read_files

_CHANGES_A_SECOND = 5
_STARVED_SECONDS = 30
_PAUSE_SECONDS = 3
_SLOW_POD = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  minReadySeconds: 2
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers: [{name: main, image: "example:{{ .Values.value }}"}]
"""


async def measure(edits: int) -> Json:
    """`a` produces the output. `b` reads it, and needs 2 s to roll it out. `c` reads the output
    of `b`, and `d` depends on `c`. An edit that isn't Ready after 30 s counts as 30 s.
    """
    async with open_bench(["east"]) as bench, background() as start:
        chart = read_files(HERE / "relay")
        chart["Chart.yaml"] = chart["Chart.yaml"].replace(b"name: relay", b"name: slow")
        Publisher(bench.sandbox).index_chart("charts", {**chart, "templates/pod.yaml": _SLOW_POD})
        namespace = await bench.namespace("restless")
        await bench.targets["east"].create(CONFIG_MAP, _counter(namespace, 0))
        await bench.deploy(_releases(namespace, 0).values())
        start(_keep_changing(bench, namespace))
        before, started = await costs_so_far(bench), time.monotonic()
        waits: dict[str, list[float]] = {"d": [], "unrelated": []}
        for number in range(1, edits + 1):
            await asyncio.sleep(_PAUSE_SECONDS)
            for name, readings in waits.items():
                readings.append(await _deploy(bench, _releases(namespace, number)[name]))
        costs: Counter[str] = await costs_so_far(bench) - before
        seconds = time.monotonic() - started
    return {
        "seconds until an edit three releases down is Ready": spread(waits["d"]),
        "seconds until an edit of an unrelated release is Ready": spread(waits["unrelated"]),
        "each second": {what: round(count / seconds, 1) for what, count in costs.items()},
    }


def _releases(namespace: str, edit: int) -> dict[str, Json]:
    def one(name: str, chart: str = "relay", **spec: object) -> Json:
        return release(Key(namespace, name), "east", chart, **spec)

    def produces(name: str) -> list[Json]:
        return [{"kind": "ConfigMap", "name": name}]

    def reads(name: str, output: str) -> list[Json]:
        entry = {"kind": "HelmRelease", "name": name, "output": output}
        return [entry | {"valuesKey": "value", "targetPath": "value"}]

    return {
        "a": one("a", produces=produces("counter")),
        "b": one("b", "slow", valuesFrom=reads("a", "counter"), produces=produces("b")),
        "c": one("c", valuesFrom=reads("b", "b")),
        "d": one("d", dependsOn=[{"name": "c"}], values={"value": edit}),
        "unrelated": one("unrelated", values={"value": edit}),
    }


def _counter(namespace: str, value: int) -> Json:
    return CONFIG_MAP.body(Key(namespace, "counter"), data={"value": str(value)})


async def _keep_changing(bench: Bench, namespace: str) -> None:
    for value in itertools.count(1):
        change = bench.targets["east"].replace(CONFIG_MAP, _counter(namespace, value))
        await asyncio.gather(change, asyncio.sleep(1 / _CHANGES_A_SECOND))


async def _deploy(bench: Bench, body: Json) -> float:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_STARVED_SECONDS):
            return await bench.deploy([body])
    return _STARVED_SECONDS
