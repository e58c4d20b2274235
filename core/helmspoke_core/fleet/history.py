"""Reads a set's history: which revision a rollback returns to, by default or by name."""

import re
from collections.abc import Sequence

from helmspoke_core.api.release_set import SetStatus
from helmspoke_core.api.set_history import HistoryEntry
from helmspoke_core.faults import UserError

_SHORTEST_PREFIX = 6


def earlier_good(history: Sequence[HistoryEntry]) -> HistoryEntry | None:
    """The newest proven entry from before the first entry's revision that no rollback has left."""
    if not history:
        return None
    head = history[0]
    rollouts = (i for i, e in enumerate(history) if _is_same(e, head) and e.action == "Rollout")
    start, left = next(rollouts, 0), [head]
    for index, entry in enumerate(history):
        if entry.result == "RolledBack":
            left.append(entry)
        elif index > start and entry.proven and not any(_is_same(entry, each) for each in left):
            return entry
    return None


def rollback_target(status: SetStatus, name: str | None) -> HistoryEntry:
    """The entry that `name` means: its number, its revision, or the first 6 or more digits of that.

    With no name, it is the revision before, or the last good one while a rollout is unfinished.
    But a set that a rollback holds already stays where it is, so that two people who answer one
    incident don't go back twice.
    Raises `UserError`, whose message doesn't name the set, if no rollback can go there.
    """
    history = status.history or ()
    if name is not None:
        return proven_entry(history, name)
    head = history[0] if history else None
    is_held = head and status.rollback and head.action == "Rollback"
    if head and head.proven and (is_held or head.result != "Succeeded"):
        return head
    if head and head.result != "Succeeded" and _is_revert(history):
        raise UserError(
            f"it is being reverted to revision {head.revision}, so the revision before may be the "
            "bad one: name one with --to"
        )
    if found := earlier_good(history):
        return found
    raise UserError("it has no earlier revision that passed every wave: revert the change")


def proven_entry(history: Sequence[HistoryEntry], name: str) -> HistoryEntry:
    """The newest proven entry of the revision that `name` means. Raises `UserError`."""
    named = entry_named(history, name)
    if proven := next((e for e in history if e.proven and e.is_named(named.revision)), None):
        return proven
    raise UserError(
        f"revision {named.revision} never passed every wave, and a rollback would skip their "
        "gates: put it in the spec, or choose another"
    )


def entry_named(history: Sequence[HistoryEntry], name: str) -> HistoryEntry:
    """The newest entry with this number, revision or start of a revision. Raises `UserError`."""
    is_prefix = len(name) >= _SHORTEST_PREFIX
    found = [
        entry
        for entry in history
        if name == str(entry.number) or (is_prefix and any(r.startswith(name) for r in entry.ids))
    ]
    if not found:
        raise UserError(f"its history has no revision {name}: choose one from `helmspoke history`")
    if len({entry.revision for entry in found}) > 1:
        raise UserError(f"{name} could mean several revisions: give all 20 digits")
    return found[0]


def short_revision(revision: str) -> str:
    """A source revision, with its commit or digest cut to 7 digits."""
    return re.sub(r"(?:sha\d+:)?([0-9a-f]{7})[0-9a-f]{33,}", r"\1", revision)


def _is_same(one: HistoryEntry, other: HistoryEntry) -> bool:
    return one.is_named(other.revision) or other.is_named(one.revision)


def _is_revert(history: Sequence[HistoryEntry]) -> bool:
    """Whether the first entry's revision was proven earlier, and no rollback left it then."""
    earlier = next((e for e in history[1:] if e.proven and _is_same(e, history[0])), None)
    return earlier is not None and earlier.result != "RolledBack"
