"""The agent's identity: a key and a certificate, which it gets by enrolment and keeps renewed."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator
from typing import Literal

import grpc
from pydantic import Field

from helmspoke_agent.connection.channel import open_channel
from helmspoke_agent.settings import AgentSettings
from helmspoke_core import pki
from helmspoke_core.api.base import OpenModel
from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import Kube
from helmspoke_core.kube.data import encode, read_data
from helmspoke_core.token import Token
from helmspoke_proto.v1 import hub_pb2 as pb
from helmspoke_proto.v1.hub_pb2_grpc import EnrolmentServiceStub, HubServiceStub

log = logging.getLogger(__name__)

IDENTITY_SECRET = "helmspoke-identity"

_CALL_SECONDS = 15
_TOKEN_RETRY_SECONDS = 5
_NOTABLE_SKEW_SECONDS = 300


class Enrolled(OpenModel):
    """The result of an enrolment: all that the agent needs to connect to its hub."""

    cluster: str
    installation: str
    address: str
    ca_bundle: str
    key: str = Field(repr=False)
    certificate: str
    token_id: str


class StoredIdentity(OpenModel):
    """The content of the identity Secret."""

    version: Literal[1] = 1
    enrolled: Enrolled | None = None
    next_key: str | None = Field(None, repr=False)
    """The key of an enrolment under way. It is saved first: if the hub's answer is lost, only the
    same key may use the token again."""


class AgentIdentity:
    """The agent's identity, with the calls that enrol, renew and save it."""

    def __init__(self, kube: Kube, settings: AgentSettings, cluster_uid: str) -> None:
        self.cluster_uid = cluster_uid
        self._kube = kube
        self._settings = settings
        self.secret_key = Key(settings.namespace, IDENTITY_SECRET)
        self._writing = asyncio.Lock()
        self._stored = StoredIdentity()
        self._token_due = 0.0
        self._renewal_due = 0.0
        self._token_problem = ""
        self._hub_is_ahead = 0.0

    @property
    def enrolled(self) -> Enrolled | None:
        return self._stored.enrolled

    @property
    def is_ours(self) -> bool:
        """Whether the certificate was issued for this cluster, and not copied here from another."""
        enrolled = self.enrolled
        uid = enrolled and pki.Identity.of(enrolled.certificate.encode()).cluster_uid
        return uid == self.cluster_uid

    async def load(self) -> None:
        if body := await self._kube.get(SECRET, self.secret_key):
            try:
                self._stored = StoredIdentity.model_validate_json(
                    read_data(SECRET, body)["identity"]
                )
            except (KeyError, ValueError):
                raise UserError(
                    f"Secret {self.secret_key} is damaged or from a newer agent: upgrade the "
                    "agent, or delete that Secret and enrol again with a new token"
                ) from None
        if self.enrolled is None and self._new_token() is None:
            raise UserError(
                "the agent has no identity and no token: run `helmspoke cluster token NAME` on "
                "the hub, and pass the result with --token-file or HELMSPOKE_TOKEN"
            )

    async def enrol_if_invited(self) -> None:
        """Enrol, if the settings have a token that is not used yet. Raises `grpc.RpcError`."""
        if not self.is_ours:
            await self._enrol()
        elif time.monotonic() >= self._token_due:
            try:
                await self._enrol()
            except (grpc.aio.AioRpcError, UserError) as error:
                # A bad token must not cut off an agent whose certificate is still good. Nor is a
                # refusal final: the hub may not have seen the token yet.
                self._token_due = time.monotonic() + _TOKEN_RETRY_SECONDS
                problem = str(error if isinstance(error, UserError) else error.details())
                if problem != self._token_problem:
                    log.warning("the new token was not accepted: %s", problem)
                self._token_problem = problem

    async def _enrol(self) -> None:
        if (token := self._new_token()) is None:
            return
        key = self._stored.next_key or pki.new_key().decode()
        await self._save(self._stored.copy_with(next_key=key))
        request = pb.EnrollRequest(
            cluster=token.cluster,
            secret=token.secret,
            csr=pki.signing_request(key.encode()),
            cluster_uid=self.cluster_uid,
        )
        address = self._settings.enroll_address or token.enroll_address
        trust = grpc.ssl_channel_credentials(token.ca_bundle.encode())
        async with open_channel(address, trust) as channel:
            reply = await EnrolmentServiceStub(channel).Enroll(request, timeout=_CALL_SECONDS)
        enrolled = Enrolled(
            cluster=token.cluster,
            installation=token.installation,
            address=token.address,
            ca_bundle=reply.ca_bundle.decode(),
            key=key,
            certificate=reply.certificate.decode(),
            token_id=token.id,
        )
        await self._save(self._stored.copy_with(enrolled=enrolled, next_key=None))
        log.info("enrolled as %s", token.cluster)

    @contextlib.asynccontextmanager
    async def channel(self) -> AsyncIterator[grpc.aio.Channel]:
        """A channel for sessions. Only the hub decides that a certificate has expired.

        This cluster's clock may be wrong, so an expiry by it only explains a failure.
        """
        enrolled = self.enrolled
        assert enrolled
        credentials = grpc.ssl_channel_credentials(
            enrolled.ca_bundle.encode(), enrolled.key.encode(), enrolled.certificate.encode()
        )
        address = self._settings.hub_address or enrolled.address
        try:
            async with open_channel(address, credentials) as channel:
                yield channel
        except grpc.RpcError:
            if pki.seconds_to_expiry(enrolled.certificate.encode()) > self._hub_is_ahead:
                raise
            raise UserError(
                "the agent's certificate has expired: enrol it again with a token from "
                f"`helmspoke cluster token {enrolled.cluster}`. Its releases are kept."
            ) from None

    def note_hubs_time(self, hubs_time: float) -> None:
        """Date the certificate by the hub's clock from now on. 0: the hub doesn't tell its time."""
        self._hub_is_ahead = hubs_time - time.time() if hubs_time else 0
        if abs(self._hub_is_ahead) > _NOTABLE_SKEW_SECONDS:
            log.warning("this cluster's clock is %+.0f s off the hub's", -self._hub_is_ahead)

    def seconds_to_renewal(self, hubs_bundle: bytes) -> float:
        """The time until the certificate should be renewed: 0 if the hub's CAs have changed."""
        assert self.enrolled
        if hubs_bundle != self.enrolled.ca_bundle.encode():
            return 0
        by_date = pki.seconds_to_renewal(self.enrolled.certificate.encode()) - self._hub_is_ahead
        return max(by_date, self._renewal_due - time.monotonic())

    async def renew(self, channel: grpc.aio.Channel) -> None:
        assert self.enrolled
        key = pki.new_key()
        request = pb.RenewRequest(csr=pki.signing_request(key))
        reply = await HubServiceStub(channel).Renew(request, timeout=_CALL_SECONDS)
        renewed = self.enrolled.copy_with(
            key=key.decode(),
            certificate=reply.certificate.decode(),
            ca_bundle=reply.ca_bundle.decode(),
        )
        await self._save(self._stored.copy_with(enrolled=renewed))
        log.info("renewed the certificate")
        # By a clock that is far ahead, even a new certificate looks due.
        lasts = pki.seconds_to_expiry(reply.certificate) - pki.seconds_to_renewal(reply.certificate)
        self._renewal_due = time.monotonic() + lasts / 4

    def _new_token(self) -> Token | None:
        text, file = self._settings.token, self._settings.token_file
        if file and file.exists():
            text = file.read_text(errors="replace").strip() or text
        if not text:
            return None
        token = Token.decode(text)
        return None if self.enrolled and self.enrolled.token_id == token.id else token

    async def _save(self, stored: StoredIdentity) -> None:
        if stored != self._stored:
            async with self._writing:
                await self._write(stored)
                self._stored = stored

    async def save_again(self) -> None:
        """Write the Secret again, because someone has deleted it."""
        async with self._writing:
            await self._write(self._stored)

    async def _write(self, stored: StoredIdentity) -> None:
        data = encode({"identity": stored.model_dump_json().encode()})
        body = SECRET.body(self.secret_key, type="helmspoke.io/identity", data=data)
        await self._kube.apply(SECRET, body, manager="helmspoke")
