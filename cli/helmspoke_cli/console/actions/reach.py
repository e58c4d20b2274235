"""Says which clusters an action reaches, and how many, as far as the user may read that."""

from collections.abc import Iterable, Iterator

from pydantic import ValidationError

from helmspoke_cli.console.actions.question import Point
from helmspoke_cli.console.fleet.view import View
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER
from helmspoke_core.api.release_set import LAST_WAVE, ClusterSelector, Rollout
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.sources import sources_used

_NAMED = 6


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clusters(names: Iterable[str], total: int | None = None) -> str:
    """A phrase such as `2 clusters: east, west`. There may be a `total` beyond the names."""
    known = sorted(set(names))
    total = len(known) if total is None else total
    if not (named := known[: min(total, _NAMED)]):
        return counted(total, "cluster")
    more = f" and {total - len(named):,} more" if total > len(named) else ""
    return f"{counted(total, 'cluster')}: {', '.join(named)}{more}"


def reach_of(item: HubObject, view: View) -> str:
    if item.kind == HELM_RELEASE:
        return clusters([item.cluster])
    if item.kind == HELM_RELEASE_SET:
        members = (child.cluster for child in _members(item, view))
        return clusters(members, item.status.get("clusters"))
    visible = "" if view.may_read(HELM_RELEASE) else " that you may read"
    if item.kind == TARGET_CLUSTER:
        releases = counted(len(view.on_cluster(item.meta.key.name)), "release")
        return f"{releases}{visible}, on this cluster"
    users = [each for each in view.objects(HELM_RELEASE) if item.ref in sources_used(each)]
    places = f", on {clusters(each.cluster for each in users)}" if users else ""
    return f"{counted(len(users), 'release')}{visible}{places}"


def reach_of_wave(item: HubObject, wave: str, total: int, view: View) -> str:
    """Labels decide who is in a wave, so only a user who may read clusters gets their names.

    They are left out if they are not as many as the hub has counted.
    """
    try:
        selector = ClusterSelector.model_validate(item.spec.get("clusterSelector", {}))
        rollout = Rollout.model_validate(item.spec.get("rollout", {}))
    except ValidationError:
        return clusters((), total)
    waves = [*(each.name for each in rollout.waves), LAST_WAVE]
    members = (e.meta for e in view.objects(TARGET_CLUSTER) if selector.matches(e.meta.labels))
    names = [each.key.name for each in members if waves[rollout.wave_of(each.labels)] == wave]
    return clusters(names if len(names) == total else (), total)


def offline_note(item: HubObject) -> Iterator[Point]:
    """That a request can't reach some of its clusters now."""
    if item.kind == HELM_RELEASE and item.ready.reason == Reason.CLUSTER_OFFLINE:
        yield Point(f"Cluster {item.cluster} is offline, so this takes effect when it is back.")
    elif item.kind == HELM_RELEASE_SET and (offline := item.status.get("offline")):
        yield Point(f"This reaches {counted(offline, 'offline cluster')} only later.")


def _members(release_set: HubObject, view: View) -> Iterator[HubObject]:
    orphans = release_set.status.get("orphans", ())
    return (child for child in view.children(release_set.ref) if child.cluster not in orphans)
