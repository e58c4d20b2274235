"""The headers of every response, its compression, and a page for each failure."""

import logging
from collections.abc import Awaitable, Callable

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from helmspoke_cli.console.sign_in.guards import is_from_another_site
from helmspoke_cli.console.sign_in.public import STATIC
from helmspoke_cli.console.web.refusal import Refusal
from helmspoke_cli.console.web.rendering import render
from helmspoke_core import logs

_log = logging.getLogger(__name__)

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With no-referrer, a form's Origin would be `null`.
    "Server": "helmspoke",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_YEAR = 365 * 24 * 3600


def headers(public_url: URL | None) -> Callable[[web.Request, web.StreamResponse], Awaitable[None]]:
    """A handler of `on_response_prepare`. Unlike a middleware, that also reaches a stream."""
    always = dict(_HEADERS)
    if public_url and public_url.scheme == "https":
        always["Strict-Transport-Security"] = f"max-age={_YEAR}"

    async def add(request: web.Request, response: web.StreamResponse) -> None:
        is_file = request.match_info.route.name == STATIC and response.status < 400
        response.headers.update(always)
        response.headers["Cache-Control"] = "no-cache" if is_file else "no-store"

    return add


@web.middleware
async def compress(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Gzip a page, unless another site has chosen its address.

    That site could put guesses in the query, and learn from the page's size which are on the page.
    """
    response = await handler(request)
    if (
        isinstance(response, web.Response)
        and response.content_type == "text/html"
        and "gzip" in request.headers.get("Accept-Encoding", "")
        and not is_from_another_site(request)
    ):
        response.enable_compression(web.ContentCoding.gzip)
    return response


@web.middleware
async def failure_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    """The outermost middleware. Its pages have nothing of the fleet, the user or the request."""
    kept = {}
    try:
        return await handler(request)
    except Refusal as error:
        refusal = error
    except web.HTTPError as error:
        advice = "The console can't take this request. Go back, and load that page again."
        refusal = Refusal(error.status, error.reason, advice)
        kept = {name: error.headers[name] for name in ("Allow",) if name in error.headers}
    except web.HTTPException:
        raise
    except Exception:
        if request.writer.output_size:  # It is too late for a page.
            raise
        with logs.tagged(path=request.rel_url.raw_path):
            _log.exception("cannot answer a request")
        advice = "This is a bug in Helmspoke. The console's log has the details."
        refusal = Refusal(500, "The console could not show this page", advice)
    response = refusal_page(request, refusal)
    response.headers.update(kept)
    return response


def refusal_page(request: web.Request, refusal: Refusal, sign_in: str = "") -> web.Response:
    """A page with no visit. `sign_in` is the address of its button, if it has one."""
    context = {"visit": None, "refusal": refusal, "sign_in": sign_in}
    return render(request, "sign_in.html", status=refusal.status, **context)
