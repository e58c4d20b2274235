"""Measures the real `helmspoke ui` on a real API server that holds a large fleet.

No hub runs. The benchmark writes each status itself, so it can make the whole fleet fail.
"""

import asyncio
import contextlib
import json
import random
import re
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import aiohttp
import psutil
from yarl import URL

from benchmarks.bench import cpu_seconds, mebibytes, spread
from benchmarks.large_fleet import NAMESPACES, RELEASES_PER_CLUSTER, Weather, large_fleet
from benchmarks.large_release import GENERATION
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import (
    CUSTOM_KINDS,
    HELM_RELEASE,
    HELM_RELEASE_SET,
    NAMESPACE,
    Key,
    Kind,
)
from helmspoke_core.kube.client import JSON_PATCH, Kube, connect
from helmspoke_core.process import run
from helmspoke_core.service import background
from helmspoke_sandbox.programs import ensure
from helmspoke_sandbox.sandbox import Sandbox

PAGES = (
    *("/", "/fleet", "/sets", "/releases", "/releases?state=failed&page=3", "/releases?q=eu-west"),
    *("/clusters", "/sources", "/search?q=ingress", "/graph", "/graph?namespace=data"),
    *("/sets/shop/storefront", "/sets/platform/ingress", "/sets/platform/ingress/graph"),
    *("/releases/data/api-0", "/releases/data/api-0/graph", "/clusters/eu-west-0000"),
    "/sources/gitrepository/platform/config",
)
_TARGETS = {
    "p95 ms of a page": 300,
    "KB of a page": 300,
    "ms until a change shows": 1000,
    "MiB": 300,
}

_RELEASE, _SET = Key("data", "db-0"), Key("shop", "storefront")
_WATCHED = ("/", f"/releases/{_RELEASE}", f"/releases?q={_RELEASE}")
"""The pages on which the delay of a change is measured."""
_WEATHERS = (Weather.CALM, Weather.TROUBLED, Weather.FAILING, Weather.OFFLINE)
_CHANGES_PER_SECOND = 20
_VIEWERS = 30
_WRITERS = 8
_DELAY = "ms from a write until Firefox shows it"
_CRDS = Path(__file__).parents[1] / "manifests" / "crds"
_NOTE_WHEN_SHOWN = """
    const text = arguments[0];
    window.shownAt = null;
    new MutationObserver((_, observer) => {
      if (!document.getElementById("main").textContent.includes(text)) return;
      window.shownAt = Date.now();
      observer.disconnect();
    }).observe(document.body, { subtree: true, childList: true, characterData: true });
"""


@dataclass(frozen=True, slots=True)
class Console:
    """The running process, and a client that is signed in to it."""

    process: psutil.Process
    address: URL
    http: aiohttp.ClientSession

    def url(self, path: str) -> URL:
        return self.address.join(URL(path)).update_query(self.address.query)

    async def page(self, path: str, **headers: str) -> str:
        async with self.http.get(self.url(path), headers=headers, raise_for_status=True) as reply:
            return await reply.text()

    async def until(self, *, live: bool) -> None:
        while bool(re.search("data-stale|Loading the fleet", await self.page("/sources"))) == live:
            await asyncio.sleep(0.1)

    def peak_mebibytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return round(int(status.partition("VmHWM:")[2].split()[0]) / 1024)


async def measure(clusters: int, requests: int) -> Json:
    result: Json = {"clusters": clusters, "releases": clusters * RELEASES_PER_CLUSTER}
    async with _api_server() as (sandbox, kube):
        started = time.monotonic()
        await _write(kube, large_fleet(Weather.CALM, clusters), create=True)
        result["seconds to create the fleet"] = round(time.monotonic() - started)
        releases = list(map(Key.of, await kube.list(HELM_RELEASE, metadata_only=True)))
        started = time.monotonic()
        async with _console(sandbox.layout.kubeconfig("hub")) as console:
            result["seconds until it listens"] = round(time.monotonic() - started, 1)
            await console.until(live=True)
            result["seconds until it shows the fleet"] = round(time.monotonic() - started, 1)
            for weather in _WEATHERS:
                if weather != Weather.CALM:
                    await _write(kube, large_fleet(weather, clusters), create=False)
                    await _until_caught_up(console, kube)
                async with background() as start:
                    start(_churn(kube, releases))
                    result[weather] = await _in_weather(console, kube, requests)
            result["a restart of the API server"] = await _restart(console, sandbox)
            result["peak MiB"] = console.peak_mebibytes()
    return result | {"the worst of all": _worst(result)}


