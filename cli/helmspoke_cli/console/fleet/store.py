"""The hub's objects in memory, for all users together. Pages read it through a `View`."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key, Kind, Ref
from helmspoke_core.fleet.objects import HubObject


class Store:
    """The newest version of each object, and whether that can be trusted."""

    def __init__(self) -> None:
        self.loading = False
        """The first list is not complete yet."""
        self.outage: str | None = None
        """Why the objects may be out of date. None: they are live."""
        self.version = 0
        self._objects: dict[str, dict[Key, HubObject]] = defaultdict(dict)
        self._changed = asyncio.Event()

    def put(self, kind: Kind, body: Json) -> None:
        self._objects[kind.name][Key.of(body)] = HubObject(kind, body)
        self.touch()

    def remove(self, ref: Ref) -> None:
        self._objects[ref.kind].pop(ref.key, None)
        self.touch()

    def of_kind(self, kind: Kind) -> Mapping[Key, HubObject]:
        return self._objects[kind.name]

    def touch(self) -> None:
        self.version += 1
        self._changed.set()
        self._changed = asyncio.Event()

    async def changed(self) -> None:
        await self._changed.wait()
