"""The route that answers with a plan, as a fragment for `ui.deferred`."""

from aiohttp import web

from helmspoke_cli.console.pages.plan.layout import lay_out
from helmspoke_cli.console.pages.plan.making import make_plan, proposed_by
from helmspoke_cli.console.pages.plan.room import clipped
from helmspoke_cli.console.web.rendering import render
from helmspoke_cli.console.web.visit import VISIT
from helmspoke_cli.revisions.preview import caution
from helmspoke_core.api.base import timestamp
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET
from helmspoke_core.faults import UserError

routes = web.RouteTableDef()

_KINDS = {"sets": HELM_RELEASE_SET, "releases": HELM_RELEASE}


@routes.post("/{kinds:sets|releases}/{namespace}/{name}/plan")
async def plan_fragment(request: web.Request) -> web.Response:
    """A plan that can't be made is no error: it must not stop an approval or a rollback."""
    visit, proposed = request[VISIT], None
    item = visit.subject(_KINDS[request.match_info["kinds"]])
    try:
        proposed = proposed_by(item, request.query)
        plan = await make_plan(visit.user, item, proposed)
    except UserError as error:
        cause = clipped(str(error))
        return render(
            request, "plan/absent.html", cause=cause, caution=caution(None), proposed=proposed
        )
    layout = lay_out(plan)
    return render(
        request,
        "plan/plan.html",
        plan=layout,
        caution=caution(plan) or (", despite the dangers in its plan" if layout.is_grave else ""),
        proposed=proposed,
        made=timestamp(),
    )
