"""The hub's copy of its custom resources, with their indexes.

A change to an object is announced under several topics, from wide to narrow. A reader that uses a
narrow topic is woken less often. Above all, writing a status wakes only those who read status.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from helmspoke_core.api.alert import AlertSpec
from helmspoke_core.api.approval import ApprovalSpec
from helmspoke_core.api.base import Model
from helmspoke_core.api.cluster import ClusterSpec
from helmspoke_core.api.kinds import (
    ALERT,
    APPROVAL,
    HELM_RELEASE,
    HELM_RELEASE_SET,
    PROVIDER,
    RECEIVER,
    SOURCE_KINDS,
    TARGET_CLUSTER,
    Key,
    Kind,
    Ref,
)
from helmspoke_core.api.names import child_name
from helmspoke_core.api.provider import ProviderSpec
from helmspoke_core.api.receiver import ReceiverSpec
from helmspoke_core.api.references import Membership, dependencies_of, membership_of
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.api.release_set import SetSpec
from helmspoke_core.api.sources import SOURCE_SPECS
from helmspoke_core.kube.cache import Cache, Resource
from helmspoke_core.kube.client import Kube
from helmspoke_hub.state.packed import pack_release
from helmspoke_hub.state.tracker import Input, Tracker

Release = Resource[ReleaseSpec]
ReleaseSet = Resource[SetSpec]
Cluster = Resource[ClusterSpec]
Approval = Resource[ApprovalSpec]

SPEC_MODELS: dict[Kind, type[Model]] = {
    HELM_RELEASE: ReleaseSpec,
    HELM_RELEASE_SET: SetSpec,
    TARGET_CLUSTER: ClusterSpec,
    APPROVAL: ApprovalSpec,
    RECEIVER: ReceiverSpec,
    PROVIDER: ProviderSpec,
    ALERT: AlertSpec,
    **{SOURCE_KINDS[name]: model for name, model in SOURCE_SPECS.items()},
}
"""The kinds that are stored, each with the model of its spec."""

# These two have a topic for each kind, so that a read doesn't have to allocate a `Ref`.
STATUS = {kind.name: Input[Key](f"{kind.name} status") for kind in SPEC_MODELS}
"""Changes on every change to the object."""
OBJECT = {kind.name: Input[Key](kind.name) for kind in SPEC_MODELS}
"""Changes on every change to the object, except one to its status or to a release's finalizers."""
ANY_OF_KIND = Input[str]("any object of a kind")
"""Changes when `OBJECT` does, for any object of the kind."""
EXISTENCE = Input[Key]("existence")
"""Changes when a release is created or deleted."""
PARENT = Input[Key]("parent")
"""Changes when a release joins or leaves a set."""
CHILDREN = Input[Key]("children")
"""Changes when a set gains or loses a child."""
DEPENDENTS = Input[Ref]("dependents")
"""Changes when a release starts or stops referring to the object."""
APPROVALS = Input[Ref]("approvals")
"""Changes when `OBJECT` does, for any approval of the set or release."""


def new_cache(
    kube: Kube,
    kind: Kind,
    changed: Callable[[Resource[Any] | None, Resource[Any] | None], None],
    namespaces: tuple[str, ...],
) -> Cache[Any]:
    form: Callable[..., Resource[Any]] = pack_release if kind == HELM_RELEASE else Resource
    return Cache(kube, kind, SPEC_MODELS[kind], changed, namespaces, form)


def parent_of(release: Release | None) -> Key | None:
    """The set that a release is a child of."""
    membership = _membership(release)
    return membership.set_key if membership else None


def child_key(set_key: Key, cluster: str) -> Key:
    return Key(set_key.namespace, child_name(set_key.name, cluster))


