"""The web application: every route, behind the middlewares that guard it."""

from pathlib import Path

from aiohttp import web

from helmspoke_cli.console import actions, pages
from helmspoke_cli.console.fleet.rights import RightsOf
from helmspoke_cli.console.fleet.store import Store
from helmspoke_cli.console.user import SignIn
from helmspoke_cli.console.web import live
from helmspoke_cli.console.web.errors import error_pages
from helmspoke_cli.console.web.visit import visits


def make_app(store: Store, sign_in: SignIn, rights_of: RightsOf, *, hub: str) -> web.Application:
    """`hub` is the name of the management cluster, which every page shows."""
    app = web.Application()
    sign_in.install(app)
    app.middlewares.extend([error_pages, visits(store, rights_of, hub)])
    for routes in (*pages.ROUTES, *actions.ROUTES, live.routes):
        app.add_routes(routes)
    app.router.add_static("/static", Path(__file__).with_name("static"))
    return app
