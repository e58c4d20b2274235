"""Decides when a running reconciliation is out of date, and how far it may be cut short."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from helmspoke_agent.controller.current_assignment import CurrentAssignment
from helmspoke_agent.controller.reporter import Reporter
from helmspoke_agent.controller.saved_assignment import SavedAssignment
from helmspoke_agent.controller.source_follower import SourceFollower
from helmspoke_agent.inputs.resolve import Inputs
from helmspoke_agent.lifecycle.context import CancelLevel, Superseded, wait_options
from helmspoke_core.faults import UserError


class Cancellation:
    """Compares what one reconciliation works from with what the release has become since.

    While the reconciliation waits for its inputs, any change to the assignment cancels it. After
    that, the lifecycle asks this object, as its `CancelSignal`, and stops where that is safe.
    """

    def __init__(
        self,
        assignment: SavedAssignment,
        current: CurrentAssignment,
        follower: SourceFollower,
        reporter: Reporter,
    ) -> None:
        self._assignment = assignment
        self._inputs: Inputs | None = None
        self._current = current
        self._follower = follower
        self._reporter = reporter
        self._woken = asyncio.Event()
        self._scope: asyncio.Timeout | None = None
        self._signalled: CancelLevel | None = None

    def compare_with(self, assignment: SavedAssignment, inputs: Inputs) -> None:
        """Name what the reconciliation works from, once it has resolved its inputs."""
        self._assignment, self._inputs = assignment, inputs

    def wake(self) -> None:
        """An order has arrived, or an input may have changed: make `wait` check again."""
        self._woken.set()

    def assignment_changed(self) -> None:
        """Cancel the block of `until_assignment_changes`, if one is running."""
        if self._scope and not self._scope.expired():
            self._scope.reschedule(0)

    @contextlib.asynccontextmanager
    async def until_assignment_changes(self) -> AsyncIterator[None]:
        """A block that is cancelled, and raises `Superseded`, when the assignment changes.

        A source that hangs must not delay a deletion, or the edit that fixes its address.
        """
        scope = asyncio.timeout(None)
        try:
            async with scope as self._scope:
                yield
        except TimeoutError:
            if scope.expired():
                raise Superseded from None
            raise
        finally:
            self._scope = None

    def raise_if_superseded(self) -> None:
        old, new = self._assignment, self._current.latest
        if self._signalled or new is None:
            raise Superseded
        if (new.stamp, new.revisions, new.ending) != (old.stamp, old.revisions, old.ending):
            raise Superseded

    async def wait(self, above: CancelLevel | None) -> CancelLevel:
        if self._signalled and (above is None or self._signalled > above):
            return self._signalled  # An earlier step of the action was told, and could not stop.
        while True:
            await self._woken.wait()
            self._woken.clear()
            try:
                with contextlib.suppress(UserError):  # Inputs that can't be read cancel nothing.
                    await self._current.flush()
                    level = await self._level()
                    if level and (above is None or level > above):
                        self._signalled = level
                        return level
            except asyncio.CancelledError:
                self._woken.set()  # The check was not finished, so the next call must repeat it.
                raise

    async def _level(self) -> CancelLevel | None:
        old, new = self._assignment, self._current.latest
        if new and new.ending and not (old.ending or new.ending.removal):
            if not new.ending.handover:
                # The Helm release is to keep running, so the hub need not wait for the action.
                self._reporter.confirm_removal(new.ending.uid)
            return CancelLevel.UNLESS_STARTED
        if new is None or new.ending != old.ending:
            return CancelLevel.AT_ANY_WAIT
        hold = old.rollback_requests.hold
        if new.ending or not (self._inputs or hold):
            return None
        if new.controls.suspend or new.account != old.account:
            return CancelLevel.UNLESS_STARTED
        if new.controls.force_at not in (None, old.controls.force_at):
            return CancelLevel.AT_ANY_WAIT
        if new.rollback_requests.hold != hold:
            return CancelLevel.WHEN_WAITING
        if self._inputs is None:  # A rollback does not depend on the spec or the sources.
            return None
        if wait_options(new.desired.spec) != wait_options(old.desired.spec):
            return CancelLevel.WHEN_WAITING
        try:
            async with self.until_assignment_changes():
                differ = await self._follower.inputs_differ(new, self._inputs)
        except Superseded:  # A source may hang, and the newer order may be a rollback.
            self._woken.set()
            return None
        return CancelLevel.WHEN_WAITING if differ else None
