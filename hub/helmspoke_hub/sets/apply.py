"""Creates and edits children, each only over the version that the decision was made on."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, Key
from helmspoke_core.faults import Reason
from helmspoke_core.kube.client import JSON_PATCH, KubeError
from helmspoke_hub.sets.plan import Step
from helmspoke_hub.sets.progress import RETRY_SECONDS, Memory, Rejection, failure
from helmspoke_hub.sets.template.child_spec import Write
from helmspoke_hub.state.cache import Release, World

log = logging.getLogger(__name__)

AT_ONCE = 8

_REFUSALS = (400, 403, 413, 422)
_WATCH_SECONDS = 5


async def carry_out(world: World, memory: Memory, steps: Sequence[Step]) -> bool:
    """Returns whether any was refused, which the next pass reports."""
    turns = asyncio.Semaphore(AT_ONCE)

    async def attempt(step: Step) -> None:
        async with turns:
            await _take(world, memory, step)

    refused = len(memory.rejections)
    results = await asyncio.gather(*map(attempt, steps), return_exceptions=True)
    created = [s.write.key for s in steps if not s.child and s.cluster not in memory.rejections]
    if error := next(filter(None, results), None):
        raise error
    await _until_cached(world, created)
    return len(memory.rejections) > refused


async def _take(world: World, memory: Memory, step: Step) -> None:
    try:
        body = await send(world, step.child, step.write)
    except KubeError as error:
        if error.status in (404, 409):  # It has changed, which brings another pass.
            return
        if error.status not in _REFUSALS:
            raise
        log.warning("HelmRelease %s was refused: %s", step.write.key, error)
        reason = Reason.ACCESS_DENIED if error.status == 403 else Reason.TEMPLATE_ERROR
        why = failure(step.cluster, reason, f"The API server refused its release: {error}")
        until = time.time() + RETRY_SECONDS
        memory.rejections[step.cluster] = Rejection(step.write, why, step.basis, until)
        return
    if body["spec"] != step.write.spec:
        memory.altered[step.write.key] = (step.write.spec, body["metadata"]["generation"])


async def send(world: World, child: Release | None, write: Write) -> Json:
    metadata = {"labels": write.labels, "annotations": write.annotations}
    if child is None:
        body = HELM_RELEASE.body(write.key, metadata, spec=write.spec)
        return await world.kube.create(HELM_RELEASE, body)
    # Not a merge patch, which could neither store a null in values nor drop what has gone.
    changes: Json = {f"/metadata/{name}": value for name, value in metadata.items()}
    changes["/metadata/resourceVersion"] = _version(world, child)
    changes |= {"/spec": write.spec} if write.changes_spec else {}
    operations = [{"op": "add", "path": path, "value": value} for path, value in changes.items()]
    path = HELM_RELEASE.path(*write.key)
    body = await world.kube.request("PATCH", path, operations, content_type=JSON_PATCH)
    world.written(HELM_RELEASE, body)
    return body


def _version(world: World, child: Release) -> str:
    """The newest that differs only in status or finalizers, which the hub writes all the time."""
    then, latest = child.meta, (world.release(child.key) or child).meta
    same = all(
        getattr(then, name) == getattr(latest, name)
        for name in ("uid", "generation", "labels", "annotations")
    )
    return (latest if same else then).resource_version


async def _until_cached(world: World, keys: list[Key]) -> None:
    """Or the next pass would take them for absent, and count too few as changing."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_WATCH_SECONDS):
            while keys := [key for key in keys if world.release(key) is None]:
                await asyncio.sleep(0.01)
