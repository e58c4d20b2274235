"""The work queue, on a virtual clock."""

import asyncio
from itertools import pairwise

import pytest

from helmspoke_core.faults import UserError
from helmspoke_core.queue import WorkQueue
from helmspoke_core.service import background

pytestmark = pytest.mark.usefixtures("clock")

HOUR = 3600


class Worker:
    """Each call waits until the test gives it a result."""

    def __init__(self):
        self.calls = asyncio.Queue()

    async def __call__(self, key):
        result = asyncio.Future()
        self.calls.put_nowait((key, result))
        return await result

    async def settle(self):
        await asyncio.sleep(1)  # The clock moves only when every other task is waiting.
        return [self.calls.get_nowait() for _ in range(self.calls.qsize())]


async def test_requests_for_a_busy_key_coalesce_into_one_more_run():
    worker = Worker()
    queue = WorkQueue("test", worker)
    async with background() as start:
        start(queue.run())
        queue.add("a")
        ((_, first),) = await worker.settle()
        queue.add("a")
        queue.add("a")
        assert await worker.settle() == []

        first.set_result(None)
        ((_, second),) = await worker.settle()
        second.set_result(None)

        assert await worker.settle() == []
        assert len(queue) == 0


async def test_a_key_that_wakes_itself_repeats_at_once_but_then_lets_others_in():
    worked = []

    async def work(key):
        worked.append(key)
        if key == "a" and len(worked) < 5:
            queue.add("a")

    queue = WorkQueue("test", work, limit=1, repeats=1)
    async with background() as start:
        for key in "abc":
            queue.add(key)
        queue.discard("c")
        start(queue.run())
        await asyncio.sleep(1)

    assert "".join(worked) == "aabaa"


async def test_the_limit_bounds_the_keys_in_work_and_they_start_in_order():
    worker = Worker()
    queue = WorkQueue("test", worker, limit=2)
    async with background() as start:
        start(queue.run())
        for key in "abc":
            queue.add(key)
        running = dict(await worker.settle())
        assert list(running) == ["a", "b"]

        running["b"].set_result(None)

        assert [key for key, _ in await worker.settle()] == ["c"]


async def test_a_key_runs_again_after_a_failure_and_when_it_asks_to():
    worker = Worker()
    queue = WorkQueue("test", worker)
    async with background() as start, asyncio.timeout(30):
        start(queue.run())
        queue.add("a")
        (await worker.calls.get())[1].set_exception(UserError("no"))
        (await worker.calls.get())[1].set_result(0.01)

        assert (await worker.calls.get())[0] == "a"


def scripted(clock, outcomes):
    """A queue whose work returns or raises each outcome in turn, and the times when it ran."""
    outcomes, times = iter(outcomes), []

    async def work(key):
        times.append(clock.elapsed)
        if isinstance(outcome := next(outcomes, None), Exception):
            raise outcome
        return outcome

    return WorkQueue("test", work), times


def gaps(times):
    return [round(later - earlier, 4) for earlier, later in pairwise(times)]


async def test_a_key_runs_exactly_as_often_as_it_asks_for_a_day(clock):
    queue, times = scripted(clock, [600] * 1000)
    async with background() as start:
        start(queue.run())
        queue.add("a")
        await asyncio.sleep(24 * HOUR + 1)

    assert times == list(range(0, 24 * HOUR + 1, 600))


async def test_a_request_replaces_the_timer_of_its_key(clock):
    queue, times = scripted(clock, [HOUR, HOUR])
    async with background() as start:
        start(queue.run())
        queue.add("a")
        await asyncio.sleep(600)
        queue.add("a")
        await asyncio.sleep(24 * HOUR)

    assert times == [0, 600, 600 + HOUR]


async def test_retries_slow_down_to_ten_seconds_and_start_over_after_a_success(clock):
    failure = UserError("no")
    queue, times = scripted(clock, [*[failure] * 400, HOUR, failure])
    async with background() as start:
        start(queue.run())
        queue.add("a")
        await asyncio.sleep(HOUR / 2)
        assert queue.failing == 1
        await asyncio.sleep(3 * HOUR)
        assert queue.failing == 0

    *retries, asked_for, first_retry_again = gaps(times)
    limits = [0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, *[10] * 393]
    for gap, longest in zip(retries, limits, strict=True):
        assert round(0.75 * longest, 4) <= gap <= longest
    assert asked_for == HOUR
    assert 0.075 <= first_retry_again <= 0.1


async def test_a_queue_that_has_stopped_leaves_no_timer(clock):
    queue, times = scripted(clock, [HOUR])
    async with background() as start:
        start(queue.run())
        queue.add("a")
        await asyncio.sleep(1)

    await asyncio.sleep(2 * HOUR)
    assert (times, len(queue)) == ([0], 0)
