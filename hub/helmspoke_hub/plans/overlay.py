"""A plan's private copy of the hub's objects, which the plan may change.

The hub's own decisions read it through an ordinary `HubView`. So a plan has exactly the access
rules of a deployment.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import DATA_KINDS, Key, Kind, Meta, Ref
from helmspoke_core.faults import Fault, Reason, UserError
from helmspoke_core.kube.cache import Resource
from helmspoke_core.kube.client import KubeError
from helmspoke_core.kube.data import read_data
from helmspoke_hub import access
from helmspoke_hub.plans.pacing import Pacer
from helmspoke_hub.state.data_cache import DataObject, DataRef, NotLoaded
from helmspoke_hub.state.objects import ObjectStore
from helmspoke_hub.state.tracker import Derived, Input
from helmspoke_hub.state.view import HubView

K = TypeVar("K")
V = TypeVar("V")

Fetch = Callable[[Kind, Key], Awaitable[Json | None]]
"""Gets an object from the API server."""

MAX_OVERLAY_BYTES = 128 * 2**20
"""The limit on what one plan fetches, on the children of its sets and on its outputs, together."""

_VALUES_REMEMBERED = 16


class TooLarge(UserError):
    """The plan exceeds a limit. It is no `Fault`, as those concern one release."""


class _RecentValues:
    """A `ReadTracker` that records no read, and remembers the last few derived values."""

    def __init__(self) -> None:
        self.values: OrderedDict[object, Any] = OrderedDict()

    def read(self, topic: Input[K], key: K) -> None:
        """Nothing is woken by a change, so a read needs no record."""

    def cached(self, topic: Derived[K, V], key: K, compute: Callable[[], V]) -> V:
        value: V = self.values.pop((topic, key)) if (topic, key) in self.values else compute()
        self.values[topic, key] = value
        if len(self.values) > _VALUES_REMEMBERED:
            self.values.popitem(last=False)
        return value


class Overlay:
    """The hub's state as it was when the plan began, and as it would be."""

    def __init__(self, live: HubView, objects: ObjectStore, fetch: Fetch) -> None:
        self.pace = Pacer()
        self._live = live
        self.fetch = fetch
        self._fetching = asyncio.Lock()
        self._bytes = 0
        self._objects = objects.copy()
        self._stored_data: dict[DataRef, DataObject | str | None] = {}  # A string is a 403's text.
        self._changed_data: dict[DataRef, DataObject | None] = {}
        self._recent = _RecentValues()
        self.stored = live.over(_RecentValues(), objects.copy(), self._read_stored)
        """The state without the plan's changes."""
        self.view = live.over(self._recent, self._objects, self._read_changed)
        """The state with them."""

    async def read(self, decide: Callable[[], V]) -> V:
        """Return `decide()`, which reads the views. Fetches what the hub has not cached."""
        while True:
            await self.pace()
            try:
                return decide()
            except NotLoaded as missing:
                await self._load(missing.ref)

    def put(self, resource: Resource[Any]) -> None:
        self._objects.update(self.view.get(resource.kind.name, resource.key), resource)
        self._recent.values.clear()

    def remove(self, resource: Resource[Any]) -> None:
        self._objects.update(resource, None)
        self._recent.values.clear()

    def put_data(self, ref: DataRef, found: DataObject | None) -> None:
        self.charge(_size(found))
        self._changed_data[ref] = found
        self._recent.values.clear()

    def charge(self, size: int) -> None:
        """Count bytes that the plan keeps. Raises `TooLarge` if they are too many."""
        self._bytes += size
        if self._bytes > MAX_OVERLAY_BYTES:
            raise TooLarge(
                f"The plan's releases, inputs and outputs exceed {MAX_OVERLAY_BYTES >> 20} MiB "
                "together: plan less at once"
            )

    def may_read(self, ref: Ref, namespace: str) -> bool:
        """Whether a namespace may read an object, either now or after the plan's changes."""
        if ref.key.namespace == namespace:
            return True
        metas = (_meta_of(view, ref) for view in (self.stored, self.view))
        return any(meta and access.may_read(meta, namespace) for meta in metas)

    def _read_changed(self, ref: DataRef) -> DataObject | None:
        return self._changed_data[ref] if ref in self._changed_data else self._read_stored(ref)

    def _read_stored(self, ref: DataRef) -> DataObject | None:
        if ref not in self._stored_data:
            self._stored_data[ref] = self._live.data(ref)
        if isinstance(found := self._stored_data[ref], str):
            raise Fault(Reason.ACCESS_DENIED, f"the hub may not read {ref}: {found}")
        return found

    async def _load(self, ref: DataRef) -> None:
        async with self._fetching:
            if ref in self._stored_data:
                return
            try:
                body = await self.fetch(*ref)
            except KubeError as error:
                if error.status != 403:
                    raise
                self._stored_data[ref] = str(error)
                return
            found = DataObject(Meta.of(body), read_data(ref.kind, body)) if body else None
            self.charge(_size(found))
            self._stored_data[ref] = found


def _meta_of(view: HubView, ref: Ref) -> Meta | None:
    try:
        kind = DATA_KINDS.get(ref.kind)
        found = view.data(DataRef(kind, ref.key)) if kind else view.get(*ref)
    except Fault:
        return None
    return found.meta if found else None


def _size(found: DataObject | None) -> int:
    return sum(map(len, found.data.values())) if found else 0
