"""Turns errors into pages that say what to do next."""

from aiohttp import web
from aiohttp.typedefs import Handler

from helmspoke_cli.console.web.refusal import Refusal
from helmspoke_cli.console.web.rendering import render
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import KubeError


@web.middleware
async def error_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as error:
        refusal = error
    except web.HTTPNotFound:
        refusal = Refusal(404, "There is no such page", "Check the address, or search by name.")
    except KubeError as error:
        status = error.status if error.status in (403, 404, 409, 422) else 502
        refusal = Refusal(status, "The hub's API server did not accept the request", str(error))
    except UserError as error:
        refusal = Refusal(409, "That is not possible now", str(error))
    return render(request, "refusal.html", status=refusal.status, refusal=refusal)
