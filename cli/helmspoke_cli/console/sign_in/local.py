"""Signing in on localhost, with the secret token that the command prints."""

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler

from helmspoke_cli.console.sign_in import csrf
from helmspoke_cli.console.sign_in.guards import port_of
from helmspoke_cli.console.sign_in.public import is_public, only_reads
from helmspoke_cli.console.sign_in.responses import refusal_page
from helmspoke_cli.console.user import USER, User
from helmspoke_cli.console.web.refusal import Refusal
from helmspoke_core.kube.client import Kube

_NO_TOKEN = Refusal(
    401,
    "Open the console with its token",
    "Use the whole address that this command has printed. Each start makes a new token.",
    "helmspoke ui",
)


class LocalSignIn:
    """Whoever has the token acts as the kubeconfig's user."""

    public_url = None

    def __init__(self, kube: Kube, name: str) -> None:
        self.token = secrets.token_urlsafe(32)
        self._cookie = secrets.token_urlsafe(32)
        self._user = User(name, (), kube, csrf.masked(csrf.new_secret()))

    def install(self, app: web.Application) -> None:
        app.middlewares.append(self._check)

    @web.middleware
    async def _check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if is_public(request):
            return await handler(request)
        if only_reads(request) and _same(request.query.get("token", ""), self.token):
            return await self._welcome(request, handler)
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        if (scheme.lower() == "bearer" and _same(bearer, self.token)) or _same(
            request.cookies.get(_cookie_name(request), ""), self._cookie
        ):
            return await handler(self._admitted(request))
        response = refusal_page(request, _NO_TOKEN)
        response.headers["WWW-Authenticate"] = "Bearer"
        return response

    async def _welcome(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Serve the page, and give the browser a cookie for the next ones."""
        try:
            response = await handler(self._admitted(request))
        except web.HTTPException as redirect:
            self._set_cookie(request, redirect)
            raise
        self._set_cookie(request, response)
        return response

    def _admitted(self, request: web.Request) -> web.Request:
        """The request with its user, and without the token, so that no page can repeat that."""
        if "token" in request.query:
            request = request.clone(rel_url=request.rel_url.without_query_params("token"))
        request[USER] = self._user
        return request

    def _set_cookie(self, request: web.Request, response: web.StreamResponse) -> None:
        # With Strict, a link in a chat would not open.
        response.set_cookie(_cookie_name(request), self._cookie, httponly=True, samesite="Lax")


def _cookie_name(request: web.Request) -> str:
    """All ports of a host share its cookies, and two consoles must not overwrite each other's."""
    return f"helmspoke-{port_of(request)}"


def _same(given: str, secret: str) -> bool:
    return given.isascii() and secrets.compare_digest(given, secret)
