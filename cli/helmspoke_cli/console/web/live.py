"""Tells an open page, by server-sent events, when to fetch itself again."""

import asyncio
import contextlib

from aiohttp import web

from helmspoke_cli.console.web.visit import VISIT

routes = web.RouteTableDef()


@routes.get("/events")
async def events(request: web.Request) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    store, seen = request[VISIT].view._store, -1
    while True:
        name, seen = "beat" if seen == store.version else "change", store.version
        await response.write(f"event: {name}\ndata: {{}}\n\n".encode())
        await asyncio.sleep(0.1)
        if seen == store.version:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(store.changed(), 3)
