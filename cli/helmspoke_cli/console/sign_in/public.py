"""The routes that need no user. Any other is closed, so a new route is safe by default."""

from aiohttp import web

STATIC = "static"
PROBES = ("healthz", "readyz")
_NAMES = {STATIC, *PROBES, "sign_in", "callback", "signed_out"}


def is_public(request: web.Request) -> bool:
    """Whether the request's route has one of the public names. Its path doesn't count."""
    return request.match_info.route.name in _NAMES


def only_reads(request: web.Request) -> bool:
    return request.method in ("GET", "HEAD")
