"""The messages that one end of a session has not sent yet."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

from helmspoke_core.api.kinds import Key
from helmspoke_core.request_lane import RequestLane
from helmspoke_core.wire import HEARTBEATS, SILENCE_SECONDS

T = TypeVar("T")


class Outbox(Generic[T]):
    """A queue of unsent state messages: at most one, the newest, for each release."""

    def __init__(self, silence_seconds: float = SILENCE_SECONDS) -> None:
        self._heartbeat_seconds = silence_seconds / HEARTBEATS
        self._states: OrderedDict[Key, T] = OrderedDict()
        self._requests: RequestLane[T] | None = None
        self._changed = asyncio.Event()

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
        try:
            async with asyncio.timeout(self._heartbeat_seconds):
                while (message := self._next()) is None:
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            return None
        return message

    def _next(self) -> T | None:
        if self._states:
            return self._states.popitem(last=False)[1]
        return self._requests.take() if self._requests else None
