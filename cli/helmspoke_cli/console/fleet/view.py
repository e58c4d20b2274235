"""The part of the fleet that one user may read. It is all that a page can see."""

from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable, Sequence
from typing import TypeVar, cast

from helmspoke_cli.console.fleet.coverage import includes
from helmspoke_cli.console.fleet.rights import Rights
from helmspoke_cli.console.fleet.store import Store
from helmspoke_core.api.kinds import CUSTOM_KINDS, HELM_RELEASE, TARGET_CLUSTER, Key, Kind, Ref
from helmspoke_core.fleet.objects import HubObject

T = TypeVar("T")

_MOST_REMEMBERED = 16


class View:
    """One user's objects. It is the read model's `ObjectReader`, and asks no server.

    Except from `whole`, a release is a summary: it has what lists, the graph and the diagnosis
    need, and not its whole history or the origins of its values. No object has values.
    """

    def __init__(self, store: Store, rights: Rights) -> None:
        self._store, self._rights = store, rights
        self.loading = store.loading or rights.pending
        """The objects, or the user's rights, are not known yet."""
        reasons = filter(None, (store.outage, rights.doubt))
        self.outage = " ".join(reasons) or None
        """Why the objects may be out of date. None: they are live."""
        shown = frozenset() if self.loading else rights.readable
        self.stamp = store.stamp(shown, self.loading, self.outage)
        """It is the same in a later view, unless something has changed that this user can see."""

    def may_read(self, kind: Kind, namespace: str = "") -> bool:
        """Whether the user may read this kind in `namespace`, or by default in all of them."""
        return self._rights.may_read(kind, namespace)

    def may_read_any(self, kinds: Iterable[Kind], namespace: str = "") -> bool:
        """Whether the user may read one of `kinds` in `namespace`, or by default in some."""
        somewhere = {name for name, _ in self._rights.readable}
        return any(
            self.may_read(kind, namespace)
            if namespace and kind.namespaced
            else kind.name in somewhere
            for kind in kinds
        )

    def excludes(self, namespace: str) -> bool:
        """Whether the console was started for other namespaces only, whatever the user's rights."""
        return self._store.coverage.excludes(namespace)

    def namespaces(self) -> list[str]:
        """The namespaces in which the user sees an object, in order."""
        seen = (scope for scope in self._store.held if includes(self._rights.readable, scope))
        return sorted({namespace for _, namespace in seen} - {""})

    def objects(self, kind: Kind, namespace: str = "") -> Sequence[HubObject]:
        """In the order of namespace and name. Clusters ignore `namespace`."""
        if kind == TARGET_CLUSTER:
            clusters = self._store.of_kind(kind) if self.may_read(kind) else []
            return clusters if self.may_read(HELM_RELEASE) else list(map(self._narrow, clusters))
        if self.may_read(kind, namespace):
            return self._store.of_kind(kind, namespace)
        if namespace:
            return []
        readable = sorted(each for name, each in self._rights.readable if name == kind.name)
        return [item for each in readable for item in self._store.of_kind(kind, each)]

    def get(self, ref: Ref) -> HubObject:
        """The object, or a placeholder that says that it is forbidden or absent."""
        if self.excludes(ref.key.namespace):
            return HubObject.forbidden(ref, f"{ref} is in a namespace that this console leaves out")
        if not self.may_read(CUSTOM_KINDS[ref.kind], ref.key.namespace):
            return HubObject.forbidden(ref)
        if not (item := self._store.get(ref)):
            return HubObject.absent(ref)
        is_narrowed = ref.kind == TARGET_CLUSTER.name and not self.may_read(HELM_RELEASE)
        return self._narrow(item) if is_narrowed else item

    def whole(self, ref: Ref) -> HubObject:
        """Like `get`, with all of the status. It is too slow for a list."""
        item = self.get(ref)
        return self._store.whole(item) if item.kind == HELM_RELEASE and not item.unread else item

    def children(self, release_set: Ref) -> Sequence[HubObject]:
        is_readable = self.may_read(HELM_RELEASE, release_set.key.namespace)
        return self._store.releases_of(release_set) if is_readable else []

    def on_cluster(self, name: str) -> Sequence[HubObject]:
        """The releases of a cluster."""
        releases = self._store.releases_of(Ref(TARGET_CLUSTER.name, Key("", name)))
        return [each for each in releases if self.may_read(HELM_RELEASE, each.meta.key.namespace)]

    async def remembered(self, key: Hashable, work_out: Callable[[], Awaitable[T]]) -> T:
        """The result of `work_out`, which users with equal rights share until the next change."""
        memo = self._store.memo(self._rights.readable)
        result = memo[key] = memo.pop(key) if key in memo else await work_out()
        if len(memo) > _MOST_REMEMBERED:
            del memo[next(iter(memo))]
        return cast(T, result)

    async def look_up(self, refs: Collection[Ref]) -> Sequence[HubObject]:
        return [self.get(ref) for ref in refs]

    async def children_of(self, release_set: HubObject) -> Sequence[HubObject]:
        return self.children(release_set.ref)

    def _narrow(self, cluster: HubObject) -> HubObject:
        return self._store.narrowed(cluster, self._rights.readable)
