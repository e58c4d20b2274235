"""Puts a plan's proposals in its overlay, as the API server would store them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from helmspoke_core.admission import problems_in
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import (
    CONFIG_MAP,
    CUSTOM_KINDS,
    DATA_KINDS,
    GIT_REPOSITORY,
    HELM_RELEASE,
    HELM_RELEASE_SET,
    SECRET,
    SOURCE_KINDS,
    TARGET_CLUSTER,
    Key,
    Kind,
    Meta,
    Ref,
)
from helmspoke_core.api.names import SHARE_WITH
from helmspoke_core.api.plan import Proposal
from helmspoke_core.api.sources import BRANCH_OR_TAG
from helmspoke_core.digests import canonical
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.cache import Resource, parse_resource
from helmspoke_core.kube.data import data_fields, read_data
from helmspoke_core.kube.depth import is_too_deep
from helmspoke_hub.plans.applying import after_apply, lacks_something
from helmspoke_hub.plans.overlay import Overlay
from helmspoke_hub.state.data_cache import DataObject, DataRef
from helmspoke_hub.state.objects import SPEC_MODELS

_PROBLEMS_SHOWN = 5
_CONTENT = {"spec", "data", "binary_data"}


@dataclass(slots=True)
class Proposed:
    """What a plan's proposals have done to its overlay."""

    namespaces: tuple[str, ...]
    """The plan's namespaces. The first leads."""
    changed: dict[Ref, Proposal] = field(default_factory=dict)
    """Every release and set that is proposed, and each other object that may have an effect."""
    invalid: dict[Ref, Fault] = field(default_factory=dict)
    """The objects that the API server would refuse. They stay as they are stored."""
    notes: list[tuple[str, str]] = field(default_factory=list)
    """Notes on the whole plan, each after the namespace that gets it."""

    @property
    def changes_nothing(self) -> bool:
        """Whether the plan only names objects as they are stored. Naming a Secret changes it."""
        return all(is_only_named(p) and p.kind != SECRET.name for p in self.changed.values())

    def secrets(self) -> set[Ref]:
        """The Secrets whose content would change."""
        return {ref for ref, p in self.changed.items() if ref.kind == SECRET.name and not p.delete}


async def apply_proposals(overlay: Overlay, plans: Mapping[str, Sequence[Proposal]]) -> Proposed:
    """`plans` has the proposals of each namespace. Raises `Fault` if no plan can be made."""
    proposed = Proposed(tuple(plans))
    seen: dict[Ref, tuple[str, Proposal]] = {}
    for namespace, proposals in plans.items():
        for proposal in proposals:
            await overlay.pace()
            cluster_scoped = proposal.kind == TARGET_CLUSTER.name
            ref = Ref(proposal.kind, Key("" if cluster_scoped else namespace, proposal.name))
            if ref in seen:
                if seen[ref][0] != namespace and seen[ref][1] == proposal:
                    continue  # Linked plans may each have the same TargetCluster.
                raise Fault(Reason.INVALID_SPEC, f"{ref} is in the plan twice: remove one of them")
            seen[ref] = (namespace, proposal)
            try:
                if ref.kind in DATA_KINDS:
                    matters = await _apply_data(overlay, ref, proposal)
                else:
                    matters = await _apply_resource(overlay, ref, proposal)
            except _Invalid as invalid:
                proposed.invalid[ref] = Fault(Reason.INVALID_SPEC, str(invalid))
                continue
            if matters:
                proposed.changed[ref] = proposal
            if _asks_for_other_access(overlay, ref, proposal):
                note = f"The plan keeps the stored spec.access of {ref}, which the new one changes"
                proposed.notes.append((namespace, note))
    return proposed


def is_only_named(proposal: Proposal) -> bool:
    """Whether a proposal stands for the object as it is stored."""
    contents = (proposal.spec, proposal.data, proposal.binary_data, proposal.ref)
    return not proposal.delete and all(content is None for content in contents)


def refusal_of(body: Json, stored: Resource[Any] | None) -> str | None:
    """Why the API server would refuse to store `body`, in place of `stored` if there is one."""
    if is_too_deep(body.get("spec") or {}):
        return "its spec is nested too deeply. Move the values to a file, and name it in valuesRef"
    problems = problems_in(body, _spec_of(stored))
    return "; ".join(map(str, problems[:_PROBLEMS_SHOWN])) or None


class _Invalid(Exception):
    """The API server would refuse a proposal."""

    def __init__(self, ref: Ref, cause: str) -> None:
        super().__init__(f"The API server would refuse {ref}: {cause}")


def _absent(ref: Ref) -> Fault:
    message = f"{ref} does not exist: correct its name or namespace, or give its file with -f"
    return Fault(Reason.INVALID_SPEC, message)


async def _apply_resource(overlay: Overlay, ref: Ref, proposal: Proposal) -> bool:
    """Returns whether the proposal may have an effect."""
    stored, kind = overlay.stored.get(*ref), CUSTOM_KINDS[ref.kind]
    is_deployed = kind in (HELM_RELEASE, HELM_RELEASE_SET)
    if proposal.delete:
        if stored and is_deployed:  # It stays until its dependents are deleted.
            overlay.put(replace(stored, meta=replace(stored.meta, deleting=True)))
        elif stored:
            overlay.remove(stored)
        return stored is not None
    if stored is None and proposal.spec is None:
        raise _absent(ref)
    if is_only_named(proposal):
        return is_deployed
    if proposal.spec is not None and stored:
        proposal = await _as_applied(
            overlay, kind, proposal, stored.meta, {"spec": _spec_of(stored)}
        )
    new = _resource(kind, ref, proposal, stored)
    overlay.put(new)
    if stored is None or is_deployed or proposal.ref:
        return True
    relabelled = ref.kind not in SOURCE_KINDS and new.meta.labels != stored.meta.labels
    respecified = new.meta.generation != stored.meta.generation
    return relabelled or respecified or _is_shared_otherwise(stored.meta, new.meta)