def _worst(result: Json) -> Json:
    pages = [each for weather in _WEATHERS for each in result[weather]["pages"].values()]
    changes = [each for weather in _WEATHERS for each in result[weather][_DELAY].values()]
    worst = (
        max(each["p95 ms"] for each in pages),
        max(each["KB"] for each in pages),
        max(each["max"] for each in changes),
        result["peak MiB"],
    )
    return {
        name: {"measured": figure, "target": target, "met": figure <= target}
        for (name, target), figure in zip(_TARGETS.items(), worst, strict=True)
    }


async def _until_caught_up(console: Console, kube: Kube) -> None:
    """A watch keeps the order of writes, so all earlier ones have arrived once these have."""
    for path in _WATCHED:
        version = _new_version()
        await _change(kube, path, version)
        async with asyncio.timeout(120):
            while version not in await console.page(path):
                await asyncio.sleep(0.25)


async def _change(kube: Kube, path: str, version: str) -> None:
    """One write, after which this page shows `version`."""
    if path == "/":
        await _patch_status(kube, HELM_RELEASE_SET, _SET, {"/history/0/changes": [version]})
    else:
        versions = {f"/history/{n}/chartVersion": version for n in (0, 1)}
        await _patch_status(kube, HELM_RELEASE, _RELEASE, versions)


def _new_version() -> str:
    return f"9.{random.randrange(10**9)}.0"


