"""Finds the objects that a release has lost: to another Helm release, or with their whole kind."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.ownership.inventory import live_metadata, taken_by
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.manifests import ObjectRef

_MOVED_GROUP = "extensions/"
"""Kubernetes has removed this group, but its objects live on in other groups."""


@dataclass(frozen=True, slots=True)
class Losses:
    """The objects that are no longer a release's."""

    taken: dict[ObjectRef, Key]
    """Each with the Helm release that has it now."""
    gone: Sequence[ObjectRef]
    """The cluster serves their kind in no version: its CRD or its APIService was deleted."""


async def find_losses(target: Target, refs: Sequence[ObjectRef], *, strict: bool) -> Losses:
    """An object that the account may not read counts as not lost.

    So does one whose API is down, unless `strict` asks for the error. An upgrade may be the repair.
    """
    tolerated = (400, 403) if strict else (400, 403, 500, 503)

    async def read(ref: ObjectRef) -> Json | None:
        try:
            return await live_metadata(target, ref)
        except KubeError as error:
            if error.status not in tolerated:
                raise
            return {"metadata": {}}

    live = dict(zip(refs, await asyncio.gather(*map(read, refs)), strict=True))
    owners = {ref: taken_by(body, target.release) for ref, body in live.items() if body}
    return Losses(
        taken={ref: other for ref, other in owners.items() if other},
        gone=await gone_kinds(target, [ref for ref, body in live.items() if body is None]),
    )


async def gone_kinds(target: Target, refs: Sequence[ObjectRef]) -> list[ObjectRef]:
    """Those of `refs` whose kind the cluster serves in no version."""
    gone = set()
    for api_version, kind in {ref[:2] for ref in refs}:
        try:
            served = await target.cluster.discovery.kind_in_any_version(api_version, kind)
        except KubeError as error:
            if error.status != 503:  # An API that is down may come back with its objects.
                raise
            continue
        if not (served or api_version.startswith(_MOVED_GROUP)):
            gone.add((api_version, kind))
    return [ref for ref in refs if ref[:2] in gone]
