"""The agent's end of the request channel: it runs the hub's requests, and queues the responses."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field

from helmspoke_core import wire
from helmspoke_core.capabilities import Capability
from helmspoke_proto.v1 import hub_pb2 as pb

log = logging.getLogger(__name__)

Handler = Callable[[bytes], Awaitable[bytes]]
"""Turns a request's body into the response's body, which it must have redacted.

It is cancelled at the deadline, when the hub cancels the request, and when the session ends. It
shares the event loop with the session, so it must do long work in a thread or a process.
"""
Send = Callable[[int, Iterable[pb.SessionRequest]], None]


async def ping(body: bytes) -> bytes:
    return body


HANDLERS: Mapping[str, Handler] = {Capability.PING: ping}


@dataclass(slots=True)
class _OpenRequest:
    """A request that is being received or run."""

    body: bytearray = field(default_factory=bytearray)
    task: asyncio.Task[None] | None = None


class Responder:
    """The open requests of one session. `send` replaces the unsent messages of a request."""

    def __init__(self, handlers: Mapping[str, Handler], send: Send) -> None:
        self._handlers = handlers
        self._send = send
        self._open: dict[int, _OpenRequest] = {}
        self._newest_id = 0
        self._tasks: set[asyncio.Task[None]] = set()

    def receive(self, part: pb.Request) -> None:
        """Take one part of a request, and start the handler after the last part."""
        if part.id > self._newest_id:
            self._newest_id = part.id
            if part.method not in self._handlers:
                return self._fail(part.id, pb.FAILURE_UNKNOWN_METHOD)
            if len(self._open) >= wire.MAX_OPEN_REQUESTS:
                return self._fail(part.id, pb.FAILURE_TOO_MANY_REQUESTS)
            self._open[part.id] = _OpenRequest()
        request = self._open.get(part.id)
        if request is None or request.task:
            return None
        request.body += part.body
        if len(request.body) > wire.MAX_BODY_BYTES:
            return self._fail(part.id, pb.FAILURE_TOO_LARGE)
        if not part.more:
            request.task = asyncio.create_task(self._respond(part, bytes(request.body)))
            self._tasks.add(request.task)
            request.task.add_done_callback(self._tasks.discard)
        return None

    def cancel(self, request_id: int) -> None:
        """Stop the handler, and send no more of its response."""
        request = self._open.pop(request_id, None)
        if request and request.task:
            request.task.cancel()
        self._send(request_id, ())

    async def close(self) -> None:
        """Cancel every request, and wait until the handlers have cleaned up."""
        for request_id in list(self._open):
            self.cancel(request_id)
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _respond(self, request: pb.Request, body: bytes) -> None:
        deadline = asyncio.timeout(request.timeout_ms / 1000)
        try:
            async with deadline:
                response = await self._handlers[request.method](body)
        except Exception as error:
            if deadline.expired():
                return self._fail(request.id, pb.FAILURE_DEADLINE_EXCEEDED)
            # Only the type: no release's redactor knows the secrets that the text may quote.
            log.error("the request %s failed with %s", request.method, type(error).__name__)
            return self._fail(request.id, pb.FAILURE_INTERNAL)
        if len(response) > min(request.max_response_bytes, wire.MAX_BODY_BYTES):
            return self._fail(request.id, pb.FAILURE_TOO_LARGE)
        parts = wire.split_body(response)
        return self._end(request.id, [pb.Response(id=request.id, body=b, more=m) for b, m in parts])

    def _fail(self, request_id: int, failure: pb.Failure.ValueType) -> None:
        self._end(request_id, [pb.Response(id=request_id, failure=failure)])

    def _end(self, request_id: int, parts: list[pb.Response]) -> None:
        self._open.pop(request_id, None)
        self._send(request_id, (pb.SessionRequest(response=part) for part in parts))
