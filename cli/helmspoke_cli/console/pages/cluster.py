"""The screen of one cluster: its agents, who may deploy to it, its releases and its orphans."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from aiohttp import web

from helmspoke_cli.console.fleet.glance import RANKS
from helmspoke_cli.console.fleet.tones import count_tones, tone_of
from helmspoke_cli.console.fleet.view import View
from helmspoke_cli.console.pages.why import why_of
from helmspoke_cli.console.web.paging import page_of
from helmspoke_cli.console.web.rendering import render
from helmspoke_cli.console.web.visit import VISIT
from helmspoke_core.api.base import Json
from helmspoke_core.api.cluster import AgentStatus
from helmspoke_core.api.kinds import HELM_RELEASE, TARGET_CLUSTER, Key, Ref
from helmspoke_core.capabilities import Capability
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.reader import mark_orphans
from helmspoke_core.reasons import ClientReason

routes = web.RouteTableDef()


class Agent(NamedTuple):
    """The agent of one installation."""

    status: AgentStatus
    lacks: Sequence[str]
    """What an agent of this version of Helmspoke can do, and it can't."""


class Stray(NamedTuple):
    """A release that an agent runs, and that the hub doesn't have for its cluster."""

    key: Key
    namesake: HubObject | None
    """The hub's release of that name, which is for another cluster."""


@dataclass(frozen=True, slots=True)
class Orphans:
    """What keeps running on a cluster without its owner."""

    strays: Sequence[Stray]
    unnamed: int
    """How many more strays there are than status names."""
    children: Sequence[tuple[HubObject, bool]]
    """The children that get no changes from their set, and whether that set exists."""

    def __len__(self) -> int:
        return len(self.strays) + self.unnamed + len(self.children)


@routes.get("/clusters/{name}")
async def cluster_page(request: web.Request) -> web.Response:
    visit = request[VISIT]
    view, name = visit.view, request.match_info["name"]
    releases = await mark_orphans(view, view.on_cluster(name))
    # Releases are worth a page even if their cluster is hidden or gone.
    ref = Ref(TARGET_CLUSTER.name, Key("", name))
    cluster = view.whole(ref) if releases else visit.subject(TARGET_CLUSTER)
    chosen = [each for each in releases if visit.namespace in ("", each.meta.key.namespace)]
    state = request.query.get("state", "")
    rows = [each for each in chosen if state in ("", tone_of(each), each.state)]
    agents = _agents(cluster)
    return render(
        request,
        "cluster/page.html",
        cluster=cluster,
        is_hidden=cluster.ready.reason == ClientReason.FORBIDDEN,
        sees_all=view.may_read(HELM_RELEASE),
        why=None if cluster.unread else await why_of(visit, cluster),
        agents=agents,
        access=_access(view, cluster),
        counts=count_tones(chosen),
        page=page_of(request, sorted(rows, key=lambda each: RANKS[tone_of(each)])),
        orphans=_orphans(view, cluster, agents, releases),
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


def _orphans(
    view: View, cluster: HubObject, agents: Sequence[Agent], releases: Sequence[HubObject]
) -> Orphans:
    named = [name for agent in agents for name in agent.status.orphaned or ()]
    strays = []
    for namespace, _, name in sorted({each.partition("/") for each in named}):
        found = view.get(Ref(HELM_RELEASE.name, key := Key(namespace, name)))
        # If the hub has it for this cluster by now, the cluster's status is about to say so.
        if view.may_read(HELM_RELEASE, namespace) and found.cluster != cluster.meta.key.name:
            strays.append(Stray(key, None if found.unread else found))
    total = sum(agent.status.orphaned_count or 0 for agent in agents)
    return Orphans(
        strays,
        max(total - len(named), 0) if view.may_read(HELM_RELEASE) else 0,
        [(e, not view.get(e.parent).unread) for e in releases if e.orphaned and e.parent],
    )
