"""The hub's end of each agent's stream."""

import asyncio
import contextlib
import logging
import time
from typing import Any, NamedTuple

import grpc
from google.protobuf.message import DecodeError

from helmspoke_core import logs, pki, wire
from helmspoke_core.installation.enrolment import enrolment_of
from helmspoke_core.outbox import Outbox
from helmspoke_core.version import OLDEST_PROTOCOL, PROTOCOL, VERSION
from helmspoke_hub.pki.authority import HubAuthority
from helmspoke_hub.server.validation import Malformed, screen_answer, screen_held
from helmspoke_hub.state import agents as links
from helmspoke_hub.state.agents import AgentInfo, Link, Session
from helmspoke_hub.state.hub_state import HubState
from helmspoke_proto.v1 import hub_pb2 as pb
from helmspoke_proto.v1.hub_pb2_grpc import HubServiceServicer

log = logging.getLogger(__name__)

Context = grpc.aio.ServicerContext[Any, Any]
Code = grpc.StatusCode

SERVER_OPTIONS = (
    ("grpc.max_receive_message_length", 4 * 2**20),
    ("grpc.max_send_message_length", wire.MAX_MESSAGE_BYTES),
    ("grpc.max_concurrent_streams", 4),
    ("grpc.max_connection_idle_ms", 60_000),
)

_BYTES_AS_ONE_MESSAGE = 64 * 2**10
_ENROL_AGAIN = "enrol it again with a token from `helmspoke cluster token {}`"


class _Caller(NamedTuple):
    identity: pki.Identity
    certificate: bytes
    ca: str


