"""A fleet of simulated agents, spread over processes, and what it costs a hub to serve it."""

import asyncio
import json
import math
import os
import sys
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field

import psutil

from benchmarks.bench import Bench, cpu_seconds, until
from helmspoke_core.api.kinds import TARGET_CLUSTER, Key
from helmspoke_core.installation.enrolment import issue_token
from helmspoke_hub.settings import DEFAULT_NAMESPACE

Start = Callable[[Coroutine[object, object, object]], None]

_AGENTS_OF_A_PROCESS = 1000
_JOINING_AT_ONCE = 16
_IDLE = 0.3


@dataclass
class Fleet:
    """The simulated agents of one benchmark, and a record of what they received."""

    bench: Bench
    leader: str = "hub"
    """The service that leads."""
    pools: list[psutil.Process] = field(default_factory=list)
    connected_at: dict[str, float] = field(default_factory=dict)
    assignments: int = 0
    assigned_at: dict[Key, float] = field(default_factory=dict)
    tags: dict[Key, str] = field(default_factory=dict)
    """The value `tag` that each release was last given."""

    @property
    def hub(self) -> psutil.Process:
        return self.bench.process(self.leader)

    @property
    def agents_cpu(self) -> float:
        return sum(map(cpu_seconds, self.pools))

    async def join(self, count: int, start: Start) -> None:
        """Enrol and connect `count` agents. The first tenth get the label `tenth`."""
        processes = min(math.ceil(count / _AGENTS_OF_A_PROCESS), os.cpu_count() or 1)
        inputs = [await self._start_pool(start) for _ in range(processes)]

        async def some(numbers: range) -> None:
            for n in numbers:
                labels = {"labels": {"tenth": "yes"} if n < count // 10 else {}}
                spec = {"access": [{"namespace": "*"}]}
                cluster = TARGET_CLUSTER.body(Key("", f"c{n}"), labels, spec=spec)
                await self.bench.hub.create(TARGET_CLUSTER, cluster)
                token = await issue_token(self.bench.hub, DEFAULT_NAMESPACE, f"c{n}", 3600)
                inputs[n % processes].write(f"{token}\n".encode())
                await until(lambda: f"c{n}" in self.connected_at, 0.02)  # noqa: B023

        at_once = _JOINING_AT_ONCE
        await asyncio.gather(*(some(range(first, count, at_once)) for first in range(at_once)))

    async def _start_pool(self, start: Start) -> asyncio.StreamWriter:
        pipe = asyncio.subprocess.PIPE
        pool = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "benchmarks.agent_pool", stdin=pipe, stdout=pipe
        )
        assert pool.stdin
        self.pools.append(psutil.Process(pool.pid))
        start(self._listen_to(pool))
        return pool.stdin

    async def _listen_to(self, pool: asyncio.subprocess.Process) -> None:
        assert pool.stdin
        assert pool.stdout
        try:
            async for line in pool.stdout:
                when, cluster, release, tag = json.loads(line)
                if release is None:
                    self.connected_at[cluster] = when
                else:
                    self.assignments += 1
                    self.assigned_at[key := Key(*release)], self.tags[key] = when, tag
            raise RuntimeError("a process of simulated agents has ended: see its error above")
        finally:
            pool.stdin.close()
            await pool.communicate()

    async def until_idle(self, seconds: float = 1) -> float:
        """Wait until the hub is idle for `seconds`, and return the time at which that began."""
        hub = self.hub
        while True:
            since, before = time.monotonic(), cpu_seconds(hub)
            await asyncio.sleep(seconds)
            if cpu_seconds(hub) - before < _IDLE * seconds and not self._has_queued_work():
                return since

    def _has_queued_work(self) -> bool:
        """A hub that waits for a busy API server uses little CPU, and is not idle."""
        return time.monotonic() - self.bench.last_write < 1

    async def cost(self, work: Awaitable[object]) -> dict[str, float]:
        """The time that `work` takes, and the hub's CPU time and writes until it is idle again."""
        hub, started = self.hub, time.monotonic()
        cpu, writes = cpu_seconds(hub), self.bench.writes.total()
        await work
        seconds = time.monotonic() - started
        await self.until_idle()
        return {
            "seconds": round(seconds, 2),
            "hub CPU": round(cpu_seconds(hub) - cpu, 2),
            "writes to releases": self.bench.writes.total() - writes,
        }
