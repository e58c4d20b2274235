"""When a set is reconciled, so that a large one leaves the hub time for its other work.

A decision reads all of a set's members, so there is a pause between two. However many children
change during a pause, they cause one reconciliation.

To assess thousands of members afresh takes seconds, in which the hub could not even renew its
Lease. So that is done in slices.
"""

import asyncio
import contextlib
import time
from collections.abc import Iterator

from helmspoke_core.api.status import current_condition
from helmspoke_hub.state.backlog import Backlog
from helmspoke_hub.state.objects import ReleaseSet

SHORTEST_PAUSE = 0.05

_LONGEST_PAUSE = 3
_PAUSE_PER_SECOND_OF_WORK = 10
_LONG_DECISION_SECONDS = 0.02
_FIRST_SLICE_SECONDS = 0.1
_SLICE_GROWTH = 1.25
"""Slices grow, so that a decision is reached even if members change faster than it reads them."""


class SharedRest:
    """The rest that all sets take after a long decision, or several would add up to one stall."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._until = 0.0

    def note_decision(self, seconds: float) -> None:
        if seconds > _LONG_DECISION_SECONDS:
            self._until = time.monotonic() + seconds / 2

    async def wait(self) -> None:
        async with self._lock:
            if (rest := self._until - time.monotonic()) > 0:
                await asyncio.sleep(rest)


class SetPace:
    """The pauses and slices of one set."""

    def __init__(self, rest: SharedRest) -> None:
        self.slice_seconds = _FIRST_SLICE_SECONDS
        self.has_new_edit = False
        """Whether the set was edited after the last decision that was applied."""
        self._rest = rest
        self._paused_until = 0.0
        self._edited = asyncio.Event()
        self._turn = asyncio.Event()

    def note_edit(self) -> None:
        """An edit ends any wait, as it may be a rollback."""
        self.has_new_edit = True
        self._edited.set()
        self._turn.set()

    def note_last_slice(self) -> None:
        self.slice_seconds = _FIRST_SLICE_SECONDS

    def is_at_rest(self, parent: ReleaseSet) -> bool:
        ready = current_condition(parent.status, parent.meta.generation)
        return bool(ready and ready.holds) and not self.has_new_edit

    @contextlib.contextmanager
    def deciding(self) -> Iterator[None]:
        """Make the next pause longer in proportion to the time that the block takes."""
        started = time.monotonic()
        try:
            yield
        finally:
            self._rest.note_decision(took := time.monotonic() - started)
            pause = min(max(took * _PAUSE_PER_SECOND_OF_WORK, SHORTEST_PAUSE), _LONGEST_PAUSE)
            self._paused_until = time.monotonic() + pause

    async def pause(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._paused_until - time.monotonic()):
                await self._edited.wait()
        self._edited.clear()

    async def wait_for_next_slice(self, parent: ReleaseSet | None, backlog: Backlog) -> None:
        """A set that is at rest lets the agents' waiting reports be read first."""
        self.slice_seconds *= _SLICE_GROWTH
        if parent and self.is_at_rest(parent):
            self._turn = asyncio.Event()
            backlog.add(self._turn)
            await self._turn.wait()
