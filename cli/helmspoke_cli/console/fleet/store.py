"""The hub's objects in memory, for all users together. Pages read it through a `View`."""

import bisect
import hashlib
import logging
import secrets
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from typing import Any

from pydantic import ValidationError

from helmspoke_cli.console.fleet import withholding
from helmspoke_cli.console.fleet.coverage import Coverage, Scope
from helmspoke_cli.console.fleet.glance import glance_at, text_of, uses_of
from helmspoke_cli.console.fleet.summary import compact, pack, summary_of, unpack
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, TARGET_CLUSTER, Key, Kind, Ref
from helmspoke_core.fleet.objects import HubObject

log = logging.getLogger(__name__)

_KEY, _NAMESPACE = attrgetter("meta.key"), attrgetter("meta.key.namespace")
_FACTS = attrgetter("ref", "parent", "cause", "health", "waiting_for", "dependencies")
_MOST_MENTIONED = 1000
_MOST_MEMOS = 32
_MOST_NARROWINGS = 4


@dataclass(slots=True)
class _Entry:
    item: HubObject
    packed: bytes
    narrowings: dict[frozenset[str], HubObject] | None = None
    """For a cluster: how it looks to the users who see only these of the namespaces it names."""


class Store:
    """The newest version of each object, and whether that can be trusted."""

    def __init__(self) -> None:
        self.loading = False
        """The first list is not complete yet."""
        self.outage: str | None = None
        """Why the objects may be out of date. None: they are live."""
        self.coverage = Coverage()
        self._entries: dict[Ref, _Entry] = {}
        self._indexes: dict[str | Ref, list[HubObject]] = defaultdict(list)
        """By kind, by parent and by cluster. Each is in the order of namespace and name."""
        self._held: Counter[Scope] = Counter()
        self._mentioned: Counter[Scope] = Counter()
        self._scopes: frozenset[Scope] | None = None
        self._changes: Counter[Scope] = Counter()
        self._memos: dict[frozenset[Scope], dict[Hashable, Any]] = {}
        self._secret = secrets.token_bytes()

    def put(self, kind: Kind, body: Json) -> None:
        """Add or replace an object. One that is the same as before counts as no change."""
        body = withholding.without_secrets(kind, body)
        packed, old = pack(body), self._entries.get(Ref(kind.name, Key.of(body)))
        if old and old.packed == packed:
            return
        try:
            item = _prepared(kind, body)
        except ValidationError:  # One odd status must not take every page down.
            log.warning("the status of %s %s can't be read", kind.name, Key.of(body))
            item = _prepared(kind, body := body | {"status": {}})
            packed = pack(body)
        if old:
            self._unindex(old.item)
        self._entries[item.ref] = _Entry(item, packed)
        self._index(item)
        if not old or _mentions(old.item) != _mentions(item):
            self._scopes = None
        self._note(_affected(old.item, item) if old else _affected(item, None))

    def remove(self, ref: Ref) -> None:
        if old := self._entries.pop(ref, None):
            self._unindex(old.item)
            self._scopes = None
            self._note(_affected(old.item, None))

    def get(self, ref: Ref) -> HubObject | None:
        entry = self._entries.get(ref)
        return entry.item if entry else None

    def whole(self, item: HubObject) -> HubObject:
        """A stored object with all that its summary leaves out."""
        return HubObject(item.kind, unpack(self._entries[item.ref].packed))

    def narrowed(self, cluster: HubObject, readable: frozenset[Scope]) -> HubObject:
        """A stored cluster, without the namespaces whose releases are not `readable`."""
        entry, named = self._entries[cluster.ref], withholding.namespaces_named(cluster.body)
        seen = frozenset(each for each in named if (HELM_RELEASE.name, each) in readable)
        known = entry.narrowings = entry.narrowings or {}
        if seen not in known:
            if len(known) >= _MOST_NARROWINGS:
                del known[next(iter(known))]
            body = withholding.narrowed(cluster.body, seen.__contains__)
            known[seen] = HubObject(TARGET_CLUSTER, body)
        return known[seen]

    def of_kind(self, kind: Kind, namespace: str = "") -> list[HubObject]:
        items = self._indexes[kind.name]
        if not namespace:
            return items.copy()
        start = bisect.bisect_left(items, namespace, key=_NAMESPACE)
        return items[start : bisect.bisect_right(items, namespace, start, key=_NAMESPACE)]

    def releases_of(self, set_or_cluster: Ref) -> list[HubObject]:
        return list(self._indexes.get(set_or_cluster, ()))

    @property
    def held(self) -> Iterable[Scope]:
        """The scopes that have an object."""
        return self._held.keys()

    @property
    def scopes(self) -> frozenset[Scope]:
        """Those that have an object, and those that an object refers to."""
        if self._scopes is None:
            self._scopes = frozenset((*self._held, *islice(self._mentioned, _MOST_MENTIONED)))
        return self._scopes

    def memo(self, readable: frozenset[Scope]) -> dict[Hashable, Any]:
        """A place for results, which is dropped as soon as anything `readable` changes."""
        if readable not in self._memos and len(self._memos) >= _MOST_MEMOS:
            del self._memos[next(iter(self._memos))]
        return self._memos.setdefault(readable, {})

    def stamp(self, readable: frozenset[Scope], *more: object) -> str:
        """A text that changes with `more` and with what is `readable`, and reveals nothing."""
        counts = frozenset((scope, self._changes[scope]) for scope in readable)
        state = hash((counts, *more)).to_bytes(8, signed=True)
        return hashlib.blake2b(state, key=self._secret, digest_size=8).hexdigest()

    def _note(self, scopes: set[Scope]) -> None:
        self._changes.update(scopes)
        self._memos = {key: memo for key, memo in self._memos.items() if key.isdisjoint(scopes)}

    def _index(self, item: HubObject) -> None:
        for name in _index_names(item):
            bisect.insort(self._indexes[name], item, key=_KEY)
        self._held[_scope(item.ref)] += 1
        self._mentioned.update(_mentions(item))

    def _unindex(self, item: HubObject) -> None:
        for name in _index_names(item):
            items = self._indexes[name]
            del items[bisect.bisect_left(items, item.meta.key, key=_KEY)]
            if not items:
                del self._indexes[name]
        _discount(self._held, [_scope(item.ref)])
        _discount(self._mentioned, _mentions(item))


