"""Returns to the kernel the memory that reconciliations have freed.

By itself, glibc returns only the end of its heap. So one small object that outlives the parsing of
a large chart would keep all the pages before it, and Helm could not have them.
"""

import asyncio
import ctypes
from collections.abc import Callable

import psutil

from helmspoke_agent.sources.limits import MIB

_PAUSE_SECONDS = 1
_GROWTH = 4 * MIB
"""Less than this is not worth a walk over the heap."""


class HeapTrimmer:
    """Trims the heap shortly after some work, if the process has grown since it was last idle."""

    def __init__(self, is_busy: Callable[[], object]) -> None:
        self._is_busy = is_busy
        self._malloc_trim: Callable[[int], int] | None = getattr(
            ctypes.CDLL(None), "malloc_trim", None
        )
        self._process = psutil.Process()
        self._size = self._process.memory_info().rss
        self._timer: asyncio.TimerHandle | None = None

    def soon(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._trim)

    def _trim(self) -> None:
        self._timer = None
        if self._malloc_trim and self._process.memory_info().rss >= self._size + _GROWTH:
            self._malloc_trim(0)
            if not self._is_busy():  # Otherwise this size has memory that is yet to be freed.
                self._size = self._process.memory_info().rss
