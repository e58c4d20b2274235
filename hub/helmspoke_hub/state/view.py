"""The read-only view of what the hub knows. It is all that deciding code is given.

No read has a side effect: it starts no fetch or watch, and stores nothing. When a controller runs
a decision as a subscriber (tracker.py), each read is recorded, so that a change to what was read
wakes the controller. Any other caller reads the same values and subscribes to nothing.
"""

from collections.abc import Callable, Mapping
from typing import Any, Final

from helmspoke_core.api.kinds import (
    HELM_RELEASE,
    HELM_RELEASE_SET,
    TARGET_CLUSTER,
    Key,
    Kind,
    Meta,
    Ref,
)
from helmspoke_core.api.names import RELEASE_LABEL
from helmspoke_core.api.release import SourceKey
from helmspoke_core.api.sources import SourceSpec
from helmspoke_core.kube.cache import Resource
from helmspoke_hub import access
from helmspoke_hub.settings import HubSettings
from helmspoke_hub.state.agents import AgentView
from helmspoke_hub.state.data_cache import DataObject, DataRef
from helmspoke_hub.state.expressions import Answer, ExpressionKey
from helmspoke_hub.state.objects import (
    ANY_OF_KIND,
    APPROVALS,
    CHILDREN,
    DEPENDENTS,
    EXISTENCE,
    OBJECT,
    PARENT,
    STATUS,
    Approval,
    Cluster,
    ObjectStore,
    Release,
    ReleaseSet,
    parent_of,
)
from helmspoke_hub.state.output_paces import OutputPace
from helmspoke_hub.state.poll_requests import PollRequestsView
from helmspoke_hub.state.set_facts import SetFactsView
from helmspoke_hub.state.tracker import ReadTracker


