"""What `helmspoke cluster remove` says before it deletes a TargetCluster that has releases."""

from collections.abc import Sequence

from helmspoke_cli.operate import hub_client
from helmspoke_cli.operate.views.formatting import count
from helmspoke_core.api.kinds import TARGET_CLUSTER, Key
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import Kube, KubeError

_LISTED = 20


async def warning_for(kube: Kube, name: str) -> list[str]:
    """What follows from the removal. Nothing, if the cluster has no releases."""
    if await kube.get(TARGET_CLUSTER, Key("", name)) is None:
        cause = await hub_client.no_such_cluster(kube, name)
        raise UserError(f"TargetCluster {name} does not exist: {cause.partition(': ')[2]}")
    try:
        releases = await hub_client.releases_on(kube, name)
    except KubeError as error:
        if error.status != 403:
            raise
        return [f"You may not list the releases on {name}, so it may have some.", *_follows(name)]
    return [*_listing(name, releases), *_follows(name)] if releases else []


def _listing(name: str, releases: Sequence[HubObject]) -> list[str]:
    lines = [f"TargetCluster {name} has {count(len(releases), 'release')}:"]
    lines += [f"  {release.meta.key}" for release in releases[:_LISTED]]
    return lines + [f"  and {len(releases) - _LISTED} more"] * (len(releases) > _LISTED)


def _follows(name: str) -> list[str]:
    return [
        "They will keep running, and get no more changes. On the hub they will show "
        "ClusterNotFound, and what depends on them will wait.",
        f"To uninstall them first: helmspoke cluster drain {name}",
        f"To let them run, and take them off the hub: helmspoke cluster detach {name}",
    ]
