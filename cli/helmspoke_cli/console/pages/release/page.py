"""The handlers of a release's page, and of its two parts that ask the API server."""

from aiohttp import web

from helmspoke_cli.console.pages.release import events, inputs, relations, snapshot
from helmspoke_cli.console.pages.release.conditions import conditions_of, health_of
from helmspoke_cli.console.pages.release.history import history_of
from helmspoke_cli.console.pages.why import why_of
from helmspoke_cli.console.web.rendering import render
from helmspoke_cli.console.web.visit import VISIT
from helmspoke_core.api.kinds import HELM_RELEASE
from helmspoke_core.fleet.reader import mark_orphans

_PATH = "/releases/{namespace}/{name}"

routes = web.RouteTableDef()


@routes.get(_PATH)
async def release_page(request: web.Request) -> web.Response:
    visit = request[VISIT]
    (release,) = await mark_orphans(visit.view, [visit.subject(HELM_RELEASE)])
    return render(
        request,
        "release/page.html",
        release=release,
        why=await why_of(visit, release),
        health=health_of(release),
        conditions=conditions_of(release),
        obstacle=snapshot.obstacle_to(release, visit.view.get(release.cluster_ref)),
        snapshot_version=snapshot.version_of(release),
        events_version=events.version_of(release),
        history=history_of(release),
        sources=inputs.sources_of(release),
        origins=inputs.origins_of(release),
        relations=await relations.relations_of(visit.view, release),
    )


@routes.post(f"{_PATH}/snapshot")
async def snapshot_part(request: web.Request) -> web.Response:
    """A POST, as it creates a ReleaseInspection. That is deleted even if the browser leaves."""
    visit = request[VISIT]
    release = visit.subject(HELM_RELEASE)
    found = await snapshot.take(visit.user.kube, release)
    if isinstance(found, snapshot.Obstacle):
        return render(request, "release/no_snapshot.html", obstacle=found)
    return render(request, "release/snapshot.html", release=release, snapshot=found)


@routes.post(f"{_PATH}/events")
async def events_part(request: web.Request) -> web.Response:
    """A part of its own, so that the API server isn't asked at each change in the fleet."""
    visit = request[VISIT]
    release = visit.subject(HELM_RELEASE)
    found = await events.read(visit.user.kube, release)
    return render(request, "release/events.html", release=release, events=found)
