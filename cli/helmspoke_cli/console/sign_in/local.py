"""Signing in on localhost, with the secret token that the command prints."""

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler

from helmspoke_cli.console.user import USER, User
from helmspoke_core.kube.client import Kube

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'"
)


class LocalSignIn:
    """Whoever has the token acts as the kubeconfig's user."""

    def __init__(self, kube: Kube, name: str) -> None:
        self.token = secrets.token_urlsafe(32)
        self._user = User(name, (), kube, secrets.token_urlsafe(32))

    def install(self, app: web.Application) -> None:
        app.middlewares.append(self._check)

    @web.middleware
    async def _check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path.startswith("/static/"):
            return await handler(request)
        if (request.query.get("token") or request.cookies.get("helmspoke")) != self.token:
            raise web.HTTPUnauthorized
        request[USER] = self._user
        response = await handler(request)
        response.set_cookie("helmspoke", self.token, httponly=True, samesite="Strict")
        response.headers["Content-Security-Policy"] = _POLICY
        return response
