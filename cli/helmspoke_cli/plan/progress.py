"""Shows on stderr how far a plan has come."""

import time
from typing import Self

from helmspoke_cli.operate.views.formatting import count
from helmspoke_cli.output import is_terminal, print_lines, show_status
from helmspoke_core.api.plan import PlanProgress

_BAR_WIDTH = 24
_SECONDS_BETWEEN_LINES = 10


class ProgressDisplay:
    """A bar that is erased at the end, on a terminal. Elsewhere, a plain line now and then."""

    def __init__(self) -> None:
        self._live = is_terminal(err=True)
        self._started = time.monotonic()
        self._last_line: float | None = None

    def __enter__(self) -> Self:
        if self._live:
            show_status("Asking the hub...")
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            show_status("")

    def show(self, progress: PlanProgress) -> None:
        elapsed = time.monotonic() - self._started
        state = f"{progress.done} of {count(progress.total, 'release')}, {elapsed:.0f}s"
        if self._live:
            filled = _BAR_WIDTH * min(progress.done, progress.total) // max(progress.total, 1)
            show_status(f"Planning [{'#' * filled:-<{_BAR_WIDTH}}] {state}")
        elif self._last_line is None:
            self._last_line = elapsed
            print_lines([f"Planning {count(progress.total, 'release')}..."], err=True)
        elif elapsed - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = elapsed
            print_lines([f"Planned {state}"], err=True)
