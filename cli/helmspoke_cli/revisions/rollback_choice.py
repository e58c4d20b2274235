"""Decides where `helmspoke rollback` returns to, and what it can't restore. It does no I/O."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.api.release_set import SetStatus
from helmspoke_core.api.status import MOST_SNAPSHOTS, Snapshot
from helmspoke_core.faults import Reason, UserError
from helmspoke_core.fleet.gates import unhandled_request
from helmspoke_core.fleet.history import rollback_target, short_revision
from helmspoke_core.fleet.objects import HubObject, command_argument

_WAS_DEPLOYED = ("deployed", "superseded")
_LONGEST_NUMBER = 9


class Destination(NamedTuple):
    """The revision that a rollback returns to."""

    to: str
    """A set revision's ID, or the number of a Helm revision."""
    details: str
    """What helps a person to recognise it."""
    proposal: Json
    """The fields of the proposal that plans this rollback."""
    live_inputs: tuple[str, ...] = ()


def destination_of(item: HubObject, name: str | None) -> Destination:
    """The revision that `--to` names, or the default. Raises `UserError` if there is none."""
    try:
        if item.meta.deleting:
            raise UserError("it is being deleted")
        if item.kind == HELM_RELEASE_SET:
            return _of_set(SetStatus.model_validate(item.status), name)
        return _of_release(item, name)
    except UserError as error:
        raise UserError(f"{item.ref} can't be rolled back: {error}") from None


def has_earlier(item: HubObject) -> bool:
    """Whether its history has a revision to return to, other than the newest."""
    history = item.status.get("history", ())
    if item.kind == HELM_RELEASE_SET:
        return any(e.get("proven") and e["revision"] != history[0]["revision"] for e in history)
    return any(each["status"] in _WAS_DEPLOYED for each in history[1:])


def choices_of(item: HubObject) -> list[Json]:
    """The newest entry in its history of each revision that `--to` can name, newest first."""
    history = item.status.get("history", ())
    if item.kind != HELM_RELEASE_SET:
        return [each for each in history if each["status"] in _WAS_DEPLOYED]
    chosen: list[Json] = []
    for entry in history:
        ids = (name for each in chosen for name in (each["revision"], *each.get("formerIds", ())))
        if entry.get("proven") and entry["revision"] not in ids:
            chosen.append(entry)
    return chosen


def is_back_already(item: HubObject, name: str | None) -> bool:
    """Whether a release runs the revision that a rollback with no `--to` would return to."""
    if name is not None or item.kind == HELM_RELEASE_SET or item.meta.deleting:
        return False
    return item.ready.reason == Reason.ROLLED_BACK and unhandled_request(item) is None


def suspension_note(item: HubObject) -> str | None:
    """What to run next, if a rollback must wait for its release's suspension to end."""
    if item.kind == HELM_RELEASE_SET or not item.suspended:
        return None
    return (
        f"{item.ref} is suspended, so the rollback waits. To let it go on, run `helmspoke resume "
        f"{command_argument(item.ref)}` once: that only lifts the suspension. A second resume ends "
        "the hold"
    )


def _of_set(status: SetStatus, name: str | None) -> Destination:
    entry = rollback_target(status, name)
    pins = [f"{source.name} at {short_revision(source.revision)}" for source in entry.sources or ()]
    details = ", ".join([f"number {entry.number}", f"started {entry.started}", *pins])
    return Destination(
        entry.revision, details, {"revision": entry.revision}, entry.live_inputs or ()
    )


