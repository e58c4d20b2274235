"""Reads a release's records within a memory budget, however many and however large they are."""

import contextlib
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from helmspoke_core.faults import Fault, Reason
from helmspoke_helm.offload import unpack_off_loop_if_large
from helmspoke_helm.storage import DEFAULT_MAX_SIZE
from helmspoke_helm.storage.record import Record, Storage, StoredRecord

_USUAL_BUDGET, _WHOLE_BUDGET = 2, 8
"""Memory budgets, as multiples of the size limit for one record."""
_MAX_TRIED = 3
_OVERHEAD = 8 * 2**10
"""The least that a record counts against the budget, in bytes."""


async def read_records(
    storage: Storage,
    namespace: str,
    name: str,
    max_size: int = DEFAULT_MAX_SIZE,
    *,
    whole: bool = False,
) -> list[Record]:
    """A release's records, newest first. Older records are left out if the budget is used up.

    The newest record and the deployed record are read first. With `whole`, the budget is larger,
    and a history that still doesn't fit raises a `Fault`.
    """
    budget = max_size * (_WHOLE_BUDGET if whole else _USUAL_BUDGET)
    kept: list[StoredRecord] = []
    count = size = 0
    async for stored in storage.stored(namespace, name):
        kept.append(stored)
        count, size = count + 1, size + _cost(stored)
        if size > budget + budget // 4:
            kept = _by_priority(kept)
            while size > budget and len(kept) > 2:
                size -= _cost(kept.pop())
    records: list[Record] = []
    for stored in _by_priority(kept):
        record = await _decode(stored, max_size)
        budget -= max(record.size, _OVERHEAD)
        if budget < 0:
            break
        records.append(record)
    if whole and len(records) < count:
        raise Fault(
            Reason.STATE_ERROR,
            f"The history of Helm release {namespace}/{name} is too large to move: delete its "
            "oldest records, or raise the agent's --max-record-size",
        )
    return sorted(records, key=lambda record: -record.revision)


async def newest_readable(
    storage: Storage, namespace: str, name: str, max_size: int = DEFAULT_MAX_SIZE
) -> Record | None:
    """The newest record that is not damaged. Only the last few records are tried."""
    newest: list[StoredRecord] = []
    async for stored in storage.stored(namespace, name):
        newest = sorted([*newest, stored], key=lambda each: -each.revision)[:_MAX_TRIED]
    for stored in newest:
        with contextlib.suppress(Fault):
            return await _decode(stored, max_size)
    return None


def _cost(stored: StoredRecord) -> int:
    return max(len(stored.packed), _OVERHEAD)


def _by_priority(stored: Iterable[StoredRecord]) -> list[StoredRecord]:
    """Sort the newest record first, then the deployed record, then the rest from new to old."""
    newest_first = sorted(stored, key=lambda each: -each.revision)
    deployed = (n for n, each in enumerate(newest_first) if each.status == "deployed")
    if position := next(deployed, 0):
        newest_first.insert(1, newest_first.pop(position))
    return newest_first


async def _decode(stored: StoredRecord, max_size: int) -> Record:
    where, packed, labels = stored.where, stored.packed, stored.labels
    decode = partial(Record.decode, where, packed, labels, stored.resource_version)
    record = await unpack_off_loop_if_large(len(packed), decode, max_size)
    if (stored.name, stored.revision) != (record.storage_name, record.revision):
        raise Fault(
            Reason.STATE_ERROR,
            f"Helm's record {where} holds another revision than its name or its labels say: "
            "restore or delete it",
        )
    return replace(record, indexed_status=stored.status)
