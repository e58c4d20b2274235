"""Runs decoding and parsing in a thread if the input is large, so the event loop is not blocked.

Small inputs are handled on the event loop, which is faster than switching threads.
"""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from helmspoke_core.unpacking import TooLarge

P = ParamSpec("P")
T = TypeVar("T")

THREAD_THRESHOLD = 32 * 1024
"""The input size, in bytes, from which work is moved to a thread."""
_UNPACKING = ThreadPoolExecutor(2, "unpack")
"""A pool of only two threads, because each job may use several times its limit in memory.

The default pool grows with the number of cores on the node.
"""


async def off_loop_if_large(
    size: int, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs
) -> T:
    """Call `work`, in a thread if `size` is large."""
    if size < THREAD_THRESHOLD:
        return work(*args, **kwargs)
    return await asyncio.to_thread(work, *args, **kwargs)


async def unpack_off_loop_if_large(packed_size: int, unpack: Callable[[int], T], limit: int) -> T:
    """Call `unpack(limit)`, in a thread if the packed or the unpacked data is large.

    `unpack` must raise `TooLarge` if its result is over the limit that it is given. Small data can
    unpack to a large result, so it is first tried on the event loop with a low limit.
    """
    if packed_size < THREAD_THRESHOLD:
        with contextlib.suppress(TooLarge):
            return unpack(min(8 * THREAD_THRESHOLD, limit))
    return await asyncio.get_running_loop().run_in_executor(_UNPACKING, _unpack, unpack, limit)


def _unpack(unpack: Callable[[int], T], limit: int) -> T:
    try:
        return unpack(limit)
    except Exception as error:
        # The error may live until the next garbage collection. Drop its traceback and context,
        # which refer to the unpacked text.
        error.__context__ = None
        raise error.with_traceback(None) from None