def _prepared(kind: Kind, body: Json) -> HubObject:
    """The object to keep, with its facts worked out now and not during a request."""
    item = HubObject(kind, summary_of(body) if kind == HELM_RELEASE else compact(body))
    for work_out in (_FACTS, glance_at, text_of):
        work_out(item)
    return item


def _index_names(item: HubObject) -> Iterator[str | Ref]:
    yield item.kind.name
    if item.kind == HELM_RELEASE:
        yield from filter(None, (item.cluster_ref, item.parent))


def _scope(ref: Ref) -> Scope:
    return ref.kind, ref.key.namespace


def _mentions(item: HubObject) -> set[Scope]:
    """The scopes of other namespaces that an object refers to."""
    if item.kind == TARGET_CLUSTER:
        return {(HELM_RELEASE.name, each) for each in withholding.namespaces_named(item.body)}
    refs, own = (*item.dependencies, *uses_of(item)), item.meta.key.namespace
    return {_scope(r) for r in refs if r.key.namespace != own and "$" not in r.key.namespace}


def _affected(item: HubObject, newer: HubObject | None) -> set[Scope]:
    """The scopes whose readers can see that `item` has become `newer`, or has come or gone."""
    kind, namespace = _scope(item.ref)
    if item.kind != TARGET_CLUSTER or newer is None:
        return {(kind, namespace), (kind, "")}
    before, after = (withholding.narrowed(each.body, lambda _: False) for each in (item, newer))
    if before != after or item.spec != newer.spec:
        return {(kind, "")}
    orphans = set(withholding.orphans_of(item.body)) ^ set(withholding.orphans_of(newer.body))
    return {(HELM_RELEASE.name, each) for each in ("", *map(withholding.namespace_of, orphans))}


def _discount(counts: Counter[Scope], scopes: Iterable[Scope]) -> None:
    for scope in scopes:
        counts[scope] -= 1
        if not counts[scope]:
            del counts[scope]
