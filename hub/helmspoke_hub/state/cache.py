"""Everything that the hub's decisions read, with each read tracked."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from helmspoke_core.api.base import Json, Model
from helmspoke_core.api.cluster import ClusterSpec
from helmspoke_core.api.kinds import (
    HELM_RELEASE,
    HELM_RELEASE_SET,
    SOURCE_KINDS,
    TARGET_CLUSTER,
    Key,
    Kind,
    Meta,
    Ref,
)
from helmspoke_core.api.names import RELEASE_LABEL, SET, child_name
from helmspoke_core.api.release import ReleaseSpec, ReleaseTemplateSpec, SourceKey
from helmspoke_core.api.release_set import SetSpec
from helmspoke_core.api.sources import SOURCE_SPECS, SourceSpec
from helmspoke_core.kube.cache import Cache, Resource
from helmspoke_core.kube.client import Kube
from helmspoke_hub import access
from helmspoke_hub.settings import HubSettings
from helmspoke_hub.state.agents import Links
from helmspoke_hub.state.data_cache import Referenced
from helmspoke_hub.state.set_facts import Board
from helmspoke_hub.state.tracker import Tracker

Release = Resource[ReleaseSpec]
ReleaseSet = Resource[SetSpec]
Cluster = Resource[ClusterSpec]


def dependencies_of(spec: ReleaseTemplateSpec, namespace: str) -> list[Ref]:
    """What `dependsOn` names, and the releases whose outputs are read."""
    named = [Ref(d.kind, d.key(namespace)) for d in spec.depends_on]
    read = [Ref(v.kind, v.key(namespace)) for v in spec.values_from if v.kind == "HelmRelease"]
    return list(dict.fromkeys(named + read))


def parent_of(release: Release | None) -> Key | None:
    """The set that a release is a child of: it has that set's label, and the name that it gives."""
    name = release and release.meta.labels.get(SET)
    if release and name and release.key.name == child_name(name, _cluster_in(release, name)):
        return Key(release.key.namespace, name)
    return None


def _cluster_in(child: Release, set_name: str) -> str:
    return getattr(child.parsed, "cluster", child.key.name.removeprefix(f"{set_name}-"))


