"""How far a Helm command has come, as its debug log tells."""

import asyncio
import re
import time
from enum import Enum, auto

from helmspoke_agent.helm.errors import LOGGED_CAUSE

_LOG_LINE = re.compile(r"(?:time=\S+ )?level=(?:DEBUG|INFO|WARN) ")
_WAIT_BEGINS = re.compile(r'msg="((waiting|beginning wait) for resources|watching for resource)')
_FIRST_WRITE = re.compile(r'msg="(updating|creating|deleting) release')
# The legacy strategy doesn't say that a wait is over, but Helm says what it does next.
_WAIT_ENDS = re.compile(
    r'msg="(all resources achieved|wait for resources succeeded|getting deployed releases'
    r"|(updating|creating|deleting) release|creating resource|starting delete|using \w+-side apply)"
)


class Stage(Enum):
    QUEUED = auto()
    RENDERING = auto()
    """Helm has changed nothing yet, so it can be killed with no harm."""
    APPLYING = auto()
    WAITING = auto()
    """Helm does nothing but wait for objects."""


class Phase:
    """The stage of one command, and since when it is there."""

    def __init__(self) -> None:
        self.stage = Stage.QUEUED
        self.waits = 0
        """How many waits have begun, which tells one from the next."""
        self.waiting = asyncio.Event()
        """Set in the stage `WAITING`."""
        self.long_running = asyncio.Event()
        """Set for good at the first wait, or once rendering has been found slow."""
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

    def hear(self, line: str) -> bool:
        """Follow one line of Helm's standard error. Returns whether an error may need it."""
        if not (logged := _LOG_LINE.match(line)):
            return True
        ends = {Stage.RENDERING: _FIRST_WRITE, Stage.WAITING: _WAIT_ENDS}.get(self.stage)
        if _WAIT_BEGINS.match(line, logged.end()):
            self.enter(Stage.WAITING)
        elif ends and ends.match(line, logged.end()):
            self.enter(Stage.APPLYING)
        return LOGGED_CAUSE.match(line, logged.end()) is not None