def _of_release(item: HubObject, name: str | None) -> Destination:
    it = command_argument(item.ref)
    history = [Snapshot.model_validate(each) for each in item.status.get("history", ())]
    if not history:
        raise UserError(f"it has never been installed: see `helmspoke why {it}`")
    hold = item.status.get("rollback") or {}
    if name is not None:
        number = _number_named(history, name)
    elif hold.get("to") and hold.get("revision"):
        number = hold["to"]  # As for a set: two people who answer one incident go back only once.
    else:
        number = _good_one_before(history)
    known = next((each for each in history if each.version == number), None)
    details = f"{known.chart_name}@{known.chart_version}" if known else "older than its history"
    if known and known.last_deployed:
        details += f", deployed {known.last_deployed}"
    return Destination(str(number), details, {"helmRevision": number})


def _number_named(history: Sequence[Snapshot], name: str) -> int:
    if not (name.isascii() and name.isdigit() and len(name) <= _LONGEST_NUMBER and int(name)):
        raise UserError(f"--to {name!r} must be the number of a Helm revision, such as 3")
    number = int(name)
    found = next((each for each in history if each.version == number), None)
    may_be_older = len(history) >= MOST_SNAPSHOTS and number < history[-1].version
    if found is None and not may_be_older:
        raise UserError(f"Helm has no revision {number}: choose one from `helmspoke history`")
    if found and found.status not in _WAS_DEPLOYED:
        raise UserError(
            f"revision {number} is {found.status}: choose one that `helmspoke history` shows as "
            "deployed or superseded"
        )
    return number


def _good_one_before(history: Sequence[Snapshot]) -> int:
    """The newest revision that was deployed before what runs now, and that differs from it.

    After a rollback from 3 to 2, that is 1. Helm itself would go back to 3. A revision that a
    rollback has left, as 3 here, is never chosen later either.
    """
    by_number, head = {each.version: each for each in history}, history[0]
    runs, start = head.status == "deployed", head.version
    while runs and (found := by_number.get(start)) and 0 < (found.rolled_back_to or 0) < start:
        start = found.rolled_back_to or 0
    left = [range(each.rolled_back_to + 1, each.version) for each in history if each.rolled_back_to]
    for each in history:
        is_same = runs and head.digest and _content(each) == _content(head)
        is_left = any(each.version in span for span in left)
        if each.version < start and each.status in _WAS_DEPLOYED and not (is_same or is_left):
            return each.version
    raise UserError(
        "Helm has no earlier revision that was deployed and differs from this one: revert the "
        "change, or choose a revision with --to"
    )


def _content(snapshot: Snapshot) -> object:
    return snapshot.chart_version, snapshot.digest, snapshot.config_digest


def _may_protect(item: HubObject) -> bool:
    spec = item.spec["template"]["spec"] if "template" in item.spec else item.spec
    return bool(spec.get("protect", "manifests" in spec))


def limits_of(item: HubObject, destination: Destination, *, planned: bool) -> Iterator[str]:
    """What the user must know beforehand, as lines."""
    yield "A rollback can't restore:"
    if item.kind == HELM_RELEASE_SET:
        check = "The plan shows that as a failure" if planned else "With no plan, that is unchecked"
        yield f"  - a commit or a chart that its source no longer serves. {check}"
    yield "  - CRDs, which keep their newer definition"
    yield "  - data, such as a migrated database or a deleted volume"
    if item.kind == HELM_RELEASE_SET:
        yield "  - inputs in the target clusters, which are read as they are now"
        yield from (f"      not pinned: {name}" for name in destination.live_inputs)
    else:
        yield "  - inputs in the target cluster. Helm uses the values that it stored"
    yield "It never uninstalls a release, but Helm deletes the objects that the revision lacks."
    if _may_protect(item):
        approve = f"helmspoke approve {command_argument(item.ref)}"
        yield f"If one of those is protected, the rollback waits there for `{approve}`."
    resume = f"helmspoke resume {command_argument(item.ref)}"
    yield f"It holds, whatever the spec and the sources say, until `{resume}`."
    if note := suspension_note(item):
        yield f"{note}."
    if item.parent:
        yield (
            f"This is one release of {item.parent}. For all of them, run `helmspoke rollback "
            f"{command_argument(item.parent)}`."
        )
