import asyncio

from helmspoke_core.faults import UserError
from helmspoke_core.queue import WorkQueue
from helmspoke_core.service import background


class Worker:
    """Each call waits until the test gives it a result."""

    def __init__(self):
        self.calls = asyncio.Queue()

    async def __call__(self, key):
        result = asyncio.Future()
        self.calls.put_nowait((key, result))
        return await result

    async def settle(self):
        for _ in range(10):
            await asyncio.sleep(0)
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
