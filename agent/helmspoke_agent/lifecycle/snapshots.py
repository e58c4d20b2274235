"""The history that status shows: each Helm revision, and how it differs from the one before."""

import json
from collections.abc import AsyncIterator, Iterator, Sequence
from datetime import datetime

from helmspoke_agent.lifecycle.context import ActingContext
from helmspoke_agent.manifests import chart as manifests
from helmspoke_agent.manifests.decrypted_fields import with_secret_names
from helmspoke_agent.ownership.record import OwnerRecord
from helmspoke_agent.ownership.revision_labels import (
    may_hold_secrets,
    rollback_that_made,
    rolled_back_to,
)
from helmspoke_core.api.base import Json, timestamp
from helmspoke_core.api.status import MOST_SNAPSHOTS, Snapshot, TestRun
from helmspoke_core.digests import canonical
from helmspoke_core.planning import shortened
from helmspoke_helm.folders.own_kinds import is_manifests
from helmspoke_helm.storage.history import RECENT, History, HistoryReader
from helmspoke_helm.storage.record import Entry, Place, Record, parse_time

_TESTS_LISTED = 100
_KEYS_NAMED, _DEEPEST_KEY, _LONGEST_KEY = 5, 6, 80


async def snapshots_of(
    context: ActingContext, owner: OwnerRecord, place: Place, history: History
) -> tuple[Snapshot, ...]:
    """The newest revisions, newest first. A damaged record is left out.

    A revision that `history` has not read is read here, but only when the history has changed,
    and not if even the recent ones were too large to read.
    """
    listed = history.revisions()[: MOST_SNAPSHOTS + 1]
    reader, known = context.target.history_reader(place), context.known_history
    first_unread = next((at for at, each in enumerate(listed) if isinstance(each, Entry)), None)
    if first_unread is None or first_unread < RECENT:
        return (await _snapshots(reader, history[: MOST_SNAPSHOTS + 1], owner))[:MOST_SNAPSHOTS]
    # The last record that was read belongs to both parts: it differs from the first unread one.
    newer, older = listed[:first_unread], listed[first_unread - 1 :]
    versions = [(e.revision, e.status, getattr(e, "resource_version", 0)) for e in older]
    basis = (owner.salt, place, newer[0].revision, versions)
    *recent, last = await _snapshots(reader, newer, owner)
    if basis != known.basis:
        known.older, known.basis = await _snapshots(reader, older, owner), basis
    last = last.copy_with(changes=known.older[0].changes)
    return (*recent, last, *known.older[1:])[:MOST_SNAPSHOTS]


async def _snapshots(
    reader: HistoryReader, revisions: Sequence[Record | Entry], owner: OwnerRecord
) -> tuple[Snapshot, ...]:
    """At most two of the records that this reads are in memory at once."""
    found: list[Snapshot] = []
    later: Record | None = None
    async for record in _records(reader, revisions):
        if later and later.revision == record.revision + 1:
            found[-1] = found[-1].copy_with(changes=changes_between(record, later))
        found.append(_snapshot(later := record, owner))
    return tuple(found)


async def _records(
    reader: HistoryReader, revisions: Sequence[Record | Entry]
) -> AsyncIterator[Record]:
    """It stops reading once the new records together are as large as one may be."""
    budget = reader.max_size
    for each in revisions:
        if isinstance(each, Record):
            yield each
        elif budget > 0:
            async for record in reader.read([each], skip_damaged=True):
                budget -= record.size
                yield record


