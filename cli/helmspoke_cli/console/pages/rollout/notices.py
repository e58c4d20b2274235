"""What a set waits for, and what holds it. What is wrong with it is left to the `why` chain."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from helmspoke_cli.console.fleet.tones import Tone, tone_of
from helmspoke_cli.console.pages.rollout.subject import Subject
from helmspoke_cli.console.pages.why import Step, Why, steps_of
from helmspoke_cli.operate.views import gates
from helmspoke_cli.operate.views.formatting import count
from helmspoke_core.api.base import timestamp
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.gates import OF_A_GATE, Gate, Hold, gate_of, hold_of
from helmspoke_core.fleet.objects import HubObject, command_argument
from helmspoke_core.phrases import list_some

_ON_PURPOSE = (*OF_A_GATE, Reason.PAUSED, Reason.ROLLED_BACK)
_WAY_OUT = re.compile(r"\. It holds until [\w ,]*`[^`]*`")
"""The part of the hub's message that a notice has as a command to copy."""


@dataclass(frozen=True, slots=True)
class Notice:
    """A callout."""

    id: str
    tone: Tone
    title: str
    lines: Sequence[str] = ()
    steps: Sequence[Step] = ()
    ago: str | None = None
    """A time in the past, which follows the title."""
    until: str | None = None
    """A time to count down to, which follows the title."""


def explain(subject: Subject, why: Why, now: datetime) -> tuple[list[Notice], Why]:
    """The notices, and the part of the chain that they leave. A usual rollout needs no chain."""
    item, notices = subject.item, list[Notice]()
    if why.links and _is_usual(item, why.links[-1].item):
        notices += _course(subject, now)
        rest = [note for note in why.of_subject if note.label != "Hold"]
        why = replace(why, title="Also take note", links=(), of_subject=rest)
    if item.suspended and not (why.links and item.ready.reason == Reason.PAUSED):
        notices.append(_pause(item))
    if subject.status.orphaned:
        notices.append(_orphans(subject))
    return notices, why


def _is_usual(item: HubObject, cause: HubObject) -> bool:
    """Whether the set is at work or was told to wait, and nothing else is in its way."""
    if cause.ref == item.ref and item.ready.reason in _ON_PURPOSE:
        return not item.degraded and (item.suspended or item.ready.reason != Reason.PAUSED)
    return tone_of(item) == tone_of(cause) == Tone.PROGRESSING


def _course(subject: Subject, now: datetime) -> Iterator[Notice]:
    item, soak_end = subject.item, subject.soak_end
    if hold := hold_of(item):
        yield _hold(item, hold)
    elif gate := gate_of(item):
        yield _gate(item, gate)
    elif item.ready.reason == Reason.SOAKING and soak_end and now < soak_end:
        title = f"Wave {subject.status.wave} is Ready, and its soak ends"
        yield Notice("course", Tone.PROGRESSING, title, until=timestamp(soak_end))
    elif item.ready.reason != Reason.PAUSED:
        yield Notice("course", tone_of(item), item.ready.message)


def _gate(item: HubObject, gate: Gate) -> Notice:
    changes = list_some(gates.changes_of(item, gate.revision), 3)
    lines = [f"The revision changes {changes}"] if changes else []
    if gate.opens and not gate.approve:
        title = f"Wave {gate.wave} waits for its window, which opens"
        return Notice("course", Tone.WAITING, title, lines, until=gate.opens)
    steps = [Step("", gate.approve)] if gate.approve else []
    return Notice("course", Tone.WAITING, gates.waits_for(gate), lines, steps)


def _hold(item: HubObject, hold: Hold) -> Notice:
    """The hub's message says who or what began it, and names the clusters that are not back yet."""
    title = "Held by a rollback, which began"
    steps = steps_of(gates.how_to_end(item, hold))
    message = _WAY_OUT.sub("", item.ready.message)
    return Notice("course", tone_of(item), title, [message], steps, ago=hold.at)


def _pause(item: HubObject) -> Notice:
    holds_back = item.ready.reason == Reason.PAUSED
    line = item.ready.message if holds_back else "No cluster moves to another revision."
    resume = Step("", f"helmspoke resume {command_argument(item.ref)}")
    return Notice("paused", Tone.SUSPENDED, "This set is paused", [line], [resume])


def _orphans(subject: Subject) -> Notice:
    total, named = subject.status.orphaned, subject.status.orphans or ()
    more = f" and {total - len(named[:5])} more" if total > len(named[:5]) else ""
    lines = [
        f"The set no longer selects {', '.join(named[:5])}{more}. What it installed there keeps "
        "running, and gets no changes. To uninstall that, delete the release."
    ]
    return Notice("orphans", Tone.UNKNOWN, count(total, "orphaned release"), lines)