def _resource(
    kind: Kind, ref: Ref, proposal: Proposal, stored: Resource[Any] | None
) -> Resource[Any]:
    old = _spec_of(stored)
    spec = (old or {}) if proposal.spec is None else proposal.spec
    if proposal.ref:
        spec = _at_ref(kind, spec, proposal.ref)
    meta = _meta_of(ref, proposal, stored.meta if stored else None)
    body = kind.body(ref.key, _labels_and_annotations(meta), spec=spec)
    if cause := refusal_of(body, stored):
        raise _Invalid(ref, cause)
    if stored and kind == TARGET_CLUSTER:
        # Only an administrator decides who may deploy to a cluster.
        body["spec"] = spec | {"access": (old or {}).get("access", [])}
    new = parse_resource(kind, SPEC_MODELS[kind], body)
    if isinstance(new.parsed, str):
        raise _Invalid(ref, new.parsed)
    generation = meta.generation + (canonical(new.parsed.as_set()) != canonical(old))
    status = stored.status if stored else {}
    return Resource(kind, replace(meta, generation=generation), new.parsed, status)


def _at_ref(kind: Kind, spec: Json, ref: str) -> Json:
    """A source's spec with another ref. It is not suspended, so that the ref is resolved."""
    if kind != GIT_REPOSITORY:
        field_name = "digest" if ":" in ref else "tag"
    elif re.fullmatch(r"[0-9a-fA-F]{40}", ref):
        field_name = "commit"
    else:
        field_name, ref = "name", ref if ref.startswith("refs/") else BRANCH_OR_TAG + ref
    return {k: v for k, v in spec.items() if k != "suspend"} | {"ref": {field_name: ref}}


async def _apply_data(overlay: Overlay, ref: Ref, proposal: Proposal) -> bool:
    """Returns whether the proposal may have an effect."""
    data_ref = DataRef(DATA_KINDS[ref.kind], ref.key)
    if ref.key.namespace == overlay.view.settings.namespace:
        return False  # No release may read it, and a plan must not tell what exists there.
    if data_ref.kind == SECRET:
        if proposal.delete:
            overlay.put_data(data_ref, None)
        return True
    stored = await overlay.read(lambda: overlay.stored.data(data_ref))
    if proposal.delete:
        overlay.put_data(data_ref, None)
        return stored is not None
    if is_only_named(proposal):
        if stored is None:
            raise _absent(ref)
        return False
    if stored:
        content = {
            name: each for name, each in data_fields(CONFIG_MAP, stored.data).items() if each
        }
        proposal = await _as_applied(overlay, CONFIG_MAP, proposal, stored.meta, content)
    meta = _meta_of(ref, proposal, stored.meta if stored else None)
    contents = {"data": proposal.data or {}, "binaryData": proposal.binary_data or {}}
    body = CONFIG_MAP.body(ref.key, _labels_and_annotations(meta), **contents)
    if cause := refusal_of(body, None):
        raise _Invalid(ref, cause)
    try:
        new = DataObject(meta, read_data(CONFIG_MAP, body))
    except ValueError:
        raise _Invalid(ref, "binaryData is not base64. Encode each value") from None
    overlay.put_data(data_ref, new)
    return stored is None or stored.data != new.data or _is_shared_otherwise(stored.meta, meta)


async def _as_applied(
    overlay: Overlay, kind: Kind, proposal: Proposal, meta: Meta, content: Json
) -> Proposal:
    """A proposal with what an apply would keep of the stored object, which has `content`."""
    metadata = {"labels": proposal.labels, "annotations": proposal.annotations}
    file = {"metadata": metadata, **proposal.model_dump(include=_CONTENT, exclude_none=True)}
    stored = {"metadata": _labels_and_annotations(meta), **content}
    unshares = SHARE_WITH in meta.annotations.keys() - proposal.annotations.keys()
    if unshares or lacks_something(proposal.labels, meta.labels) or lacks_something(file, content):
        stored = await overlay.fetch(kind, meta.key) or stored  # The cache has no managed fields.
    applied = after_apply(stored, file)
    head = {"kind": proposal.kind, "name": proposal.name, "ref": proposal.ref}
    return Proposal.model_validate(head | applied.pop("metadata") | applied)


def _meta_of(ref: Ref, proposal: Proposal, stored: Meta | None) -> Meta:
    meta = stored or Meta(ref.key, "", "", 0, {}, {}, (), deleting=False)
    if all(getattr(proposal, field) is None for field in _CONTENT):
        return meta
    return replace(meta, labels=proposal.labels, annotations=proposal.annotations)


def _labels_and_annotations(meta: Meta) -> Json:
    return {"labels": dict(meta.labels), "annotations": dict(meta.annotations)}


def _spec_of(resource: Resource[Any] | None) -> Json | None:
    return (
        None if resource is None or isinstance(resource.parsed, str) else resource.parsed.as_set()
    )


def _is_shared_otherwise(old: Meta, new: Meta) -> bool:
    return old.annotations.get(SHARE_WITH) != new.annotations.get(SHARE_WITH)


def _asks_for_other_access(overlay: Overlay, ref: Ref, proposal: Proposal) -> bool:
    if ref.kind != TARGET_CLUSTER.name or proposal.spec is None or proposal.delete:
        return False
    stored = _spec_of(overlay.stored.get(*ref))
    return stored is not None and stored["access"] != proposal.spec.get("access")
