"""The list of releases."""

from collections.abc import Collection, Mapping

from aiohttp import web

from helmspoke_cli.console.fleet.glance import glance_at
from helmspoke_cli.console.pages.lists import listing
from helmspoke_cli.console.web.rendering import render
from helmspoke_cli.console.web.sorting import SortKeys, by_number
from helmspoke_cli.console.web.visit import VISIT, Visit
from helmspoke_core.api import names
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER
from helmspoke_core.fleet.objects import HubObject

_MOST_CHOICES = 60
"""A longer menu is slower than the search box."""


def _set_name(release: HubObject) -> str:
    return release.parent.key.name if release.parent else ""


SORT_KEYS: SortKeys[HubObject] = {
    "state": listing.by_state,
    "name": listing.by_name,
    "cluster": lambda release: glance_at(release).cluster,
    "set": _set_name,
    "version": lambda release: by_number(glance_at(release).version),
    "changed": listing.by_change,
}


async def show(request: web.Request) -> web.Response:
    visit = request[VISIT]
    view, releases = visit.view, listing.releases_in(visit)
    clusters = {glance_at(each).cluster for each in releases}
    sets = {each.meta.key.name for each in view.objects(HELM_RELEASE_SET, visit.namespace)}
    if cluster := request.query.get("cluster"):
        releases = [each for each in releases if glance_at(each).cluster == cluster]
    if set_name := request.query.get("set"):
        releases = [each for each in releases if _set_name(each) == set_name]
    inherited = _cluster_labels(visit)
    found = await listing.listing_of(
        visit,
        releases,
        SORT_KEYS,
        lambda release: {**inherited.get(glance_at(release).cluster, {}), **release.meta.labels},
    )
    allowed = listing.may_list(visit, [HELM_RELEASE])
    return render(
        request,
        "lists/releases.html",
        status=200 if allowed else 403,
        allowed=allowed,
        listing=found,
        clusters=_choices(clusters),
        sets=_choices(sets),
        command="" if inherited else _command(visit),
    )


def _cluster_labels(visit: Visit) -> dict[str, Mapping[str, str]]:
    """The labels of the clusters that have one which the search names. Their releases match too."""
    keys = {requirement.key for requirement in listing.search_of(visit).requirements}
    return {
        cluster.meta.key.name: cluster.meta.labels
        for cluster in (visit.view.objects(TARGET_CLUSTER) if keys else ())
        if not keys.isdisjoint(cluster.meta.labels)
    }


def _choices(options: Collection[str]) -> list[str]:
    return sorted(options) if len(options) <= _MOST_CHOICES else []


def _command(visit: Visit) -> str:
    if (scope := listing.namespace_flags(visit, HELM_RELEASE)) is None:
        return ""
    if cluster := visit.request.query.get("cluster"):
        scope += ["--cluster", cluster]
    set_name = visit.request.query.get("set")
    of_set = f"{names.SET}={set_name}" if set_name else ""
    return listing.get_command("releases", scope, of_set, listing.search_of(visit).selector)
