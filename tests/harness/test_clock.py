"""The virtual clock moves every clock together, and waits for real servers."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.harness import eventually


async def test_every_clock_follows_a_sleep(clock):
    monotonic, wall, date = time.monotonic(), time.time(), datetime.now(UTC)

    await asyncio.sleep(86400)

    assert clock.elapsed == time.monotonic() - monotonic == time.time() - wall == 86400
    assert datetime.now(UTC) - date == timedelta(days=1)


async def test_no_timer_fires_during_a_jump_and_overdue_ones_fire_after_it(clock):
    fired = []
    for delay in (10, 100):
        asyncio.get_running_loop().call_later(delay, lambda: fired.append(clock.elapsed))

    clock.jump(60)

    assert fired == []
    await asyncio.sleep(60)
    assert fired == [60, 100]


async def test_no_timeout_expires_during_real_io_that_the_clock_waits_for(clock):
    class Program:
        async def run(self):
            process = await asyncio.create_subprocess_exec("sleep", "0.1")
            return await process.wait()

    clock.waits_for(Program, "run")

    assert await asyncio.wait_for(Program().run(), 0.001) == 0
    assert clock.elapsed == 0


async def test_a_blocking_wait_still_gives_up(clock):
    with pytest.raises(AssertionError, match="not true within"):
        eventually(lambda: False, timeout=0.01)