class ObjectStore:
    """The objects and their indexes. It does no I/O: watches fill it, and `HubView` reads it."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._listeners: dict[str, list[Callable[[Key], None]]] = defaultdict(list)
        self._status_listeners: dict[str, list[Callable[[Resource[Any]], None]]] = {}
        self.by_kind: dict[str, dict[Key, Resource[Any]]] = {kind.name: {} for kind in SPEC_MODELS}
        self.children: dict[Key, dict[str, Key]] = {}
        """The children of each set, by cluster."""
        self.dependents: dict[Ref, set[Key]] = {}
        """The releases that depend on each object, or that read values from it on the hub."""
        self.approvals: dict[Ref, dict[str, Approval]] = {}
        """The approvals of each set and each release, by name."""

    def copy(self) -> "ObjectStore":
        """A store with the same objects. A change to it reaches no reader or listener."""
        copy = ObjectStore(Tracker())
        copy.by_kind = {kind: dict(objects) for kind, objects in self.by_kind.items()}
        copy.children = {key: dict(children) for key, children in self.children.items()}
        copy.dependents = {ref: set(keys) for ref, keys in self.dependents.items()}
        copy.approvals = {ref: dict(approvals) for ref, approvals in self.approvals.items()}
        return copy

    def on_change(self, kind: Kind, listener: Callable[[Key], None]) -> None:
        """Call `listener` when an object is created, deleted, or changed other than in status."""
        self._listeners[kind.name].append(listener)

    def on_status(self, kind: Kind, listener: Callable[[Resource[Any]], None]) -> None:
        """Call `listener` with each new version of an object, also if only its status is new."""
        self._status_listeners.setdefault(kind.name, []).append(listener)

    def update(self, old: Resource[Any] | None, new: Resource[Any] | None) -> None:
        """Replace `old` by `new`. `old` is None for a creation, and `new` is for a deletion."""
        resource = new or old
        assert resource
        kind, key = resource.kind.name, resource.key
        if new:
            self.by_kind[kind][key] = new
            for status_listener in self._status_listeners.get(kind, ()):
                status_listener(new)
        else:
            del self.by_kind[kind][key]
        self._tracker.changed(STATUS[kind], key)
        if old and new and _differs_only_in_status(old, new):
            return
        if not (old and new and _differs_only_in_finalizers(old, new)):
            self._announce_edit(resource, old, new)
        for listener in self._listeners[kind]:
            listener(key)

    def _announce_edit(
        self, resource: Resource[Any], old: Resource[Any] | None, new: Resource[Any] | None
    ) -> None:
        kind, key = resource.kind.name, resource.key
        self._tracker.changed(OBJECT[kind], key)
        self._tracker.changed(ANY_OF_KIND, kind)
        if resource.kind == HELM_RELEASE:
            self._index_parent(key, old, new)
            self._index_references(key, _references(old), _references(new))
            if not (old and new and old.meta.uid == new.meta.uid):
                self._tracker.changed(EXISTENCE, key)
        elif resource.kind == APPROVAL:
            self._index_approval(old, new)

    def _index_parent(self, key: Key, old: Release | None, new: Release | None) -> None:
        before, after = _membership(old), _membership(new)
        if before == after:
            return
        self._tracker.changed(PARENT, key)
        if before:
            self.children[before.set_key].pop(before.cluster, None)
            if not self.children[before.set_key]:
                del self.children[before.set_key]
            self._tracker.changed(CHILDREN, before.set_key)
        if after:
            self.children.setdefault(after.set_key, {})[after.cluster] = key
            self._tracker.changed(CHILDREN, after.set_key)

    def _index_approval(self, old: Approval | None, new: Approval | None) -> None:
        if old and (subject := _subject(old)):
            del self.approvals[subject][old.key.name]
            if not self.approvals[subject]:
                del self.approvals[subject]
            self._tracker.changed(APPROVALS, subject)
        if new and (subject := _subject(new)):
            self.approvals.setdefault(subject, {})[new.key.name] = new
            self._tracker.changed(APPROVALS, subject)

    def _index_references(self, key: Key, before: set[Ref], after: set[Ref]) -> None:
        for ref in before ^ after:
            dependents = self.dependents.setdefault(ref, set())
            dependents ^= {key}
            if not dependents:
                del self.dependents[ref]
            self._tracker.changed(DEPENDENTS, ref)


def _differs_only_in_status(old: Resource[Any], new: Resource[Any]) -> bool:
    """An edit to the spec raises the generation, so it is enough to compare the metadata."""
    return replace(old.meta, resource_version=new.meta.resource_version) == new.meta


def _differs_only_in_finalizers(old: Resource[Any], new: Resource[Any]) -> bool:
    """Only the controller of releases reads a release's finalizers, and no decision does."""
    version, finalizers = new.meta.resource_version, new.meta.finalizers
    same = replace(old.meta, resource_version=version, finalizers=finalizers) == new.meta
    return same and new.kind == HELM_RELEASE


def _subject(approval: Approval) -> Ref | None:
    spec, namespace = approval.parsed, approval.key.namespace
    if isinstance(spec, str):
        return None
    if spec.set:
        return Ref(HELM_RELEASE_SET.name, Key(namespace, spec.set))
    return Ref(HELM_RELEASE.name, Key(namespace, spec.release)) if spec.release else None


def _membership(release: Release | None) -> Membership | None:
    if release is None:
        return None
    return membership_of(release.meta, getattr(release.parsed, "cluster", None))


def _references(release: Release | None) -> set[Ref]:
    if release is None or isinstance(release.parsed, str):
        return set()
    spec, namespace = release.parsed, release.key.namespace
    read = {Ref(entry.kind, entry.key(namespace)) for entry in spec.values_from if entry.on_hub}
    return read.union(dependencies_of(spec, namespace))
