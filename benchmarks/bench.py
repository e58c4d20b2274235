"""What all benchmarks share: a sandbox, bulk changes, and measurements of processes."""

import asyncio
import contextlib
import re
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from helmspoke_core.api import kinds
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, NAMESPACE, Key, Kind
from helmspoke_core.kube.client import Kube, connect
from helmspoke_core.kube.watch import follow
from helmspoke_core.process import run
from helmspoke_core.service import background
from helmspoke_sandbox.publish import Publisher, read_files
from helmspoke_sandbox.sandbox import Sandbox

HERE = Path(__file__).parent
MIB = 2**20

_TIMEOUT_SECONDS = 1800
_REQUESTS = re.compile(
    r'^apiserver_request_total\{.*,resource="(\w*)".*,subresource="([^"]*)",verb="(\w+)".* (\S+)$',
    re.MULTILINE,
)
_READS = ("GET", "LIST", "WATCH")


@dataclass
class Bench:
    """A running sandbox, with clients for its clusters and a live view of Ready releases."""

    sandbox: Sandbox
    hub: Kube
    targets: dict[str, Kube]
    ready: dict[Key, int] = field(default_factory=dict)
    """The generation for which each release is Ready."""
    writes: Counter[Key] = field(default_factory=Counter)
    """How often each release was written, by anyone."""
    last_write: float = 0
    _conditions: dict[Key, list[Json]] = field(default_factory=dict)

    def condition(self, key: Key, type_: str) -> Json:
        """A condition of a release as it was last seen on the hub, or an empty one."""
        return next((c for c in self._conditions.get(key, ()) if c["type"] == type_), {})

    async def namespace(self, name: str, interval: str = "1m") -> str:
        """Create a namespace on every cluster, and a source for the charts on the hub."""
        for kube in (self.hub, *self.targets.values()):
            await kube.create(NAMESPACE, NAMESPACE.body(Key("", name)))
        spec = {"url": f"{Publisher(self.sandbox).files_url}/charts", "interval": interval}
        source = kinds.HELM_REPOSITORY
        await self.hub.create(source, source.body(Key(name, "charts"), spec=spec))
        return name

    async def apply(self, bodies: Iterable[Json], kind: Kind = HELM_RELEASE) -> dict[Key, int]:
        """Apply objects on the hub, and return the generation of each."""
        applied = await asyncio.gather(*(self.hub.apply(kind, b, manager="bench") for b in bodies))
        return {Key.of(body): body["metadata"]["generation"] for body in applied}

    async def deploy(self, releases: Iterable[Json]) -> float:
        """Apply releases, and return the seconds until all are Ready."""
        started = time.monotonic()
        for key, generation in (await self.apply(releases)).items():
            await until(lambda: self.ready.get(key) == generation)  # noqa: B023
        return time.monotonic() - started

    async def forget(self, namespace: str) -> None:
        """Remove a namespace's releases from the hub and the agents, without uninstalling them."""
        await self.hub.delete(NAMESPACE, Key("", namespace))
        await self.hub.request("DELETE", HELM_RELEASE.path(namespace))
        await until(lambda: all(key.namespace != namespace for key in self.ready))

    def process(self, service: str) -> psutil.Process:
        return psutil.Process(self.sandbox.processes.pid(service))

    def cpu_by_process(self) -> Counter[str]:
        """CPU milliseconds so far, by service. `commands` sums all helm and helmfile processes."""
        services = self.sandbox.processes.names()
        seconds = {name: cpu_seconds(self.process(name)) for name in services}
        parents = [psutil.Process(), *(self.process(n) for n in services if "agent-" in n)]
        seconds["commands"] = sum(sum(parent.cpu_times()[2:4]) for parent in parents)
        seconds["benchmark"] = cpu_seconds(parents[0])
        return Counter({name: round(1000 * used) for name, used in seconds.items()})

    def log(self, service: str) -> list[str]:
        return self.sandbox.processes.log(service).read_text().splitlines()

    async def metrics(self, cluster: str) -> str:
        """The metrics of a cluster's API server."""
        layout = self.sandbox.layout
        argv = [str(layout.bin / "kubectl"), f"--kubeconfig={layout.kubeconfig(cluster)}"]
        return (await run([*argv, "get", "--raw=/metrics"], timeout=60)).stdout.decode()

    async def requests(self, *clusters: str) -> Counter[str]:
        """How many requests the API servers have had from anyone, by `VERB resource on cluster`."""
        counts: Counter[str] = Counter()
        for cluster in clusters:
            for *path, verb, count in _REQUESTS.findall(await self.metrics(cluster)):
                counts[f"{verb} {'/'.join(filter(None, path))} on {cluster}"] += int(float(count))
        if not counts:
            raise RuntimeError("the API server's metrics list no request: has their form changed?")
        return counts

    async def at_rest(self, service: str, clusters: Sequence[str], seconds: float) -> Json:
        """Measure a service's CPU use, and the writes to `clusters`, while nothing changes."""
        process = self.process(service)
        before = await self.requests(*clusters)
        start = process.cpu_times()
        await asyncio.sleep(seconds)
        end = process.cpu_times()
        made = await self.requests(*clusters) - before
        return {
            "seconds": seconds,
            "percent of a core": round(100 * (sum(end[:2]) - sum(start[:2])) / seconds, 2),
            "CPU seconds of children": round(sum(end[2:4]) - sum(start[2:4]), 2),
            "writes by anyone": {
                what: n for what, n in made.items() if not what.startswith(_READS)
            },
        }

    async def _follow_releases(self) -> None:
        async def relist() -> str:
            async for page in self.hub.pages(HELM_RELEASE):
                for body in page["items"]:
                    self._note(body)
            return str(page["metadata"]["resourceVersion"])

        def changed(body: Json, deleted: bool) -> None:
            self.writes[Key.of(body)] += 1
            self.last_write = time.monotonic()
            if deleted:
                self.ready.pop(Key.of(body), None)
                self._conditions.pop(Key.of(body), None)
            else:
                self._note(body)

        await follow(self.hub, HELM_RELEASE, "", relist=relist, changed=changed)

    def _note(self, body: Json) -> None:
        self.ready[Key.of(body)] = ready_generation(body)
        self._conditions[Key.of(body)] = body.get("status", {}).get("conditions", [])


