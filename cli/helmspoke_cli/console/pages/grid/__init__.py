"""The fleet as a grid: a row for each cluster, and a column for each set.

columns  A set on all of its clusters: its versions, and which releases are skewed.
table    Chooses the rows and columns to show, and makes their cells.
"""

from aiohttp import web

from helmspoke_cli.console.pages.grid.table import grid_of
from helmspoke_cli.console.pages.lists.listing import may_list
from helmspoke_cli.console.web.rendering import render
from helmspoke_cli.console.web.visit import VISIT
from helmspoke_core.api.kinds import HELM_RELEASE

routes = web.RouteTableDef()


@routes.get("/fleet")
async def show(request: web.Request) -> web.Response:
    visit = request[VISIT]
    allowed = may_list(visit, [HELM_RELEASE])
    status = 200 if allowed else 403
    return render(request, "grid.html", status=status, allowed=allowed, grid=await grid_of(visit))
