"""The clusters that a set selects, each with its wave, and what a blueprint makes for them."""

from dataclasses import dataclass

from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release_set import SetSpec
from helmspoke_core.faults import Fault, Reason
from helmspoke_hub import access
from helmspoke_hub.set_revisions.model import Blueprint
from helmspoke_hub.sets.rollout.child_state import Child, child_key
from helmspoke_hub.sets.template.render import Rendered, render
from helmspoke_hub.sets.template.variables import Facts
from helmspoke_hub.state.cache import Cluster, ReleaseSet, World


@dataclass(frozen=True, slots=True)
class Seat:
    """A selected cluster."""

    name: str
    wave: int
    cluster: Cluster

    def suspends(self, child: Child) -> bool:
        specs = (self.cluster.parsed, child.release and child.release.parsed)
        return any(getattr(spec, "suspend", False) for spec in specs)


def seats_of(world: World, set_key: Key) -> tuple[Seat, ...]:
    """In the order of the rollout: by wave, then by name."""
    return world.tracker.cached(("seats", set_key), lambda: _seats(world, set_key))


def _seats(world: World, set_key: Key) -> tuple[Seat, ...]:
    parent = world.release_set(set_key)
    assert parent
    seats = [
        Seat(cluster.key.name, _wave_of(parent.spec, cluster), cluster)
        for cluster in world.clusters()
        if parent.spec.cluster_selector.matches(cluster.meta.labels) and not cluster.meta.deleting
    ]
    return tuple(sorted(seats, key=lambda seat: (seat.wave, seat.name)))


def _wave_of(spec: SetSpec, cluster: Cluster) -> int:
    waves, labels = spec.rollout.waves, cluster.meta.labels
    matching = (index for index, wave in enumerate(waves) if wave.cluster_selector.matches(labels))
    return next(matching, len(waves))


def rendered_for(
    world: World, parent: ReleaseSet, blueprint: Blueprint, cluster: str
) -> Rendered | Fault:
    """The cluster's release, or why the set may not write one."""

    def attempt() -> Rendered | Fault:
        try:
            return _render(world, parent.key, blueprint, cluster)
        except Fault as fault:
            return fault.with_traceback(None)

    return world.tracker.cached(("rendered", parent.key, blueprint.digest, cluster), attempt)


def _render(world: World, set_key: Key, blueprint: Blueprint, name: str) -> Rendered:
    cluster = world.cluster(name)
    assert cluster
    # Before anything is rendered, as a child would show the cluster's vars to the namespace.
    access.entry_for(set_key.namespace, name, cluster.spec)
    key = child_key(set_key, name)
    if world.is_taken(key, set_key):
        raise Fault(
            Reason.NAME_TAKEN,
            f"HelmRelease {key} exists, and is not this set's child for {name}: delete it, or "
            "give the set another name",
        )
    return render(blueprint, set_key, Facts(name, cluster.meta.labels, cluster.spec.vars))