class World:
    """An object's status is tracked apart from the rest: writing it wakes few readers."""

    def __init__(self, kube: Kube, settings: HubSettings, digest_key: bytes) -> None:
        self.kube = kube
        self.settings = settings
        self._digest_key = digest_key
        self.tracker = Tracker(unused=lambda node: self.referenced.drop(node))
        self.referenced: Referenced = Referenced(kube, self.tracker, settings.watch_namespaces)
        self.links = Links(
            self.tracker,
            exists=lambda name: self.cluster(name) is not None,
            cluster_of=self.cluster_of,
            silence_seconds=settings.offline_after.total_seconds(),
        )
        self.board = Board(self.tracker)
        self._children: dict[Key, dict[str, Key]] = {}
        self._listeners: dict[str, list[Callable[[Key], None]]] = defaultdict(list)
        self._dependents: dict[Ref, set[Key]] = defaultdict(set)
        models: dict[Kind, type[Model]] = {
            HELM_RELEASE: ReleaseSpec,
            HELM_RELEASE_SET: SetSpec,
            TARGET_CLUSTER: ClusterSpec,
            **{SOURCE_KINDS[name]: model for name, model in SOURCE_SPECS.items()},
        }
        self._caches: dict[str, Cache[Any]] = {
            kind.name: Cache(kube, kind, model, self._changed, settings.watch_namespaces)
            for kind, model in models.items()
        }

    @property
    def digest_key(self) -> bytes:
        self.tracker.read("digest key")
        return self._digest_key

    def use_digest_key(self, key: bytes) -> None:
        self._digest_key = key
        self.tracker.changed("digest key")

    def release(self, key: Key) -> Release | None:
        return self._get(HELM_RELEASE.name, key)

    def cluster_of(self, key: Key) -> str | None:
        """A release's cluster. It can't change, so an edit doesn't wake the reader."""
        self.tracker.read(("existence", key))
        release = self._caches[HELM_RELEASE.name].get(key)
        return release.parsed.cluster if release and not isinstance(release.parsed, str) else None

    def cluster(self, name: str) -> Cluster | None:
        return self._get(TARGET_CLUSTER.name, Key("", name))

    def clusters(self) -> list[Cluster]:
        self.tracker.read(("any", TARGET_CLUSTER.name))
        return self.all(TARGET_CLUSTER)

    def release_set(self, key: Key) -> ReleaseSet | None:
        return self._get(HELM_RELEASE_SET.name, key)

    def children(self, set_key: Key) -> dict[str, Key]:
        """A set's releases, by cluster."""
        self.tracker.read(("children", set_key))
        return self._children.get(set_key, {})

    def set_of(self, ref: Ref) -> Key | None:
        """The set that `ref` is a child of. An edit to the child doesn't wake the reader."""
        if ref.kind != HELM_RELEASE.name:
            return None
        self.tracker.read(("parent", ref.key))
        return parent_of(self._caches[ref.kind].get(ref.key))

    def is_taken(self, key: Key, set_key: Key) -> bool:
        """Whether there is a release of this name that is not the set's child."""
        self.tracker.read(("existence", key))
        parent = self.set_of(Ref(HELM_RELEASE.name, key))
        return parent != set_key and self._caches[HELM_RELEASE.name].get(key) is not None

    def source(self, source: SourceKey) -> Resource[SourceSpec] | None:
        return self._get(*source)

    def all(self, kind: Kind) -> list[Resource[Any]]:
        """Every object of a kind. This read is not tracked, so it is not for decisions."""
        return list(self._caches[kind.name])

    def status(self, resource: Resource[Any]) -> Json:
        self.tracker.read(("status", resource.kind.name, resource.key))
        latest = self._caches[resource.kind.name].get(resource.key)
        return (latest or resource).status

    def dependents(self, ref: Ref) -> list[Key]:
        """The releases that depend on `ref` directly, and so hold up its deletion.

        One of another namespace counts once it is installed. A tenant's counts only if `ref` is
        shared with it, or any tenant could keep any release from being deleted.
        """
        self.tracker.read(("dependents", ref))
        dependency = self._get(*ref)
        releases = filter(None, map(self.release, sorted(self._dependents.get(ref, ()))))

        def counts(release: Release) -> bool:
            if (namespace := release.key.namespace) == ref.key.namespace:
                return True
            invited = dependency is not None and access.may_read(dependency.meta, namespace)
            confined = access.is_confined(namespace, self.cluster(release.spec.cluster))
            return "history" in self.status(release) and (invited or not confined)

        return [release.key for release in releases if counts(release)]

    def is_read_by_name(self, kind: str, meta: Meta) -> bool:
        """Whether any release that may read this ConfigMap or Secret on the hub names it."""
        readers = self._dependents.get(Ref(kind, meta.key), ())
        return any(access.may_read(meta, reader.namespace) for reader in readers)

    def is_ours(self, meta: Meta) -> bool:
        """Whether a release or set belongs to this installation."""
        return meta.labels.get(RELEASE_LABEL, "") in (self.settings.watch_release_labels or [""])

    def on_change(self, kind: Kind, listener: Callable[[Key], None]) -> None:
        """Tell `listener` of each object that comes, goes, or changes other than in status."""
        self._listeners[kind.name].append(listener)

    def written(self, kind: Kind, body: Json) -> None:
        self._caches[kind.name].written(body)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.referenced.run())
            for cache in self._caches.values():
                tasks.create_task(cache.run())

    async def synced(self) -> None:
        for cache in self._caches.values():
            await cache.synced()

    def _get(self, kind: str, key: Key) -> Resource[Any] | None:
        self.tracker.read(("object", kind, key))
        return self._caches[kind].get(key)

    def _changed(self, old: Resource[Any] | None, new: Resource[Any] | None) -> None:
        resource = new or old
        assert resource
        kind, key = resource.kind.name, resource.key
        self.tracker.changed(("status", kind, key))
        if (
            old
            and new
            and replace(old.meta, resource_version=new.meta.resource_version) == new.meta
        ):
            return
        self.tracker.changed(("object", kind, key))
        self.tracker.changed(("any", kind))
        if resource.kind == HELM_RELEASE:
            self._index_child(key, old, new)
            self._index(key, _dependencies(old), _dependencies(new))
            if not (old and new and old.meta.uid == new.meta.uid):
                self.tracker.changed(("existence", key))
        for listener in self._listeners[kind]:
            listener(key)

    def _index_child(self, key: Key, old: Release | None, new: Release | None) -> None:
        before, after = parent_of(old), parent_of(new)
        if before == after:
            return
        if old and before:
            self._children[before].pop(_cluster_in(old, before.name), None)
            if not self._children[before]:
                del self._children[before]
        if new and after:
            self._children.setdefault(after, {})[_cluster_in(new, after.name)] = key
        for node in (("parent", key), ("children", before), ("children", after)):
            self.tracker.changed(node)

    def _index(self, key: Key, before: set[Ref], after: set[Ref]) -> None:
        for ref in before ^ after:
            self._dependents[ref] ^= {key}
            if not self._dependents[ref]:
                del self._dependents[ref]
            self.tracker.changed(("dependents", ref))


def _dependencies(release: Release | None) -> set[Ref]:
    if release is None or isinstance(release.parsed, str):
        return set()
    spec, namespace = release.parsed, release.key.namespace
    read = {Ref(entry.kind, entry.key(namespace)) for entry in spec.values_from if entry.on_hub}
    return read.union(dependencies_of(spec, namespace))
