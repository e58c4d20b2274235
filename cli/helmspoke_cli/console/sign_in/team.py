"""Signing in to a console that a team shares: OpenID Connect's code flow, with PKCE."""

import logging
import re
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from helmspoke_cli.console.settings import TeamSettings
from helmspoke_cli.console.sign_in import attempts
from helmspoke_cli.console.sign_in.attempts import Attempt, Attempts, own_page
from helmspoke_cli.console.sign_in.identity import Identity, check_prefixes, identity_of
from helmspoke_cli.console.sign_in.provider import Provider, ProviderError
from helmspoke_cli.console.sign_in.public import is_public, only_reads
from helmspoke_cli.console.sign_in.responses import refusal_page
from helmspoke_cli.console.sign_in.sessions import Sessions
from helmspoke_cli.console.user import USER
from helmspoke_cli.console.web.addresses import address
from helmspoke_cli.console.web.refusal import Refusal
from helmspoke_core import logs
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import Kube, KubeError

_log = logging.getLogger(__name__)

_NO_SESSION = Refusal(401, "Sign in to go on", "Your session has ended, or you have none yet.")
_SIGNED_OUT = Refusal(
    200, "You have signed out", "You may still be signed in at your identity provider."
)


class TeamSignIn:
    """Whoever the provider vouches for gets a session, in which the console impersonates them."""

    def __init__(self, kube: Kube, settings: TeamSettings, public_url: URL) -> None:
        """Raises `UserError` for settings that can't work."""
        check_prefixes(settings)
        if not settings.session_lifetime:
            raise UserError("--session-lifetime is 0, so nobody could sign in: give one such as 8h")
        self.public_url, self._kube, self._settings = public_url, kube, settings
        self._provider = Provider(settings, public_url.with_path("/auth/callback"))
        self._attempts, self._sessions = Attempts(), Sessions(kube, settings.session_lifetime)
        self._secure = public_url.scheme == "https"
        # No other host of the domain can set a cookie whose name starts with `__Host-`.
        prefix = "__Host-helmspoke" if self._secure else f"helmspoke-{public_url.port}"
        self._session_cookie, self._browser_cookie = f"{prefix}-session", f"{prefix}-sign-in"

    def install(self, app: web.Application) -> None:
        app.middlewares.append(self._check)
        app.router.add_get("/auth/sign-in", self._sign_in, name="sign_in")
        app.router.add_get("/auth/callback", self._callback, name="callback", allow_head=False)
        app.router.add_post("/auth/sign-out", self._sign_out)
        app.router.add_get("/auth/signed-out", self._signed_out, name="signed_out")

    @web.middleware
    async def _check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if is_public(request):
            return await handler(request)
        if user := self._sessions.user(request.cookies.get(self._session_cookie, "")):
            request[USER] = user
            return await handler(request)
        target = own_page(str(request.rel_url)) if only_reads(request) else "/"
        if _can_be_redirected(request):
            return await self._begin(request, target)
        return _offer(request, _NO_SESSION, target)

    async def _sign_in(self, request: web.Request) -> web.Response:
        return await self._begin(request, own_page(request.query.get("to", "")))

    async def _begin(self, request: web.Request, target: str) -> web.Response:
        browser = request.cookies.get(self._browser_cookie, "")  # Several tabs may sign in at once.
        if not re.fullmatch("[0-9a-f]{32}", browser):
            browser = secrets.token_hex(16)
        attempt = Attempt(browser, target)
        try:
            page = await self._provider.sign_in_page(attempt, self._attempts.state_of(attempt))
        except ProviderError as error:
            return _failed(request, error, target)
        response = _redirect(str(page))
        self._set_cookie(response, self._browser_cookie, browser, attempts.SECONDS)
        return response

    async def _callback(self, request: web.Request) -> web.Response:
        browser = request.cookies.get(self._browser_cookie, "")
        if not (attempt := self._attempts.resume(request.query.get("state", ""), browser)):
            stale = UserError("this sign-in is too old, or began in another browser: start again")
            return _failed(request, stale, "/")
        try:
            identity = await self._identify(request, attempt)
        except UserError as error:
            return _failed(request, error, attempt.target)
        self._sessions.end(request.cookies.get(self._session_cookie, ""))
        secret, lifetime = self._sessions.begin(identity), self._settings.session_lifetime
        with logs.tagged(user=identity.name, groups=len(identity.groups)):
            _log.info("signed in")
            if identity.left_out:
                _log.warning("left out %d groups whose names are not safe", identity.left_out)
        response = _redirect(attempt.target)
        self._set_cookie(response, self._session_cookie, secret, int(lifetime.total_seconds()) + 1)
        return response

    async def _identify(self, request: web.Request, attempt: Attempt) -> Identity:
        answer = request.query
        if "error" in answer or not answer.get("code"):
            said = (
                f"{answer.get('error', 'no code'):.80} {answer.get('error_description', ''):.300}"
            )
            raise UserError(f"the provider did not sign you in ({said.strip()})")
        if answer.get("iss", self._settings.oidc_issuer) != self._settings.oidc_issuer:
            raise UserError("another provider has answered: start again")
        identity = identity_of(await self._provider.claims(answer["code"], attempt), self._settings)
        try:
            await self._kube.as_user(identity.name, identity.groups).request("GET", "/version")
        except KubeError as error:
            if error.status == 403:  # After any other error, the pages say that the hub is away.
                raise UserError(
                    f"the console may not act as {identity.name} ({error}): "
                    "an administrator can allow that with the chart's console.impersonation"
                ) from None
        return identity

    async def _sign_out(self, request: web.Request) -> web.Response:
        self._sessions.end(request.cookies[self._session_cookie])
        response = _redirect("/auth/signed-out")
        self._set_cookie(response, self._session_cookie, "", 0)
        return response

    async def _signed_out(self, request: web.Request) -> web.Response:
        return _offer(request, _SIGNED_OUT, "/")

    def _set_cookie(self, response: web.Response, name: str, value: str, seconds: int) -> None:
        # With Strict, the browser would not send it when it comes from the provider or a chat.
        response.set_cookie(
            name, value, max_age=seconds, secure=self._secure, httponly=True, samesite="Lax"
        )


def _can_be_redirected(request: web.Request) -> bool:
    """Whether a browser has come for a page from outside.

    A script can't follow a redirect to the provider. Nor can one of the console's own forms, such
    as the search, which the content security policy keeps to this site.
    """
    headers = request.headers
    return (
        only_reads(request)
        and request.path != "/events"
        and "X-Requested-With" not in headers
        and headers.get("Sec-Fetch-Mode", "navigate") == "navigate"
        and headers.get("Sec-Fetch-Site") != "same-origin"
    )


def _redirect(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})


def _offer(request: web.Request, refusal: Refusal, target: str) -> web.Response:
    """A page with a button that signs in, and then shows `target`."""
    return refusal_page(request, refusal, sign_in=address("/auth/sign-in", to=target))


def _failed(request: web.Request, error: UserError, target: str) -> web.Response:
    _log.warning("a sign-in failed: %s", error)
    advice = f"{str(error)[:1].upper()}{str(error)[1:].removesuffix('.')}."
    if isinstance(error, ProviderError):
        return _offer(
            request, Refusal(502, "The identity provider is not available", advice), target
        )
    return _offer(request, Refusal(403, "You could not be signed in", advice), target)
