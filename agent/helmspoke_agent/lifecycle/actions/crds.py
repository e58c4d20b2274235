"""Applies a chart's `crds/` before Helm runs, because Helm never updates them.

No CRD is ever deleted.
"""

import asyncio

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.lifecycle.context import ActionContext
from helmspoke_agent.lifecycle.crd_files import objects_in_crds
from helmspoke_agent.lifecycle.run_helm import HelmError
from helmspoke_core.api.actions import CRDPolicy
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import CRD, Key
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_helm.manifests import ObjectRef

ESTABLISH_SECONDS = 60


async def apply_crds(
    context: ActionContext, policy: CRDPolicy, *, installing: bool = False
) -> HelmError | None:
    """Apply the CRDs as `policy` says, and wait until they are established. None: success.

    Like Helm, an install also creates the objects of other kinds that are in `crds/`.
    """
    if policy == "Skip":
        return None
    if isinstance(found := await objects_in_crds(context), HelmError):
        return found
    target = context.target
    for ref in sorted(found, key=lambda ref: ref.kind != CRD.name):
        try:
            if ref.kind == CRD.name:
                async with await target.room_for(found.size_of(ref)):
                    is_established = await _put(target.kube, found[ref], policy == "CreateReplace")
                if not is_established:
                    await _until_established(target.kube, ref.name)
            elif installing and (failure := await _create(target, ref, found[ref])):
                return failure
        except KubeError as error:
            return HelmError(f"{ref} can't be applied: {error}")
        except TimeoutError:
            return HelmError(f"{ref} was not established within {ESTABLISH_SECONDS} s")
    return None


async def _create(target: Target, ref: ObjectRef, body: Json) -> HelmError | None:
    if not (kind := await target.cluster.discovery.kind(ref.api_version, ref.kind)):
        return HelmError(
            f"{ref} is in the chart's crds/, but the cluster doesn't serve its kind: install "
            "that API, or set install.crds: Skip"
        )
    if not await target.get(ref, metadata_only=True):
        namespace = {"namespace": ref.namespace} if kind.namespaced else {}
        metadata = body["metadata"] | namespace
        await target.kube.apply(kind, body | {"metadata": metadata}, manager="helm")
    return None


async def apply_crd(kube: Kube, body: Json, *, replace: bool) -> None:
    """Create a CRD or, with `replace`, update it. Returns once it is established."""
    if not await _put(kube, body, replace):
        await _until_established(kube, body["metadata"]["name"])


async def _put(kube: Kube, body: Json, replace: bool) -> bool:
    """Returns whether the CRD is established already."""
    live = None if replace else await kube.get(CRD, Key("", body["metadata"]["name"]))
    return _is_established(live or await kube.apply(CRD, body, manager="helm"))


async def _until_established(kube: Kube, name: str) -> None:
    async with asyncio.timeout(ESTABLISH_SECONDS):
        while True:
            await asyncio.sleep(0.1)
            if _is_established(await kube.get(CRD, Key("", name))):
                return


def _is_established(crd: Json | None) -> bool:
    conditions = (crd or {}).get("status", {}).get("conditions") or ()
    return any(c["type"] == "Established" and c["status"] == "True" for c in conditions)
