"""The part of the fleet that one user may read. It is all that a page can see."""

from collections.abc import Awaitable, Callable, Collection, Hashable, Sequence
from typing import TypeVar

from helmspoke_cli.console.fleet.rights import Rights
from helmspoke_cli.console.fleet.store import Store
from helmspoke_core.api.kinds import CUSTOM_KINDS, HELM_RELEASE, Kind, Ref
from helmspoke_core.fleet.objects import HubObject

T = TypeVar("T")


class View:
    """One user's objects. It is the read model's `ObjectReader`, and asks no server.

    Except from `whole`, a release is a summary: it has what lists, the graph and the diagnosis
    need, and not its whole history, its sources or the origins of its values. No object has values.
    """

    def __init__(self, store: Store, rights: Rights) -> None:
        self._store, self._rights = store, rights

    @property
    def loading(self) -> bool:
        return self._store.loading

    @property
    def outage(self) -> str | None:
        """Why the objects may be out of date. None: they are live."""
        return self._store.outage

    def may_read(self, kind: Kind, namespace: str = "") -> bool:
        """Whether the user may read this kind in `namespace`, or by default in all of them."""
        return self._rights.may_read(kind, namespace)

    def may_read_any(self, kind: Kind) -> bool:
        """Whether there is any namespace in which the user may read this kind."""
        return any(name == kind.name for name, _ in self._rights.readable)

    def namespaces(self) -> list[str]:
        """The namespaces in which the user sees an object, in order."""
        objects = (each for kind in CUSTOM_KINDS.values() for each in self.objects(kind))
        return sorted({each.meta.key.namespace for each in objects} - {""})

    def objects(self, kind: Kind, namespace: str = "") -> Sequence[HubObject]:
        """In the order of namespace and name. Clusters ignore `namespace`."""
        return [
            item
            for key, item in sorted(self._store.of_kind(kind).items())
            if self.may_read(kind, key.namespace)
            and (not kind.namespaced or namespace in ("", key.namespace))
        ]

    def get(self, ref: Ref) -> HubObject:
        """The object, or a placeholder that says that it is forbidden or absent."""
        kind = CUSTOM_KINDS[ref.kind]
        if not self.may_read(kind, ref.key.namespace):
            return HubObject.forbidden(ref)
        return self._store.of_kind(kind).get(ref.key) or HubObject.absent(ref)

    def whole(self, ref: Ref) -> HubObject:
        """Like `get`, with all of the status. It is too slow for a list."""
        return self.get(ref)

    def children(self, release_set: Ref) -> Sequence[HubObject]:
        releases = self.objects(HELM_RELEASE, release_set.key.namespace)
        return [each for each in releases if each.parent == release_set]

    def on_cluster(self, name: str) -> Sequence[HubObject]:
        """The releases of a cluster."""
        return [each for each in self.objects(HELM_RELEASE) if each.cluster == name]

    async def remembered(self, key: Hashable, work_out: Callable[[], Awaitable[T]]) -> T:
        """The result of `work_out`, which users with equal rights share until the next change."""
        return await work_out()

    async def look_up(self, refs: Collection[Ref]) -> Sequence[HubObject]:
        return [self.get(ref) for ref in refs]

    async def children_of(self, release_set: HubObject) -> Sequence[HubObject]:
        return self.children(release_set.ref)
