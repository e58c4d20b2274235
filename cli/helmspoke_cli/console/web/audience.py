"""The open pages of all users: how many there may be, and when each may fetch itself again."""

import contextlib
from collections import Counter
from collections.abc import Iterator

MOST_STREAMS, MOST_STREAMS_OF_A_USER = 256, 32
_SHARE = 0.5
"""How much of the server's time the refreshes of open pages may take together."""
_BURST_SECONDS = 2
_LONGEST_COUNTED_SECONDS = 0.3
_WEIGHT_OF_THE_LATEST = 0.1


class Audience:
    """Gives out turns, so that many viewers of a busy fleet leave time for other requests."""

    def __init__(self) -> None:
        self._streams: Counter[str] = Counter()
        self._refresh_seconds = 0.0
        self._next_turn = float("-inf")

    @contextlib.contextmanager
    def seat(self, user: str) -> Iterator[bool]:
        """Count one stream during the block. It gives whether there is room for that."""
        self._streams[user] += 1
        try:
            of_user, of_all = self._streams[user], self._streams.total()
            yield of_user <= MOST_STREAMS_OF_A_USER and of_all <= MOST_STREAMS
        finally:
            self._streams -= Counter([user])

    def note_refresh(self, seconds: float) -> None:
        counted = min(seconds, _LONGEST_COUNTED_SECONDS)
        self._refresh_seconds += _WEIGHT_OF_THE_LATEST * (counted - self._refresh_seconds)

    def take_turn(self, now: float) -> float:
        """The time from which one more page may be told of a change. It may have passed."""
        turn = max(self._next_turn, now - _BURST_SECONDS)
        self._next_turn = turn + self._refresh_seconds / _SHARE
        return turn
