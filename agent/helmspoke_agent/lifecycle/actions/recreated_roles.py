"""Deletes the aggregated ClusterRoles that Kubernetes creates again during an uninstall.

Helm deletes a role and its parts together. If the aggregation controller first hears of a part, it
applies the role's new rules, and that apply creates the role. Helm would then wait for its whole
timeout, and the role, which has no owner, would block the next install.
"""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Sequence
from typing import NoReturn

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.ownership import inventory
from helmspoke_core.api.base import Json
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.manifests import ObjectRef
from helmspoke_helm.storage.record import Record

log = logging.getLogger(__name__)

_CONTROLLER = "clusterrole-aggregation-controller"
_POLL_SECONDS = 0.5


@contextlib.asynccontextmanager
async def deleting_recreated_roles(target: Target, record: Record) -> AsyncIterator[None]:
    """Look for such roles of `record` while the block runs, and once more after it."""
    roles = [
        ref
        for ref, body in (await inventory.objects_of(record)).items()
        if ref.kind == "ClusterRole" and body.get("aggregationRule")
    ]
    polling = asyncio.create_task(_poll(target, roles))
    try:
        yield
    finally:
        polling.cancel()
    await _delete_recreated(target, roles)


async def _poll(target: Target, roles: Sequence[ObjectRef]) -> NoReturn:
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        await _delete_recreated(target, roles)


async def _delete_recreated(target: Target, roles: Sequence[ObjectRef]) -> None:
    for ref in roles:
        try:
            if (live := await target.get(ref)) and _is_recreated(live):
                log.info("deleting %s, which the aggregation controller has created again", ref)
                await inventory.delete(target, {ref: live})
        except KubeError as error:  # Helm meets the same error, and reports it.
            log.debug("can't check %s: %s", ref, error)


def _is_recreated(live: Json) -> bool:
    """Nobody but the controller has written it. With no rules to apply, it leaves no entry."""
    metadata = live["metadata"]
    managers = {entry.get("manager") for entry in metadata.get("managedFields") or ()}
    if live.get("aggregationRule") or metadata.get("labels") or metadata.get("annotations"):
        return False
    return managers == {_CONTROLLER} or not (managers or live.get("rules"))
