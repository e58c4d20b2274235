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
        self._next_line = 0.0

    def __enter__(self) -> Self:
        if self._live:
            show_status("Asking the hub...")
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            show_status("")

    def show(self, progress: PlanProgress) -> None:
        elapsed = time.monotonic() - self._started
        text = f"{_state(progress, with_bar=self._live)}, {elapsed:.0f}s"
        if self._live:
            show_status(text)
        elif elapsed >= self._next_line:
            self._next_line = elapsed + _SECONDS_BETWEEN_LINES
            print_lines([text], err=True)


def _state(progress: PlanProgress, *, with_bar: bool) -> str:
    if not progress.total:
        return "Waiting for the hub to start the plan"
    filled = _BAR_WIDTH * min(progress.done, progress.total) // progress.total
    bar = f" [{'#' * filled:-<{_BAR_WIDTH}}]" if with_bar else ":"
    return f"Planning{bar} {progress.done} of {count(progress.total, 'release')}"
