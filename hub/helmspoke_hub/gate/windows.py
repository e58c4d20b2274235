"""Says whether the windows of a wave are closed, and when to look again."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from helmspoke_core.api.window import Window
from helmspoke_core.faults import Fault
from helmspoke_core.windows import state_of
from helmspoke_hub.writes.conditions import timestamp_of

# A timer doesn't count the time that a machine sleeps, nor follow a clock that is corrected.
_LONGEST_SLEEP = 600


class Closed(NamedTuple):
    """The windows of a wave, while none of them is open."""

    wave: str
    opens: float | None
    """The Unix time at which the next one opens. None if one of them can't be used."""
    fault: Fault | None = None

    @property
    def description(self) -> str:
        if self.opens is None:
            return f"the window of wave {self.wave}, which can't be used"
        return f"the window of wave {self.wave}, which opens at {timestamp_of(self.opens)}"

    def wake_at(self, now: float) -> float:
        return min(self.opens or math.inf, now + _LONGEST_SLEEP)


def closed(wave: str, windows: Sequence[Window], now: float) -> Closed | None:
    """None if the wave has no windows, or one is open."""
    if not windows:
        return None
    try:
        state = state_of(windows, now)
    except Fault as fault:
        return Closed(wave, None, Fault(fault.reason, f"Wave {wave}: {fault.message}"))
    return None if state.is_open else Closed(wave, state.until)
