"""The order in which a hub works when a whole fleet connects at once, as after a failover.

Handshakes come first. gRPC accepts one call in each pass of the event loop, so long passes would
keep agents waiting until they give up and try again. Next come edits. Last come the reading of
every report and the check of every release, which take a large hub a minute and change nothing.
"""

import asyncio
from collections import deque

_LOOK_SECONDS = 0.003
_QUIET_LOOKS = 3
"""A call takes a few passes to reach the hub's code, so one look without a call proves nothing."""
_LOOKS_FOR_OTHER_WORK = 30
_LOOKS_FOR_THE_BACKLOG = 600


class Rush:
    """Says when calls of agents keep arriving, so that other work can give way to them."""

    def __init__(self) -> None:
        self.calls = 0
        self._is_on = False
        self._waits: dict[int, asyncio.Event] = {}
        """What waits for the rush to end, by the number of looks after which it goes on anyway."""

    def note_call(self) -> None:
        self.calls += 1
        if not self._is_on:
            self._is_on = True
            self._look(self.calls, 0, 0)

    async def give_way(self, looks: int = _LOOKS_FOR_OTHER_WORK) -> None:
        """Wait until no more calls arrive, but by default only for about a tenth of a second."""
        if self._is_on:
            await self._waits.setdefault(looks, asyncio.Event()).wait()

    def _look(self, calls: int, quiet: int, looks: int) -> None:
        quiet = quiet + 1 if calls == self.calls else 0
        self._is_on = quiet <= _QUIET_LOOKS
        for most in [most for most in self._waits if not self._is_on or looks % most == 0]:
            self._waits.pop(most).set()
        if self._is_on:
            loop = asyncio.get_running_loop()
            loop.call_later(_LOOK_SECONDS, self._look, self.calls, quiet, looks + 1)


class Backlog:
    """A queue of work that can wait. One piece may begin in each pass of the event loop.

    That keeps each pass short, and so all other work quick.
    """

    def __init__(self, rush: Rush) -> None:
        self._rush = rush
        self._turns: deque[asyncio.Event] = deque()
        self._task: asyncio.Task[None] | None = None

    def __len__(self) -> int:
        return len(self._turns)

    def add(self, turn: asyncio.Event) -> None:
        """Set `turn` when its work may begin. Whoever can't wait for that may set it sooner."""
        self._turns.append(turn)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._give_turns())

    async def wait(self) -> None:
        self.add(turn := asyncio.Event())
        await turn.wait()

    async def _give_turns(self) -> None:
        while self._turns:
            if not self._turns[0].is_set():
                await asyncio.sleep(0)
                await self._rush.give_way(_LOOKS_FOR_THE_BACKLOG)
            self._turns.popleft().set()
