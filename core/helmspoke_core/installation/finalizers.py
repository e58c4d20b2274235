"""An installation's finalizer, and its removal from all objects when the hub is uninstalled.

Removing it uninstalls nothing: a release that is deleted with no finalizer keeps running in its
cluster, as an orphan.
"""

import asyncio

from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, Kind, Meta
from helmspoke_core.kube.client import Kube, KubeError


def finalizer_of(installation: str) -> str:
    return f"finalizers.helmspoke.io/{installation}"


async def remove_finalizers(kube: Kube, installation: str, namespaces: tuple[str, ...] = ()) -> int:
    """Remove the finalizer from all releases and sets, and return how many had it."""
    finalizer = finalizer_of(installation)
    finalized = [
        (kind, meta)
        for kind in (HELM_RELEASE_SET, HELM_RELEASE)
        for namespace in namespaces or [""]
        for meta in await _list(kube, kind, namespace)
        if finalizer in meta.finalizers
    ]
    await asyncio.gather(*(_remove(kube, kind, meta, finalizer) for kind, meta in finalized))
    return len(finalized)


async def _list(kube: Kube, kind: Kind, namespace: str) -> list[Meta]:
    try:
        return [Meta.of(body) for body in await kube.list(kind, namespace, metadata_only=True)]
    except KubeError as error:
        if error.status == 404:  # The CRD has already been deleted.
            return []
        raise


async def _remove(kube: Kube, kind: Kind, meta: Meta | None, finalizer: str) -> None:
    while meta and finalizer in meta.finalizers:
        metadata = {
            "finalizers": [name for name in meta.finalizers if name != finalizer],
            "resourceVersion": meta.resource_version,
        }
        try:
            await kube.patch(kind, meta.key, {"metadata": metadata})
            return
        except KubeError as error:
            if error.status not in (404, 409):
                raise
        meta = await kube.get_meta(kind, meta.key)
