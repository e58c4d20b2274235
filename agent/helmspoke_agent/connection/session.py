"""The agent's end of the session: the gRPC stream that it keeps open to the hub.

The end of a session cancels no work on a release. The agent goes on with the assignments that it
has saved, and connects again.
"""

import asyncio
import contextlib
import logging
import random
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

import grpc

from helmspoke_agent.connection.identity import AgentIdentity
from helmspoke_agent.connection.requests import Responder, handlers
from helmspoke_agent.controller.controller import ReleaseController
from helmspoke_agent.redaction.secrets import Redacted
from helmspoke_core import wire
from helmspoke_core.backoff import backoff
from helmspoke_core.capabilities import Capability
from helmspoke_core.faults import UserError
from helmspoke_core.outbox import Outbox
from helmspoke_core.parts import Assembler, in_parts
from helmspoke_core.report import Removed
from helmspoke_core.version import OLDEST_PROTOCOL, PROTOCOL, VERSION
from helmspoke_proto.v1 import hub_pb2 as pb
from helmspoke_proto.v1.hub_pb2_grpc import HubServiceStub

log = logging.getLogger(__name__)

Stream = grpc.aio.StreamStreamCall[pb.SessionRequest, pb.SessionResponse]
Unsent = Outbox[Redacted | Removed | pb.SessionRequest]

INSTANCE = secrets.token_hex(8)
RECONNECT = {"first": 0.1, "cap": 2}

_HANDSHAKE_SECONDS = 15
_RENEWAL_RETRY_SECONDS = 5


def retry_seconds(failures: int, spread: float) -> float:
    """The wait before the next attempt to reach the hub. `spread` is what the hub has asked for."""
    return max(backoff(failures, **RECONNECT), spread * random.uniform(0.5, 1))


async def keep_trying(
    attempt: Callable[[], Awaitable[bool]], what: str, spread: Callable[[], float] = lambda: 0
) -> None:
    """Call `attempt`, with backoff, until it returns True. A repeated failure is logged once."""
    failures, last = 0, ""
    while True:
        started = time.monotonic()
        try:
            if await attempt():
                return
            problem = "the hub ended the session"
        except* (grpc.RpcError, UserError, TimeoutError) as errors:
            problem = _describe(errors.exceptions[0])
        if time.monotonic() - started > _HANDSHAKE_SECONDS:
            failures, last = 0, ""
        if problem != last:
            log.warning("%s: %s", what, problem)
        await asyncio.sleep(retry_seconds(failures, spread()))
        failures, last = failures + 1, problem


def _describe(error: BaseException) -> str:
    if isinstance(error, grpc.aio.AioRpcError):
        return f"{error.code().name}: {error.details()}"
    return str(error) or "the hub has gone silent"


class HubConnection:
    """The agent's connection to its hub: it opens one session after another."""

    def __init__(
        self, identity: AgentIdentity, releases: ReleaseController, helm_version: str
    ) -> None:
        self._identity = identity
        self._releases = releases
        self._helm_version = helm_version
        self._silence: float = wire.SILENCE_SECONDS
        self._spread = 0.0

    async def run(self) -> None:
        while True:
            await keep_trying(self._session, "not connected to the hub", lambda: self._spread)

    async def _session(self) -> bool:
        """Run one session. Returns True if it ended because the certificate was renewed."""
        await self._identity.enrol_if_invited()
        hello = await self._hello()
        async with self._identity.channel() as channel:
            stream: Stream = HubServiceStub(channel).Session()
            async with asyncio.timeout(min(_HANDSHAKE_SECONDS, self._silence)):
                await _write(stream, pb.SessionRequest(hello=hello))
                welcome = _welcome(await stream.read())
            log.info("connected to the hub (version %s)", welcome.version)
            self._identity.note_hubs_time(welcome.time)
            self._silence = welcome.silence_ms / 1000 or wire.SILENCE_SECONDS
            self._spread = min(welcome.reconnect_ms / 1000, self._silence)
            outbox: Unsent = Outbox(self._silence)
            responder = Responder(handlers(self._releases.inspect, self._releases.plan), outbox)
            self._releases.send_reports_to(lambda answer: outbox.put(answer.key, answer))
            renewing = asyncio.create_task(self._renew(channel, welcome.ca_bundle))
            tasks = [
                renewing,
                asyncio.create_task(self._receive(stream, responder)),
                asyncio.create_task(_send(stream, outbox, welcome.takes_parts)),
            ]
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                self._releases.send_reports_to(None)
                responder.close()
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
        for task in done:
            if not task.cancelled():
                task.result()
        return renewing in done

    async def _hello(self) -> pb.Hello:
        return pb.Hello(
            protocol=PROTOCOL,
            version=VERSION,
            helm_version=self._helm_version,
            kubernetes_version=await self._releases.services.cluster.discovery.version(),
            cluster_uid=self._identity.cluster_uid,
            instance=INSTANCE,
            held=wire.encode_held(self._releases.stamps()),
            capabilities=list(Capability),
            takes_parts=True,
        )

    async def _receive(self, stream: Stream, responder: Responder) -> None:
        assembler = Assembler[pb.SessionResponse](wire.MAX_MESSAGE_BYTES)
        while True:
            async with asyncio.timeout(self._silence):
                received = await stream.read()
            if not isinstance(received, pb.SessionResponse):
                return
            try:
                message = assembler.add(received)
            except ValueError as error:
                raise UserError(f"cannot read what the hub sent: {error}") from None
            if message is None:
                continue
            if order := wire.decode_order(message):
                self._releases.accept(order)
            else:
                responder.receive(message)

    async def _renew(self, channel: grpc.aio.Channel, bundle: bytes) -> None:
        """Renew the certificate when it is due. Until that succeeds, the old one is used."""
        await asyncio.sleep(self._identity.seconds_to_renewal(bundle))
        while True:
            try:
                return await self._identity.renew(channel)
            except (grpc.RpcError, UserError) as error:
                log.warning("cannot renew the certificate yet: %s", _describe(error))
            await asyncio.sleep(_RENEWAL_RETRY_SECONDS)


def _welcome(message: Any) -> pb.Welcome:
    if not isinstance(message, pb.SessionResponse) or not message.HasField("welcome"):
        raise UserError("the hub sent no welcome")
    if message.welcome.protocol < OLDEST_PROTOCOL:
        raise UserError(f"the hub speaks protocol {message.welcome.protocol}: upgrade the hub")
    return message.welcome


async def _send(stream: Stream, outbox: Unsent, hub_takes_parts: bool) -> NoReturn:
    while True:
        match await outbox.take():
            case None:
                await _write(stream, pb.SessionRequest(heartbeat=pb.Heartbeat()))
            case pb.SessionRequest() as message:
                await _write(stream, message)
            case answer:
                for part in in_parts(wire.encode_answer(answer), hub_takes_parts):
                    await _write(stream, part)


async def _write(stream: Stream, message: pb.SessionRequest) -> None:
    """Send a message. If the stream has ended, the next read raises the cause."""
    with contextlib.suppress(asyncio.InvalidStateError, grpc.RpcError):
        await stream.write(message)
