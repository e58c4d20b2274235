"""The web application: every route, behind the middlewares that guard it."""

import asyncio
import weakref
from pathlib import Path

from aiohttp import web

from helmspoke_cli.console import actions, pages
from helmspoke_cli.console.fleet.rights import RightsOf
from helmspoke_cli.console.fleet.store import Store
from helmspoke_cli.console.sign_in import csrf, guards, public, responses
from helmspoke_cli.console.user import SignIn
from helmspoke_cli.console.web import live
from helmspoke_cli.console.web.errors import error_pages
from helmspoke_cli.console.web.visit import visits

LONGEST_BODY = 64 * 1024


def make_app(store: Store, sign_in: SignIn, rights_of: RightsOf, *, hub: str) -> web.Application:
    """`hub` is the name of the management cluster, which every page shows."""
    app = web.Application(client_max_size=LONGEST_BODY)
    app.on_response_prepare.append(responses.headers(sign_in.public_url))
    if sign_in.public_url:  # On localhost, compression would only cost time.
        app.middlewares.append(responses.compress)
        _add_probes(app, store)
    app.middlewares.extend([responses.failure_pages, guards.guard(sign_in.public_url)])
    sign_in.install(app)
    app.middlewares.extend([csrf.check, error_pages, visits(store, rights_of, hub)])
    for routes in (*pages.ROUTES, *actions.ROUTES, live.routes):
        app.add_routes(routes)
    app.router.add_static("/static", Path(__file__).with_name("static"), name=public.STATIC)
    _end_streams_at_shutdown(app)
    return app


def _add_probes(app: web.Application, store: Store) -> None:
    """Once it has loaded, the console stays ready, so that its pages can tell of an outage."""

    async def probe(request: web.Request) -> web.Response:
        if request.path == "/readyz" and store.loading:
            return web.Response(status=503, text="loading\n")
        return web.Response(text="ok\n")

    for name in public.PROBES:
        app.router.add_get(f"/{name}", probe, name=name)


def _end_streams_at_shutdown(app: web.Application) -> None:
    """A shutdown lets each request finish, and an event stream never does."""
    streams: weakref.WeakSet[asyncio.Task[None]] = weakref.WeakSet()

    async def note(_: web.Request, response: web.StreamResponse) -> None:
        if response.content_type == "text/event-stream" and (task := asyncio.current_task()):
            streams.add(task)

    async def end(_: web.Application) -> None:
        for task in streams:
            task.cancel()

    app.on_response_prepare.append(note)
    app.on_shutdown.append(end)
