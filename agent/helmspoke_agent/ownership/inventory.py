"""The objects that a release has put in the cluster. It is gone only when they are."""

import asyncio
from collections.abc import Iterable, Mapping

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.ownership.record import OwnerRecord
from helmspoke_core.api.base import Json
from helmspoke_helm.manifests import ObjectRef, belongs_to, is_kept, read_objects
from helmspoke_helm.storage.record import Record


async def objects_of(record: Record) -> dict[ObjectRef, Json]:
    return await read_objects(record.manifest, record.key.namespace)


async def after_revision(
    target: Target, owner: OwnerRecord, record: Record
) -> tuple[ObjectRef, ...]:
    """The objects of a revision that aren't to be kept, and those that Helm has left behind."""
    current = await objects_of(record)
    removable = (ref for ref, body in current.items() if not is_kept(body))
    return (*removable, *await left_behind(target, owner, current))


async def left_behind(
    target: Target, owner: OwnerRecord, current: Iterable[ObjectRef]
) -> dict[ObjectRef, Json]:
    """Live objects of earlier revisions.

    Two names may be one object: under another API version, or with a namespace that its kind
    ignores. Only the UID tells that from an object that has moved.
    """
    current = set(current)
    earlier = await _live(target, [ref for ref in owner.inventory if ref not in current])
    names = {(ref.kind, ref.name) for ref in earlier}
    namesakes = [ref for ref in current if (ref.kind, ref.name) in names]
    bodies = await asyncio.gather(*(live_metadata(target, ref) for ref in namesakes))
    uids = {body["metadata"]["uid"] for body in bodies if body}
    return {ref: body for ref, body in earlier.items() if body["metadata"]["uid"] not in uids}


async def remaining(target: Target, owner: OwnerRecord) -> dict[ObjectRef, Json]:
    """What an uninstall has yet to remove."""
    return await _live(target, list(owner.inventory))


async def delete(
    target: Target, objects: Mapping[ObjectRef, Json], propagation: str = "background"
) -> None:
    for ref, body in objects.items():
        kind = await target.cluster.discovery.kind(ref.api_version, ref.kind)
        if kind and not is_being_deleted(body):
            uid = body["metadata"]["uid"]
            await target.kube.delete(kind, ref.key, uid=uid, cascade=propagation.title())


def is_being_deleted(body: Json) -> bool:
    return "deletionTimestamp" in body["metadata"]


async def live_metadata(target: Target, ref: ObjectRef) -> Json | None:
    """An object with nothing but its metadata, as there may be thousands to hold."""
    body = await target.get(ref)
    return body and {"metadata": body["metadata"] | {"managedFields": None}}


async def _live(target: Target, refs: list[ObjectRef]) -> dict[ObjectRef, Json]:
    bodies = await asyncio.gather(*(live_metadata(target, ref) for ref in refs))
    return {
        ref: body
        for ref, body in zip(refs, bodies, strict=True)
        if body and belongs_to(body, target.release) and not is_kept(body)
    }
