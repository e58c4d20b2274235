"""The graph: dependencies and the flow of outputs, for a namespace or around one object.

choice   Which part of the fleet's graph a page shows, and in which groups.
layers   Puts nodes in columns, in an order with few crossings.
layout   Gives each node its place, and each edge its path.
drawing  Joins a layout with the objects' names and states.
"""

from aiohttp import web

from helmspoke_cli.console.pages.graph import choice
from helmspoke_cli.console.pages.graph.drawing import draw
from helmspoke_cli.console.web.paging import page_of
from helmspoke_cli.console.web.refusal import Refusal
from helmspoke_cli.console.web.rendering import render
from helmspoke_cli.console.web.visit import VISIT
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET

MOST_UNCONNECTED = 30

routes = web.RouteTableDef()


@routes.get("/graph")
async def of_namespace(request: web.Request) -> web.Response:
    visit = request[VISIT]
    view, namespace = visit.view, visit.namespace
    kinds = (HELM_RELEASE, HELM_RELEASE_SET)
    if not view.may_read_any(kinds, namespace):
        raise Refusal.forbidden("releases and sets", namespace)
    found = await view.remembered(("graph", namespace), lambda: choice.of_scope(view, namespace))
    if not namespace and len(found.sheets) + found.is_cut > 1 and len(found.namespaces) > 1:
        offered = page_of(request, found.namespaces)
        return render(request, "graph/namespaces.html", found=found, offered=offered)
    within = namespace or found.only_namespace
    page = choice.groups_on(page_of(request, found.sheets, 1), found.sheets)
    return render(
        request,
        "graph/graph.html",
        centre=None,
        page=page,
        within=within,
        drawings=[draw(group, within) for group in page.items],
        unconnected=found.unconnected[:MOST_UNCONNECTED],
        unconnected_total=len(found.unconnected),
        limits=(choice.MOST_NODES, choice.MOST_EDGES),
    )


@routes.get("/{folder:releases|sets}/{namespace}/{name}/graph")
async def around_one(request: web.Request) -> web.Response:
    visit = request[VISIT]
    kind = HELM_RELEASE_SET if request.match_info["folder"] == "sets" else HELM_RELEASE
    centre = visit.subject(kind)
    group = await choice.around_one(visit.view, centre)
    return render(
        request,
        "graph/graph.html",
        centre=centre,
        page=None,
        within=centre.meta.key.namespace,
        drawings=[draw(group, centre.meta.key.namespace, centre.ref)],
        unconnected=(),
        unconnected_total=0,
        limits=(choice.MOST_NODES, choice.MOST_EDGES),
    )
