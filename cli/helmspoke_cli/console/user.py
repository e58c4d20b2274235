"""A user who has signed in, and what every way of signing in provides."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from aiohttp import web
from yarl import URL

from helmspoke_core.kube.client import Kube


@dataclass(frozen=True, slots=True)
class User:
    """The person behind a request."""

    name: str
    groups: tuple[str, ...]
    kube: Kube
    """A client that has this user's rights, and no others."""
    csrf_token: str = field(repr=False, compare=False)
    """Every POST must have it, as the field `csrf` or the header `X-CSRF-Token`."""
    can_sign_out: bool = False
    is_signed_in: Callable[[], bool] = field(default=lambda: True, repr=False, compare=False)
    """Whether the session still lasts. A response that stays open must ask again."""


USER = web.RequestKey("user", User)
"""It is missing only from a request for what is public, such as a stylesheet."""


class SignIn(Protocol):
    """A way to sign in."""

    @property
    def public_url(self) -> URL | None:
        """The address at which a team reaches the console. None: it is for this machine only."""

    def install(self, app: web.Application) -> None:
        """Add the routes, and the middleware that sets `USER` or refuses the request."""
