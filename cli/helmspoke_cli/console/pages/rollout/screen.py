"""The route of a set's page."""

from functools import partial

from aiohttp import web
from pydantic import ValidationError

from helmspoke_cli.console.pages.rollout.history import history_of
from helmspoke_cli.console.pages.rollout.members import lags, wave_of, worst_first
from helmspoke_cli.console.pages.rollout.notices import explain
from helmspoke_cli.console.pages.rollout.pipeline import shares, stages_of
from helmspoke_cli.console.pages.rollout.subject import Subject, terms_of
from helmspoke_cli.console.pages.rollout.waiting import waiting_in
from helmspoke_cli.console.pages.why import why_of
from helmspoke_cli.console.web.paging import page_of
from helmspoke_cli.console.web.refusal import Refusal
from helmspoke_cli.console.web.rendering import render
from helmspoke_cli.console.web.visit import VISIT
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER, Key, Ref
from helmspoke_core.fleet.objects import HubObject, command_argument

routes = web.RouteTableDef()

RELEASES_ON_A_PAGE = 25
ENTRIES_ON_A_PAGE = 6


@routes.get("/sets/{namespace}/{name}")
async def rollout(request: web.Request) -> web.Response:
    visit = request[VISIT]
    view, item = visit.view, visit.subject(HELM_RELEASE_SET)
    subject, children = _readable(item), view.children(item.ref)
    notices, why = explain(subject, await why_of(visit, item), visit.now)
    by_wave = bool(subject.rollout.waves) and view.may_read(TARGET_CLUSTER)
    wave = request.query.get("wave") if by_wave else None
    listed = [each for each in children if not wave or wave_of(view, subject, each) == wave]
    pins = subject.status.sources or ()
    return render(
        request,
        "rollout/page.html",
        item=item,
        subject=subject,
        selects=terms_of(subject.selector),
        notices=notices,
        why=why,
        stages=stages_of(subject, children, visit.now),
        shares=shares,
        waiting=waiting_in(item),
        releases=page_of(request, worst_first(subject, listed), RELEASES_ON_A_PAGE),
        may_read_releases=view.may_read(HELM_RELEASE, item.meta.key.namespace),
        by_wave=by_wave,
        wave=wave,
        wave_of=partial(wave_of, view, subject),
        lags=partial(lags, subject),
        pins=[(Ref(pin.kind, Key(pin.namespace, pin.name)), pin.revision) for pin in pins],
        history=page_of(request, history_of(subject), ENTRIES_ON_A_PAGE, "history"),
    )


def _readable(item: HubObject) -> Subject:
    try:
        return Subject.of(item)
    except ValidationError:
        advice = "The hub may be newer than this console: upgrade helmspoke. Meanwhile, run this."
        command = f"helmspoke get {command_argument(item.ref)} -o yaml"
        raise Refusal(502, f"{item.ref} can't be shown", advice, command) from None
