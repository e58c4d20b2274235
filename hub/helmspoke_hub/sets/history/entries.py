"""Keeps a set's history up to date. Each function returns a new history, newest entry first."""

from collections.abc import Iterable, Mapping

from helmspoke_core.api.set_history import Approved, HistoryEntry, PinnedSource, RollbackHold
from helmspoke_core.fleet.history import earlier_good
from helmspoke_core.planning import shortened
from helmspoke_hub.set_revisions.changes import changes_between
from helmspoke_hub.set_revisions.model import RevisionContents, SetRevision
from helmspoke_hub.sets.rollout.model import RolloutPhase
from helmspoke_hub.sets.template.render import Rendered

History = tuple[HistoryEntry, ...]

_LISTED, _FORMER_IDS, _LONGEST_NAME = 5, 10, 120


def seeded(history: History, last_good: SetRevision | None, now: str) -> History:
    """A set that an earlier hub has rolled out gets an entry for its last good revision."""
    if history or last_good is None:
        return history
    entry = _entry((), None, last_good, now)
    return (entry.copy_with(result="Succeeded", finished=now, proven=True),)


def with_rollout(
    history: History, previous: SetRevision | None, target: SetRevision, now: str
) -> History:
    """The history with `target` at its head. `previous` is the revision of the present head."""
    if history and history[0].revision == target.id:
        return history
    if not (history and previous and target.contents.continues(previous.contents)):
        return _after(history, _entry(history, previous, target, now))
    head = history[0]
    former = [name for name in head.ids if name != target.id]
    renamed = head.copy_with(
        revision=target.id,
        former_ids=tuple(former[:_FORMER_IDS]),
        sources=pinned_sources(target.contents)[:_LISTED] or None,
    )
    return (renamed, *history[1:])


def with_rollback(
    history: History, previous: SetRevision | None, held: SetRevision, hold: RollbackHold
) -> History:
    """The history with a new entry for the hold."""
    entry = _entry(history, previous, held, hold.at)
    entry = entry.copy_with(action="Rollback", by=hold.by, proven=True)
    if history and not history[0].is_named(held.id):
        left = history[0].copy_with(result="RolledBack", finished=history[0].finished or hold.at)
        history = (left, *history[1:])
    return _after(history, entry)


def with_result(
    history: History, phase: RolloutPhase, cause: str | None, now: str, *, is_good: bool
) -> History:
    """Record how the head is doing. Once it has succeeded, later trouble doesn't change that."""
    head = history[0].copy_with(proven=True) if is_good else history[0]
    if head.result == "Succeeded" or (head.result, phase) == ("Failed", RolloutPhase.FAILED):
        return (head, *history[1:])
    if phase is RolloutPhase.DONE:
        head = head.copy_with(result="Succeeded", finished=now, message=None)
    elif phase is RolloutPhase.FAILED:
        head = head.copy_with(result="Failed", finished=now, message=cause)
    else:
        head = head.copy_with(result="InProgress", finished=None, message=None)
    return (head, *history[1:])


def with_approvals(history: History, approvers: Mapping[str, str | None], now: str) -> History:
    """Record in the head who approved each wave. None says that the wave needs a new approval."""
    records = {each.wave: each for each in history[0].approvals or ()}
    for wave, by in approvers.items():
        if by is None:
            records.pop(wave, None)
        elif wave not in records or records[wave].by != by:
            records[wave] = Approved(wave=wave, by=by, at=now)
    return (history[0].copy_with(approvals=tuple(records.values()) or None), *history[1:])


def with_live_inputs(
    history: History, contents: RevisionContents, renders: Iterable[Rendered]
) -> History:
    """Record in the head what its clusters read, and its revision doesn't have."""
    names: dict[str, None] = {}
    for rendered in renders:
        for entry in rendered.spec.get("valuesFrom", ()):
            if entry["kind"] in ("ConfigMap", "Secret") and entry.get("location") != "Hub":
                names[f"{entry['kind']} {entry['name']}, in the target"] = None
        for name, own in rendered.inputs.items():
            if name not in contents.inputs:
                names[f"{own.kind} {own.name}, on the hub"] = None
        names |= dict.fromkeys(n for n in rendered.pin_targets if n not in contents.pins)
        if len(names) >= _LISTED:
            break
    live = tuple(shortened(name, _LONGEST_NAME) for name in list(names)[:_LISTED])
    return (history[0].copy_with(live_inputs=live or None), *history[1:])


def trimmed(history: History, limit: int) -> History:
    """The head and `limit` earlier entries. No number of failures pushes out the way back."""
    way_back = [next((entry for entry in history if entry.proven), None)]
    if limit:
        way_back.append(earlier_good(history))
    return tuple(e for index, e in enumerate(history) if index <= limit or e in way_back)


def pinned_sources(contents: RevisionContents) -> tuple[PinnedSource, ...]:
    return tuple(
        PinnedSource(kind=pin.source.kind, **pin.source.key._asdict(), revision=pin.revision)
        for pin in contents.pins.values()
        if pin.revision
    )


def _entry(
    history: History, previous: SetRevision | None, revision: SetRevision, now: str
) -> HistoryEntry:
    changes = changes_between(previous.contents, revision.contents) if previous else ()
    return HistoryEntry(
        number=history[0].number + 1 if history else 1,
        revision=revision.id,
        started=now,
        changes=changes or None,
        sources=pinned_sources(revision.contents)[:_LISTED] or None,
    )


def _after(history: History, entry: HistoryEntry) -> History:
    if history and history[0].result == "InProgress":
        history = (history[0].copy_with(result="Superseded", finished=entry.started), *history[1:])
    return (entry, *history)
