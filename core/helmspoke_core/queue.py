"""A keyed work queue: one task at a time works on a key, and repeated requests are merged."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from helmspoke_core.backoff import backoff
from helmspoke_core.faults import UserError

log = logging.getLogger(__name__)

K = TypeVar("K", bound=Hashable)


class WorkQueue(Generic[K]):
    """A queue that runs `work(key)` for each key that is added.

    `work` may return the seconds after which it wants to run again. If it raises, it is retried
    with backoff. `limit` is the most keys that are worked on at once. A key that is added during
    its own work goes to the back, but first runs again at once, up to `repeats` times.
    """

    def __init__(
        self,
        name: str,
        work: Callable[[K], Awaitable[float | None]],
        *,
        limit: int | None = None,
        repeats: int = 0,
    ) -> None:
        self.name = name
        self.turns = 0
        """How often `work` has been started."""
        self._work = work
        self._limit = limit
        self._repeats = repeats
        self._ready: OrderedDict[K, None] = OrderedDict()
        self._running: set[K] = set()
        self._again: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._failures: dict[K, int] = {}
        self._wake = asyncio.Event()

    def __len__(self) -> int:
        return len(self._ready) + len(self._running)

    @property
    def failing(self) -> int:
        """The number of keys whose last work raised."""
        return len(self._failures)

    def add(self, key: K) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key in self._running:
            self._again.add(key)
        else:
            self._ready[key] = None
            self._wake.set()

    def discard(self, key: K) -> None:
        """Take back a key that waits for its turn."""
        self._ready.pop(key, None)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    while self._ready and (self._limit is None or len(self._running) < self._limit):
                        key, _ = self._ready.popitem(last=False)
                        self._running.add(key)
                        tasks.create_task(self._process(key))
                    self._wake.clear()
                    await self._wake.wait()
        finally:
            for timer in self._timers.values():
                timer.cancel()

    async def _process(self, key: K) -> None:
        self.turns += 1
        try:
            delay = await self._work(key)
            for _ in range(self._repeats):
                if key in self._again:
                    self._again.discard(key)
                    self.turns += 1
                    delay = await self._work(key)
            self._failures.pop(key, None)
        except Exception as error:
            expected = isinstance(error, UserError)
            log.warning("%s %s: %s", self.name, key, error, exc_info=not expected)
            self._failures[key] = self._failures.get(key, -1) + 1
            delay = backoff(self._failures[key], first=0.1, cap=10)
        finally:
            self._running.discard(key)
            self._wake.set()
        if key in self._again:
            self._again.discard(key)
            self.add(key)
        elif delay is not None:
            self._timers[key] = asyncio.get_running_loop().call_later(delay, self.add, key)
