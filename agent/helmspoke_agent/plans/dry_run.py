"""Asks the API server what applying or deleting one object would do, with the release's account."""

import copy
import re
from dataclasses import dataclass, replace
from typing import Literal

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.lifecycle.drift import as_helm_applies
from helmspoke_agent.ownership.inventory import is_being_deleted
from helmspoke_agent.plans.merge import three_way
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Kind
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.manifests import ObjectRef

Method = Literal["server-side", "client-side", "replace"]
"""How Helm would write an object that exists."""

_MAX_TRIES = 5
_NO_ANSWER = (0, 408, 429, 502, 503, 504)
_MISSING = re.compile(r'"([^"]+)" not found|with name (\S+) was found')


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
    def missing(self) -> str | None:
        """The name of another object, if the server has refused this one for the lack of it."""
        found = self.refusal and _MISSING.search(str(self.refusal))
        return (found[1] or found[2]) if found else None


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
    body = _addressed(as_helm_applies(wanted, ownership), ref, kind)
    earlier = earlier and as_helm_applies(earlier, {})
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
        whole = body if method == "replace" else three_way(earlier, body, live)
        return replace(outcome, after=await kube.replace(kind, whole, dry_run=True))
    except KubeError as error:
        _raise_unless_refusal(error)
        estimate = outcome.after or three_way(earlier, body, outcome.before)
        return replace(outcome, after=estimate, refusal=error.with_traceback(None))


async def create(target: Target, ref: ObjectRef, body: Json) -> Outcome:
    """What creating an object would do, such as a hook. It may replace one of the same name."""
    outcome = Outcome(
        ref, await target.cluster.discovery.kind(ref.api_version, ref.kind), None, body
    )
    if outcome.kind is None:
        return outcome
    try:
        addressed = _addressed(copy.deepcopy(body), ref, outcome.kind)
        await target.kube.create(outcome.kind, addressed, dry_run=True)
    except KubeError as error:
        _raise_unless_refusal(error)
        if error.status != 409:  # The server looks for the name last, so all else has passed.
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
