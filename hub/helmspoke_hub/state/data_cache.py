"""A cache of the ConfigMaps and Secrets on the hub that releases refer to, and of no others.

A watch on metadata tells which objects change. An object is fetched when a controller requests it,
and is dropped when no decision reads it any more.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import DATA_KINDS, Key, Kind, Meta
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.kube.data import read_data
from helmspoke_core.kube.watch import follow_changes
from helmspoke_core.queue import WorkQueue
from helmspoke_hub.access import check_watched
from helmspoke_hub.state.tracker import Input, Tracker


class DataRef(NamedTuple):
    """The kind and key of a ConfigMap or Secret."""

    kind: Kind
    key: Key

    def __str__(self) -> str:
        return f"{self.kind.name} {self.key}"


@dataclass(frozen=True, slots=True)
class DataObject:
    """A ConfigMap or Secret, with its data decoded."""

    meta: Meta
    data: Mapping[str, bytes] = field(repr=False)


class NotLoaded(Exception):
    """A decision needs a ConfigMap or Secret that is not in the cache.

    A controller passes `ref` to `DataCache.request`, and is woken when the object has arrived.
    """

    def __init__(self, ref: DataRef) -> None:
        super().__init__(ref)
        self.ref = ref


_DATA = Input[DataRef]("ConfigMap or Secret")
_RETRY_FORBIDDEN_SECONDS = 30


class DataCache:
    """Stores the requested ConfigMaps and Secrets, and fetches each again when it changes."""

    def __init__(self, kube: Kube, tracker: Tracker, namespaces: Sequence[str]) -> None:
        self._kube = kube
        self._tracker = tracker
        self._namespaces = namespaces
        self._known: dict[DataRef, DataObject | str | None] = {}  # A string is a 403's message.
        self._wanted: dict[DataRef, int] = {}  # How often each has changed since it was requested.
        self._fetches = WorkQueue("fetching", self._fetch, limit=8)
        tracker.on_unused(_DATA, self._drop)

    def get(self, ref: DataRef) -> DataObject | None:
        """The object, or None if it is known not to exist.

        Raises `NotLoaded` if neither is known, and `Fault` if the hub may not read the object.
        It never starts a fetch.
        """
        self._tracker.read(_DATA, ref)
        check_watched(str(ref), ref.key.namespace, self._namespaces)
        if ref not in self._known:
            raise NotLoaded(ref)
        if isinstance(found := self._known[ref], str):
            raise Fault(Reason.ACCESS_DENIED, f"the hub may not read {ref}: {found}")
        return found

    def request(self, ref: DataRef) -> None:
        """Fetch an object that a subscriber has tried to read, and keep it current."""
        if ref not in self._wanted:
            self._wanted[ref] = 0
            self._fetches.add(ref)

    def written(self, kind: Kind, body: Json) -> None:
        """Store the response to the hub's own write, so that the next decision sees it."""
        if (ref := DataRef(kind, Key.of(body))) in self._wanted:
            known, version = self._known.get(ref), int(body["metadata"]["resourceVersion"])
            if not isinstance(known, DataObject) or int(known.meta.resource_version) < version:
                self.store(ref, body)

    def store(self, ref: DataRef, found: Json | str | None) -> None:
        """Store what a fetch found: the object, the message of a 403, or None if it is absent."""
        if isinstance(found, dict):
            self._known[ref] = DataObject(Meta.of(found), read_data(ref.kind, found))
        else:
            self._known[ref] = found
        self._tracker.changed(_DATA, ref)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._fetches.run())
            for kind in DATA_KINDS.values():
                changed, missed = partial(self._changed, kind), partial(self._missed, kind)
                for namespace in self._namespaces or [""]:
                    tasks.create_task(
                        follow_changes(self._kube, kind, namespace, changed=changed, missed=missed)
                    )

    def _drop(self, ref: DataRef) -> None:
        self._wanted.pop(ref, None)
        self._known.pop(ref, None)

    def _changed(self, kind: Kind, meta: Meta, deleted: bool) -> None:
        ref = DataRef(kind, meta.key)
        known = self._known.get(ref)
        if ref in self._wanted and (deleted or not _is_version(known, meta.resource_version)):
            self._expire(ref)

    def _missed(self, kind: Kind) -> None:
        for ref in [ref for ref in self._wanted if ref.kind == kind]:
            self._expire(ref)

    def _expire(self, ref: DataRef) -> None:
        self._wanted[ref] += 1
        self._known.pop(ref, None)
        self._tracker.changed(_DATA, ref)
        self._fetches.add(ref)

    async def _fetch(self, ref: DataRef) -> float | None:
        changes = self._wanted.get(ref)
        if changes is None:
            return None
        try:
            found: Json | str | None = await self._kube.get(*ref)
        except KubeError as error:
            if error.status != 403:
                raise
            found = str(error)
        if self._wanted.get(ref) == changes:
            self.store(ref, found)
        return _RETRY_FORBIDDEN_SECONDS if isinstance(found, str) else None


def _is_version(known: DataObject | str | None, version: str) -> bool:
    return isinstance(known, DataObject) and known.meta.resource_version == version
