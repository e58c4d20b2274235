"""Decoding and parsing: on the event loop if the text is short, and in a thread if not."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from helmspoke_core.unpacking import TooLarge

P = ParamSpec("P")
T = TypeVar("T")

WORTH_A_THREAD = 32 * 1024
_UNPACKING = ThreadPoolExecutor(2, "unpack")
"""Each may take several times its limit. The default pool grows with the node's cores."""


async def off_loop_if_large(
    size: int, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs
) -> T:
    if size < WORTH_A_THREAD:
        return work(*args, **kwargs)
    return await asyncio.to_thread(work, *args, **kwargs)


async def unpack_off_loop_if_large(packed_size: int, unpack: Callable[[int], T], limit: int) -> T:
    """`unpack(limit)`, which raises `TooLarge` beyond that. Small data can unpack to much."""
    if packed_size < WORTH_A_THREAD:
        with contextlib.suppress(TooLarge):
            return unpack(min(8 * WORTH_A_THREAD, limit))
    return await asyncio.get_running_loop().run_in_executor(_UNPACKING, _unpack, unpack, limit)


def _unpack(unpack: Callable[[int], T], limit: int) -> T:
    try:
        return unpack(limit)
    except Exception as error:
        # It may live until the next garbage collection, and must not hold the unpacked text.
        error.__context__ = None
        raise error.with_traceback(None) from None
