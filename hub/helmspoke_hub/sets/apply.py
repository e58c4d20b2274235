"""Creates, edits and deletes a set's children. It is the only code that deletes a child.

An edit succeeds only if the child is still the version that the decision was made on.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, Key
from helmspoke_core.api.names import SET
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.faults import Reason
from helmspoke_core.kube.cache import parse_resource
from helmspoke_core.kube.client import JSON_PATCH, Kube, KubeError
from helmspoke_hub.sets.memory import AlteredSpec, MemberMemory, Rejection, failure
from helmspoke_hub.sets.plan import ChildUpdate
from helmspoke_hub.sets.template.child_spec import ChildWrite
from helmspoke_hub.sets.template.protection import write_before_deletion
from helmspoke_hub.state.hub_state import HubState
from helmspoke_hub.state.objects import Release, ReleaseSet, parent_of
from helmspoke_hub.state.view import HubView

log = logging.getLogger(__name__)

T = TypeVar("T")

_WRITES_AT_ONCE = 8
_REFUSALS = (400, 403, 413, 422)
_RETRY_REFUSED_SECONDS = 60
_WATCH_SECONDS = 5


async def update_children(
    state: HubState, memory: dict[str, MemberMemory], updates: Sequence[ChildUpdate]
) -> bool:
    """Make the writes, and record in `memory` those that the API server refused or altered.

    Returns whether a cluster has a new refusal, which the next reconciliation puts into status.
    """
    not_refused = [update.cluster for update in updates if not memory[update.cluster].rejection]
    await _for_each(updates, partial(_update, state, memory))
    created = [u.write.key for u in updates if not (u.child or memory[u.cluster].rejection)]
    await _until_cached(state.view, created)
    return any(memory[cluster].rejection for cluster in not_refused)


async def delete_children(state: HubState, parent: ReleaseSet, children: Iterable[Release]) -> None:
    """Give each child the set's latest `deletionPolicy`, `suspend` and `protect`, and delete it."""

    async def delete(child: Release) -> None:
        if write := write_before_deletion(parent, child):
            await _send(state, child, write)
        if not child.meta.deleting:
            await state.kube.delete(HELM_RELEASE, child.key, uid=child.meta.uid)

    await _for_each(children, delete)


async def has_children(kube: Kube, key: Key) -> bool:
    """Asks the API server, because a child that was just created may not be in the cache yet."""
    bodies = await kube.list(HELM_RELEASE, key.namespace, labels=f"{SET}={key.name}")
    return any(parent_of(parse_resource(HELM_RELEASE, ReleaseSpec, b)) == key for b in bodies)


async def _for_each(items: Iterable[T], write: Callable[[T], Awaitable[None]]) -> None:
    """Run a few writes at a time. If one fails, finish the others and then raise its error."""
    slots = asyncio.Semaphore(_WRITES_AT_ONCE)

    async def attempt(item: T) -> None:
        async with slots:
            try:
                await write(item)
            except KubeError as error:
                # The child was changed or deleted, and that causes another reconciliation.
                if error.status not in (404, 409):
                    raise

    results = await asyncio.gather(*map(attempt, items), return_exceptions=True)
    if error := next(filter(None, results), None):
        raise error


async def _update(state: HubState, memory: dict[str, MemberMemory], update: ChildUpdate) -> None:
    cluster, write = update.cluster, update.write
    try:
        body = await _send(state, update.child, write)
    except KubeError as error:
        if error.status not in _REFUSALS:
            raise
        log.warning("HelmRelease %s was refused: %s", write.key, error)
        reason = Reason.ACCESS_DENIED if error.status == 403 else Reason.TEMPLATE_ERROR
        why = failure(cluster, reason, f"The API server refused its release: {error}")
        rejection = Rejection(write, why, update.retry_key, time.time() + _RETRY_REFUSED_SECONDS)
        memory[cluster] = memory[cluster]._replace(rejection=rejection)
        return
    if body["spec"] != write.spec:
        altered = AlteredSpec(write.spec, body["metadata"]["generation"])
        memory[cluster] = memory[cluster]._replace(altered=altered)


async def _send(state: HubState, child: Release | None, write: ChildWrite) -> Json:
    try:
        body = await _write(state, child, write)
    except asyncio.CancelledError:
        state.has_unanswered_write = True
        raise
    state.written(HELM_RELEASE, body)
    return body


async def _write(state: HubState, child: Release | None, write: ChildWrite) -> Json:
    metadata = {"labels": write.labels, "annotations": write.annotations}
    if child is None:
        body = HELM_RELEASE.body(write.key, metadata, spec=write.spec)
        return await state.kube.create(HELM_RELEASE, body)
    # A merge patch could not store a null in values, and would keep the keys that were removed.
    changes: Json = {f"/metadata/{name}": value for name, value in metadata.items()}
    changes["/metadata/resourceVersion"] = _resource_version(state.view, child)
    changes |= {"/spec": write.spec} if write.changes_spec else {}
    operations = [{"op": "add", "path": path, "value": value} for path, value in changes.items()]
    path = HELM_RELEASE.path(*write.key)
    return await state.kube.request("PATCH", path, operations, content_type=JSON_PATCH)


def _resource_version(view: HubView, child: Release) -> str:
    """The version to write over: the child's newest, if only its status or finalizers differ.

    The hub writes those all the time, and they don't make the decision out of date.
    """
    decided_on, latest = child.meta, (view.release(child.key) or child).meta
    same = all(
        getattr(decided_on, name) == getattr(latest, name)
        for name in ("uid", "generation", "labels", "annotations")
    )
    return (latest if same else decided_on).resource_version


async def _until_cached(view: HubView, keys: list[Key]) -> None:
    """Wait for new children to reach the cache.

    Otherwise the next reconciliation would not count them as changing, and would move too many.
    """
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_WATCH_SECONDS):
            while keys := [key for key in keys if view.release(key) is None]:
                await asyncio.sleep(0.01)
