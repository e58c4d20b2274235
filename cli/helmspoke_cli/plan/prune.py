"""`--prune`: the hub's objects that a release deployed, and that its files no longer have."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pydantic import ValidationError

from helmspoke_cli.operate import hub_client
from helmspoke_cli.operate.questions import resource_of
from helmspoke_cli.operate.selection import Named, Selection
from helmspoke_core.api.base import Json, explain
from helmspoke_core.api.kinds import CONFIG_MAP, CUSTOM_KINDS, HELM_RELEASE, Key, Kind, Meta, Ref
from helmspoke_core.api.references import membership_of
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_helm.manifests import belongs_to, is_kept

_KINDS = (*CUSTOM_KINDS.values(), CONFIG_MAP)


class Pruned(NamedTuple):
    """What an upgrade of the release would delete."""

    objects: dict[Ref, Json]
    """Each object with its metadata."""
    notes: list[str]
    """What could not be searched."""


async def helm_key(kube: Kube, namespace: str, name: str) -> Key:
    """The Helm release of the HelmRelease that deploys the files."""
    selection = Selection(names=(Named((HELM_RELEASE,), name),), namespace=namespace)
    try:
        (release,) = await hub_client.select(kube, selection)
        return ReleaseSpec.model_validate(release.spec).helm_key(release.meta.key)
    except KubeError as error:
        raise _refusal(error, "get", HELM_RELEASE, namespace) from None
    except ValidationError as error:
        cause = f"the spec of {release.ref} can't be read ({explain(error)})"
        raise UserError(f"--prune: {cause}: upgrade helmspoke") from None


async def pruned(kube: Kube, owner: Key, files: Collection[Ref], namespace: str) -> Pruned:
    """Searches all namespaces. If the user may not, it searches those that the plan mentions."""
    mentioned = sorted({namespace, owner.namespace, *(ref.key.namespace for ref in files)} - {""})
    owned: dict[Ref, Json] = {}
    notes = []
    for kind in _KINDS:
        try:
            bodies = await kube.list(kind, metadata_only=True)
        except KubeError as error:
            if error.status != 403:
                raise
            bodies = await _list_in(kube, kind, mentioned) if kind.namespaced else []
            notes.append(_not_searched(kind, mentioned))
        owned |= {Ref(kind.name, Key.of(body)): body for body in bodies if belongs_to(body, owner)}
    if not owned:
        notes.append(
            f"--prune found nothing on the hub that belongs to the Helm release {owner}. "
            "Name the release that deploys these files to the hub's own cluster"
        )
    gone = {ref: body for ref, body in owned.items() if ref not in files and _is_deleted(ref, body)}
    return Pruned(gone, list(dict.fromkeys(notes)))


def _is_deleted(ref: Ref, body: Json) -> bool:
    """Whether Helm deletes an object that its chart no longer has. A set deletes its children."""
    meta = Meta.of(body)
    is_child = ref.kind == HELM_RELEASE.name and membership_of(meta, None)
    return not (is_kept(body) or is_child or meta.deleting)


async def _list_in(kube: Kube, kind: Kind, namespaces: Sequence[str]) -> list[Json]:
    found = []
    for namespace in namespaces:
        try:
            found += await kube.list(kind, namespace, metadata_only=True)
        except KubeError as error:
            raise _refusal(error, "list", kind, namespace) from None
    return found


def _not_searched(kind: Kind, searched: Sequence[str]) -> str:
    if not kind.namespaced:
        return f"--prune did not look for {kind.name}s, because you may not list them"
    return (
        f"--prune looked only in {', '.join(searched)}, because you may not list all its kinds "
        "in every namespace"
    )


def _refusal(error: KubeError, verb: str, kind: Kind, namespace: str) -> UserError:
    if error.status != 403:
        return error
    return UserError(
        f"--prune can't tell what would be deleted: {error}. Ask for the right to {verb} "
        f"{resource_of(kind).rstrip('.')} in {namespace}, or plan without --prune"
    )
