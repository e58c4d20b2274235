"""Trades a token for an agent's first certificate."""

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
from helmspoke_hub.state.cache import World
from helmspoke_hub.state.rate_limit import Allowance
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
    pass


class EnrolmentService(EnrolmentServiceServicer):
    def __init__(self, world: World, authority: HubAuthority) -> None:
        self._world = world
        self._authority = authority
        self._strangers = Allowance(per_second=2, burst=20)

    async def Enroll(
        self,
        request: pb.EnrollRequest,
        context: grpc.aio.ServicerContext[pb.EnrollRequest, pb.EnrollResponse],
    ) -> pb.EnrollResponse:
        if not self._allowance_for(request).take():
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

    def _allowance_for(self, request: pb.EnrollRequest) -> Allowance:
        """Wrong tokens share one, so that however many there are, they lock no right one out."""
        cluster = self._world.cluster(request.cluster)
        invitation = cluster and invitation_of(cluster.meta, self._world.settings.name)
        if invitation and invitation.matches(hash_secret(request.secret)):
            return self._world.links[request.cluster].enrolments
        return self._strangers

    async def _enrol(self, request: pb.EnrollRequest, key_id: str) -> Enrolment:
        """Decides on the cache, so a wrong token costs the API server nothing."""
        name, cluster = self._world.settings.name, self._world.cluster(request.cluster)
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
        body = await self._world.kube.patch(TARGET_CLUSTER, key, {"metadata": metadata})
        self._world.written(TARGET_CLUSTER, body)
        return enrolment


def check_token(
    cluster: Meta, installation: str, token_hash: str, key_id: str, cluster_uid: str
) -> Enrolment | None:
    """Raises `Refused`, or returns the enrolment that this same request has made before."""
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
