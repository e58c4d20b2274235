"""The page of one source: its facts, and the releases that use it."""

from aiohttp import web

from helmspoke_cli.console.fleet.glance import uses_of
from helmspoke_cli.console.pages.lists.listing import listing_of
from helmspoke_cli.console.pages.lists.releases import SORT_KEYS
from helmspoke_cli.console.pages.lists.sources import KINDS_BY_WORD, row_of
from helmspoke_cli.console.web.rendering import render
from helmspoke_cli.console.web.visit import VISIT
from helmspoke_core.api import names
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET

routes = web.RouteTableDef()


@routes.get("/sources/{kind}/{namespace}/{name}")
async def show(request: web.Request) -> web.Response:
    visit = request[VISIT]
    if not (kind := KINDS_BY_WORD.get(request.match_info["kind"].lower())):
        raise web.HTTPNotFound
    source = visit.subject(kind)
    ref, view = source.ref, visit.view
    releases = [each for each in view.objects(HELM_RELEASE) if ref in uses_of(each)]
    keys = {**SORT_KEYS, "revision": lambda release: uses_of(release)[ref].revision}
    found = await listing_of(visit, releases, keys)
    return render(
        request,
        "source.html",
        source=row_of(source, releases),
        shared_with=source.meta.annotations.get(names.SHARE_WITH, ""),
        sets=[each for each in view.objects(HELM_RELEASE_SET) if ref in uses_of(each)],
        listing=found,
        uses={release.ref: uses_of(release)[ref] for release in found.page.items},
    )
