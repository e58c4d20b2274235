"""Enrolment tokens, and the record of which agent a cluster has.

Both are annotations on the TargetCluster, one of each for each installation. This has three
benefits. They are backed up with the TargetCluster, deleting it revokes its agent, and a single
conditional write marks a token as used.
"""

import hmac
import secrets
from datetime import UTC, datetime, timedelta
from typing import Literal, TypeVar

from pydantic import AwareDatetime, ValidationError

from helmspoke_core.api.base import OpenModel
from helmspoke_core.api.kinds import CONFIG_MAP, TARGET_CLUSTER, Key, Meta
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.pki import Identity
from helmspoke_core.token import Token

HUB_INFO = "helmspoke-hub"
"""The ConfigMap in which a hub publishes its name, addresses and CA bundle."""

M = TypeVar("M", bound=OpenModel)


class Invitation(OpenModel):
    """The record of a token that has been issued. Only the token's hash is stored."""

    version: Literal[1] = 1
    hash: str
    expires: AwareDatetime

    def matches(self, token_hash: str) -> bool:
        return hmac.compare_digest(self.hash.encode(), token_hash.encode())


class Enrolment(OpenModel):
    """The record of the one agent that a cluster has for an installation."""

    version: Literal[1] = 1
    id: str
    cluster_uid: str
    token_hash: str
    key_id: str
    """The agent key that used the token. Only this key may repeat the enrolment request."""

    def admits(self, identity: Identity) -> bool:
        return (identity.enrolment, identity.cluster_uid) == (self.id, self.cluster_uid)


def invitation_key(installation: str) -> str:
    return f"token.helmspoke.io/{installation}"


def enrolment_key(installation: str) -> str:
    return f"enrolment.helmspoke.io/{installation}"


def invitation_of(cluster: Meta, installation: str) -> Invitation | None:
    return _annotation(cluster, invitation_key(installation), Invitation)


def enrolment_of(cluster: Meta, installation: str) -> Enrolment | None:
    return _annotation(cluster, enrolment_key(installation), Enrolment)


def _annotation(cluster: Meta, key: str, model: type[M]) -> M | None:
    try:
        return model.model_validate_json(cluster.annotations.get(key, ""))
    except ValidationError:
        return None


async def read_hub_info(kube: Kube, hub_namespace: str) -> dict[str, str]:
    info = await kube.get(CONFIG_MAP, Key(hub_namespace, HUB_INFO))
    if info is None:
        raise UserError(
            f"no hub has started in namespace {hub_namespace} (it has no ConfigMap {HUB_INFO}): "
            "install the hub's chart, or name its namespace with --hub-namespace"
        )
    return dict(info["data"])


async def issue_token(kube: Kube, hub_namespace: str, cluster: str, ttl_seconds: float) -> str:
    """Create a token that enrols one agent, once. An earlier unused token stops working."""
    info = await read_hub_info(kube, hub_namespace)
    token = Token(
        cluster=cluster,
        installation=info["name"],
        secret=secrets.token_urlsafe(32),
        address=info["address"],
        enroll_address=info["enrollAddress"],
        ca_bundle=info["caBundle"],
    )
    expires = datetime.now(UTC) + timedelta(seconds=ttl_seconds)
    annotation = Invitation(hash=token.id, expires=expires).model_dump_json()
    changes = {"metadata": {"annotations": {invitation_key(info["name"]): annotation}}}
    try:
        await kube.patch(TARGET_CLUSTER, Key("", cluster), changes)
    except KubeError as error:
        if error.status != 404:
            raise
        raise UserError(
            f"TargetCluster {cluster} does not exist: add it with `helmspoke cluster add`"
        ) from None
    return token.encode()
