"""A set's waves as the stages of a pipeline, each with its progress, its gates and its failures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.pages.rollout.subject import Subject, terms_of
from helmspoke_cli.console.pages.rollout.wave_gates import Check, approval_of, soak_of, window_of
from helmspoke_cli.revisions.gate_choice import gate_to_open
from helmspoke_core.api.kinds import Ref
from helmspoke_core.api.release_set import LAST_WAVE, Counts, Failure, Wave, WaveStatus
from helmspoke_core.faults import Reason, UserError
from helmspoke_core.fleet.objects import HubObject

MOST_FAILURES = 3
_WAVES_WITH_TIMES = 4
"""Only the first few waves that are not done say when their next window opens."""


class State(NamedTuple):
    """How a wave stands."""

    tone: Tone
    words: str


_OF_A_WAVE: dict[str, State] = {
    "Pending": State(Tone.UNKNOWN, "Pending"),
    Reason.AWAITING_APPROVAL: State(Tone.WAITING, "Awaiting approval"),
    Reason.AWAITING_WINDOW: State(Tone.WAITING, "Awaiting window"),
    "Rolling": State(Tone.PROGRESSING, "Rolling"),
    Reason.SOAKING: State(Tone.PROGRESSING, "Soaking"),
    "Done": State(Tone.READY, "Done"),
}
_IN_A_ROLLBACK = _OF_A_WAVE | {
    "Rolling": State(Tone.PROGRESSING, "Rolling back"),
    "Done": State(Tone.READY, "Rolled back"),
}
_BY_THE_SETS_REASON: dict[str, State] = {
    Reason.WAVE_BLOCKED: State(Tone.FAILED, "Blocked"),
    Reason.NO_CLUSTERS: State(Tone.UNKNOWN, "Not started"),
    Reason.PAUSED: State(Tone.SUSPENDED, "Paused"),
    Reason.SUSPENDED: State(Tone.SUSPENDED, "Suspended"),
    Reason.HELD_AFTER_RESTORE: State(Tone.SUSPENDED, "Held"),
    Reason.DEPENDENCY_NOT_READY: State(Tone.WAITING, "Awaiting dependency"),
    Reason.APPROVAL_REQUIRED: State(Tone.WAITING, "Awaiting approval"),
}
"""Status calls the wave in progress `Rolling`, even if one of these keeps it still."""
_STOP_A_SOAK = (Reason.WAVE_BLOCKED, Reason.ROLLBACK_STOPPED)


@dataclass(frozen=True, slots=True)
class Stage:
    """One wave."""

    name: str
    selects: str
    state: State
    is_current: bool
    counts: Counts | None
    """None: the hub has not counted it yet."""
    checks: Sequence[Check]
    failures: Sequence[tuple[Failure, Ref | None]]
    """Each with its release, unless the set could not create that."""
    approvable: str | None
    """The revision for whose approval it waits."""


def stages_of(subject: Subject, children: Sequence[HubObject], now: datetime) -> list[Stage]:
    counted = {each.name: each for each in subject.status.waves}
    failures = dict(_failures_by_wave(subject))
    releases = {child.cluster: child.ref for child in children} if failures else {}
    timed = _with_times(subject, counted)

    def stage(wave: Wave) -> Stage:
        progress = counted.get(wave.name) or WaveStatus(name=wave.name, state="Pending")
        checks = (
            approval_of(subject, wave, progress),
            window_of(subject, wave, progress, now if wave.name in timed else None),
            soak_of(subject, wave, progress, now),
        )
        listed = failures.get(wave.name, ())[:MOST_FAILURES]
        return Stage(
            name=wave.name,
            selects=terms_of(wave.cluster_selector) or _all_that_remain(subject, wave),
            state=_state(subject, progress),
            is_current=progress.state not in ("Pending", "Done"),
            counts=counted.get(wave.name),
            checks=[check for check in checks if check],
            failures=[(each, releases.get(each.cluster)) for each in listed],
            approvable=_approvable(subject, progress),
        )

    rest = counted.get(LAST_WAVE)
    needs_rest = not subject.rollout.waves or (rest and rest.clusters)
    return list(map(stage, subject.waves if needs_rest else subject.rollout.waves))


def shares(counts: Counts) -> dict[Tone, int]:
    """The parts of a bar, from its right end. What is still to be updated is `UNKNOWN`.

    The counts of status overlap, so a cluster is taken for the first of these that it may be.
    """
    away = counts.offline + counts.suspended
    unready = counts.clusters - counts.ready - counts.failed - away
    busy = max(min(unready, counts.updated - counts.failed), 0)
    good = max(min(counts.ready, counts.updated - busy - counts.failed), 0)
    degraded = min(max((counts.degraded or 0) - counts.failed, 0), good)
    wanted = {
        Tone.FAILED: counts.failed,
        Tone.OFFLINE: counts.offline,
        Tone.SUSPENDED: counts.suspended,
        Tone.PROGRESSING: busy,
        Tone.DEGRADED: degraded,
        Tone.READY: good - degraded,
    }
    left, found = counts.clusters, {}
    for tone, number in wanted.items():
        found[tone] = min(number, left)
        left -= found[tone]
    return {Tone.UNKNOWN: left, **found}


def _failures_by_wave(subject: Subject) -> Iterator[tuple[str, Sequence[Failure]]]:
    """A failure doesn't name its wave. But they are in the order of the waves, which count them."""
    failures = iter(subject.status.failures or ())
    for wave in subject.status.waves:
        if some := list(islice(failures, wave.failed)):
            yield wave.name, some


def _with_times(subject: Subject, counted: Mapping[str, WaveStatus]) -> list[str]:
    done = {name for name, each in counted.items() if each.state == "Done"}
    windowed = [wave.name for wave in subject.waves if wave.windows]
    return ([name for name in windowed if name not in done] or windowed)[:_WAVES_WITH_TIMES]


def _all_that_remain(subject: Subject, wave: Wave) -> str:
    return "All clusters" if wave is subject.waves[0] else "All other clusters"


def _state(subject: Subject, progress: WaveStatus) -> State:
    item = subject.item
    usual = (_IN_A_ROLLBACK if subject.goes_back else _OF_A_WAVE)[progress.state]
    is_blocked_soak = progress.state == Reason.SOAKING.value and item.ready.reason in _STOP_A_SOAK
    if progress.state == "Done" and (progress.failed or progress.degraded):
        trouble = "failing" if progress.failed else "degraded"
        return State(Tone.DEGRADED, f"{usual.words}, but {trouble}")
    if progress.state != "Rolling" and not is_blocked_soak:
        return usual
    if still := _BY_THE_SETS_REASON.get(item.ready.reason):
        return still
    if item.failing:
        return State(Tone.FAILED, "Stopped" if subject.status.revision else "Not started")
    return usual


def _approvable(subject: Subject, progress: WaveStatus) -> str | None:
    if progress.state != Reason.AWAITING_APPROVAL.value:
        return None
    try:
        return gate_to_open(subject.item, (), progress.name, None).revision
    except UserError:
        return None
