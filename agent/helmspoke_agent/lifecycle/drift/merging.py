"""Makes the body of a request from an object of a manifest. It is pure."""

import copy
from collections import Counter
from typing import Any

from helmspoke_core.api.base import Json
from helmspoke_core.kube.data import encode
from helmspoke_helm.manifests import metadata_map

_ITEM_KEYS = ("mountPath", "name", "containerPort", "port")
"""The fields that tell the items of Kubernetes' lists apart. The first that all have counts."""


def with_ownership(manifest: Json, ownership: Json) -> Json:
    """A copy of an object of a manifest, with the labels and annotations of `ownership`."""
    body = copy.deepcopy(manifest)
    for field, pairs in ownership.items():
        body["metadata"][field] = metadata_map(body, field) | pairs
    return body


def as_helm_applies(manifest: Json, ownership: Json) -> Json:
    """Like `with_ownership`, but a Secret has only `data`."""
    body = with_ownership(manifest, ownership)
    is_well_formed = all(isinstance(body.get(key) or {}, dict) for key in ("data", "stringData"))
    if (body["apiVersion"], body["kind"]) == ("v1", "Secret") and is_well_formed:
        # Turn stringData into data, as the server does, so that ignoring a path under /data works.
        plain = {
            key: str(v or "").encode() for key, v in (body.pop("stringData", {}) or {}).items()
        }
        body["data"] = (body.get("data") or {}) | encode(plain)
    return body


def without_nulls(node: Any) -> Any:
    """A copy without the fields that are null. To a client-side create, those are not set."""
    if isinstance(node, dict):
        return {key: without_nulls(item) for key, item in node.items() if item is not None}
    return [without_nulls(item) for item in node] if isinstance(node, list) else node


def overlay(wanted: Any, live: Any) -> Any:
    """`live` with all that `wanted` sets, for an object that the API server refuses to merge.

    Unlike the server's merges, this takes a list in which two items have the same name.
    """
    if wanted is None:
        return live
    if isinstance(wanted, dict) and isinstance(live, dict):
        return live | {key: overlay(item, live.get(key)) for key, item in wanted.items()}
    if not (isinstance(wanted, list) and isinstance(live, list)):
        return wanted
    for key in _ITEM_KEYS:
        if all(isinstance(i, dict) and isinstance(i.get(key), str | int) for i in wanted + live):
            return _overlay_items(_by_key(wanted, key), _by_key(live, key))
    return list(map(overlay, wanted, live)) if len(wanted) == len(live) else wanted


def _by_key(items: list[Json], key: str) -> dict[object, Json]:
    """The items by their key, and by how many items before them have the same key."""
    seen = Counter[object]()
    found: dict[object, Json] = {}
    for item in items:
        found[item[key], seen[item[key]]] = item
        seen[item[key]] += 1
    return found


def _overlay_items(wanted: dict[object, Json], live: dict[object, Json]) -> list[Json]:
    """Items that others have added stay. The order changes only if an item is missing."""
    order = live if wanted.keys() <= live.keys() else wanted | live
    return [overlay(wanted.get(key), live.get(key)) for key in order]
