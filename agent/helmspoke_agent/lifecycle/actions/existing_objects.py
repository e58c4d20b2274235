"""Decides what becomes of a chart's objects that exist already, and that Helm has refused."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.lifecycle.context import InputsContext, SpecContext
from helmspoke_agent.ownership import claims, inventory
from helmspoke_agent.ownership.record import ActionName, OwnerRecord
from helmspoke_core.api.actions import Kustomize, Patch, PostRenderer, Selector
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import NAMESPACE, Key
from helmspoke_core.api.names import CREATED_FOR
from helmspoke_helm.manifests import HOOK, ObjectRef, helm_ownership, metadata_map
from helmspoke_helm.storage.record import Record

_DELETE = "{$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}"


@dataclass(frozen=True, slots=True)
class Resolution:
    """How to run Helm again."""

    ceded: tuple[ObjectRef, ...] = ()
    """The objects to leave out."""
    post_renderers: tuple[PostRenderer, ...] = ()
    """They leave those out, and come after the release's own."""
    taken: tuple[ObjectRef, ...] = ()
    """The objects to take over."""


def may_resolve(context: InputsContext, owner: OwnerRecord, action: ActionName) -> bool:
    """False if `resolve` would find nothing, whatever the chart renders."""
    spec = context.spec
    if action == "install":
        return bool(owner.ceded or spec.install.take_ownership or context.creates_namespace)
    return bool(owner.ceded or spec.upgrade.take_ownership)


async def resolve(
    context: SpecContext, owner: OwnerRecord, action: ActionName, rendered: Record
) -> Resolution | None:
    """None if Helm would refuse the same objects again. This hands Helm a created namespace."""
    target, objects = context.target, await inventory.objects_of(rendered)
    options = context.spec.install if action == "install" else context.spec.upgrade
    takes_back = claims.takes_back(owner, context.controls, options.take_ownership)
    bodies = await asyncio.gather(*(inventory.live_metadata(target, ref) for ref in objects))
    ceded, patches, foreign, has_namespace = [], [], [], False
    for ref, live in zip(objects, bodies, strict=True):
        if live is None or claims.helm_accepts(live, target.release):
            continue
        if action == "install" and claims.is_created_namespace(ref, live, target.release):
            await _hand_namespace_to_helm(target)
            has_namespace = True
        elif claims.is_ceded(ref, live, target.release, owner.ceded) and not takes_back:
            if (selector := _selector(ref, live, objects)) is None:
                return None
            ceded.append(ref)
            patches.append(Patch(patch=_DELETE, target=selector))
        else:
            foreign.append(ref)
    taken = tuple(foreign) if options.take_ownership else ()
    if not (ceded or taken or has_namespace):
        return None
    steps = (PostRenderer(kustomize=Kustomize(patches=tuple(patches))),) if patches else ()
    return Resolution(tuple(ceded), steps, taken)


async def _hand_namespace_to_helm(target: Target) -> None:
    metadata = helm_ownership(target.release)
    metadata["annotations"][CREATED_FOR] = None
    await target.kube.patch(NAMESPACE, Key("", target.release.namespace), {"metadata": metadata})


def _selector(ref: ObjectRef, live: Json, objects: Mapping[ObjectRef, Json]) -> Selector | None:
    """Selects that one object and no hook. None if kustomize can't tell it from another."""
    namespace = ""
    if live["metadata"].get("namespace"):
        # To kustomize, an object that names no namespace is in `default`.
        alike = {
            each: str(body["metadata"].get("namespace") or "default")
            for each, body in objects.items()
            if (each.api_version, each.kind, each.name) == (ref.api_version, ref.kind, ref.name)
        }
        if (namespace := alike.pop(ref)) in alike.values():
            return None
    group, _, version = ref.api_version.rpartition("/")
    return Selector(
        group=re.escape(group) or "^$",
        version=version,
        kind=ref.kind,
        name=re.escape(ref.name),
        namespace=namespace,
        # In manifests, an object with that annotation is no hook.
        annotation_selector="" if HOOK in metadata_map(objects[ref], "annotations") else f"!{HOOK}",
    )