async def _in_weather(console: Console, kube: Kube, requests: int) -> Json:
    first_problem = re.findall(r'href="(/problems/\w+)"', await console.page("/"))[:1]
    paths = (*PAGES, *first_problem)
    return {
        "pages": {path: await _time_page(console, path, requests) for path in paths},
        _DELAY: await _time_changes(console, kube, requests // 4),
        f"with {_VIEWERS} viewers of the overview": await _with_viewers(console, requests),
        "MiB": mebibytes(console.process),
    }


async def _time_page(console: Console, path: str, requests: int) -> Json:
    """The pause is longer than that between changes, so no request finds an earlier result."""
    delays, size = [], 0
    for _ in range(requests):
        await asyncio.sleep(1.5 / _CHANGES_PER_SECOND)
        started = time.monotonic()
        size = max(size, len((await console.page(path)).encode()))
        delays.append(1000 * (time.monotonic() - started))
    p95 = statistics.quantiles(delays, n=20, method="inclusive")[-1]
    return {"p95 ms": round(p95), "max ms": round(max(delays)), "KB": round(size / 1000)}


async def _time_changes(console: Console, kube: Kube, count: int) -> Json:
    from tests.harness.firefox import firefox  # Only this benchmark needs its library.

    delays: dict[str, list[float]] = {path: [] for path in _WATCHED}
    with firefox(ensure("browser")) as driver:
        for path, found in delays.items():
            await asyncio.to_thread(driver.get, str(console.url(path)))
            for _ in range(max(count, 2)):
                await asyncio.sleep(random.uniform(0.5, 1))
                version = _new_version()
                await asyncio.to_thread(driver.execute_script, _NOTE_WHEN_SHOWN, version)
                started = time.time()
                await _change(kube, path, version)
                async with asyncio.timeout(30):
                    while not (
                        at := await asyncio.to_thread(driver.execute_script, "return shownAt")
                    ):
                        await asyncio.sleep(0.25)
                found.append(at - 1000 * started)
    return {path: spread(found, 0) for path, found in delays.items()}


async def _with_viewers(console: Console, requests: int) -> Json:
    """Time another user's page. The viewers fetch at every event, and leave no gap."""

    path, gaps = f"/releases/{_RELEASE}", []

    async def view() -> None:
        last = time.monotonic()
        async with console.http.get(console.url("/events"), raise_for_status=True) as events:
            async for line in events.content:
                if line.startswith(b"event: change"):
                    await console.page("/", **{"X-Requested-With": "fetch"})
                    gaps.append(time.monotonic() - last)
                    last = time.monotonic()

    async with background() as start:
        for _ in range(_VIEWERS):
            start(view())
        await asyncio.sleep(requests / 4)
        started, cpu = time.monotonic(), cpu_seconds(console.process)
        figures = await _time_page(console, path, requests)
        share = (cpu_seconds(console.process) - cpu) / (time.monotonic() - started)
    return {
        path: figures,
        "percent of a core": round(100 * share),
        "seconds between a viewer's refreshes": spread(gaps, 1),
    }


async def _restart(console: Console, sandbox: Sandbox) -> Json:
    """The console must list everything again."""
    started = time.monotonic()
    await asyncio.to_thread(sandbox.stop, "apiserver-hub", kill=True)
    await console.until(live=False)
    noticed = time.monotonic()
    await asyncio.to_thread(sandbox.start, "apiserver-hub")
    await console.until(live=True)
    return {
        "seconds until pages say so": round(noticed - started, 1),
        "seconds until they are live again": round(time.monotonic() - noticed, 1),
    }


async def _churn(kube: Kube, releases: list[Key]) -> NoReturn:
    while True:
        started = time.monotonic()
        change = {"/lastHandledReconcileAt": str(started)}
        await _patch_status(kube, HELM_RELEASE, random.choice(releases), change)
        await asyncio.sleep(started + 1 / _CHANGES_PER_SECOND - time.monotonic())


async def _write(kube: Kube, objects: Iterator[Json], *, create: bool) -> None:
    async def write_some() -> None:
        for body in objects:
            kind, key = CUSTOM_KINDS[body["kind"]], Key.of(body)
            if create:
                labels = {"labels": body["metadata"]["labels"]}
                await kube.create(kind, kind.body(key, labels, spec=body["spec"]))
            if "status" in body:
                text = json.dumps(body["status"])
                current = text.replace(f'Generation": {GENERATION}', 'Generation": 1')
                await _patch_status(kube, kind, key, {"": json.loads(current)})

    await asyncio.gather(*(write_some() for _ in range(_WRITERS)))


async def _patch_status(kube: Kube, kind: Kind, key: Key, values: Json) -> None:
    patch = [{"op": "add", "path": f"/status{path}", "value": v} for path, v in values.items()]
    await kube.request("PATCH", f"{kind.path(*key)}/status", patch, content_type=JSON_PATCH)


@contextlib.asynccontextmanager
async def _api_server() -> AsyncIterator[tuple[Sandbox, Kube]]:
    with tempfile.TemporaryDirectory(prefix="helmspoke-bench-") as folder:
        sandbox = Sandbox(Path(folder))
        await asyncio.to_thread(sandbox.up, [], bare=True)
        kubeconfig = sandbox.layout.kubeconfig("hub")
        kubectl = [str(sandbox.layout.bin / "kubectl"), f"--kubeconfig={kubeconfig}"]
        kubectl.append(f"--cache-dir={folder}/cache")  # With no HOME, it would be in the checkout.
        with sandbox.owned():
            await run([*kubectl, "create", "-f", str(_CRDS)], timeout=60)
            await run([*kubectl, "wait", "--for=condition=Established", "crd", "--all"], timeout=60)
            async with connect(kubeconfig) as kube:
                for name in NAMESPACES:
                    await kube.create(NAMESPACE, NAMESPACE.body(Key("", name)))
                yield sandbox, kube


@contextlib.asynccontextmanager
async def _console(kubeconfig: Path) -> AsyncIterator[Console]:
    program = Path(sys.executable).with_name("helmspoke")
    flags = ("--no-open", "--listen=127.0.0.1:0", f"--kubeconfig={kubeconfig}")
    child = await asyncio.create_subprocess_exec(
        program, "ui", *flags, stdout=asyncio.subprocess.PIPE
    )
    try:
        assert child.stdout
        address = URL((await child.stdout.readline()).decode().strip())
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_read=60)) as http:
            yield Console(psutil.Process(child.pid), address, http)
    finally:
        child.terminate()
        await child.wait()
