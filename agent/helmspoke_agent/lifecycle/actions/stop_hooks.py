"""Deletes the hook Jobs and Pods that still run when a release is uninstalled. Helm leaves them."""

import logging
from itertools import takewhile

from helmspoke_agent.health import fields
from helmspoke_agent.lifecycle.context import ReleaseContext
from helmspoke_agent.ownership import inventory
from helmspoke_agent.ownership.record import OwnerRecord
from helmspoke_core.api.actions import Uninstall
from helmspoke_core.api.base import Json
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.manifests import ObjectRef, helm_owner, is_kept, metadata_map, read_objects
from helmspoke_helm.storage.history import History
from helmspoke_helm.storage.record import Record

log = logging.getLogger(__name__)

_WORK = (("batch/v1", "Job"), ("v1", "Pod"))
_NOT_SEEN_TO_SUCCEED = ("Running", "Unknown", "Failed")


async def stop_running_hooks(
    context: ReleaseContext, owner: OwnerRecord, history: History, options: Uninstall
) -> None:
    """A hook runs on after Helm was stopped, or has timed out. A finished one keeps its logs."""
    target = context.target
    hooks: list[tuple[ObjectRef, Json]] = []
    for record in takewhile(lambda each: each.status != "uninstalled", history):
        # Whoever can write an unsealed record has rights only in its namespace.
        is_trusted = context.sealer.trusts_hooks(record, owner)
        begun = await _begun(record, options)
        hooks += [
            (ref, manifest)
            for ref, manifest in begun.items()
            if is_trusted or ref.namespace == target.release.namespace
        ]
    for ref, manifest in hooks:
        try:
            live = await target.get(ref)
            if live and _is_from(manifest, live) and _is_running(live) and not is_kept(live):
                log.info("deleting the hook %s, which is still running", ref)
                await inventory.delete(target, {ref: live}, options.deletion_propagation)
        except KubeError as error:
            if error.status != 403:
                raise
            log.warning("the hook %s may still be running: %s", ref, error)


async def _begun(record: Record, options: Uninstall) -> dict[ObjectRef, Json]:
    """A pre-delete hook of an earlier attempt is left to Helm, if Helm is to run it again."""
    manifests = (
        hook.get("manifest", "")
        for hook in record.hooks
        if hook.get("last_run", {}).get("phase") in _NOT_SEEN_TO_SUCCEED
        and (options.disable_hooks or "pre-delete" not in hook.get("events", ()))
    )
    objects = await read_objects("\n---\n".join(manifests), record.key.namespace)
    return {ref: body for ref, body in objects.items() if ref[:2] in _WORK}


def _is_from(manifest: Json, live: Json) -> bool:
    """Whether a live object is this hook, and not another release's with the same name.

    Helm puts no owner on a hook, so only what the chart has put there can show that.
    """
    if "helm.sh/hook" not in metadata_map(live, "annotations") or helm_owner(live):
        return False
    return all(
        metadata_map(live, part).get(key) == value
        for part in ("labels", "annotations")
        for key, value in metadata_map(manifest, part).items()
        if isinstance(value, str)
    )


def _is_running(live: Json) -> bool:
    status = fields.as_dict(live.get("status"))
    ended = (each["type"] for each in status.get("conditions") or () if each["status"] == "True")
    return {status.get("phase"), *ended}.isdisjoint(("Succeeded", "Failed", "Complete"))
