"""The agent's end of the request channel: it runs the hub's requests, and queues the responses."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from helmspoke_agent.redaction.secrets import without_text
from helmspoke_core import wire
from helmspoke_core.capabilities import Capability
from helmspoke_core.outbox import Outbox
from helmspoke_proto.v1 import hub_pb2 as pb

log = logging.getLogger(__name__)

State = TypeVar("State")
Handler = Callable[[bytes], Awaitable[bytes]]
"""Turns a request's body into the response's body, which it must have redacted.

It is cancelled, once, at the deadline, when the hub cancels the request, or when the session ends.
It shares the event loop with the session, so it must do long work in a thread or a process.
"""


async def ping(body: bytes) -> bytes:
    return body


def handlers(inspect: Handler, plan: Handler) -> Mapping[str, Handler]:
    """The handler of each method. Those that need the agent's releases are passed in."""
    return {Capability.INSPECT: inspect, Capability.PING: ping, Capability.PLAN: plan}


_running: set[asyncio.Task[None]] = set()
"""A cancelled handler may clean up for longer than its session lasts. This keeps its task alive."""


@dataclass(slots=True)
class _OpenRequest:
    """A request that is being received or run."""

    body: bytearray = field(default_factory=bytearray)
    task: asyncio.Task[None] | None = None


class Responder:
    """The open requests of one session."""

    def __init__(
        self, handlers: Mapping[str, Handler], outbox: Outbox[State | pb.SessionRequest]
    ) -> None:
        self._handlers = handlers
        self._lane = outbox.open_request_lane(
            lambda count: pb.SessionRequest(acknowledge=pb.Acknowledge(received=count))
        )
        self._open: dict[int, _OpenRequest] = {}
        self._newest_id = 0

    def receive(self, message: pb.SessionResponse) -> None:
        """Take a message from the hub, if it belongs to the request channel."""
        match message.WhichOneof("body"):
            case "acknowledge":
                self._lane.note_acknowledged(message.acknowledge.received)
            case "request":
                self._lane.note_received()
                self._receive_part(message.request)
            case "cancel":
                self._lane.note_received()
                self._cancel(message.cancel.id)

    def close(self) -> None:
        """Cancel every request. The next session doesn't wait for the handlers to clean up."""
        for request_id in list(self._open):
            self._cancel(request_id)

    def _receive_part(self, part: pb.Request) -> None:
        if part.id > self._newest_id:
            self._newest_id = part.id
            if part.method not in self._handlers:
                self._fail(part.id, pb.FAILURE_UNKNOWN_METHOD)
            elif len(self._open) >= wire.MAX_OPEN_REQUESTS:
                self._fail(part.id, pb.FAILURE_TOO_MANY_REQUESTS)
            else:
                self._open[part.id] = _OpenRequest()
        request = self._open.get(part.id)
        if request is None or request.task:
            return
        request.body += part.body
        if len(request.body) > wire.MAX_BODY_BYTES:
            self._fail(part.id, pb.FAILURE_TOO_LARGE)
        elif not part.more:
            request.task = asyncio.create_task(self._respond(part, bytes(request.body)))
            _running.add(request.task)
            request.task.add_done_callback(_running.discard)

    async def _respond(self, request: pb.Request, body: bytes) -> None:
        # Not `asyncio.timeout`: with the hub's Cancel, that would cancel the handler twice.
        seconds = request.timeout_ms / 1000
        deadline = asyncio.get_running_loop().call_later(seconds, self._expire, request.id)
        try:
            response = await self._handlers[request.method](body)
        except Exception as error:
            log.error("the request %s failed with %s", request.method, without_text(error))
            self._fail(request.id, pb.FAILURE_INTERNAL)
            return
        finally:
            deadline.cancel()
        if len(response) > min(request.max_response_bytes, wire.MAX_BODY_BYTES):
            self._fail(request.id, pb.FAILURE_TOO_LARGE)
        else:
            parts = wire.split_body(response)
            self._end(request.id, [pb.Response(id=request.id, body=b, more=m) for b, m in parts])

    def _expire(self, request_id: int) -> None:
        if request_id in self._open:
            self._cancel(request_id)
            self._fail(request_id, pb.FAILURE_DEADLINE_EXCEEDED)

    def _cancel(self, request_id: int) -> None:
        """Stop the handler, and send no more of its response."""
        if (request := self._open.get(request_id)) and request.task:
            request.task.cancel()
        self._end(request_id, [])

    def _fail(self, request_id: int, failure: pb.Failure.ValueType) -> None:
        self._end(request_id, [pb.Response(id=request_id, failure=failure)])

    def _end(self, request_id: int, parts: list[pb.Response]) -> None:
        self._open.pop(request_id, None)
        self._lane.put(request_id, (pb.SessionRequest(response=part) for part in parts))
