"""Keeps the store current, by list and watch."""

from collections.abc import Sequence

from helmspoke_cli.console.fleet.store import Store
from helmspoke_core.api.kinds import CUSTOM_KINDS
from helmspoke_core.fleet.changes import watch_objects
from helmspoke_core.kube.client import Kube


class Feed:
    """The watches that fill a store."""

    def __init__(self, kube: Kube, store: Store, namespaces: Sequence[str]) -> None:
        self._kube, self._store, self._namespace = kube, store, next(iter(namespaces), "")

    async def run(self) -> None:
        async for item in watch_objects(self._kube, [], CUSTOM_KINDS.values(), self._namespace):
            if item.unread:
                self._store.remove(item.ref)
            else:
                self._store.put(item.kind, item.body)
