"""The hub's end of the request channel: it sends a request to an agent, and awaits the response."""

import asyncio
import itertools
import math
from dataclasses import dataclass, field

from helmspoke_core import wire
from helmspoke_core.assignment import Order
from helmspoke_core.capabilities import Method
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.outbox import Outbox
from helmspoke_proto.v1 import hub_pb2 as pb

_FAILURES = {
    pb.FAILURE_TOO_MANY_REQUESTS: "is busy with other requests: try again",
    pb.FAILURE_TOO_LARGE: "has a response that exceeds the size limit: ask for less",
    pb.FAILURE_DEADLINE_EXCEEDED: "did not respond in time: try again, or check its log",
}


@dataclass(slots=True)
class _OpenRequest:
    """A request whose response has not arrived in full."""

    max_bytes: int
    body: bytearray = field(default_factory=bytearray)
    failure: pb.Failure.ValueType = pb.FAILURE_UNSPECIFIED
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class Requester:
    """The open requests of one session."""

    def __init__(self, cluster: str, outbox: Outbox[Order | pb.SessionResponse]) -> None:
        self._cluster = cluster
        self._lane = outbox.open_request_lane(
            lambda count: pb.SessionResponse(acknowledge=pb.Acknowledge(received=count))
        )
        self._ids = itertools.count(1)
        self._open: dict[int, _OpenRequest] = {}
        self._slots = asyncio.Semaphore(wire.MAX_OPEN_REQUESTS)
        self._closed = False

    async def request(
        self, method: Method, body: bytes, *, seconds: float, max_bytes: int
    ) -> bytes:
        """The agent's response, of at most `max_bytes`. It is untrusted. Raises `Fault`.

        `seconds` includes the wait for a free slot. Cancelling the call cancels the agent's work.
        """
        if len(body) > wire.MAX_BODY_BYTES:
            limit = f"{wire.MAX_BODY_BYTES >> 20} MiB"
            message = f"The request {method} for {self._cluster} exceeds {limit}: ask for less"
            raise Fault(Reason.RECONCILE_ERROR, message)
        request = _OpenRequest(min(max_bytes, wire.MAX_BODY_BYTES))
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        try:
            async with asyncio.timeout_at(deadline), self._slots:
                await self._exchange(request, method, body, deadline - loop.time())
        except TimeoutError:
            request.failure = pb.FAILURE_DEADLINE_EXCEEDED
        if request.failure == pb.FAILURE_UNKNOWN_METHOD:
            raise too_old(self._cluster, method)
        if request.failure:
            cause = _FAILURES.get(request.failure, "failed to run it: check its log")
            raise _fault(Reason.RECONCILE_ERROR, self._cluster, method, cause)
        return bytes(request.body)

    def receive(self, message: pb.SessionRequest) -> bool:
        """Take a message from the agent. Returns whether a request of the hub called for it."""
        match message.WhichOneof("body"):
            case "acknowledge":
                return self._lane.note_acknowledged(message.acknowledge.received)
            case "response":
                self._lane.note_received()
                return self._receive_part(message.response)
        return False

    def _receive_part(self, part: pb.Response) -> bool:
        request = self._open.get(part.id)
        if request is None:
            return False
        request.body += part.body
        request.failure = part.failure
        if len(request.body) > request.max_bytes:
            request.failure = pb.FAILURE_TOO_LARGE
        if request.failure or not part.more:
            del self._open[part.id]
            request.ended.set()
            if part.more:
                self._cancel(part.id)
        return not part.more or len(part.body) == wire.PART_BYTES

    def close(self) -> None:
        """Fail every request, also a later one, because the session has ended."""
        self._closed = True
        for request in self._open.values():
            request.ended.set()

    async def _exchange(
        self, request: _OpenRequest, method: Method, body: bytes, seconds: float
    ) -> None:
        if self._closed:
            raise not_connected(self._cluster, method)
        request_id = next(self._ids)
        parts = [
            pb.Request(
                id=request_id,
                method=method,
                timeout_ms=max(math.ceil(seconds * 1000), 0),
                max_response_bytes=request.max_bytes,
                body=part,
                more=more,
            )
            for part, more in wire.split_body(body)
        ]
        self._open[request_id] = request
        self._lane.put(request_id, (pb.SessionResponse(request=part) for part in parts))
        try:
            await request.ended.wait()
            if request_id in self._open:
                raise not_connected(self._cluster, method)
        finally:
            if self._open.pop(request_id, None):
                self._cancel(request_id)

    def _cancel(self, request_id: int) -> None:
        self._lane.put(request_id, [pb.SessionResponse(cancel=pb.Cancel(id=request_id))])


def not_connected(cluster: str, method: Method) -> Fault:
    """The fault of a request to an agent that has no session."""
    return _fault(Reason.CLUSTER_OFFLINE, cluster, method, "is not connected: check its log")


def too_old(cluster: str, method: Method) -> Fault:
    """The fault of a request to an agent that lacks the capability."""
    return _fault(Reason.AGENT_TOO_OLD, cluster, method, "is too old for it: upgrade the agent")


def _fault(reason: Reason, cluster: str, method: Method, cause: str) -> Fault:
    return Fault(reason, f"The request {method} failed, because the agent of {cluster} {cause}")
