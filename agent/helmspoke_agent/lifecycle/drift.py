"""Compares live objects with the deployed manifest, and repairs them without a new revision.

The API server does the merging: drift is whatever applying the manifest again would change.
"""

import asyncio
import copy
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from helmspoke_agent.cluster.outputs import copied_whole
from helmspoke_agent.cluster.target import REQUESTS_AT_ONCE, Target
from helmspoke_agent.lifecycle.context import SpecContext
from helmspoke_agent.lifecycle.selectors import selects
from helmspoke_agent.ownership.inventory import is_being_deleted, objects_of
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Kind
from helmspoke_core.api.names import DRIFT_DETECTION
from helmspoke_core.api.status import DRIFTED, Condition
from helmspoke_core.faults import Reason
from helmspoke_core.kube.client import KubeError
from helmspoke_core.kube.data import encode
from helmspoke_helm.manifests import ObjectRef, helm_ownership, metadata_map
from helmspoke_helm.storage.record import Record

log = logging.getLogger(__name__)

_EXEMPTIONS = (DRIFT_DETECTION, "helm.toolkit.fluxcd.io/driftDetection")
_MAX_NAMED = 10
_MAX_TRIES = 10


async def check_drift(context: SpecContext, record: Record) -> Condition | None:
    """The `Drifted` condition, after any repair that the spec asks for. None: no check was made."""
    mode = context.spec.drift_detection.mode
    if mode == "disabled" or context.controls.suspend:
        return None
    repair = mode == "enabled"
    objects = await objects_of(record)
    # An object's two requests stay together, so only a few live objects are in memory at once.
    turns = asyncio.Semaphore(REQUESTS_AT_ONCE)

    async def check(ref: ObjectRef) -> tuple[str | None, str | None]:
        async with turns:
            return await _check(context, ref, objects[ref], repair=repair)

    results = dict(zip(objects, await asyncio.gather(*map(check, objects)), strict=True))
    drifted = [f"{ref} ({found})" for ref, (found, _) in results.items() if found]
    errors = [f"{ref}: {error}" for ref, (_, error) in results.items() if error]
    quote = context.secrets.quote
    if errors:
        shown = context.target.cluster.settings.helm_errors == "full"
        details = await quote("; ".join(errors[:_MAX_NAMED]))
        log.warning("drift can't be checked or repaired: %s", details)
        message = f"Drift can't be checked or repaired: {details if shown else 'see the log'}"
        return Condition.of(DRIFTED, True, Reason.DRIFT_CORRECTION_FAILED, message)
    if not drifted:
        return Condition.of(
            DRIFTED, False, Reason.NO_DRIFT_DETECTED, "Live objects match the deployed manifest"
        )
    named = await quote(list_some(drifted))
    if repair:
        return Condition.of(DRIFTED, False, Reason.DRIFT_CORRECTED, f"Repaired {named}")
    message = f"Drifted: {named}. Undo that, or set driftDetection.mode: enabled"
    return Condition.of(DRIFTED, True, Reason.DRIFT_DETECTED, message)


async def is_as_applied(target: Target, ref: ObjectRef, manifest: Json) -> bool:
    """Whether applying an object would change nothing."""
    kind = await target.cluster.discovery.kind(ref.api_version, ref.kind)
    return kind is not None and await _compare(target, kind, ref, manifest, [], repair=False) == ""


async def _check(
    context: SpecContext, ref: ObjectRef, manifest: Json, *, repair: bool
) -> tuple[str | None, str | None]:
    """The paths at which an object has drifted, with no values, and the error if there was one."""
    ignored = ignored_paths(context, ref, manifest)
    if "" in ignored:
        return None, None
    for _ in range(_MAX_TRIES):
        try:
            kind = await context.target.cluster.discovery.kind(ref.api_version, ref.kind)
            if kind is None:
                return None, f"the cluster no longer serves {ref.api_version}"
            return await _compare(context.target, kind, ref, manifest, ignored, repair=repair), None
        except KubeError as error:
            if error.status != 409:
                return None, str(error)
    return None, "it changes too often to be compared"


