"""One request of a signed-in user, with all that its handler may use."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from helmspoke_cli.console.fleet.rights import RightsOf
from helmspoke_cli.console.fleet.store import Store
from helmspoke_cli.console.fleet.view import View
from helmspoke_cli.console.user import USER, User
from helmspoke_cli.console.web.addresses import address
from helmspoke_cli.console.web.audience import Audience
from helmspoke_cli.console.web.refusal import Refusal
from helmspoke_core.api.kinds import Key, Kind, Ref
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.reasons import ClientReason


@dataclass(frozen=True, slots=True)
class Visit:
    """A request, its user, and that user's view of the fleet."""

    request: web.Request
    user: User
    view: View
    hub: str
    now: datetime

    @property
    def namespace(self) -> str:
        """The namespace that the user has chosen. It is empty for all."""
        return self.request.query.get("namespace", "")

    @property
    def events(self) -> str:
        """The address of the stream that keeps this page live."""
        return address("/events", namespace=_namespace_named(self.request))

    def subject(self, kind: Kind) -> HubObject:
        """The whole object that the path names. Raises `Refusal` if there is none to show."""
        named = self.request.match_info
        ref = Ref(kind.name, Key(named.get("namespace", ""), named["name"]))
        if self.view.loading:
            raise Refusal(503, "The console is still loading the fleet", "Try again in a moment.")
        if self.view.excludes(ref.key.namespace):
            advice = "It was started with --namespace. Add this one there, or use another console."
            raise Refusal(403, f"This console leaves out namespace {ref.key.namespace}", advice)
        item = self.view.whole(ref)
        if item.ready.reason == ClientReason.FORBIDDEN:
            raise Refusal.forbidden(str(ref), ref.key.namespace)
        if item.unread:
            advice = "It may have been deleted. If it is created, this page shows it."
            raise Refusal(404, f"There is no {ref}", advice)
        return item


VISIT = web.RequestKey("visit", Visit)
LOOK: web.RequestKey[Callable[[], Awaitable[View]]] = web.RequestKey("look")
"""It gives a new view, with the rights that the user has by then."""
AUDIENCE = web.RequestKey("audience", Audience)


def visits(store: Store, rights_of: RightsOf, hub: str) -> Middleware:
    """The middleware that sets `VISIT` for each request that has a user."""
    audience = Audience()

    @web.middleware
    async def add_visit(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not (user := request.get(USER)):
            return await handler(request)
        namespace = _namespace_named(request)

        async def look() -> View:
            return View(store, await rights_of(user, namespace))

        request[LOOK], request[AUDIENCE] = look, audience
        request[VISIT] = Visit(request, user, await look(), hub, datetime.now(UTC))
        started = time.thread_time()
        response = await handler(request)
        if request.method == "GET" and "X-Requested-With" in request.headers:
            audience.note_refresh(time.thread_time() - started)
        return response

    return add_visit


def _namespace_named(request: web.Request) -> str:
    return request.match_info.get("namespace") or request.query.get("namespace", "")
