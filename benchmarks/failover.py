"""Measures a change of leader under a whole fleet: a planned hand-over, or a killed hub."""

import asyncio
import signal
import time
from collections.abc import Sequence

from benchmarks.bench import cpu_seconds, mebibytes, until
from benchmarks.fleet import Fleet
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key

_REPLICAS = ("hub", "other-hub")
_WARM = "ready to take over"


async def fail_over(fleet: Fleet, edits: Sequence[Json], *, kill: bool) -> dict[str, float]:
    """End the leader while a standby runs, and make `edits` as soon as it has stopped working."""
    bench, old = fleet.bench, fleet.leader
    (new,) = set(_REPLICAS) - {old}
    await _start_standby(fleet, new)
    await fleet.until_idle(3)
    standby = bench.process(new)
    figures: dict[str, float] = {"the standby's MiB": mebibytes(standby)}
    requests, writes, assignments = (
        await bench.requests("hub"),
        bench.writes.copy(),
        fleet.assignments,
    )
    hubs_cpu, agents_cpu, started = cpu_seconds(standby), fleet.agents_cpu, time.monotonic()
    fleet.hub.send_signal(signal.SIGKILL if kill else signal.SIGTERM)
    fleet.leader = new
    await asyncio.sleep(0.2)
    edited = await bench.apply(edits)
    await until(lambda: min(fleet.connected_at.values()) > started, 0.2)
    await until(lambda: all(bench.ready.get(key) == n for key, n in edited.items()))
    idle = await fleet.until_idle(3)
    await asyncio.to_thread(bench.sandbox.stop, old, kill=True)
    made, rewritten = await bench.requests("hub") - requests, bench.writes - writes
    arrivals = [fleet.assigned_at[Key.of(body)] - started for body in edits]
    return figures | {
        "seconds until the first agent is connected": min(fleet.connected_at.values()) - started,
        "seconds until all are connected": max(fleet.connected_at.values()) - started,
        "seconds until the last edit is at its agent": max(arrivals),
        "seconds until the hub is idle": idle - started,
        "other assignments sent": fleet.assignments - assignments - len(edits),
        "other releases written": len(rewritten.keys() - edited.keys()),
        "writes to clusters": made["PATCH targetclusters/status on hub"],
        "writes to sets": made["PATCH helmreleasesets/status on hub"],
        "the hub's CPU seconds": cpu_seconds(standby) - hubs_cpu,
        "the simulated agents' CPU seconds": fleet.agents_cpu - agents_cpu,
        "the new leader's MiB": mebibytes(standby),
    }


async def _start_standby(fleet: Fleet, name: str) -> None:
    bench, sandbox = fleet.bench, fleet.bench.sandbox
    is_known = name in sandbox.processes.names()
    seen = len(bench.log(name)) if is_known else 0
    if is_known:
        await asyncio.to_thread(sandbox.start, name)
    else:
        await asyncio.to_thread(sandbox.add_replica, fleet.leader, name)
    await until(lambda: any(_WARM in line for line in bench.log(name)[seen:]), 1)
