"""Carries a confirmation out once, however often a double click or a reload sends it."""

import asyncio
import secrets
from collections.abc import Callable, Coroutine, Mapping
from typing import NamedTuple

MOST_REMEMBERED = 1000


class Outcome(NamedTuple):
    """The answer to a request: its HTTP status, and what the template gets."""

    status: int
    context: Mapping[str, object]
    has_acted: bool = False
    """Something was written, or may have been."""


def new_ticket() -> str:
    """A field that tells this form from every other, although they confirm the same."""
    return secrets.token_hex(8)


class Confirmations:
    """Those that are under way, and the latest that have acted."""

    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[Outcome]] = {}

    async def carry_out(
        self, key: str, work: Callable[[], Coroutine[None, None, Outcome]]
    ) -> tuple[Outcome, bool]:
        """The outcome, and whether it is that of an earlier request with the same `key`.

        The work goes on if the request is cancelled, so that it is never left half done.
        """
        if earlier := self._tasks.get(key):
            return await asyncio.shield(earlier), True
        task = self._tasks[key] = asyncio.create_task(work())
        task.add_done_callback(lambda _: self._tidy(key, task))
        return await asyncio.shield(task), False

    def _tidy(self, key: str, task: asyncio.Task[Outcome]) -> None:
        if task.cancelled() or task.exception() or not task.result().has_acted:
            del self._tasks[key]
        elif len(self._tasks) > MOST_REMEMBERED:
            del self._tasks[next(name for name, each in self._tasks.items() if each.done())]