class HubView:
    """Reads objects, ConfigMaps and Secrets, agents' reports, sets' facts and poll requests.

    What it returns is shared with other readers and is not a copy. Never modify the JSON inside a
    `Resource`.
    """

    def __init__(
        self,
        settings: HubSettings,
        tracker: ReadTracker,
        *,
        objects: ObjectStore,
        data: Callable[[DataRef], DataObject | None],
        agent: Callable[[str], AgentView],
        digest_key: Callable[[], bytes],
        sets: SetFactsView,
        polls: PollRequestsView,
        output_pace: Callable[[Key], OutputPace | None],
        answer: Callable[[ExpressionKey], Answer | None],
    ) -> None:
        self.settings: Final = settings
        self.cached: Final = tracker.cached
        self.data: Final = data
        """Reads a ConfigMap or Secret: see `DataCache.get`."""
        self.agent: Final = agent
        """Reads what is known of a cluster's agent."""
        self.digest_key: Final = digest_key
        self.sets: Final = sets
        self.polls: Final = polls
        self.output_pace: Final = output_pace
        self.answer: Final = answer
        """Reads the last result of an expression: see `Expressions.last_answer`."""
        self._tracker: Final = tracker
        self._objects: Final = objects

    def over(
        self,
        tracker: ReadTracker,
        objects: ObjectStore,
        data: Callable[[DataRef], DataObject | None],
    ) -> "HubView":
        """A view of other objects, ConfigMaps and Secrets, with the same agents and settings."""
        return HubView(
            self.settings,
            tracker,
            objects=objects,
            data=data,
            agent=self.agent,
            digest_key=self.digest_key,
            sets=self.sets,
            polls=self.polls,
            output_pace=self.output_pace,
            answer=self.answer,
        )

    def subscribe_to(self, resource: Resource[Any]) -> None:
        """Wake the running decision when `resource` changes other than in status.

        A decision needs this for an object that was passed to it, and not read through the view.
        """
        self._tracker.read(OBJECT[resource.kind.name], resource.key)

    def subscribe_to_status(self, resource: Resource[Any]) -> None:
        """Wake the running decision when anything in `resource` changes, including its status."""
        self._tracker.read(STATUS[resource.kind.name], resource.key)

    def get(self, kind: str, key: Key) -> Resource[Any] | None:
        """An object of any kind. A change to its status alone doesn't wake the reader."""
        self._tracker.read(OBJECT[kind], key)
        return self._untracked(kind, key)

    def release(self, key: Key) -> Release | None:
        return self.get(HELM_RELEASE.name, key)

    def release_set(self, key: Key) -> ReleaseSet | None:
        return self.get(HELM_RELEASE_SET.name, key)

    def cluster(self, name: str) -> Cluster | None:
        return self.get(TARGET_CLUSTER.name, Key("", name))

    def source(self, source: SourceKey) -> Resource[SourceSpec] | None:
        return self.get(*source)

    def all(self, kind: Kind) -> list[Resource[Any]]:
        """Every object of a kind. A change to any of them, except to status, wakes the reader."""
        self._tracker.read(ANY_OF_KIND, kind.name)
        return list(self._objects.by_kind[kind.name].values())

    def status(self, resource: Resource[Any]) -> Mapping[str, Any]:
        """The object's newest status, which may be newer than `resource.status`."""
        self.subscribe_to_status(resource)
        return (self._untracked(resource.kind.name, resource.key) or resource).status

    def cluster_of(self, key: Key) -> str | None:
        """The name of a release's cluster. It is immutable, so an edit doesn't wake the reader."""
        self._tracker.read(EXISTENCE, key)
        release: Release | None = self._untracked(HELM_RELEASE.name, key)
        return release.parsed.cluster if release and not isinstance(release.parsed, str) else None

    def children(self, set_key: Key) -> Mapping[str, Key]:
        """A set's children, by cluster."""
        self._tracker.read(CHILDREN, set_key)
        return self._objects.children.get(set_key, {})

    def approvals(self, set_key: Key) -> list[Approval]:
        """The approvals that name a set, oldest change first."""
        return self._approvals_of(Ref(HELM_RELEASE_SET.name, set_key))

    def deletion_approvals(self, key: Key) -> list[Approval]:
        """The approvals that name a release, oldest change first."""
        return self._approvals_of(Ref(HELM_RELEASE.name, key))

    def _approvals_of(self, subject: Ref) -> list[Approval]:
        self._tracker.read(APPROVALS, subject)
        found = self._objects.approvals.get(subject, {}).values()
        return sorted(found, key=lambda approval: int(approval.meta.resource_version))

    def set_of(self, ref: Ref) -> Key | None:
        """The set that `ref` is a child of. Other edits to the child don't wake the reader."""
        if ref.kind != HELM_RELEASE.name:
            return None
        self._tracker.read(PARENT, ref.key)
        return parent_of(self._untracked(*ref))

    def is_name_taken(self, key: Key, set_key: Key) -> bool:
        """Whether a release of this name exists and is not the set's child."""
        self._tracker.read(EXISTENCE, key)
        parent = self.set_of(Ref(HELM_RELEASE.name, key))
        return parent != set_key and self._untracked(HELM_RELEASE.name, key) is not None

    def dependents(self, ref: Ref) -> list[Key]:
        """The releases that depend on `ref` directly, and so block its deletion.

        A release of another namespace counts only once it is installed. A tenant's release counts
        only if `ref` is shared with it. Otherwise any tenant could block any deletion.
        """
        self._tracker.read(DEPENDENTS, ref)
        dependency = self.get(*ref)
        releases = filter(None, map(self.release, sorted(self._objects.dependents.get(ref, ()))))

        def counts(release: Release) -> bool:
            if (namespace := release.key.namespace) == ref.key.namespace:
                return True
            shared = dependency is not None and access.may_read(dependency.meta, namespace)
            confined = access.is_confined(namespace, self.cluster(release.spec.cluster))
            return "history" in self.status(release) and (shared or not confined)

        return [release.key for release in releases if counts(release)]

    def referrers(self, ref: Ref) -> list[Release]:
        """The releases that depend on `ref` or read values from it, whatever their rights."""
        self._tracker.read(DEPENDENTS, ref)
        return list(filter(None, map(self.release, self._objects.dependents.get(ref, ()))))

    def is_read_by_name(self, kind: str, meta: Meta) -> bool:
        """Whether a release names this ConfigMap or Secret on the hub, and may read it."""
        self._tracker.read(DEPENDENTS, ref := Ref(kind, meta.key))
        readers = self._objects.dependents.get(ref, ())
        return any(access.may_read(meta, reader.namespace) for reader in readers)

    def is_ours(self, meta: Meta) -> bool:
        """Whether a release or set belongs to this installation."""
        return meta.labels.get(RELEASE_LABEL, "") in (self.settings.watch_release_labels or [""])

    def _untracked(self, kind: str, key: Key) -> Resource[Any] | None:
        return self._objects.by_kind[kind].get(key)
