"""What one end of a session has yet to send: at most one message, the newest, for each key."""

import asyncio
from collections import OrderedDict
from typing import Generic, TypeVar

from helmspoke_core.api.kinds import Key
from helmspoke_core.wire import HEARTBEATS, SILENCE_SECONDS

T = TypeVar("T")


class Outbox(Generic[T]):
    def __init__(self, silence_seconds: float = SILENCE_SECONDS) -> None:
        self._heartbeat_seconds = silence_seconds / HEARTBEATS
        self._waiting: OrderedDict[Key, T] = OrderedDict()
        self._filled = asyncio.Event()

    def put(self, key: Key, message: T) -> None:
        self._waiting[key] = message
        self._filled.set()

    def withdraw(self, key: Key) -> None:
        self._waiting.pop(key, None)

    async def take(self) -> T | None:
        """The next message, or None when a heartbeat is due."""
        try:
            async with asyncio.timeout(self._heartbeat_seconds):
                while not self._waiting:
                    self._filled.clear()
                    await self._filled.wait()
        except TimeoutError:
            return None
        return self._waiting.popitem(last=False)[1]
