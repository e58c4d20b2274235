"""Selects a set's members, assigns each to a wave, and renders each member's release."""

from dataclasses import dataclass

from helmspoke_core.api.kinds import TARGET_CLUSTER, Key
from helmspoke_core.api.release_set import SetSpec
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.installation.enrolment import enrolment_key
from helmspoke_helm.set_template.variables import ClusterVariables
from helmspoke_hub import access
from helmspoke_hub.set_revisions.model import Blueprint
from helmspoke_hub.sets.template.render import Rendered, render
from helmspoke_hub.state.objects import Cluster, Release, ReleaseSet, child_key
from helmspoke_hub.state.tracker import Derived
from helmspoke_hub.state.view import HubView


@dataclass(frozen=True, slots=True)
class Member:
    """A cluster that a set selects, and the index of its wave."""

    name: str
    wave: int
    cluster: Cluster
    enrolled: bool = True

    def is_suspended(self, child: Release | None) -> bool:
        """Whether the cluster is suspended, or its child is."""
        cluster_spec, child_spec = self.cluster.parsed, child and child.parsed
        return getattr(cluster_spec, "suspend", False) or getattr(child_spec, "suspend", False)


_MEMBERS = Derived[Key, tuple[Member, ...]]("members")
_RENDERED = Derived[tuple[Key, str, str], Rendered | Fault]("rendered, by set, blueprint, cluster")


def members_of(view: HubView, parent: ReleaseSet) -> tuple[Member, ...]:
    """A set's members, in the order of the rollout: by wave, then by name."""
    return view.cached(_MEMBERS, parent.key, lambda: _select(view, parent))


def _select(view: HubView, parent: ReleaseSet) -> tuple[Member, ...]:
    view.subscribe_to(parent)
    wave_of, enrolment = parent.spec.rollout.wave_of, enrolment_key(view.settings.name)
    members = [
        Member(
            cluster.key.name,
            wave_of(cluster.meta.labels),
            cluster,
            enrolment in cluster.meta.annotations,
        )
        for cluster in view.all(TARGET_CLUSTER)
        if is_selected(parent.spec, cluster)
    ]
    return tuple(sorted(members, key=lambda member: (member.wave, member.name)))


def is_selected(spec: SetSpec, cluster: Cluster) -> bool:
    retired = cluster.meta.deleting or getattr(cluster.parsed, "cordoned", False)
    return spec.cluster_selector.matches(cluster.meta.labels) and not retired


def rendered_for(
    view: HubView, parent: ReleaseSet, blueprint: Blueprint, cluster: str
) -> Rendered | Fault:
    """The cluster's release, or why the set may not write one."""

    def attempt() -> Rendered | Fault:
        try:
            return _render(view, parent.key, blueprint, cluster)
        except Fault as fault:
            return fault.with_traceback(None)

    return view.cached(_RENDERED, (parent.key, blueprint.digest, cluster), attempt)


def _render(view: HubView, set_key: Key, blueprint: Blueprint, name: str) -> Rendered:
    cluster = view.cluster(name)
    assert cluster
    # Check access first, because a child would show the cluster's vars to the namespace.
    access.entry_for(set_key.namespace, name, cluster.spec)
    key = child_key(set_key, name)
    if view.is_name_taken(key, set_key):
        raise Fault(
            Reason.NAME_TAKEN,
            f"HelmRelease {key} exists, and is not this set's child for {name}: delete it, or "
            "give the set another name",
        )
    return render(
        blueprint, set_key, ClusterVariables(name, cluster.meta.labels, cluster.spec.vars)
    )
