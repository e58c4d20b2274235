"""Lets a command clean up after Ctrl-C or SIGTERM, before it exits as a shell expects."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from typing import TypeVar

import typer

T = TypeVar("T")

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_until_signal(work: Callable[[], Awaitable[T]]) -> T:
    """Run `work`. The first signal cancels it, and the command then exits with 130 or 143.

    Later signals are ignored, so they can't interrupt the cleaning up. `work` must bound that.
    """
    received: list[int] = []
    tasks: list[asyncio.Future[T]] = []

    def handle(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1 and tasks and not tasks[0].done():
            tasks[0].get_loop().call_soon_threadsafe(tasks[0].cancel)

    async def run() -> T:
        tasks.append(asyncio.ensure_future(work()))
        if received:
            tasks[0].cancel()
        return await tasks[0]

    handlers = {number: signal.signal(number, handle) for number in _SIGNALS}
    try:
        return asyncio.run(run())
    finally:
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_IGN if received else handler)
        if received:
            raise typer.Exit(128 + received[0])
