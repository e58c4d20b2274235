"""A set's rollouts and rollbacks, and those of them to which a rollback can go."""

from typing import NamedTuple

from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.pages.rollout.subject import Subject
from helmspoke_core.api.set_history import HistoryEntry
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.history import proven_entry

_RESULTS = {
    "InProgress": (Tone.PROGRESSING, "In progress"),
    "Succeeded": (Tone.READY, "Succeeded"),
    "Failed": (Tone.FAILED, "Failed"),
    "Superseded": (Tone.UNKNOWN, "Superseded"),
    "RolledBack": (Tone.DEGRADED, "Rolled back"),
}


class Past(NamedTuple):
    """One entry of the history."""

    entry: HistoryEntry
    tone: Tone
    result: str
    can_return: bool


def history_of(subject: Subject) -> list[Past]:
    entries = subject.status.history or ()
    return [Past(each, *_RESULTS[each.result], _can_return(subject, each)) for each in entries]


def _can_return(subject: Subject, entry: HistoryEntry) -> bool:
    """The revision that the set is on, or is going to, is no way back."""
    if subject.item.meta.deleting or entry.is_named(subject.status.revision):
        return False
    try:
        proven_entry(subject.status.history or (), entry.revision)
    except UserError:
        return False
    return True
