"""Creates an Approval in the user's name, for a wave or for a deletion."""

from helmspoke_cli.operate.hub_client import user_name
from helmspoke_cli.operate.questions import resource_of
from helmspoke_core.api.approval import ApprovalSpec
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import APPROVAL, Key
from helmspoke_core.api.names import shorten
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import Kube, KubeError

_LONGEST_PREFIX = 57  # The API server cuts a longer `generateName`.


async def own_name(kube: Kube) -> str:
    if name := await user_name(kube):
        return name
    raise UserError(
        "the hub's API server doesn't say who you are, and an approval needs your name: ask for "
        "the right to create selfsubjectreviews, as `kubectl auth whoami` does"
    )


async def existing(kube: Kube, namespace: str) -> list[Json]:
    """The approvals in a namespace, or none if they can't be read: a second one does no harm."""
    try:
        return await kube.list(APPROVAL, namespace)
    except KubeError as error:
        if error.status not in (403, 404):
            raise
        return []


async def create(kube: Kube, namespace: str, spec: ApprovalSpec, *, dry_run: bool = False) -> Key:
    name = f"{spec.set}-{spec.wave}" if spec.set else f"{spec.release}-deletion"
    prefix = shorten(name.replace(".", "-"), _LONGEST_PREFIX)
    metadata = {"namespace": namespace, "generateName": f"{prefix}-"}
    body = APPROVAL.body(Key(namespace, ""), spec=spec.as_json()) | {"metadata": metadata}
    try:
        return Key.of(await kube.create(APPROVAL, body, dry_run=dry_run))
    except KubeError as error:
        if error.status == 403 and "cannot create resource" in str(error):
            raise KubeError(
                error.status,
                f"{spec.by} may not approve in namespace {namespace}, which needs the right to "
                f"create {resource_of(APPROVAL)}: ask for the ClusterRole helmspoke-approver there",
            ) from None
        if error.status == 404:
            raise UserError(
                f"the hub has no CRD {resource_of(APPROVAL)}: upgrade the hub and its CRDs"
            ) from None
        raise
