"""Runs blocking work in its own thread. In a shared pool, one slow source would block others."""

import asyncio
import importlib
import threading
from collections.abc import Callable
from concurrent.futures import Future
from types import ModuleType
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_this_thread = threading.local()


def start_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
    """Start work in a new thread. Use this only for work that is safe to abandon."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work(*args, **kwargs))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, name="sources", daemon=True).start()
    return asyncio.wrap_future(result)


async def in_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run local work of limited length in a new thread, and return its result.

    If the caller is cancelled, it first waits until the work ends or calls `raise_if_cancelled`. So
    the caller never deletes files that the work is still using.
    """
    cancelled = threading.Event()

    def run() -> T:
        _this_thread.cancelled = cancelled
        return work(*args, **kwargs)

    running = start_thread(run)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        cancelled.set()
        running.add_done_callback(lambda done: done.exception())
        while not running.done():
            try:
                await asyncio.wait([running])
            except asyncio.CancelledError:
                continue
        raise


def raise_if_cancelled() -> None:
    """Stop work that runs under `in_thread`, if its caller has been cancelled."""
    cancelled = getattr(_this_thread, "cancelled", None)
    if cancelled and cancelled.is_set():
        raise InterruptedError


async def import_in_thread(module: str) -> ModuleType:
    """Import a large library when it is first needed, without blocking the event loop."""
    return await start_thread(importlib.import_module, module)
