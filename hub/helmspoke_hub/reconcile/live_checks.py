"""Checks that read the API server directly, before a step that can't be undone.

A cache can be behind. That is harmless for most decisions, but not for an uninstall.
"""

from collections.abc import Iterable

from helmspoke_core.api.base import Model
from helmspoke_core.api.kinds import CRD, NAMESPACE, SOURCE_KINDS, Key, Kind, Meta, Ref
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.cache import Resource, Spec, parse_resource
from helmspoke_core.kube.client import Kube
from helmspoke_hub.writes.writer import Outdated


async def confirm_deletion(kube: Kube, cached: Resource[Spec], model: type[Spec]) -> Resource[Spec]:
    """The object as the API server has it now. Raises `Outdated` unless it is being deleted."""
    body = await kube.get(cached.kind, cached.key)
    if body is None or Meta.of(body).uid != cached.meta.uid or not Meta.of(body).deleting:
        raise Outdated
    return parse_resource(cached.kind, model, body)


async def is_deleted_in_bulk(kube: Kube, resource: Resource[Model]) -> bool:
    """Whether the object's namespace or CRD is being deleted. Then nobody asked to uninstall."""
    if await _is_deleted(kube, NAMESPACE, Key("", resource.key.namespace)):
        return True
    return await _is_deleted(kube, CRD, _crd_key(resource.kind))


async def check_not_deleted_in_bulk(kube: Kube, absent: Iterable[Ref]) -> None:
    """Raise `Fault` if an optional input is missing because its namespace or CRD is being deleted.

    The input may be deleted a moment before the release is, and an upgrade without its values could
    delete objects in the target.
    """
    for ref in absent:
        namespace = await kube.get_meta(NAMESPACE, Key("", ref.key.namespace))
        kind = SOURCE_KINDS.get(ref.kind)
        if namespace and namespace.deleting:
            cause = "namespace"
        elif kind and await _is_deleted(kube, CRD, _crd_key(kind)):
            cause = "CRD"
        else:
            continue
        raise Fault(
            Reason.VALUES_ERROR,
            f"{ref} is optional, but has gone with its {cause}, so the release keeps its values: "
            "restore it, or remove the reference",
        )


async def _is_deleted(kube: Kube, kind: Kind, key: Key) -> bool:
    """Whether an object has been deleted, or is being deleted."""
    meta = await kube.get_meta(kind, key)
    return meta is None or meta.deleting


def _crd_key(kind: Kind) -> Key:
    return Key("", f"{kind.plural}.{kind.group}")
