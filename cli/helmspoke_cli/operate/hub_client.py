"""Reads and patches the hub's objects. A user needs rights in only one namespace for this."""

import asyncio
from collections.abc import Collection

from helmspoke_cli.operate.selection import Named, Selection
from helmspoke_core.api import names
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import CUSTOM_KINDS, HELM_RELEASE, Key, Kind, Ref
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import Kube, KubeError


def namespace_of(kube: Kube, selection: Selection) -> str:
    """The namespace that a selection covers. It is empty for all namespaces."""
    return kube.default_namespace if selection.namespace is None else selection.namespace


async def select(kube: Kube, selection: Selection, *, absent_ok: bool = False) -> list[HubObject]:
    """The selected objects. A named one that doesn't exist is an error, unless `absent_ok`."""
    namespace = namespace_of(kube, selection)
    if selection.names:
        found = await asyncio.gather(*(_find(kube, n, namespace) for n in selection.names))
        for named, item in zip(selection.names, found, strict=True):
            if item is None:
                problem = await _not_found(kube, named, namespace)
                if not absent_ok:
                    raise UserError(problem)
        return list(filter(None, found))
    lists = [await _list(kube, kind, namespace, selection.labels) for kind in selection.kinds]
    return [item for items in lists for item in items if selection.admits(item)]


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


async def _find(kube: Kube, named: Named, namespace: str) -> HubObject | None:
    for kind in named.kinds:
        if body := await kube.get(kind, Key(namespace, named.name)):
            return HubObject(kind, body)
    return None


async def _not_found(kube: Kube, named: Named, namespace: str) -> str:
    """The message for a name that was not found. Raises `UserError` if this is not a hub."""
    what = f"{' or '.join(kind.name for kind in named.kinds)} {named.name}"
    try:
        field = f"metadata.name={named.name}"
        others = [i for kind in named.kinds for i in await _list(kube, kind, "", fields=field)]
    except KubeError:
        others = []
    if not named.kinds[0].namespaced:
        return f"there is no {what}: see `helmspoke cluster list`"
    places = ", ".join(sorted({item.meta.key.namespace for item in others})[:5])
    hint = f"there is one in {places}, which -n chooses" if places else "see `helmspoke get`"
    return f"there is no {what} in namespace {namespace}: {hint}"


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


async def patch(kube: Kube, item: HubObject, changes: Json) -> HubObject:
    return HubObject(item.kind, await kube.patch(item.kind, item.meta.key, changes))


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
