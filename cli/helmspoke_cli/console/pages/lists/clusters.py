"""The list of clusters, each with the releases on it that the user may see."""

from collections import defaultdict
from dataclasses import dataclass

from aiohttp import web

from helmspoke_cli.console.fleet.glance import glance_at, gravity, tally
from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.fleet.view import View
from helmspoke_cli.console.pages.lists import listing
from helmspoke_cli.console.pages.orphans import orphans_on
from helmspoke_cli.console.web.rendering import render
from helmspoke_cli.console.web.sorting import SortKeys, by_number
from helmspoke_cli.console.web.visit import VISIT
from helmspoke_core.api.kinds import TARGET_CLUSTER
from helmspoke_core.fleet.objects import HubObject


@dataclass(frozen=True, slots=True)
class ClusterRow:
    """A cluster, its versions, and how its releases are."""

    item: HubObject
    agent: str
    kubernetes: str
    orphans: int
    releases: dict[Tone, int]


def _reported(cluster: HubObject, field: str) -> str:
    """What its agents say. It has one agent for each installation of the hub."""
    values = (agent.get(field) for agent in cluster.status.get("agents", ()))
    return ", ".join(dict.fromkeys(filter(None, values)))


def _row(view: View, cluster: HubObject, releases: dict[Tone, int]) -> ClusterRow:
    agent, kubernetes = _reported(cluster, "version"), _reported(cluster, "kubernetesVersion")
    return ClusterRow(cluster, agent, kubernetes, len(orphans_on(view, cluster)), releases)


async def show(request: web.Request) -> web.Response:
    visit = request[VISIT]
    tones: dict[str, list[Tone]] = defaultdict(list)
    for release in map(glance_at, listing.releases_in(visit)):
        tones[release.cluster].append(release.tone)

    def releases_on(cluster: HubObject) -> dict[Tone, int]:
        return tally(tones[cluster.meta.key.name])

    keys: SortKeys[HubObject] = {
        "state": lambda cluster: (listing.by_state(cluster), gravity(releases_on(cluster))),
        "name": listing.by_name,
        "releases": lambda cluster: gravity(releases_on(cluster)),
        "agent": lambda cluster: by_number(_reported(cluster, "version")),
        "kubernetes": lambda cluster: by_number(_reported(cluster, "kubernetesVersion")),
    }
    found = await listing.listing_of(visit, visit.view.objects(TARGET_CLUSTER), keys)
    allowed = listing.may_list(visit, [TARGET_CLUSTER])
    return render(
        request,
        "lists/clusters.html",
        status=200 if allowed else 403,
        allowed=allowed,
        listing=found,
        rows=[_row(visit.view, item, releases_on(item)) for item in found.page.items],
        command=listing.get_command("clusters", [], listing.search_of(visit).selector),
    )