def changes_between(old: Record, new: Record) -> tuple[str, ...]:
    """What differs, such as `chart 1.0.0 → 1.1.0` and `values: image.tag`. It quotes no value."""
    is_secret = may_hold_secrets(old) or may_hold_secrets(new)
    if is_manifests(old) and is_manifests(new):
        return manifests.changes_between(old, new, names=not _changes_a_secret_name(old, new))
    found = []
    if old.chart.get("name") != new.chart.get("name"):
        found.append(f"chart {old.chart_name_and_version} → {new.chart_name_and_version}")
    elif old.chart.get("version") != new.chart.get("version"):
        found.append(f"chart {old.chart.get('version')} → {new.chart.get('version')}")
    elif _chart_content(old) != _chart_content(new):
        found.append("chart content")
    if old.config != new.config and not (is_manifests(old) or is_manifests(new)):
        found.append("values" if is_secret else f"values: {_changed_keys(old.config, new.config)}")
    if not found and (old.manifest, old.hook_contents) != (new.manifest, new.hook_contents):
        found.append("rendered objects")
    return tuple(found)


def _changes_a_secret_name(old: Record, new: Record) -> bool:
    """Whether an object that differs between two revisions of manifests has a secret name."""
    before, after = manifests.texts_in(old.config), manifests.texts_in(new.config)
    return any(
        before.get(key) != after.get(key)
        for record in filter(may_hold_secrets, (old, new))
        for key in with_secret_names(record.config)
    )


def _chart_content(record: Record) -> tuple[object, ...]:
    return record.chart_digest, record.chart.get("appVersion")


def _changed_keys(old: Json, new: Json) -> str:
    paths = list(_paths_that_differ(old, new, ()))
    named = ", ".join(shortened(".".join(path), _LONGEST_KEY) for path in paths[:_KEYS_NAMED])
    return named if len(paths) <= _KEYS_NAMED else f"{named} and {len(paths) - _KEYS_NAMED} more"


def _paths_that_differ(old: Json, new: Json, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for key in sorted(old.keys() | new.keys()):
        before, after, path = old.get(key, ...), new.get(key, ...), (*above, key)
        if before == after:
            continue
        if isinstance(before, dict) and isinstance(after, dict) and len(path) < _DEEPEST_KEY:
            yield from _paths_that_differ(before, after, path)
        else:
            yield path


def action_of(record: Record) -> str:
    if record.description.startswith("Rollback"):
        return "rollback"
    first = record.time("first_deployed") == record.time("last_deployed")
    return "install" if first or record.revision == 1 else "upgrade"


def config_digest(owner: OwnerRecord, values: Json) -> str:
    """A digest of values. Helm's record does not distinguish 1 from 1.0, so neither does this."""
    return owner.digest(canonical(json.loads(canonical(values), parse_int=float)))


def _snapshot(record: Record, owner: OwnerRecord) -> Snapshot:
    hooks = [hook for hook in record.hooks if "test" in hook.get("events", ())][:_TESTS_LISTED]
    runs = {hook.get("name", ""): hook.get("last_run", {}) for hook in hooks}
    tests = {
        name: TestRun(
            last_started=_time(parse_time(run.get("started_at"))),
            last_completed=_time(parse_time(run.get("completed_at"))),
            phase=run["phase"],
        )
        for name, run in runs.items()
        if run.get("phase")
    }
    by_hand = rollback_that_made(record, owner)
    approved = owner.deletions.approval_of(record.revision)
    return Snapshot(
        digest=owner.digest(record.manifest.encode(errors="replace")),
        name=record.key.name,
        namespace=record.key.namespace,
        version=record.revision,
        status=record.status,
        action="rollback" if by_hand else action_of(record),
        chart_name=record.chart.get("name", ""),
        chart_version=record.chart.get("version", ""),
        app_version=record.chart.get("appVersion"),
        config_digest=config_digest(owner, record.config),
        first_deployed=_time(record.time("first_deployed")),
        last_deployed=_time(record.time("last_deployed")),
        deleted=_time(record.time("deleted")),
        test_hooks=tests or None,
        rolled_back_to=by_hand.to if by_hand else rolled_back_to(record),
        by=by_hand.by if by_hand else None,
        approved_by=approved.by if approved else None,
        approved_deletion=approved.objects if approved else None,
    )


def _time(when: datetime | None) -> str | None:
    return timestamp(when) if when else None
