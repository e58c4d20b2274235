"""The enrolment service: it exchanges a one-time token for an agent's first certificate."""

import logging
import secrets
from datetime import UTC, datetime

import grpc

from helmspoke_core import pki
from helmspoke_core.api.kinds import TARGET_CLUSTER, Key, Meta
from helmspoke_core.installation.enrolment import (
    Enrolment,
    enrolment_key,
    enrolment_of,
    invitation_of,
)
from helmspoke_core.kube.client import KubeError
from helmspoke_core.token import hash_secret
from helmspoke_hub.pki.authority import HubAuthority
from helmspoke_hub.state.hub_state import HubState
from helmspoke_hub.state.rate_limit import TokenBucket
from helmspoke_proto.v1 import hub_pb2 as pb
from helmspoke_proto.v1.hub_pb2_grpc import EnrolmentServiceServicer

log = logging.getLogger(__name__)

SERVER_OPTIONS = (
    ("grpc.max_receive_message_length", 16 * 2**10),
    ("grpc.max_concurrent_streams", 4),
    ("grpc.max_connection_age_ms", 30_000),
    ("grpc.max_connection_age_grace_ms", 30_000),
)

_UNKNOWN = "the token is not known for this cluster"


class Refused(Exception):
    """The token can't be used. The message says why, and is sent to the agent."""


class EnrolmentService(EnrolmentServiceServicer):
    """Serves `Enroll`. Its callers have no certificate yet, so every call is rate-limited."""

    def __init__(self, state: HubState, authority: HubAuthority) -> None:
        self._state = state
        self._authority = authority
        self._wrong_tokens = TokenBucket(per_second=2, burst=20)

    async def Enroll(
        self,
        request: pb.EnrollRequest,
        context: grpc.aio.ServicerContext[pb.EnrollRequest, pb.EnrollResponse],
    ) -> pb.EnrollResponse:
        if not self._rate_limit_for(request).take():
            await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "too many attempts to enrol")
        try:
            key = pki.requested_key(request.csr)
            enrolment = await self._enrol(request, pki.key_id(key))
        except ValueError:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the signing request is bad")
        except Refused as refusal:
            log.warning("refused to enrol %.100r: %s", request.cluster, refusal)
            remedy = "get another with `helmspoke cluster token NAME`"
            await context.abort(grpc.StatusCode.PERMISSION_DENIED, f"{refusal}: {remedy}")
        except KubeError as error:
            log.warning("cannot enrol %.100r now: %s", request.cluster, error)
            await context.abort(grpc.StatusCode.UNAVAILABLE, "the hub can't enrol just now")
        identity = pki.Identity(request.cluster, enrolment.cluster_uid, enrolment.id)
        log.info("enrolled the agent of %s", request.cluster)
        certificate = self._authority.sign_agent(key, identity)
        return pb.EnrollResponse(certificate=certificate, ca_bundle=self._authority.bundle)

    def _rate_limit_for(self, request: pb.EnrollRequest) -> TokenBucket:
        """All wrong tokens share one limit, so that they can never lock out a valid token."""
        cluster = self._state.view.cluster(request.cluster)
        invitation = cluster and invitation_of(cluster.meta, self._state.settings.name)
        if invitation and invitation.matches(hash_secret(request.secret)):
            return self._state.agents[request.cluster].enrolments
        return self._wrong_tokens

    async def _enrol(self, request: pb.EnrollRequest, key_id: str) -> Enrolment:
        """Record the enrolment. A wrong token is refused from the cache, with no API request."""
        name, cluster = self._state.settings.name, self._state.view.cluster(request.cluster)
        if cluster is None:
            raise Refused(_UNKNOWN)
        token_hash = hash_secret(request.secret)
        if earlier := check_token(cluster.meta, name, token_hash, key_id, request.cluster_uid):
            return earlier
        enrolment = Enrolment(
            id=secrets.token_hex(8),
            cluster_uid=request.cluster_uid,
            token_hash=token_hash,
            key_id=key_id,
        )
        metadata = {
            "annotations": {enrolment_key(name): enrolment.model_dump_json()},
            "resourceVersion": cluster.meta.resource_version,
        }
        key = Key("", request.cluster)
        body = await self._state.kube.patch(TARGET_CLUSTER, key, {"metadata": metadata})
        self._state.written(TARGET_CLUSTER, body)
        return enrolment


def check_token(
    cluster: Meta, installation: str, token_hash: str, key_id: str, cluster_uid: str
) -> Enrolment | None:
    """Check a token, and raise `Refused` if it can't be used.

    Returns the earlier enrolment if this request repeats one that succeeded, and otherwise None.
    """
    invitation = invitation_of(cluster, installation)
    if invitation is None or not invitation.matches(token_hash):
        raise Refused(_UNKNOWN)
    if invitation.expires < datetime.now(UTC):
        raise Refused("the token has expired")
    if not 0 < len(cluster_uid) <= 64:
        raise Refused("the request names no cluster UID")
    earlier = enrolment_of(cluster, installation)
    if earlier is None or earlier.token_hash != token_hash:
        return None
    if (earlier.key_id, earlier.cluster_uid) != (key_id, cluster_uid):
        raise Refused("the token has been used")
    return earlier
