"""The order in which a hub works when a whole fleet connects at once, as after a failover.

Reading every report again, and checking every release, takes a large hub a minute, and changes
nothing. So that work waits here, behind handshakes, edits and the renewal of the Lease.
"""

import asyncio
import time
from collections import deque

_RUSH_HANDSHAKES, _RUSH_SECONDS = 10, 0.25
_PAUSE_IN_A_RUSH = 0.03


class Backlog:
    """A queue of work that can wait. One piece may begin in each pass of the event loop.

    That keeps each pass short, and so all other work quick. While agents rush in, the pace is much
    slower, because gRPC accepts only one session in each pass.
    """

    def __init__(self) -> None:
        self.handshakes = 0
        self._latest_handshakes: deque[float] = deque(maxlen=_RUSH_HANDSHAKES)
        self._turns: deque[asyncio.Event] = deque()

    def __len__(self) -> int:
        return len(self._turns)

    def note_handshake(self) -> None:
        self.handshakes += 1
        self._latest_handshakes.append(time.monotonic())

    def add(self, turn: asyncio.Event) -> None:
        """Set `turn` when its work may begin. Whoever can't wait for that may set it sooner."""
        self._turns.append(turn)
        if len(self._turns) == 1:
            self._schedule()

    async def wait(self) -> None:
        self.add(turn := asyncio.Event())
        await turn.wait()

    def _schedule(self) -> None:
        latest = self._latest_handshakes
        rush = len(latest) == _RUSH_HANDSHAKES and time.monotonic() - latest[0] < _RUSH_SECONDS
        asyncio.get_running_loop().call_later(_PAUSE_IN_A_RUSH if rush else 0, self._next)

    def _next(self) -> None:
        self._turns.popleft().set()
        while self._turns and self._turns[0].is_set():
            self._turns.popleft()
        if self._turns:
            self._schedule()
