"""A call whose rate is limited, for events that may come faster than they are worth."""

import asyncio
from collections.abc import Callable

BURST = 5
PAUSE_SECONDS = 1


class PacedCall:
    """Calls a function at once for the first `BURST` requests, and then once for each pause.

    Requests that come during a pause are merged into one call at its end, so the last is not lost.
    """

    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function
        self._paid_until = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def __call__(self) -> None:
        if self._timer:
            return
        loop = asyncio.get_running_loop()
        now = loop.time()
        self._paid_until = max(self._paid_until, now) + PAUSE_SECONDS
        if (early := self._paid_until - now - BURST * PAUSE_SECONDS) > 0:
            self._timer = loop.call_later(early, self._call)
        else:
            self._function()

    def _call(self) -> None:
        self._timer = None
        self._function()
