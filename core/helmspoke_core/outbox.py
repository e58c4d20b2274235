"""The messages that one end of a session has not sent yet."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

from helmspoke_core.api.kinds import Key
from helmspoke_core.request_lane import RequestLane
from helmspoke_core.wire import HEARTBEATS, SILENCE_SECONDS

T = TypeVar("T")

_BEATS = 8
"""A heartbeat is brought forward to one of so many moments in its period. A hub then sends
hundreds in one pass of its event loop, which costs less than waking for each."""


class Outbox(Generic[T]):
    """A queue of unsent state messages: at most one, the newest, for each release."""

    def __init__(self, silence_seconds: float = SILENCE_SECONDS) -> None:
        self._heartbeat_seconds = silence_seconds / HEARTBEATS
        self._states: OrderedDict[Key, T] = OrderedDict()
        self._requests: RequestLane[T] | None = None
        self._changed = asyncio.Event()
        self._is_due = False

    def open_request_lane(self, acknowledgement: Callable[[int], T]) -> RequestLane[T]:
        """Add the request channel. Its messages are taken only while no state message waits."""
        self._requests = RequestLane(acknowledgement, self._changed.set)
        return self._requests

    def put(self, key: Key, message: T) -> None:
        """Queue a release's state message, in place of an unsent one."""
        self._states[key] = message
        self._changed.set()

    def withdraw(self, key: Key) -> None:
        self._states.pop(key, None)

    async def take(self) -> T | None:
        """The next message, or None when a heartbeat is due."""
        if (message := self._next()) is not None:
            return message
        loop, beat = asyncio.get_running_loop(), self._heartbeat_seconds / _BEATS
        self._is_due = False
        timer = loop.call_at((loop.time() // beat + _BEATS) * beat, self._heartbeat_is_due)
        try:
            while (message := self._next()) is None and not self._is_due:
                self._changed.clear()
                await self._changed.wait()
        finally:
            timer.cancel()
        return message

    def _heartbeat_is_due(self) -> None:
        self._is_due = True
        self._changed.set()

    def _next(self) -> T | None:
        if self._states:
            return self._states.popitem(last=False)[1]
        return self._requests.take() if self._requests else None
