"""Works out when maintenance windows are open. Every time here is a Unix time.

A window opens at a time on the clock of its zone, as with cron. If the clocks skip that time, it
opens at the end of the gap. If they repeat it, it opens once. It closes after its duration has
elapsed, whatever the clocks do meanwhile.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from helmspoke_core.api.base import seconds
from helmspoke_core.api.window import DURATION_HELP, SCHEDULE_HELP, TIME_ZONE_HELP, Window
from helmspoke_core.faults import Fault, Reason

_LONGEST_DURATION = 366 * 86400
# A search that starts in a repeated hour can't tell which of the two it is in.
_LONGEST_CLOCK_CHANGE = 3 * 3600


class WindowState(NamedTuple):
    """Whether some window is open, and the earliest time at which that may change."""

    is_open: bool
    until: float


def state_of(windows: Sequence[Window], now: float) -> WindowState:
    """The state of one or more windows. Raises `Fault` if one of them can't be used."""
    spans = [_current_or_next(window, now) for window in windows]
    if ends := [end for start, end in spans if start <= now]:
        return WindowState(True, max(ends))
    return WindowState(False, min(start for start, _ in spans))


def _current_or_next(window: Window, now: float) -> tuple[float, float]:
    length = seconds(window.duration)
    if not 1 <= length <= _LONGEST_DURATION:
        raise _invalid(window.duration, DURATION_HELP)
    start = _first_after(window.schedule, window.time_zone, (now - length) // 60 * 60)
    return start, start + length


@lru_cache(maxsize=1024)
def _first_after(schedule: str, zone: str, minute: float) -> float:
    try:
        earlier = datetime.fromtimestamp(minute - _LONGEST_CLOCK_CHANGE, ZoneInfo(zone))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise _invalid(zone, TIME_ZONE_HELP) from None
    if len(schedule.split()) != 5:
        raise _invalid(schedule, SCHEDULE_HELP)
    try:
        starts = map(datetime.timestamp, CronSim(schedule, earlier))
        return next(start for start in starts if start > minute)
    except CronSimError as error:
        raise _invalid(schedule, f"{str(error).lower()}: {SCHEDULE_HELP}") from None
    except StopIteration:
        raise _invalid(schedule, f"that time never comes: {SCHEDULE_HELP}") from None


def _invalid(text: str, why: str) -> Fault:
    return Fault(Reason.INVALID_SPEC, f'A window has "{text}", but {why}')
