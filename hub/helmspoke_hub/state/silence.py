"""The clock that says when an agent has been silent for too long. It is told the time."""

from collections import deque

TICK_SECONDS = 1

_LONGEST_TICK = 1.5
_HANDSHAKES_OF_A_BUSY_TICK = 20
_LONGEST_STRETCH = 4


class SilenceClock:
    """Counts only the time in which the hub could have heard an agent.

    It could not while it was stalled, nor while other agents were queueing for their handshakes.
    However busy the hub is, an agent is offline after four times the usual silence.
    """

    def __init__(self, silence_seconds: float, now: float) -> None:
        self._silence = silence_seconds
        self._ticks = deque([(now, 0.0)])
        """The time of each recent tick, and how much time had been counted by then."""

    def tick(self, now: float, handshakes: int) -> float:
        """Return the time since which a silent agent is offline. `handshakes` are this tick's."""
        ticks = self._ticks
        last, counted = ticks[-1]
        if handshakes < _HANDSHAKES_OF_A_BUSY_TICK:
            counted += min(now - last, _LONGEST_TICK)
        ticks.append((now, counted))
        limit = now - _LONGEST_STRETCH * self._silence
        while len(ticks) > 2 and (counted - ticks[1][1] >= self._silence or ticks[1][0] <= limit):
            ticks.popleft()
        since, counted_then = ticks[0]
        return max(since + counted - counted_then - self._silence, limit)
