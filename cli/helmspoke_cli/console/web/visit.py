"""One request of a signed-in user, with all that its handler may use."""

from dataclasses import dataclass
from datetime import UTC, datetime

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from helmspoke_cli.console.fleet.rights import RightsOf
from helmspoke_cli.console.fleet.store import Store
from helmspoke_cli.console.fleet.view import View
from helmspoke_cli.console.user import USER, User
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

    def subject(self, kind: Kind) -> HubObject:
        """The whole object that the path names. Raises `Refusal` if there is none to show."""
        named = self.request.match_info
        ref = Ref(kind.name, Key(named.get("namespace", ""), named["name"]))
        item = self.view.whole(ref)
        if item.ready.reason == ClientReason.FORBIDDEN:
            raise Refusal.forbidden(str(ref), ref.key.namespace)
        if item.unread:
            advice = "It may have been deleted. If it is created, this page shows it."
            raise Refusal(404, f"There is no {ref}", advice)
        return item


VISIT = web.RequestKey("visit", Visit)


def visits(store: Store, rights_of: RightsOf, hub: str) -> Middleware:
    """The middleware that sets `VISIT` for each request that has a user."""

    @web.middleware
    async def add_visit(request: web.Request, handler: Handler) -> web.StreamResponse:
        if user := request.get(USER):
            view = View(store, await rights_of(user))
            request[VISIT] = Visit(request, user, view, hub, datetime.now(UTC))
        return await handler(request)

    return add_visit
