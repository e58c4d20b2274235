"""Measures what one commit costs when it changes every release of a graph of dependencies."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from benchmarks.bench import HERE, Bench, open_bench, ratios, spread, until
from benchmarks.costs import costs_so_far
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import GIT_REPOSITORY, HELM_RELEASE, Key
from helmspoke_core.api.names import REQUESTED_AT
from helmspoke_sandbox.publish import Publisher, read_files

_SOURCE = {"kind": GIT_REPOSITORY.name, "name": "repository"}
_FROM_GIT = {
    "chart": {"spec": {"chart": "./chart", "sourceRef": _SOURCE}},
    "valuesRef": [_SOURCE | {"path": "values.yaml"}],
}
_QUIET_SECONDS = 1
"""After the last upgrade, so that the work which follows it is counted."""


class _Graph(NamedTuple):
    """Releases that are numbered from 0, and take turns among the clusters."""

    size: int
    needs: Callable[[int], Iterable[int]] = lambda number: [number - 1]
    """The dependencies of any release but the first."""
    clusters: Sequence[str] = ("east",)


async def measure_depth(shallow: int, deep: int, rounds: int) -> Json:
    """The costs of two chains, and the ratio of each."""
    graphs = {"shallow": _Graph(shallow), "deep": _Graph(deep)}
    costs = await _measure(graphs, rounds)
    return _summary(graphs, costs) | {
        "deep against shallow": {
            name: ratios(readings, costs["shallow"][name])
            for name, readings in costs["deep"].items()
            if all(costs["shallow"][name])
        }
    }


async def measure_shapes(size: int, rounds: int) -> Json:
    """The costs of other graphs, each of `size` releases."""
    graphs = {
        "diamonds": _Graph(size, lambda n: [n - n % 3] if n % 3 else [n - 1, n - 2]),
        "fan-out": _Graph(size, lambda _: [0]),
        "two-clusters": _Graph(size, clusters=("east", "west")),
    }
    return _summary(graphs, await _measure(graphs, rounds))


def _summary(graphs: Mapping[str, _Graph], costs: Mapping[str, Mapping[str, list[float]]]) -> Json:
    return {
        name: {"releases": graph.size} | {what: spread(each) for what, each in costs[name].items()}
        for name, graph in graphs.items()
    }


async def _measure(graphs: Mapping[str, _Graph], rounds: int) -> dict[str, dict[str, list[float]]]:
    costs: dict[str, dict[str, list[float]]] = {name: {} for name in graphs}
    clusters = sorted({cluster for graph in graphs.values() for cluster in graph.clusters})
    async with open_bench(clusters) as bench:
        await asyncio.gather(*(_install(bench, name, graph) for name, graph in graphs.items()))
        await asyncio.sleep(_QUIET_SECONDS)
        for number in range(1, rounds + 1):
            for name, graph in graphs.items():
                for what, cost in (await _commit(bench, name, graph, number)).items():
                    costs[name].setdefault(what, []).append(cost)
    return costs


async def _install(bench: Bench, name: str, graph: _Graph) -> None:
    """Every interval is an hour, so that all reads and polls are those of a commit."""
    await bench.namespace(name)
    publisher = Publisher(bench.sandbox)
    chart = {f"chart/{path}": text for path, text in read_files(HERE / "relay").items()}
    await asyncio.to_thread(publisher.commit, name, {**chart, "values.yaml": "value: 0"})
    source = {"url": f"{publisher.git_url}/{name}.git", "interval": "1h"}
    await bench.apply(
        [GIT_REPOSITORY.body(Key(name, _SOURCE["name"]), spec=source)], GIT_REPOSITORY
    )
    keys, releases = _keys(name, graph), []
    for number, key in enumerate(keys):
        needs = [{"name": keys[n].name} for n in graph.needs(number)] if number else []
        cluster = graph.clusters[number % len(graph.clusters)]
        spec = {"cluster": cluster, "interval": "1h", "dependsOn": needs, **_FROM_GIT}
        releases.append(HELM_RELEASE.body(key, spec=spec))
    await bench.deploy(releases)


async def _commit(bench: Bench, name: str, graph: _Graph, number: int) -> dict[str, float]:
    """The last release is asked to reconcile, so its agent is the first to find the commit."""
    keys, files = _keys(name, graph), {"values.yaml": f"value: {number}"}
    await asyncio.to_thread(Publisher(bench.sandbox).commit, name, files)
    before, logged, started = await costs_so_far(bench), len(bench.log("git")), time.monotonic()
    asked = {"metadata": {"annotations": {REQUESTED_AT: str(number)}}}
    await bench.hub.patch(HELM_RELEASE, keys[-1], asked)
    upgraded = f"(revision {number + 1})"
    await until(lambda: all(upgraded in bench.condition(key, "Ready")["message"] for key in keys))
    seconds = time.monotonic() - started
    await asyncio.sleep(_QUIET_SECONDS)
    return {
        **{what: count - before[what] for what, count in (await costs_so_far(bench)).items()},
        "polls and fetches": sum("info/refs" in line for line in bench.log("git")[logged:]),
        "seconds": seconds,
    }


def _keys(name: str, graph: _Graph) -> list[Key]:
    return [Key(name, f"link-{number}") for number in range(graph.size)]
