"""Lets gRPC hand the event loop many events in each pass.

gRPC's poller writes one byte to a socket for each event, and the loop reads only one of those bytes
in each pass. Under load the socket fills up, and the poller blocks. From then on each pass delivers
a single event, which is too few even for a large fleet's heartbeats.
"""

import asyncio
import contextlib
import socket
from collections.abc import Callable, Iterator
from typing import Any

_MOST_BYTES = 4096


@contextlib.contextmanager
def draining_wakeups() -> Iterator[None]:
    """Create gRPC's first server or channel within this block, which must not await.

    gRPC then registers its socket with the loop. There is no other way to get at that socket.
    """
    loop: Any = asyncio.get_running_loop()
    add_reader = loop.add_reader
    loop.add_reader = lambda source, handle: add_reader(source, _drain_and_handle, source, handle)
    try:
        yield
    finally:
        del loop.add_reader


def _drain_and_handle(source: socket.socket, handle: Callable[[], None]) -> None:
    """`handle` takes every event that waits, and expects to find one byte."""
    if (surplus := len(source.recv(_MOST_BYTES, socket.MSG_PEEK)) - 1) > 0:
        source.recv(surplus)
    handle()
