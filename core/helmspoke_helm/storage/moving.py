"""Moves a history to another driver or namespace, one record at a time."""

from collections.abc import AsyncIterator, Iterable, Mapping
from datetime import datetime

from helmspoke_core.api.kinds import Key
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import Kube
from helmspoke_helm.offload import off_loop_if_large
from helmspoke_helm.storage.drivers import Drivers, mixed_history
from helmspoke_helm.storage.history import History
from helmspoke_helm.storage.record import Entry, Place, Record


async def move(drivers: Drivers, kube: Kube, history: History, old: Place, new: Place) -> None:
    """Move a history. The records that `history` has are stored as they are there.

    All records are copied before any is deleted, so an interrupted move can be run again.
    """
    if not history:
        return
    release, revisions = history[0].key, history.revisions()
    source, destination = (drivers.reader(kube, place, release.name) for place in (old, new))

    async def records(wanted: Iterable[Record | Entry]) -> AsyncIterator[Record]:
        for each in wanted:
            if isinstance(each, Record):
                yield each
                continue
            async for record in source.read([each]):
                if record.key != release:
                    raise mixed_history(old, release)
                yield record

    # Whatever can stop the move is found first, so no partial history is left in the new place.
    sizes, times = {}, {}
    async for record in records(revisions):
        sizes[record.revision] = len(await off_loop_if_large(record.size, record.encode))
        times[record.revision] = record.time("last_deployed")
    async for copy in destination.read(await destination.entries()):
        if not _was_copied(copy, release, times):
            raise Fault(
                Reason.STORAGE_DRIVER_MISMATCH,
                f"Helm release {release} has one history on {old} and another on {new}: "
                "delete the records of the one that is obsolete",
            )
    largest_first = sorted(revisions, key=lambda each: -sizes.get(each.revision, 0))
    async for record in records(largest_first):  # If any record doesn't fit, the first doesn't.
        await drivers.open(kube, new.driver).put(new.namespace, record)
    for each in reversed(revisions):
        await drivers.open(kube, old.driver).delete(old.namespace, each)


def _was_copied(copy: Record, release: Key, times: Mapping[int, datetime | None]) -> bool:
    """Whether an interrupted move made `copy`, given when each original was deployed.

    That move may also have deleted the oldest originals.
    """
    if copy.revision not in times:
        return copy.key == release and copy.revision < min(times)
    return copy.time("last_deployed") == times[copy.revision]
