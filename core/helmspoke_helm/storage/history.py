"""Reads only the needed records of a release, however many and however large they are."""

import contextlib
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from helmspoke_core.faults import Fault, Reason
from helmspoke_helm.folding import LARGE
from helmspoke_helm.offload import unpack_off_loop_if_large
from helmspoke_helm.storage import DEFAULT_MAX_SIZE
from helmspoke_helm.storage.record import Entry, Record, RecordSource, storage_name

RECENT = 5
"""How many of the newest records are read."""
_SETTLED = ("deployed", "superseded", "uninstalled")
_MAX_TRIED = 3
_SMALL_SIZE = 2**20
_ENTRY_OVERHEAD, _RECORD_OVERHEAD = 2**10, 8 * 2**10
"""The least that an entry and a record count against the memory budget, in bytes."""


class History(list[Record]):
    """The records of a release that were read, newest first, and the entries of the others."""

    def __init__(
        self, records: Iterable[Record] = (), entries: Sequence[Entry] = (), version: int = 0
    ) -> None:
        super().__init__(sorted(records, key=lambda record: -record.revision))
        read = {record.storage_name for record in self}
        self.unread = [entry for entry in entries if entry.storage_name not in read]
        """Newest first."""
        self.resource_version = version
        """The newest resourceVersion of any record when the history was listed. 0 in SQL."""

    def with_records(self, records: Iterable[Record]) -> "History":
        """A copy that also has `records`. Each replaces the record of the same revision."""
        by_revision = {record.revision: record for record in (*self, *records)}
        return History(by_revision.values(), self.unread, self.resource_version)

    @property
    def is_small(self) -> bool:
        """Whether it is cheaper to download all records at once than to choose among them."""
        return len(self.unread) <= 1 and sum(record.size for record in self) <= _SMALL_SIZE

    def revisions(self) -> list[Record | Entry]:
        """Every revision, read or not, newest first."""
        every: list[Record | Entry] = [*self, *self.unread]
        return sorted(every, key=lambda each: -each.revision)


@dataclass(frozen=True, slots=True)
class HistoryReader:
    """Reads the records of one release name, in one namespace of one driver."""

    storage: RecordSource
    namespace: str
    name: str
    max_size: int = DEFAULT_MAX_SIZE
    """The limit on one record. Twice as much is the memory budget for a history."""

    async def needed(self) -> History:
        """The history, with only the records that Helm acts on and the most recent ones.

        If even those are over the budget, the oldest of the recent ones stay unread.
        """
        entries = await self.entries()
        records = [record async for record in self.within_budget(self._by_need(entries))]
        return History(records, entries, max((e.resource_version for e in entries), default=0))

    async def newest(self) -> Record | None:
        """The newest record alone."""
        records = [record async for record in self.read((await self.entries())[:1])]
        return records[0] if records else None

    async def newest_readable(self) -> Record | None:
        """The newest record that is not damaged. Only the last few records are tried."""
        for entry in (await self.entries())[:_MAX_TRIED]:
            for stored, packed in await self.storage.fetch(self.namespace, [entry]):
                with contextlib.suppress(Fault):
                    return await self._decode(stored, packed)
        return None

    async def entries(self) -> list[Entry]:
        """The entries of all records, newest first. No record is downloaded."""
        entries, budget = [], 2 * self.max_size
        async for entry in self.storage.entries(self.namespace, self.name):
            entries.append(entry)
            budget -= _ENTRY_OVERHEAD * (1 + len(entry.labels) // 4)
            if budget < 0:
                raise Fault(
                    Reason.STATE_ERROR,
                    f"Helm release {self.namespace}/{self.name} has too many records to list: "
                    "delete the oldest, or raise the agent's --max-record-size",
                )
        return sorted(entries, key=lambda entry: -entry.revision)

    async def read(
        self, entries: Sequence[Entry], *, skip_damaged: bool = False
    ) -> AsyncIterator[Record]:
        """The records of `entries` that still exist, in that order and decoded one at a time.

        Several are downloaded at once only after a small one: a download takes several times its
        size in memory.
        """
        start, count = 0, 1
        while batch := entries[start : start + count]:
            start += count
            for entry, packed in await self.storage.fetch(self.namespace, batch):
                count = RECENT if len(packed) < LARGE else 1
                try:
                    record = await self._decode(entry, packed)
                except Fault:
                    if skip_damaged:
                        continue
                    raise
                yield record

    async def within_budget(
        self, entries: Sequence[Entry], *, skip_damaged: bool = False
    ) -> AsyncIterator[Record]:
        """The first records of `read`, as many as the caller may keep in memory together."""
        budget = 2 * self.max_size
        async for record in self.read(entries, skip_damaged=skip_damaged):
            budget -= max(record.size, _RECORD_OVERHEAD)
            if budget < 0:
                return
            yield record

    def _by_need(self, entries: Sequence[Entry]) -> list[Entry]:
        """The entries to read, the most needed first.

        The last settled revision says whether the failed ones after it were installs or upgrades.
        An entry whose name and revision disagree is read so that it is refused.
        """
        needed = [
            *entries[:1],
            *(e for e in entries if e.storage_name != storage_name(self.name, e.revision)),
            *(e for e in entries if e.status == "deployed"),
            *[e for e in entries if e.status in _SETTLED][:1],
            *entries[:RECENT],
        ]
        return list({entry.storage_name: entry for entry in needed}.values())

    async def _decode(self, entry: Entry, packed: str | bytes) -> Record:
        decode = partial(Record.decode, entry.where, packed, entry.labels)
        record = await unpack_off_loop_if_large(len(packed), decode, self.max_size)
        if (entry.storage_name, entry.revision) != (record.storage_name, record.revision):
            raise Fault(
                Reason.STATE_ERROR,
                f"Helm's record {entry.where} holds another revision than its name or its labels "
                "say: restore or delete it",
            )
        return replace(record, indexed_status=entry.status)
