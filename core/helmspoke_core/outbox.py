"""The messages that one end of a session has not sent yet."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Iterable
from typing import Generic, TypeVar

from helmspoke_core.api.kinds import Key
from helmspoke_core.wire import HEARTBEATS, SILENCE_SECONDS

T = TypeVar("T")


class Outbox(Generic[T]):
    """A queue of unsent messages, in two lanes.

    The first lane has state messages: at most one, the newest, for each release. The second has
    the messages of the request channel. They are taken only while the first lane is empty.
    """

    def __init__(self, silence_seconds: float = SILENCE_SECONDS) -> None:
        self._heartbeat_seconds = silence_seconds / HEARTBEATS
        self._states: OrderedDict[Key, T] = OrderedDict()
        self._requests: OrderedDict[int, deque[T]] = OrderedDict()
        self._filled = asyncio.Event()

    def put(self, key: Key, message: T) -> None:
        """Queue a release's state message, in place of an unsent one."""
        self._states[key] = message
        self._filled.set()

    def withdraw(self, key: Key) -> None:
        self._states.pop(key, None)

    def put_for_request(self, request_id: int, messages: Iterable[T]) -> None:
        """Queue a request's messages, in place of its unsent ones."""
        self._requests[request_id] = deque(messages)
        if not self._requests[request_id]:
            del self._requests[request_id]
        self._filled.set()

    async def take(self) -> T | None:
        """The next message, or None when a heartbeat is due."""
        try:
            async with asyncio.timeout(self._heartbeat_seconds):
                while not (self._states or self._requests):
                    self._filled.clear()
                    await self._filled.wait()
        except TimeoutError:
            return None
        if self._states:
            return self._states.popitem(last=False)[1]
        request_id, messages = next(iter(self._requests.items()))
        if len(messages) == 1:
            del self._requests[request_id]
        return messages.popleft()
