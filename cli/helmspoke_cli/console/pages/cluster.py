"""The screen of one cluster: its agents, who may deploy to it, its releases and its orphans."""

from collections.abc import Sequence
from typing import NamedTuple

from aiohttp import web

from helmspoke_cli.console.fleet.view import View
from helmspoke_cli.console.pages.lists.listing import listing_of
from helmspoke_cli.console.pages.lists.releases import SORT_KEYS
from helmspoke_cli.console.pages.orphans import orphans_on
from helmspoke_cli.console.pages.why import why_of
from helmspoke_cli.console.web.rendering import render
from helmspoke_cli.console.web.visit import VISIT
from helmspoke_core.api.base import Json
from helmspoke_core.api.cluster import AgentStatus
from helmspoke_core.api.kinds import HELM_RELEASE, TARGET_CLUSTER, Key, Ref
from helmspoke_core.capabilities import Capability
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.reasons import ClientReason

routes = web.RouteTableDef()


class Agent(NamedTuple):
    """The agent of one installation."""

    status: AgentStatus
    lacks: Sequence[str]
    """What an agent of this version of Helmspoke can do, and it can't."""


@routes.get("/clusters/{name}")
async def cluster_page(request: web.Request) -> web.Response:
    visit = request[VISIT]
    view, name = visit.view, request.match_info["name"]
    releases = view.on_cluster(name)
    # Releases are worth a page even if their cluster is hidden or gone.
    ref = Ref(TARGET_CLUSTER.name, Key("", name))
    cluster = view.whole(ref) if releases else visit.subject(TARGET_CLUSTER)
    chosen = [each for each in releases if visit.namespace in ("", each.meta.key.namespace)]
    return render(
        request,
        "cluster/page.html",
        cluster=cluster,
        is_hidden=cluster.ready.reason == ClientReason.FORBIDDEN,
        sees_all=view.may_read(HELM_RELEASE),
        why=None if cluster.unread else await why_of(visit, cluster),
        agents=_agents(cluster),
        access=_access(view, cluster),
        listing=await listing_of(visit, chosen, SORT_KEYS),
        orphans=orphans_on(view, cluster),
    )


def _agents(cluster: HubObject) -> list[Agent]:
    """One that has never connected has no version, and so it is not known what it lacks."""
    return [
        Agent(each, sorted(set(Capability) - set(each.capabilities or ())) if each.version else ())
        for each in map(AgentStatus.model_validate, cluster.status.get("agents", ()))
    ]


def _access(view: View, cluster: HubObject) -> list[Json]:
    """The entries that count, without those of namespaces that the user may not read."""
    first: dict[str, Json] = {}
    for entry in cluster.spec.get("access", ()):
        first.setdefault(entry["namespace"], entry)
    return [
        entry
        for namespace, entry in sorted(first.items(), key=lambda pair: (pair[0] == "*", pair[0]))
        if namespace == "*" or view.may_read(HELM_RELEASE, namespace)
    ]
