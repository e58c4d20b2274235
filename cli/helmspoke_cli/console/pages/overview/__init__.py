"""The overview: what is wrong and why, what waits for a person, and what is rolling out.

symptoms  What one object shows, and which others have the same cause.
problems  Groups the fleet's symptoms by root cause.
cards     What is said about one problem.
rollouts  The rollouts under way, and the approvals that wait.
tiles     How many releases, sets, clusters and sources there are in each state.
survey    All of that for one user and namespace, with the verdict.
"""

import shlex

from aiohttp import web

from helmspoke_cli.console.pages.overview.cards import card_of
from helmspoke_cli.console.pages.overview.rollouts import row_of
from helmspoke_cli.console.pages.overview.survey import survey_of
from helmspoke_cli.console.web.paging import page_of
from helmspoke_cli.console.web.refusal import Refusal
from helmspoke_cli.console.web.rendering import render
from helmspoke_cli.console.web.visit import VISIT, Visit
from helmspoke_core.api.kinds import CUSTOM_KINDS

PROBLEMS_PER_PAGE = 10
OTHERS_PER_PAGE = 6
"""Rollouts, and approvals."""

routes = web.RouteTableDef()


@routes.get("/")
async def overview(request: web.Request) -> web.Response:
    visit = request[VISIT]
    if not visit.view.may_read_any(CUSTOM_KINDS.values()):
        return render(request, "overview/no_rights.html", grant=_command_to_grant(visit))
    _check_namespace(visit)
    survey = await survey_of(visit)
    problems = page_of(request, survey.problems, PROBLEMS_PER_PAGE)
    rollouts = page_of(request, survey.rollouts, OTHERS_PER_PAGE, "rollouts")
    return render(
        request,
        "overview/overview.html",
        survey=survey,
        problems=problems,
        cards=[card_of(problem, visit.now) for problem in problems.items],
        approvals=page_of(request, survey.approvals, OTHERS_PER_PAGE, "approvals"),
        rollouts=rollouts,
        rows=[row_of(item, visit.now) for item in rollouts.items],
    )


@routes.get("/problems/{id}")
async def one_problem(request: web.Request) -> web.Response:
    visit = request[VISIT]
    _check_namespace(visit)
    problems = (await survey_of(visit)).problems
    problem = next((each for each in problems if each.id == request.match_info["id"]), None)
    if problem is None:
        advice = "It is over, or it is about objects that you may not read. See the overview."
        raise Refusal(404, "There is no such problem now", advice)
    return render(
        request,
        "overview/problem.html",
        card=card_of(problem, visit.now),
        causes=page_of(request, problem.causes, parameter="causes"),
        held=page_of(request, problem.held),
    )


def _check_namespace(visit: Visit) -> None:
    kinds = (kind for kind in CUSTOM_KINDS.values() if kind.namespaced)
    if visit.namespace and not visit.view.may_read_any(kinds, visit.namespace):
        raise Refusal.forbidden(f"namespace {visit.namespace}", visit.namespace)


def _command_to_grant(visit: Visit) -> str:
    binding = ["rolebinding", "helmspoke-viewer", "-n", "NAMESPACE"]
    role = ["--clusterrole=helmspoke-viewer", f"--user={visit.user.name}"]
    return shlex.join(["kubectl", "create", *binding, *role])