@contextlib.asynccontextmanager
async def open_bench(clusters: Sequence[str], hub_args: Sequence[str] = ()) -> AsyncIterator[Bench]:
    with tempfile.TemporaryDirectory(prefix="helmspoke-bench-") as folder:
        sandbox = Sandbox(Path(folder))
        await asyncio.to_thread(sandbox.up, clusters, hub_args)
        with sandbox.owned():
            for chart in ("workload", "relay"):
                Publisher(sandbox).index_chart("charts", read_files(HERE / chart))
            async with contextlib.AsyncExitStack() as stack, background() as start:
                hub, *targets = [
                    await stack.enter_async_context(connect(sandbox.layout.kubeconfig(name)))
                    for name in ("hub", *clusters)
                ]
                bench = Bench(sandbox, hub, dict(zip(clusters, targets, strict=True)))
                start(bench._follow_releases())
                yield bench


def release(key: Key, cluster: str, chart: str = "workload", **spec: object) -> Json:
    return HELM_RELEASE.body(key, spec={"cluster": cluster, **chart_spec(chart), **spec})


def chart_spec(chart: str) -> Json:
    source = {"kind": "HelmRepository", "name": "charts"}
    return {"chart": {"spec": {"chart": chart, "sourceRef": source}}}


def workloads(namespace: str, numbers: range, version: int = 1) -> list[Json]:
    keys = (Key(namespace, f"app-{n}") for n in numbers)
    return [release(key, "east", values={"tag": f"{key.name}-v{version}"}) for key in keys]


def ready_generation(body: Json) -> int:
    conditions = body.get("status", {}).get("conditions", ())
    ready = (c for c in conditions if (c["type"], c["status"]) == ("Ready", "True"))
    return next((int(c["observedGeneration"]) for c in ready), 0)


async def until(condition: Callable[[], object], pause: float = 0.05) -> None:
    async with asyncio.timeout(_TIMEOUT_SECONDS):
        while not condition():
            await asyncio.sleep(pause)


def cpu_seconds(process: psutil.Process) -> float:
    return float(sum(process.cpu_times()[:2]))


def mebibytes(process: psutil.Process) -> int:
    return round(process.memory_info().rss / MIB)


def spread(readings: Sequence[float], digits: int = 2) -> Json:
    summary = {"median": statistics.median(readings), "min": min(readings), "max": max(readings)}
    return {name: round(value, digits) for name, value in summary.items()} | {"n": len(readings)}


def ratios(readings: Sequence[float], baseline: Sequence[float]) -> Json:
    """The spread of each round's own ratio, because the machine's speed varies between rounds."""
    return spread([a / b for a, b in zip(readings, baseline, strict=True)])
