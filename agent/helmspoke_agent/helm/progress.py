"""Tracks the progress of a Helm command by reading its debug log."""

import asyncio
import re
import time
from enum import Enum, auto

from helmspoke_agent.helm.errors import LOGGED_CAUSE

_LOG_LINE = re.compile(r"(?:time=\S+ )?level=(?:DEBUG|INFO|WARN) ")
_WAIT_BEGINS = re.compile(r'msg="((waiting|beginning wait) for resources|watching for resource)')
_FIRST_WRITE = re.compile(r'msg="(updating|creating|deleting) release')
# With the legacy wait strategy, Helm does not log the end of a wait. So the start of its next step
# also counts as the end.
_WAIT_ENDS = re.compile(
    r'msg="(all resources achieved|wait for resources succeeded|getting deployed releases'
    r"|(updating|creating|deleting) release|creating resource|starting delete|using \w+-side apply)"
)


class Stage(Enum):
    """What a Helm command is doing."""

    QUEUED = auto()
    RENDERING = auto()
    """Helm has changed nothing yet, so it is safe to kill it."""
    APPLYING = auto()
    WAITING = auto()
    """Helm is only waiting for objects to become ready or to be deleted."""


class CommandProgress:
    """The progress of one Helm command: its current stage, and how long it has been in it."""

    def __init__(self, *, for_plan: bool = False) -> None:
        self.for_plan = for_plan
        self.stage = Stage.QUEUED
        self.cpu_seconds = 0.0
        self.memory = 0
        """The bytes that its processes last had, without the files that they map."""
        self.waits = 0
        """How many waits have begun. A caller can use it to tell one wait from the next."""
        self.waiting = asyncio.Event()
        """Set while the stage is `WAITING`."""
        self.long_running = asyncio.Event()
        """Set at the first wait, or when rendering turns out to be slow. It is never cleared."""
        self._since = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._since

    def enter(self, stage: Stage) -> None:
        self.stage, self._since = stage, time.monotonic()
        if stage is Stage.WAITING:
            self.waits += 1
            self.waiting.set()
            self.long_running.set()
        else:
            self.waiting.clear()

    def read_line(self, line: str) -> bool:
        """Update the stage from one line of Helm's standard error.

        Returns whether the line must be kept, because an error message may need it.
        """
        if not (logged := _LOG_LINE.match(line)):
            return True
        ends = {Stage.RENDERING: _FIRST_WRITE, Stage.WAITING: _WAIT_ENDS}.get(self.stage)
        if _WAIT_BEGINS.match(line, logged.end()):
            self.enter(Stage.WAITING)
        elif ends and ends.match(line, logged.end()):
            self.enter(Stage.APPLYING)
        return LOGGED_CAUSE.match(line, logged.end()) is not None
