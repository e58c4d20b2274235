"""The hub's end of each session: it identifies the agent, sends orders and receives reports.

A session may last for weeks. So each message is handled in a call of its own, and no variable of a
waiting task keeps one in memory.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import grpc
from google.protobuf.message import DecodeError

from helmspoke_core import logs, pki, wire
from helmspoke_core.capabilities import Capability, known_capabilities
from helmspoke_core.installation.enrolment import enrolment_of
from helmspoke_core.parts import Assembler, in_parts
from helmspoke_core.version import OLDEST_PROTOCOL, PROTOCOL, VERSION
from helmspoke_hub.pki.authority import HubAuthority
from helmspoke_hub.server.validation import ProtocolViolation, validate_answer, validate_stamps
from helmspoke_hub.state.agents import Agent, AgentInfo, AgentSession
from helmspoke_hub.state.hub_state import HubState
from helmspoke_proto.v1 import hub_pb2 as pb
from helmspoke_proto.v1.hub_pb2_grpc import HubServiceServicer

log = logging.getLogger(__name__)

Context = grpc.aio.ServicerContext[Any, Any]
Code = grpc.StatusCode

_MAX_RECEIVED_BYTES = 4 * 2**20
_MOST_PENDING_CALLS = 20_000
SERVER_OPTIONS = (
    ("grpc.max_receive_message_length", _MAX_RECEIVED_BYTES),
    ("grpc.max_send_message_length", wire.MAX_MESSAGE_BYTES),
    ("grpc.max_concurrent_streams", 4),
    ("grpc.max_connection_idle_ms", 60_000),
    # By default gRPC refuses calls once a thousand wait, which is common after a failover.
    ("grpc.server.max_pending_requests", _MOST_PENDING_CALLS),
    ("grpc.server.max_pending_requests_hard_limit", _MOST_PENDING_CALLS),
    ("grpc.enable_channelz", 0),
    *wire.FLOW_CONTROL_OPTIONS,
)

_HEARTBEAT = pb.SessionResponse(heartbeat=pb.Heartbeat())
_BYTES_AS_ONE_MESSAGE = 64 * 2**10
_ENROL_AGAIN = "enrol it again with a token from `helmspoke cluster token {}`"


class _Caller(NamedTuple):
    """The agent that makes a call, as its certificate shows it."""

    identity: pki.Identity
    expires: float
    """A monotonic time."""
    ca: str


class HubService(HubServiceServicer):
    """The gRPC service for enrolled agents. It is served over mutual TLS."""

    def __init__(self, state: HubState, authority: HubAuthority) -> None:
        self._state = state
        self._authority = authority
        self._silence = state.agents.silence_seconds

    async def Renew(self, request: pb.RenewRequest, context: Context) -> pb.RenewResponse:
        identity = (await self._admit(context)).identity
        try:
            certificate = self._authority.sign_agent(pki.requested_key(request.csr), identity)
        except ValueError:
            await context.abort(Code.INVALID_ARGUMENT, "the signing request is bad")
        return pb.RenewResponse(certificate=certificate, ca_bundle=self._authority.bundle)

    async def Session(self, request_iterator: object, context: Context) -> None:  # type: ignore[override]
        caller = await self._admit(context)
        self._state.agents.rush.note_call()
        with logs.tagged(cluster=caller.identity.cluster):
            try:
                await self._session(context, caller)
            except ProtocolViolation as error:
                log.warning("ended the agent's session: %s", error)
                await context.abort(Code.INVALID_ARGUMENT, str(error))

    async def _session(self, context: Context, caller: _Caller) -> None:
        agent, session = await self._open(context, caller)
        try:
            await self._exchange(context, agent, session, caller.expires - time.monotonic())
        finally:
            log.info("the agent's session ended")
            if agent.session is session:
                agent.close()

    async def _open(self, context: Context, caller: _Caller) -> tuple[Agent, AgentSession]:
        hello = await self._hello(context)
        await self._check(context, caller)  # It may have been revoked in the meantime.
        agents = self._state.agents
        agent = agents[caller.identity.cluster]
        if refusal := _refusal(hello, caller.identity, agent, self._silence):
            log.warning("refused an agent: %s", refusal[1])
            agent.hurry()  # That shows whether a session which is in its way is still alive.
            await context.abort(*refusal)
        session = AgentSession(caller.identity, hello.instance[:64], self._silence)
        session.takes_parts = hello.takes_parts
        versions = (hello.version[:64], hello.helm_version[:64], hello.kubernetes_version[:64])
        info = _shared(AgentInfo(*versions, caller.ca, known_capabilities(hello.capabilities)))
        agent.open(session, info, validate_stamps(hello))
        log.info("the agent connected, with %d releases", len(hello.held))
        agents.handshakes += 1
        agents.backlog.add(session.reading)
        return agent, session

    async def _admit(self, context: Context) -> _Caller:
        try:
            certificate = next(iter(context.auth_context()["x509_pem_cert"]))
            identity = pki.Identity.of(certificate)
        except (KeyError, ValueError):
            await context.abort(Code.UNAUTHENTICATED, "the certificate is not an agent's")
        expires = time.monotonic() + pki.seconds_to_expiry(certificate)
        caller = _Caller(identity, expires, self._authority.issuer_of(certificate) or "")
        await self._check(context, caller)
        if not self._state.agents[identity.cluster].calls.take():
            await context.abort(Code.RESOURCE_EXHAUSTED, "this agent calls too often")
        return caller

    async def _check(self, context: Context, caller: _Caller) -> None:
        """Abort the call unless the caller's certificate and enrolment are still valid."""
        identity = caller.identity
        remedy = _ENROL_AGAIN.format(identity.cluster)
        if not self._authority.trusts(caller.ca) or caller.expires <= time.monotonic():
            cause = "the certificate has expired, or its CA is retired"
            await context.abort(Code.UNAUTHENTICATED, f"{cause}: {remedy}")
        cluster = self._state.view.cluster(identity.cluster)
        enrolment = cluster and enrolment_of(cluster.meta, self._state.settings.name)
        if not enrolment or not enrolment.admits(identity):
            cause = f"this agent is not the one enrolled for TargetCluster {identity.cluster}"
            await context.abort(Code.PERMISSION_DENIED, f"{cause}: {remedy}")

    async def _hello(self, context: Context) -> pb.Hello:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._silence):
                message = await _read(context)
            if message and message.HasField("hello"):
                return message.hello
        raise ProtocolViolation("a session must open with Hello")

    def _welcome(self) -> pb.SessionResponse:
        spread = wire.reconnect_seconds(self._state.agents.count, self._silence)
        welcome = pb.Welcome(
            protocol=PROTOCOL,
            version=VERSION,
            ca_bundle=self._authority.bundle,
            silence_ms=round(self._silence * 1000),
            capabilities=list(Capability),
            takes_parts=True,
            time=round(time.time()),
            reconnect_ms=round(spread * 1000),
        )
        return pb.SessionResponse(welcome=welcome)

    async def _exchange(
        self, context: Context, agent: Agent, session: AgentSession, longest: float
    ) -> None:
        """Send and receive until either side ends the session, or for `longest` seconds."""
        tasks = [
            asyncio.create_task(_send(context, agent, session, self._welcome)),
            asyncio.create_task(_receive(context, agent, session)),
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
    hello: pb.Hello, identity: pki.Identity, agent: Agent, silence_seconds: float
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
    lately = time.monotonic() - (agent.heard_at or 0) < silence_seconds / 2
    rival = agent.session and agent.session.instance != hello.instance
    if rival and (lately or agent.awaits_its_turn):
        return Code.ALREADY_EXISTS, (
            f"another agent of {identity.cluster} is connected: run only one for each hub"
        )
    return None


@lru_cache(256)
def _shared(info: AgentInfo) -> AgentInfo:
    """Most agents of a fleet say the same of themselves, so they share one object."""
    return info


async def _send(
    context: Context, agent: Agent, session: AgentSession, welcome: Callable[[], pb.SessionResponse]
) -> None:
    await context.write(welcome())
    while await _send_next(context, agent, session):
        pass


async def _send_next(context: Context, agent: Agent, session: AgentSession) -> bool:
    """Write one message, unless the session has ended."""
    message = await session.outbox.take()
    if agent.session is not session:
        return False
    if message is None:
        await context.write(_HEARTBEAT)
    elif isinstance(message, pb.SessionResponse):
        await context.write(message)
    else:
        agent.sending(session, message)
        for part in in_parts(wire.encode_order(message), session.takes_parts):
            await context.write(part)
    return True


async def _receive(context: Context, agent: Agent, session: AgentSession) -> None:
    await session.reading.wait()
    if agent.session is session:
        agent.heard_at = time.monotonic()
    assembler = Assembler[pb.SessionRequest](_MAX_RECEIVED_BYTES)
    while await _receive_next(context, agent, session, assembler):
        pass


async def _receive_next(
    context: Context, agent: Agent, session: AgentSession, assembler: Assembler[pb.SessionRequest]
) -> bool:
    """Read one message, unless the session has ended. An agent that sends too many must wait.

    A response that the hub asked for doesn't count, so that it can't delay the reports behind it.
    """
    if (message := await _read(context)) is None or agent.session is not session:
        return False
    agent.heard_at = time.monotonic()
    if session.requests.receive(message):
        return True
    try:
        whole = assembler.add(message)
    except ValueError as error:
        raise ProtocolViolation(str(error)) from None
    if whole and (answer := validate_answer(whole)):
        agent.received(answer)
    if debt := agent.messages.charge(1 + message.ByteSize() / _BYTES_AS_ONE_MESSAGE):
        await asyncio.sleep(debt)
    return True


async def _read(context: Context) -> pb.SessionRequest | None:
    try:
        message = await context.read()
    except DecodeError:
        raise ProtocolViolation("a message is not of this protocol") from None
    return message if isinstance(message, pb.SessionRequest) else None
