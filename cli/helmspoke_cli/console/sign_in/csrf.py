"""Refuses a POST that no page of this session has sent, and logs each POST with its user.

A page's script also sends its token when it only reads. So a page that has outlived its session
is refused, and never shows another user's or another hub's fleet under its own header.
"""

import contextlib
import logging
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler

from helmspoke_cli.console.sign_in.public import only_reads
from helmspoke_cli.console.user import USER, User
from helmspoke_cli.console.web.refusal import Refusal
from helmspoke_core import logs

_log = logging.getLogger(__name__)

_BYTES = 32


def new_secret() -> bytes:
    return secrets.token_bytes(_BYTES)


def masked(secret: bytes) -> str:
    """A token for a secret. Each differs, so the sizes of compressed pages don't give it away."""
    mask = new_secret()
    return (mask + _xor(mask, secret)).hex()


@web.middleware
async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not only_reads(request):
        return await _check_post(request, handler)
    token, user = request.headers.get("X-CSRF-Token"), request.get(USER)
    if user and token and not _is_of(user, token):
        raise Refusal(401, "This page is from an earlier session", "Load it again.")
    return await handler(request)


async def _check_post(request: web.Request, handler: Handler) -> web.StreamResponse:
    user, status = request[USER], "none"
    try:
        if (request.content_length or 0) > request.client_max_size:
            raise web.HTTPRequestEntityTooLarge(request.client_max_size)
        if not any(_is_of(user, token) for token in await _tokens(request)):
            advice = "Nothing was changed. Load the page again, and then try once more."
            raise Refusal(403, "This request did not come from a current page", advice)
        response = await handler(request)
        status = str(response.status)
        return response
    except (Refusal, web.HTTPException) as answer:
        status = str(answer.status)
        raise
    finally:
        with logs.tagged(user=user.name, path=request.rel_url.raw_path, status=status):
            _log.info("%s", request.method)


async def _tokens(request: web.Request) -> list[str]:
    tokens = request.headers.getall("X-CSRF-Token", [])
    with contextlib.suppress(ValueError, LookupError):  # The body is not a form.
        tokens += [each for each in (await request.post()).getall("csrf", ()) if type(each) is str]
    return tokens


def _is_of(user: User, token: str) -> bool:
    return secrets.compare_digest(_unmasked(token), _unmasked(user.csrf_token))


def _unmasked(token: str) -> bytes:
    try:
        both = bytes.fromhex(token)
        return _xor(both[:_BYTES], both[_BYTES:])
    except ValueError:
        return b""


def _xor(one: bytes, other: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(one, other, strict=True))