class HubService(HubServiceServicer):
    def __init__(self, state: HubState, authority: HubAuthority) -> None:
        self._state = state
        self._authority = authority
        self._silence = state.links.silence_seconds

    async def Renew(self, request: pb.RenewRequest, context: Context) -> pb.RenewResponse:
        identity = await self._admit(context)
        try:
            certificate = self._authority.sign_agent(pki.requested_key(request.csr), identity)
        except ValueError:
            await context.abort(Code.INVALID_ARGUMENT, "the signing request is bad")
        return pb.RenewResponse(certificate=certificate, ca_bundle=self._authority.bundle)

    async def Session(self, request_iterator: object, context: Context) -> None:  # type: ignore[override]
        with logs.tagged(cluster=(await self._admit(context)).cluster):
            try:
                await self._session(context)
            except Malformed as error:
                log.warning("ended the agent's session: %s", error)
                await context.abort(Code.INVALID_ARGUMENT, str(error))

    async def _session(self, context: Context) -> None:
        hello = await self._hello(context)
        caller = await self._identify(context)  # It may have been revoked in the meantime.
        link = self._state.links[caller.identity.cluster]
        if refusal := _refusal(hello, caller.identity, link, self._silence):
            log.warning("refused an agent: %s", refusal[1])
            await context.abort(*refusal)
        session = Session(caller.identity, hello.instance[:64], Outbox(self._silence))
        versions = (hello.version[:64], hello.helm_version[:64], hello.kubernetes_version[:64])
        link.open(session, AgentInfo(*versions, caller.ca), screen_held(hello))
        log.info("the agent connected, holding %d releases", len(hello.held))
        try:
            await self._converse(context, link, session, pki.seconds_to_expiry(caller.certificate))
        finally:
            log.info("the agent's session ended")
            if link.session is session:
                link.close()

    async def _admit(self, context: Context) -> pki.Identity:
        identity = (await self._identify(context)).identity
        if not self._state.links[identity.cluster].calls.take():
            await context.abort(Code.RESOURCE_EXHAUSTED, "this agent calls too often")
        return identity

    async def _identify(self, context: Context) -> _Caller:
        try:
            certificate = next(iter(context.auth_context()["x509_pem_cert"]))
            identity = pki.Identity.of(certificate)
        except (KeyError, ValueError):
            await context.abort(Code.UNAUTHENTICATED, "the certificate is not an agent's")
        remedy = _ENROL_AGAIN.format(identity.cluster)
        ca = self._authority.issuer_of(certificate)
        if ca is None or pki.seconds_to_expiry(certificate) <= 0:
            cause = "the certificate has expired, or its CA is retired"
            await context.abort(Code.UNAUTHENTICATED, f"{cause}: {remedy}")
        cluster = self._state.view.cluster(identity.cluster)
        enrolment = cluster and enrolment_of(cluster.meta, self._state.settings.name)
        if not enrolment or not enrolment.admits(identity):
            cause = f"this agent is not the one enrolled for TargetCluster {identity.cluster}"
            await context.abort(Code.PERMISSION_DENIED, f"{cause}: {remedy}")
        return _Caller(identity, certificate, ca)

    async def _hello(self, context: Context) -> pb.Hello:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._silence):
                message = await _read(context)
            if message and message.HasField("hello"):
                return message.hello
        raise Malformed("a session must open with Hello")

    async def _converse(
        self, context: Context, link: Link, session: links.Session, longest: float
    ) -> None:
        welcome = pb.Welcome(
            protocol=PROTOCOL,
            version=VERSION,
            ca_bundle=self._authority.bundle,
            silence_ms=round(self._silence * 1000),
        )
        tasks = [
            asyncio.create_task(_send(context, link, session, welcome)),
            asyncio.create_task(_receive(context, link, session)),
            asyncio.create_task(session.closed.wait()),
        ]
        try:
            await asyncio.wait(tasks, timeout=longest, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            results = await asyncio.gather(*tasks, return_exceptions=True)
        for result in results:
            # gRPC's own errors only say that the stream is gone.
            if isinstance(result, Exception) and not isinstance(result, grpc.aio.BaseError):
                raise result


def _refusal(
    hello: pb.Hello, identity: pki.Identity, link: Link, silence_seconds: float
) -> tuple[Code, str] | None:
    if hello.protocol < OLDEST_PROTOCOL:
        return Code.FAILED_PRECONDITION, (
            f"the agent speaks protocol {hello.protocol}, and this hub needs "
            f"{OLDEST_PROTOCOL} or later: upgrade the agent"
        )
    if hello.cluster_uid != identity.cluster_uid:
        return Code.PERMISSION_DENIED, (
            f"this is not the cluster that enrolled as {identity.cluster} (its kube-system UID "
            f"differs): {_ENROL_AGAIN.format(identity.cluster)}"
        )
    lately = time.monotonic() - (link.heard_at or 0) < silence_seconds / 2
    rival = link.session and link.session.instance != hello.instance
    if rival and lately:
        return Code.ALREADY_EXISTS, (
            f"another agent of {identity.cluster} is connected: run only one for each hub"
        )
    return None


async def _send(context: Context, link: Link, session: Session, welcome: pb.Welcome) -> None:
    await context.write(pb.SessionResponse(welcome=welcome))
    while True:
        order = await session.outbox.take()
        if link.session is not session:
            return
        if order is None:
            await context.write(pb.SessionResponse(heartbeat=pb.Heartbeat()))
        else:
            link.sending(session, order)
            await context.write(wire.encode_order(order))


async def _receive(context: Context, link: Link, session: Session) -> None:
    """An agent that says too much is read more slowly, and flow control holds the rest back."""
    while (message := await _read(context)) is not None and link.session is session:
        link.heard_at = time.monotonic()
        if answer := screen_answer(message):
            link.received(answer)
        await asyncio.sleep(link.messages.charge(1 + message.ByteSize() / _BYTES_AS_ONE_MESSAGE))


async def _read(context: Context) -> pb.SessionRequest | None:
    try:
        message = await context.read()
    except DecodeError:
        raise Malformed("a message is not of this protocol") from None
    return message if isinstance(message, pb.SessionRequest) else None