async def _compare(
    target: Target, kind: Kind, ref: ObjectRef, manifest: Json, ignored: list[str], *, repair: bool
) -> str | None:
    """What has drifted: paths, "missing", or "" for nothing. None: the object is not checked."""
    live = await target.kube.get(kind, ref.key)
    if live and (_is_exempt(live) or is_being_deleted(live)):
        return None
    wanted = as_helm_applies(manifest, helm_ownership(target.release))
    wanted["metadata"]["namespace"] = ref.namespace if kind.namespaced else ""
    found = "missing"
    if live:
        # Without the resourceVersion, a write since the read above would look like drift, and an
        # old value at an ignored path would be put back.
        wanted["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
        for pointer in ignored:
            keep_live_value(wanted, live, pointer)
        merged = await target.kube.apply(kind, wanted, manager="helm", dry_run=True)
        paths = differences(_comparable(merged), _comparable(live))
        found = list_some([p for p in paths if not any(is_within(p, i) for i in ignored)])
    if found and repair:
        await target.kube.apply(kind, wanted, manager="helm")
    return found


def ignored_paths(context: SpecContext, ref: ObjectRef, manifest: Json) -> list[str]:
    """The JSON pointers that are not compared. The empty pointer is the whole object."""
    if _is_exempt(manifest):
        return [""]
    rules = context.spec.drift_detection.ignore
    paths = [p for r in rules if not r.target or selects(r.target, ref, manifest) for p in r.paths]
    namespace = context.target.release.namespace
    produced = {(p.kind, p.namespace or namespace, p.name) for p in copied_whole(context.spec)}
    # A Job or an operator is meant to fill an output, so its data is not drift.
    return [*paths, "/data", "/binaryData"] if ref[1:] in produced else paths


def _is_exempt(body: Json) -> bool:
    found = metadata_map(body, "labels") | metadata_map(body, "annotations")
    return any(found.get(name) == "disabled" for name in _EXEMPTIONS)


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


def _comparable(body: Json) -> Json:
    metadata = {field: body["metadata"].get(field) or {} for field in ("labels", "annotations")}
    return {**body, "metadata": metadata, "status": None}


def keep_live_value(wanted: Json, live: Json, pointer: str) -> None:
    """Where `wanted` sets an ignored path, make it agree with what is live."""
    *parents, last = (s.replace("~1", "/").replace("~0", "~") for s in pointer.split("/")[1:])
    in_wanted: Any = wanted
    in_live: Any = live
    for segment in parents:
        in_wanted, in_live = _child(in_wanted, segment), _child(in_live, segment)
    if _child(in_wanted, last) is None:
        return
    if (value := _child(in_live, last)) is not None:
        in_wanted[int(last) if isinstance(in_wanted, list) else last] = value
    elif isinstance(in_wanted, dict):
        del in_wanted[last]


def _child(node: Any, segment: str) -> Any:
    if isinstance(node, list):
        return node[int(segment)] if segment.isdecimal() and int(segment) < len(node) else None
    return node.get(segment) if isinstance(node, dict) else None


def differences(one: Any, other: Any, pointer: str = "") -> Iterator[str]:
    """The JSON pointers at which two documents differ."""
    if isinstance(one, dict) and isinstance(other, dict):
        for key in sorted(one.keys() | other.keys()):
            segment = key.replace("~", "~0").replace("/", "~1")
            yield from differences(one.get(key), other.get(key), f"{pointer}/{segment}")
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from differences(*pair, f"{pointer}/{index}")
    elif one != other:
        yield pointer


def is_within(pointer: str, ancestor: str) -> bool:
    return f"{pointer}/".startswith(f"{ancestor}/")


def list_some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MAX_NAMED} more" if len(items) > _MAX_NAMED else ""
    return ", ".join(items[:_MAX_NAMED]) + more
