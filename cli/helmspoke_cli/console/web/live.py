"""Tells an open page, by server-sent events, when to fetch itself again.

    hello   The first event. Its data is the stamp of the user's view, which the page also has.
    change  The stamp has become another.
    beat    The stream is still alive.
    full    There are too many streams, so this one ends. The page polls instead.

A stream looks at fixed times, so not even its timing follows what its user may not read.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from aiohttp import web

from helmspoke_cli.console.web.visit import AUDIENCE, LOOK, VISIT

routes = web.RouteTableDef()

_LOOK_SECONDS = 0.15
BEAT_SECONDS = 3
_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-store",
    "X-Accel-Buffering": "no",  # Else nginx holds the events back.
}


@routes.get("/events", allow_head=False)
async def events(request: web.Request) -> web.StreamResponse:
    response = web.StreamResponse(headers=_HEADERS)
    seat = request[AUDIENCE].seat(request[VISIT].user.name)
    with seat as has_room, contextlib.suppress(ConnectionError):
        await response.prepare(request)
        async for name, data in _events(request, has_room=has_room):
            await response.write(f"event: {name}\ndata: {data}\n\n".encode())
    return response


async def _events(request: web.Request, *, has_room: bool) -> AsyncIterator[tuple[str, str]]:
    if not has_room:
        yield "full", "-"
        return
    visit, clock = request[VISIT], asyncio.get_running_loop().time
    told, told_at, turn = visit.view.stamp, clock(), None
    yield "hello", told
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        stamp = (await request[LOOK]()).stamp
        if not visit.user.is_signed_in():
            return
        if stamp != told and turn is None:
            turn = request[AUDIENCE].take_turn(clock())
        if turn is not None and turn <= clock():
            told, told_at, turn = stamp, clock(), None
            yield "change", stamp
        elif clock() - told_at >= BEAT_SECONDS:
            told_at = clock()
            yield "beat", "-"
