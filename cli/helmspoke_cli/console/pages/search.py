"""The search through all kinds, with the best match first."""

from collections import Counter

from aiohttp import web

from helmspoke_cli.console.fleet.glance import glance_at, text_of
from helmspoke_cli.console.web.paging import page_of
from helmspoke_cli.console.web.rendering import render
from helmspoke_cli.console.web.searching import Search
from helmspoke_cli.console.web.visit import VISIT
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, SOURCE_KINDS, TARGET_CLUSTER
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.reader import mark_orphans
from helmspoke_core.fleet.sources import address_without_login

routes = web.RouteTableDef()

_KINDS = {
    "sets": (HELM_RELEASE_SET,),
    "clusters": (TARGET_CLUSTER,),
    "sources": tuple(SOURCE_KINDS.values()),
    "releases": (HELM_RELEASE,),
}
"""Of equal matches, releases come last: a set or a cluster leads to many of them."""


def _distance(item: HubObject, words: tuple[str, ...]) -> int:
    """How far the words are from being the object's name. 0: they are."""
    namespace, name = item.meta.key
    joined = "-".join(words)
    if joined in (name, f"{namespace}/{name}", f"{namespace}-{name}"):
        return 0
    if name.startswith(joined):
        return 1
    return 2 + len(words) - sum(map(name.__contains__, words))


@routes.get("/search")
async def show(request: web.Request) -> web.Response:
    visit, search = request[VISIT], Search.of(request.query.get("q", ""))
    found = [
        (place, group, item)
        for place, (group, kinds) in enumerate(_KINDS.items() if search else ())
        for kind in kinds
        for item in visit.view.objects(kind, visit.namespace)
        if search.finds(text_of(item)) and search.selects(item.meta.labels)
    ]
    counts = Counter(group for _, group, _ in found)
    if chosen := request.query.get("kind"):
        found = [each for each in found if each[1] == chosen]
    found.sort(
        key=lambda each: (_distance(each[2], search.words), each[0], glance_at(each[2]).rank)
    )
    page = page_of(request, [item for *_, item in found])
    return render(
        request,
        "search.html",
        search=search,
        counts=counts,
        page=page,
        items=await mark_orphans(visit.view, page.items),
        address_without_login=address_without_login,
        source_kinds=_KINDS["sources"],
    )
