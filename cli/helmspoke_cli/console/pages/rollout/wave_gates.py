"""How the approval, the windows and the soak of one wave stand."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

from cronsim import CronSim, CronSimError

from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.pages.rollout.subject import Subject
from helmspoke_core import windows
from helmspoke_core.api.base import seconds, timestamp
from helmspoke_core.api.release_set import Wave, WaveStatus
from helmspoke_core.api.window import Window
from helmspoke_core.faults import Fault, Reason

MOST_SCHEDULES = 3


@dataclass(frozen=True, slots=True)
class Check:
    """One gate of a wave, or its soak. It has no tone while it is not that wave's turn."""

    tone: Tone | None
    words: str
    ago: str | None = None
    """A time in the past, which follows the words."""
    until: str | None = None
    """A time to count down to, which follows the words."""
    details: Sequence[str] = ()


def approval_of(subject: Subject, wave: Wave, progress: WaveStatus) -> Check | None:
    recorded = (subject.newest and subject.newest.approvals) or ()
    if given := next((each for each in recorded if each.wave == wave.name), None):
        return Check(Tone.READY, f"Approved by {given.by}", ago=given.at)
    if wave.approval != "Manual":
        return None
    if progress.state == Reason.AWAITING_APPROVAL.value:
        return Check(Tone.WAITING, "Approval required")
    if subject.goes_back:
        return Check(None, "Approval skipped")
    is_ahead = progress.state == "Pending"
    return Check(None, "Approval required" if is_ahead else "No approval recorded")


def window_of(
    subject: Subject, wave: Wave, progress: WaveStatus, now: datetime | None
) -> Check | None:
    """With `now`, it works out whether a window is open, which is too slow for many waves."""
    if not wave.windows:
        return None
    if subject.goes_back:
        return Check(None, "Window skipped")
    details = [_schedule(window) for window in wave.windows[:MOST_SCHEDULES]]
    if more := wave.windows[MOST_SCHEDULES:]:
        details.append(f"and {len(more)} more")
    if progress.state == Reason.AWAITING_WINDOW.value and (opens := subject.status.next_window):
        return Check(Tone.WAITING, "Window opens", until=opens, details=details)
    if now is None:
        return Check(None, "Only in a window", details=details)
    try:
        is_open, until = windows.state_of(wave.windows, now.timestamp())
    except Fault as fault:
        return Check(Tone.FAILED, "A window can't be used", details=[str(fault)])
    tone = Tone.READY if is_open and progress.state not in ("Pending", "Done") else None
    if is_open and windows.state_of(wave.windows, until).is_open:  # The next one overlaps it.
        return Check(tone, "Window is open", details=details)
    words = "Window is open, and closes" if is_open else "Next window opens"
    return Check(tone, words, until=timestamp(datetime.fromtimestamp(until, UTC)), details=details)


def soak_of(subject: Subject, wave: Wave, progress: WaveStatus, now: datetime) -> Check | None:
    status, words = subject.status, f"Soak of {wave.soak}"
    if not seconds(wave.soak):
        return None
    if subject.goes_back:
        return Check(None, "Soak skipped")
    if not (status.soaking_since and status.wave == wave.name):
        return Check(Tone.READY if progress.state == "Done" else None, words)
    if (end := subject.soak_end) is None:
        return Check(Tone.PROGRESSING, f"{words} began", ago=status.soaking_since)
    if now < end:
        return Check(Tone.PROGRESSING, f"{words} ends", until=timestamp(end))
    waits = "The wave passes when all its objects are current."
    return Check(Tone.PROGRESSING, f"{words} ended", ago=timestamp(end), details=[waits])


def _schedule(window: Window) -> str:
    return f"{_in_words(window.schedule)}, for {window.duration} ({window.time_zone})"


@lru_cache(maxsize=256)
def _in_words(schedule: str) -> str:
    """Such as `At 02:00 on Tuesday`. If that would be long, it is the schedule as written."""
    try:
        words = CronSim(schedule, datetime.min).explain()
    except CronSimError:
        return schedule
    return words if len(words) <= 100 else schedule
