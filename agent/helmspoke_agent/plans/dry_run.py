"""Asks the API server what applying or deleting one object would do, with the release's account."""

import copy
import re
from dataclasses import dataclass, replace
from typing import Literal

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.lifecycle.drift import with_ownership
from helmspoke_agent.ownership.inventory import is_being_deleted
from helmspoke_agent.plans.merge import three_way
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Kind
from helmspoke_core.kube.client import JSON_PATCH, KubeError
from helmspoke_helm.manifests import ObjectRef

Method = Literal["server-side", "client-side", "replace"]
"""How Helm would write an object that exists."""

_MAX_TRIES = 5
_NO_ANSWER = (0, 408, 429, 502, 503, 504)
_MISSING = re.compile(r'\b(\w++)[\w.]*+ (?:"([^"]+)" not found|with name (\S+) was found)')


@dataclass(frozen=True, slots=True, repr=False)
class Outcome:
    """One object before and after a dry run. Nothing in it is hidden yet."""

    ref: ObjectRef
    kind: Kind | None
    """None if the cluster doesn't serve it."""
    before: Json | None
    after: Json | None
    """If the server has refused it, this is the agent's own estimate."""
    refusal: KubeError | None = None

    @property
    def missing(self) -> tuple[str, str] | None:
        """The kind or resource, and the name, of an object for whose lack this one is refused."""
        if not (self.refusal and (found := _MISSING.search(str(self.refusal)))):
            return None
        match self.after:
            # For a binding, the server names the binding, and means its role.
            case {"roleRef": {"kind": str(kind), "name": str(name)}} if found[1] != "namespaces":
                return kind.lower(), name
        return found[1].lower(), found[2] or found[3]


async def apply(
    target: Target,
    ref: ObjectRef,
    wanted: Json,
    earlier: Json | None,
    method: Method,
    ownership: Json,
) -> Outcome:
    """What applying `wanted` would do. `earlier` is the object in the deployed manifest."""
    kind = await target.cluster.discovery.kind(ref.api_version, ref.kind)
    if kind is None:
        return Outcome(ref, None, None, wanted)
    body = _addressed(with_ownership(wanted, ownership), ref, kind)
    for _ in range(_MAX_TRIES):
        outcome = await _attempt(target, Outcome(ref, kind, None, wanted), body, earlier, method)
        if not (outcome.refusal and outcome.refusal.status == 409):
            return outcome
    raise KubeError(0, f"a {ref.kind} changes too often to be compared")


async def _attempt(
    target: Target, outcome: Outcome, body: Json, earlier: Json | None, method: Method
) -> Outcome:
    kube, kind = target.kube, outcome.kind
    assert kind
    try:
        if (live := await target.get(outcome.ref)) is None:
            await kube.apply(kind, body, manager="helm", dry_run=True)
            return outcome
        outcome = replace(outcome, before=live, after=None)
        # With the resourceVersion, the result is based on exactly what was read above.
        version = {"resourceVersion": live["metadata"]["resourceVersion"]}
        body = body | {"metadata": body["metadata"] | version}
        if method == "server-side":
            return replace(
                outcome, after=await kube.apply(kind, body, manager="helm", dry_run=True)
            )
        if method == "replace":
            return replace(outcome, after=await kube.replace(kind, body, dry_run=True))
        # Helm sends a patch, so the account needs no other right.
        merged = three_way(earlier, body, live)
        patch = [{"op": "remove", "path": f"/{key}"} for key in live.keys() - merged.keys()]
        patch += [{"op": "add", "path": f"/{key}", "value": item} for key, item in merged.items()]
        path, query = kind.path(*outcome.ref.key), {"dryRun": "All"}
        after = await kube.request("PATCH", path, patch, query=query, content_type=JSON_PATCH)
        return replace(outcome, after=after)
    except KubeError as error:
        _raise_unless_refusal(error)
        estimate = outcome.after or three_way(earlier, body, outcome.before)
        return replace(outcome, after=estimate, refusal=error.with_traceback(None))


async def create(
    target: Target, ref: ObjectRef, body: Json, *, strict: bool = False, may_exist: bool = True
) -> Outcome:
    """What creating an object would do. With `strict`, an unknown field is refused."""
    outcome = Outcome(
        ref, await target.cluster.discovery.kind(ref.api_version, ref.kind), None, body
    )
    if outcome.kind is None:
        return outcome
    try:
        addressed = _addressed(copy.deepcopy(body), ref, outcome.kind)
        query = {"dryRun": "All", "fieldValidation": "Strict" if strict else ""}
        await target.kube.request("POST", outcome.kind.path(ref.namespace), addressed, query=query)
    except KubeError as error:
        _raise_unless_refusal(error)
        # The server looks for the name last, so with a 409 all else has passed.
        if not (error.status == 409 and may_exist):
            return replace(outcome, refusal=error.with_traceback(None))
    return outcome


async def delete(target: Target, ref: ObjectRef, live: Json) -> Outcome:
    kind = await target.cluster.discovery.kind(ref.api_version, ref.kind)
    outcome = Outcome(ref, kind, live, None)
    try:
        if kind and not is_being_deleted(live):
            await target.kube.delete(kind, ref.key, dry_run=True)
    except KubeError as error:
        _raise_unless_refusal(error)
        return replace(outcome, refusal=error.with_traceback(None))
    return outcome


def _addressed(body: Json, ref: ObjectRef, kind: Kind) -> Json:
    body["metadata"] |= {"name": ref.name, "namespace": ref.namespace if kind.namespaced else ""}
    return body


def _raise_unless_refusal(error: KubeError) -> None:
    """An outage says nothing about the object."""
    if error.status in _NO_ANSWER:
        raise error
