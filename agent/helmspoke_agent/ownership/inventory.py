"""The inventory: the objects that a release has put in the cluster.

It is kept in the owner record. An uninstall is finished only when all these objects are deleted.
"""

import asyncio
from collections.abc import Iterable, Mapping

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.ownership.record import OwnerRecord
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.manifests import ObjectRef, belongs_to, helm_owner, is_kept, read_folded_objects
from helmspoke_helm.storage.record import Record


async def objects_of(record: Record) -> Mapping[ObjectRef, Json]:
    """The objects in the manifest of a Helm revision. Each lookup may make a copy."""
    return await read_folded_objects(record.manifest, record.key.namespace)


async def after_revision(
    target: Target, owner: OwnerRecord, record: Record
) -> tuple[ObjectRef, ...]:
    """The inventory once the Helm revision `record` has been applied.

    It has that revision's objects, except those marked to be kept, and the objects that Helm has
    left behind from earlier revisions.
    """
    current = await objects_of(record)
    removable = (ref for ref, body in current.items() if not is_kept(body))
    return (*removable, *await left_behind(target, owner, current))


async def left_behind(
    target: Target, owner: OwnerRecord, current: Iterable[ObjectRef]
) -> dict[ObjectRef, Json]:
    """The live objects in the inventory that are not among the `current` ones.

    Two references can mean the same object: they may differ in the API version, or in a namespace
    that the kind ignores. Only the UID tells that apart from an object that has moved.
    """
    current = set(current)
    earlier = await _live_and_removable(
        target, [ref for ref in owner.inventory if ref not in current]
    )
    names = {(ref.kind, ref.name) for ref in earlier}
    same_names = [ref for ref in current if (ref.kind, ref.name) in names]
    bodies = await asyncio.gather(*(live_metadata(target, ref) for ref in same_names))
    uids = {body["metadata"]["uid"] for body in bodies if body}
    return {ref: body for ref, body in earlier.items() if body["metadata"]["uid"] not in uids}


async def remaining(target: Target, owner: OwnerRecord) -> dict[ObjectRef, Json]:
    """The live objects that an uninstall has yet to delete."""
    return await _live_and_removable(target, list(owner.inventory))


async def created_outputs(target: Target, owner: OwnerRecord) -> dict[Key, str]:
    """The ConfigMaps that the agent created, with their UIDs, but none that another release has."""
    return {
        key: uid
        for key, uid in owner.created_outputs
        if (live := await live_metadata(target, ObjectRef("v1", "ConfigMap", *key)))
        and not taken_by(live, target.release)
    }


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


def taken_by(live: Json, release: Key) -> Key | None:
    """The Helm release that a live object belongs to, unless that is `release`."""
    return other if (other := helm_owner(live)) != release else None


async def live_metadata(target: Target, ref: ObjectRef) -> Json | None:
    """A live object with only its metadata, because thousands may be in memory at once."""
    try:
        body = await target.get(ref)
    except KubeError as error:
        may_be_extension = "." in ref.api_version
        if error.status not in (500, 503) or not may_be_extension:
            raise
        # An aggregated API has lost its server, or a CRD its conversion webhook.
        remedy = "repair what serves it, or delete its APIService or CRD"
        message = f"{ref} can't be read ({error}). If {ref.api_version} stays down, {remedy}"
        raise KubeError(error.status, message) from None
    return body and {"metadata": body["metadata"] | {"managedFields": None}}


async def _live_and_removable(target: Target, refs: list[ObjectRef]) -> dict[ObjectRef, Json]:
    bodies = await asyncio.gather(*(live_metadata(target, ref) for ref in refs))
    return {
        ref: body
        for ref, body in zip(refs, bodies, strict=True)
        if body and belongs_to(body, target.release) and not is_kept(body)
    }
