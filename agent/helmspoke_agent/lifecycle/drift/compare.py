"""Finds out what applying one object again would change. The API server answers in a dry run."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.lifecycle.drift.merging import as_helm_applies, overlay, without_nulls
from helmspoke_agent.lifecycle.drift.pointers import (
    differences,
    is_within,
    keep_live_value,
    leaves_unset,
    value_at,
)
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Kind
from helmspoke_core.kube.client import JSON_PATCH, KubeError
from helmspoke_helm.manifests import ObjectRef, helm_ownership

_CANNOT_APPLY = (400, 422, 500)
"""The statuses of an apply for an unknown field, a repeated list item or a null."""


@dataclass(frozen=True, slots=True, repr=False)
class Comparison:
    """One object as its manifest has it, and as it is live. `live` is None if it is missing."""

    target: Target
    kind: Kind
    ref: ObjectRef
    wanted: Json
    live: Json | None

    @classmethod
    async def read(
        cls, target: Target, kind: Kind, ref: ObjectRef, manifest: Json, *, server_side: bool
    ) -> "Comparison":
        """`server_side` says how Helm has applied the manifest."""
        wanted = as_helm_applies(manifest, helm_ownership(target.release))
        wanted = wanted if server_side else without_nulls(wanted)
        wanted["metadata"]["namespace"] = ref.namespace if kind.namespaced else ""
        for of_an_export in ("uid", "resourceVersion", "managedFields"):
            wanted["metadata"].pop(of_an_export, None)
        return cls(target, kind, ref, wanted, await target.kube.get(kind, ref.key))

    async def drifted_paths(self, ignored: Sequence[str]) -> list[str]:
        """The paths of the live object that a repair would change, other than `ignored`."""
        assert self.live
        merged = await self.write(ignored, dry_run=True)
        return [
            path
            for path in _changes(merged, self.live)
            if not any(is_within(path, each) for each in ignored)
            # A mutating webhook may add or stamp a field at each write.
            and not (leaves_unset(self.wanted, path) and value_at(merged, path) is not None)
        ]

    async def write(self, ignored: Sequence[str], *, dry_run: bool = False) -> Json:
        """Apply the object, but keep the live values at the `ignored` paths.

        Server-side apply refuses some objects that Helm deploys on the client side. The agent then
        merges by itself, and the server still validates and normalises the result.
        """
        kube, body = self.target.kube, self._body(ignored)
        try:
            return await kube.apply(self.kind, body, manager="helm", dry_run=dry_run)
        except KubeError as error:
            if error.status not in _CANNOT_APPLY:
                raise
        query = {"fieldManager": "helm", "dryRun": "All" if dry_run else ""}
        if self.live is None:
            return await kube.request("POST", self.kind.path(self.ref.namespace), body, query=query)
        # A patch needs no right that Helm doesn't need.
        patch = [{"op": "replace", "path": "", "value": overlay(body, self.live)}]
        path = self.kind.path(*self.ref.key)
        return await kube.request("PATCH", path, patch, query=query, content_type=JSON_PATCH)

    def _body(self, ignored: Sequence[str]) -> Json:
        body = copy.deepcopy(self.wanted)
        if self.live:
            for pointer in ignored:
                keep_live_value(body, self.live, pointer)
            # Without the resourceVersion, a write since the read would look like drift, and an old
            # value at an ignored path would be put back.
            version = {"resourceVersion": self.live["metadata"]["resourceVersion"]}
            body["metadata"] = body["metadata"] | version
        return body


async def is_as_applied(target: Target, ref: ObjectRef, manifest: Json) -> bool:
    """Whether an object exists, and a server-side apply of it would change nothing at all."""
    if (kind := await target.cluster.discovery.kind(ref.api_version, ref.kind)) is None:
        return False
    if (live := await target.kube.get(kind, ref.key)) is None:
        return False
    wanted = as_helm_applies(manifest, helm_ownership(target.release))
    wanted["metadata"]["namespace"] = ref.namespace if kind.namespaced else ""
    wanted["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
    return not _changes(await target.kube.apply(kind, wanted, manager="helm", dry_run=True), live)


def _changes(merged: Json, live: Json) -> list[str]:
    return list(differences(_comparable(merged), _comparable(live)))


def _comparable(body: Json) -> Json:
    metadata = {field: body["metadata"].get(field) or {} for field in ("labels", "annotations")}
    return {**body, "metadata": metadata, "status": None}
