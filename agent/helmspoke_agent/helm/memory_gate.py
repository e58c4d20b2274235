"""Lets a Helm process start only when the agent's cgroup has room for it."""

import asyncio
import contextlib
from collections import Counter, deque
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from helmspoke_agent.helm.cgroup import Cgroup, Memory
from helmspoke_agent.helm.progress import CommandProgress, Stage
from helmspoke_agent.sources.limits import MIB
from helmspoke_core.accounts import Account, ServiceAccount

T = TypeVar("T")

_POLL_SECONDS = 0.25
_SETTLING_SECONDS = 1
"""A wait begins by listing objects, so Helm still grows for a moment."""


def kept_free(memory: Memory) -> int:
    """The bytes that Helm is not given, so that the agent itself can grow."""
    return memory.limit // 16


@dataclass(eq=False, slots=True)
class Ticket:
    """A command's place in the queue, and then its claim on memory."""

    account: Account
    progress: CommandProgress
    admitted: asyncio.Event = field(default_factory=asyncio.Event)


class MemoryGate:
    """Admits Helm commands for as long as each can still grow to `expected` bytes.

    A command is always admitted if no other is. The account that has the fewest commands goes
    first, and accounts that have equally many take turns. Plans get only what is spare.
    """

    def __init__(self, cgroup: Cgroup, expected: int) -> None:
        self._cgroup = cgroup
        self._expected = expected
        self._admitted: set[Ticket] = set()
        self._plans: set[asyncio.Task[Any]] = set()
        self._queues: dict[Account, deque[Ticket]] = {}
        """The account that was served last is the last."""
        self._next_poll: asyncio.TimerHandle | None = None

    @property
    def shortage(self) -> str:
        """What a command that is not admitted waits for. It has no figure that keeps changing."""
        memory = self._cgroup.memory()
        limit = f" of {memory.limit // MIB} MiB" if memory else ""
        return (
            f"waiting for memory, as the agent's limit{limit} has no room for another Helm process "
            "until one ends. If that takes too long, raise the limit"
        )

    @contextlib.contextmanager
    def ticket(self, account: Account, progress: CommandProgress) -> Iterator[Ticket]:
        """Queue a command for the block. It is admitted at once if there is room."""
        ticket = Ticket(account, progress)
        self._queues.setdefault(account, deque()).append(ticket)
        try:
            self._admit()
            yield ticket
        finally:
            if ticket.admitted.is_set():
                self._admitted.remove(ticket)
                self._admit()
            else:
                self._queues[account].remove(ticket)
                if not self._queues[account]:
                    del self._queues[account]

    async def on_spare_memory(
        self, account: Account, progress: CommandProgress, run: Callable[[], Coroutine[Any, Any, T]]
    ) -> T:
        """Run a plan's command when there is room. It starts again if a deployment needs that."""
        while True:
            while self._queues or (self._admitted and not self._has_room(self._expected)):
                await asyncio.sleep(_POLL_SECONDS)
            self._admitted.add(ticket := Ticket(account, progress))
            self._plans.add(running := asyncio.create_task(run()))
            try:
                while not running.done():
                    await asyncio.wait([running], timeout=_POLL_SECONDS)
                    if self._is_full() and not all(t.progress.for_plan for t in self._admitted):
                        running.cancel()
            finally:
                running.cancel()
                self._plans.remove(running)
                running.add_done_callback(partial(self._release, ticket))
                await asyncio.wait([running])
            if not running.cancelled():
                return running.result()

    def _release(self, ticket: Ticket, _: object) -> None:
        self._admitted.remove(ticket)
        self._admit()

    def _has_room(self, wanted: int) -> bool:
        return (room := self._room()) is None or room >= wanted

    def _is_full(self) -> bool:
        return (memory := self._cgroup.memory()) is not None and memory.free < kept_free(memory)

    def _admit(self) -> None:
        if self._next_poll:
            self._next_poll.cancel()
        if not self._queues:
            return
        room = self._room() if self._admitted else None
        running = Counter(ticket.account for ticket in self._admitted)
        while self._queues:
            accounts = [each for each in self._queues if self._fits(each, running, room)]
            if not accounts:
                for plan in self._plans:
                    plan.cancel()
                self._next_poll = asyncio.get_running_loop().call_later(_POLL_SECONDS, self._admit)
                return
            account = min(accounts, key=running.__getitem__)
            queue = self._queues.pop(account)
            self._admitted.add(ticket := queue.popleft())
            ticket.admitted.set()
            running[account] += 1
            if queue:
                self._queues[account] = queue
            room = self._room() if self._queues else None

    def _fits(self, account: Account, running: Counter[Account], room: int | None) -> bool:
        """A ServiceAccount that already has a command must leave room for another account's."""
        commands = 2 if isinstance(account, ServiceAccount) and running[account] else 1
        return room is None or room >= commands * self._expected

    def _room(self) -> int | None:
        """The bytes that are left once every admitted command has grown. None: no limit."""
        if (memory := self._cgroup.memory()) is None:
            return None
        growth = sum(self._growth(ticket.progress) for ticket in self._admitted)
        return memory.free - kept_free(memory) - growth

    def _growth(self, progress: CommandProgress) -> int:
        """The bytes that a command may still take. One that waits has little left to do."""
        if progress.stage is Stage.WAITING and progress.seconds >= _SETTLING_SECONDS:
            return progress.memory // 4
        return max(self._expected - progress.memory, progress.memory // 4)
