"""Keeps a plan's work from holding up the event loop, which deployments share."""

import asyncio
import time

_SLICE_SECONDS = 0.005


class Pacer:
    """Lets all the tasks of one plan work for a few milliseconds in each turn of the event loop."""

    def __init__(self) -> None:
        self._since = time.monotonic()
        self._queue = asyncio.Lock()

    async def __call__(self) -> None:
        """Await this before each small piece of work."""
        if self._is_used_up():
            async with self._queue:
                if self._is_used_up():
                    await asyncio.sleep(0)
                    self._since = time.monotonic()

    def _is_used_up(self) -> bool:
        return time.monotonic() - self._since > _SLICE_SECONDS
