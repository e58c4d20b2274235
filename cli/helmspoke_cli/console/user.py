"""A user who has signed in, and what every way of signing in provides."""

from dataclasses import dataclass
from typing import Protocol

from aiohttp import web

from helmspoke_core.kube.client import Kube


@dataclass(frozen=True, slots=True)
class User:
    """The person behind a request."""

    name: str
    groups: tuple[str, ...]
    kube: Kube
    """A client that has this user's rights, and no others."""
    csrf_token: str
    """Every POST must have it, as the field `csrf` or the header `X-CSRF-Token`."""
    can_sign_out: bool = False

    def is_signed_in(self) -> bool:
        """Whether the session still lasts. A response that stays open must ask again."""
        return True


USER = web.RequestKey("user", User)
"""It is missing only from a request for what is public, such as a stylesheet."""


class SignIn(Protocol):
    """A way to sign in."""

    def install(self, app: web.Application) -> None:
        """Add the routes, and the middlewares that set `USER` or refuse the request."""
