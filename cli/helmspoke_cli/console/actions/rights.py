"""The right that an action needs, so that a user who lacks it is told before reading a plan."""

import asyncio
from typing import NamedTuple

from helmspoke_cli.operate.questions import resource_of
from helmspoke_core.api.kinds import APPROVAL, Key, Kind
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import Kube, KubeError

_REVIEW = Kind("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews")
_REVIEW_SECONDS = 3


class Right(NamedTuple):
    """A verb on an object, and the shipped ClusterRole that allows it, if one does."""

    verb: str
    kind: Kind
    key: Key
    role: str | None

    @property
    def advice(self) -> str:
        needs = f"That needs the right to {self.verb} {resource_of(self.kind)}"
        if not self.role:
            return f"{needs}. Ask an administrator of the hub for it, with a ClusterRoleBinding."
        return (
            f"{needs}. Ask an administrator of the hub for the ClusterRole {self.role}, in "
            f"namespace {self.key.namespace}."
        )

    async def is_lacking(self, kube: Kube) -> bool:
        """Whether the API server says no. If it can't say, the action itself will find out."""
        asked = {"verb": self.verb, "group": self.kind.group, "resource": self.kind.plural}
        review = {"spec": {"resourceAttributes": asked | self.key._asdict()}}
        try:
            async with asyncio.timeout(_REVIEW_SECONDS):
                answer = await kube.request("POST", _REVIEW.path(""), review)
        except (KubeError, TimeoutError):
            return False
        return not answer["status"]["allowed"]


def to_change(item: HubObject) -> Right:
    role = "helmspoke-editor" if item.kind.namespaced else None
    return Right("patch", item.kind, item.meta.key, role)


def to_approve(item: HubObject) -> Right:
    return Right("create", APPROVAL, Key(item.meta.key.namespace, ""), "helmspoke-approver")
