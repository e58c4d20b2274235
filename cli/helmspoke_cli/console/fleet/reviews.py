"""One question to the API server about a user's rights. Its answer is the only authority."""

import asyncio

from helmspoke_cli.console.user import User
from helmspoke_core.api.kinds import Kind
from helmspoke_core.kube.client import KubeError

_REVIEW = Kind(
    "authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", False
)
_TIMEOUT_SECONDS = 5


async def may(user: User, verb: str, kind: Kind, namespace: str = "") -> bool:
    """Whether the user may do this in `namespace`, or by default in all. Raises `KubeError`."""
    about = {"verb": verb, "group": kind.group, "resource": kind.plural, "namespace": namespace}
    review = {"apiVersion": _REVIEW.api_version, "kind": _REVIEW.name}
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            answer = await user.kube.request(
                "POST", _REVIEW.path(), review | {"spec": {"resourceAttributes": about}}
            )
    except TimeoutError:
        raise KubeError(0, f"the API server at {user.kube.address} did not answer") from None
    return answer.get("status", {}).get("allowed") is True
