"""The unsent messages of the request channel, and its flow control."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from helmspoke_core.wire import MAX_UNACKNOWLEDGED

T = TypeVar("T")


class RequestLane(Generic[T]):
    """One end's queue of request channel messages, which an `Outbox` takes from when it is idle.

    The peer acknowledges each message, and only a few may be on their way. Otherwise a large body
    would fill the network's buffers, and the next state message would wait behind it.
    """

    def __init__(self, acknowledgement: Callable[[int], T], wake: Callable[[], None]) -> None:
        """`acknowledgement` makes the message that tells the peer how many have been received."""
        self._acknowledgement = acknowledgement
        self._wake = wake
        self._unsent: OrderedDict[int, deque[T]] = OrderedDict()
        self._sent = self._acknowledged_by_peer = 0
        self._received = self._acknowledged_by_us = 0

    def put(self, request_id: int, messages: Iterable[T]) -> None:
        """Queue a request's messages, in place of its unsent ones."""
        self._unsent[request_id] = deque(messages)
        if not self._unsent[request_id]:
            del self._unsent[request_id]
        self._wake()

    def note_received(self) -> None:
        """Count a message from the peer, so that it is acknowledged."""
        self._received += 1
        self._wake()

    def note_acknowledged(self, received: int) -> bool:
        """Take the peer's count of our messages. Returns whether it is new and possible."""
        if not self._acknowledged_by_peer < received <= self._sent:
            return False
        self._acknowledged_by_peer = received
        self._wake()
        return True

    def take(self) -> T | None:
        """The next message that may be sent now, if there is one."""
        if self._acknowledged_by_us < self._received:
            self._acknowledged_by_us = self._received
            return self._acknowledgement(self._received)
        if not self._unsent or self._sent - self._acknowledged_by_peer >= MAX_UNACKNOWLEDGED:
            return None
        self._sent += 1
        request_id, messages = next(iter(self._unsent.items()))
        if len(messages) == 1:
            del self._unsent[request_id]
        return messages.popleft()
