"""Reads and patches the hub's objects. A user needs rights in only one namespace for this."""

import asyncio
from collections.abc import Collection, Sequence

from helmspoke_cli.operate.selection import Named, Selection
from helmspoke_core.api import names
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import (
    CUSTOM_KINDS,
    HELM_RELEASE,
    SOURCE_KINDS,
    TARGET_CLUSTER,
    Key,
    Kind,
    Ref,
)
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.reasons import ClientReason
from helmspoke_core.spelling import nearest

_NAMED = 5


def namespace_of(kube: Kube, selection: Selection) -> str:
    """The namespace that a selection covers. It is empty for all namespaces."""
    return kube.default_namespace if selection.namespace is None else selection.namespace


def scope_of(items: Collection[HubObject]) -> str:
    """The one namespace that all these objects are in. It is empty if they are in several."""
    namespaces = {item.meta.key.namespace for item in items} - {""}
    return namespaces.pop() if len(namespaces) == 1 else ""


async def select(
    kube: Kube, selection: Selection, *, absent_ok: bool = False, several_ok: bool = False
) -> list[HubObject]:
    """The selected objects.

    A name, or a `--cluster`, that doesn't exist is an error, unless `absent_ok`. So is a name that
    several objects have, unless `several_ok`.
    """
    namespace = namespace_of(kube, selection)
    if selection.names:
        found = await asyncio.gather(
            *(_find(kube, named, named.namespace or namespace) for named in selection.names)
        )
        for named, matches in zip(selection.names, found, strict=True):
            if not matches:
                problem = await _not_found(kube, named, named.namespace or namespace)
                if not absent_ok:
                    raise UserError(problem)
            elif matches[1:] and not several_ok:
                raise UserError(_ambiguous(named, matches))
        return list({item.ref: item for matches in found for item in matches}.values())
    lists = [await _list(kube, kind, namespace, selection.labels) for kind in selection.kinds]
    chosen = [item for items in lists for item in items if selection.admits(item)]
    if selection.cluster and not (chosen or absent_ok):
        cluster = await HubReader(kube).get(Ref(TARGET_CLUSTER.name, Key("", selection.cluster)))
        if cluster.ready.reason == ClientReason.NOT_FOUND:
            raise UserError(await no_such_cluster(kube, selection.cluster))
    return chosen


async def no_such_cluster(kube: Kube, name: str) -> str:
    """The message for a TargetCluster that was not found."""
    return await _not_found(kube, Named((TARGET_CLUSTER,), name), "")


async def releases_on(kube: Kube, cluster: str, namespace: str = "") -> list[HubObject]:
    """The releases of a cluster, by default in all namespaces."""
    return [each for each in await _list(kube, HELM_RELEASE, namespace) if each.cluster == cluster]


async def select_some(kube: Kube, selection: Selection) -> list[HubObject]:
    """Like `select`, but finding nothing is an error: a mistyped selector must not succeed."""
    if not (items := await select(kube, selection)):
        scope = namespace_of(kube, selection)
        raise UserError(f"nothing matches in {f'namespace {scope}' if scope else 'any namespace'}")
    return items


async def _list(
    kube: Kube, kind: Kind, namespace: str, labels: str = "", fields: str = ""
) -> list[HubObject]:
    try:
        bodies = await kube.list(kind, namespace, labels=labels, fields=fields)
    except KubeError as error:
        if error.status != 404:
            raise
        raise UserError(
            f"this cluster has no {kind.plural}.{kind.group}, so it is not a hub: "
            "choose the hub with --context or --kubeconfig"
        ) from None
    return [HubObject(kind, body) for body in bodies]


async def _find(kube: Kube, named: Named, namespace: str) -> list[HubObject]:
    """The objects that a name can mean. Within a namespace, only sources are of equal rank."""
    found: list[HubObject] = []
    for kind in named.kinds:
        taken = {each.meta.key.namespace for each in found if each.kind.name not in SOURCE_KINDS}
        if kind.namespaced and not namespace:
            listed = await _list(kube, kind, "", fields=f"metadata.name={named.name}")
            found += [each for each in listed if each.meta.key.namespace not in taken]
        elif not taken and (body := await kube.get(kind, Key(namespace, named.name))):
            found.append(HubObject(kind, body))
    return found


def _ambiguous(named: Named, matches: Sequence[HubObject]) -> str:
    choices = (f"{each.kind.name.lower()}/{each.meta.key}" for each in matches[:_NAMED])
    return (
        f"{len(matches)} objects are named {named.name}: choose one, such as {', '.join(choices)}"
    )


async def _not_found(kube: Kube, named: Named, namespace: str) -> str:
    """The message for a name that was not found. Raises `UserError` if this is not a hub."""
    what = f"{' or '.join(kind.name for kind in named.kinds)} {named.name}"
    try:
        field = f"metadata.name={named.name}"
        others = [i for kind in named.kinds for i in await _list(kube, kind, "", fields=field)]
    except KubeError:
        others = []
    where = f" in namespace {namespace}" if namespace else " in any namespace"
    if places := ", ".join(sorted({item.meta.key.namespace for item in others})[:_NAMED]):
        return f"there is no {what}{where}: there is one in {places}, which -n chooses"
    near = nearest(named.name, await _names_of(kube, named.kinds, namespace))
    if not named.kinds[0].namespaced:
        where = ""
    listing = "helmspoke get" if where else "helmspoke cluster list"
    return f"there is no {what}{where}: {f'did you mean {near}?' if near else f'see `{listing}`'}"


async def _names_of(kube: Kube, kinds: Sequence[Kind], namespace: str) -> list[str]:
    try:
        lists = [await kube.list(kind, namespace, metadata_only=True) for kind in kinds]
    except KubeError:
        return []
    return [body["metadata"]["name"] for bodies in lists for body in bodies]


class HubReader:
    """The read model's `ObjectReader`, which asks the API server with the user's own rights."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube

    async def look_up(self, refs: Collection[Ref]) -> list[HubObject]:
        return await asyncio.gather(*map(self.get, refs))

    async def get(self, ref: Ref) -> HubObject:
        kind = CUSTOM_KINDS[ref.kind]
        try:
            body = await self._kube.get(kind, ref.key)
        except KubeError as error:
            if error.status != 403:
                raise
            return HubObject.forbidden(ref)
        return HubObject(kind, body) if body else HubObject.absent(ref)

    async def children_of(self, release_set: HubObject) -> list[HubObject]:
        namespace, name = release_set.meta.key
        labelled = await _list(self._kube, HELM_RELEASE, namespace, f"{names.SET}={name}")
        return [release for release in labelled if release.parent == release_set.ref]


async def patch(kube: Kube, item: HubObject, changes: Json, *, dry_run: bool = False) -> HubObject:
    body = await kube.patch(item.kind, item.meta.key, changes, dry_run=dry_run)
    return HubObject(item.kind, body)


async def patch_same(
    kube: Kube, item: HubObject, changes: Json, *, dry_run: bool = False
) -> HubObject:
    """Like `patch`, but it fails if another object of that name has replaced this one."""
    metadata = {**changes.get("metadata", {}), "uid": item.meta.uid}
    return await patch(kube, item, {**changes, "metadata": metadata}, dry_run=dry_run)


async def user_name(kube: Kube) -> str | None:
    """The user's name as the API server knows it, or None if the server won't say."""
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    try:
        answer = await kube.request(
            "POST", f"/apis/{review['apiVersion']}/selfsubjectreviews", review
        )
    except KubeError as error:
        if error.status not in (403, 404):
            raise
        return None
    return answer.get("status", {}).get("userInfo", {}).get("username") or None
