"""Asks the hub for a release's live objects, by way of a ReleaseInspection."""

import asyncio
import contextlib
import itertools
from collections.abc import Sequence

from pydantic import ValidationError

from helmspoke_core.api.base import explain
from helmspoke_core.api.inspection import InspectionResult, InspectionStatus
from helmspoke_core.api.kinds import HELM_RELEASE, RELEASE_INSPECTION, Key
from helmspoke_core.api.status import READY, find
from helmspoke_core.backoff import backoff
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.objects import HubObject, command_argument
from helmspoke_core.fleet.reader import ObjectReader
from helmspoke_core.kube.client import Kube, KubeError

_ANSWER_SECONDS = 30
_CLEANUP_SECONDS = 3
_RESOURCE = f"{RELEASE_INSPECTION.plural}.{RELEASE_INSPECTION.group}"


async def release_to_inspect(reader: ObjectReader, chain: Sequence[HubObject]) -> HubObject:
    """The release that was asked about. For a set: the child that has failed or is awaited."""
    subject = chain[0]
    if subject.kind == HELM_RELEASE:
        return subject
    if chain[1:] and chain[1].parent == subject.ref:
        return chain[1]
    children = {child.cluster: child for child in await reader.children_of(subject)}
    failed = (failure["cluster"] for failure in subject.status.get("failures", ()))
    degraded = (cluster for cluster, child in children.items() if child.degraded)
    if cluster := next((c for c in (*failed, *degraded) if c in children), None):
        return children[cluster]
    example = next((command_argument(child.ref) for child in children.values()), None)
    remedy = f"name one, as in `helmspoke why {example} --live`" if example else "it has none yet"
    raise UserError(f"--live is for one release, and none of {subject.ref} has failed: {remedy}")


async def inspect(kube: Kube, release: HubObject) -> InspectionResult:
    """What the release's agent finds. Raises `UserError` if there is no answer, or a refusal."""
    namespace, name = release.meta.key
    body = RELEASE_INSPECTION.body(
        Key(namespace, ""), {"generateName": "why-"}, spec={"release": name}
    )
    try:
        key = Key.of(await kube.create(RELEASE_INSPECTION, body))
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                return await _await_answer(kube, key)
        finally:
            with contextlib.suppress(KubeError, TimeoutError):  # The hub deletes what is left.
                async with asyncio.timeout(_CLEANUP_SECONDS):
                    await kube.delete(RELEASE_INSPECTION, key)
    except (UserError, TimeoutError) as error:
        raise UserError(f"{release.ref} was not inspected: {_cause(error, namespace)}") from None


async def _await_answer(kube: Kube, key: Key) -> InspectionResult:
    """This polls, so that the user needs no right to list or watch the inspections of others."""
    for polls in itertools.count():
        await asyncio.sleep(backoff(polls, first=0.05, cap=0.5))
        if (body := await kube.get(RELEASE_INSPECTION, key)) is None:
            break
        try:
            status = InspectionStatus.model_validate(body.get("status") or {})
        except ValidationError as error:
            raise UserError(
                f"its answer can't be read ({explain(error)}): upgrade helmspoke"
            ) from None
        if ready := find(status.conditions, READY):
            if status.result is None:
                raise UserError(f"{ready.reason}: {ready.message}")
            return status.result
    raise UserError(f"ReleaseInspection {key} was deleted before it was answered: try again")


def _cause(error: Exception, namespace: str) -> str:
    if isinstance(error, TimeoutError):
        return (
            f"no hub answered in {_ANSWER_SECONDS}s. See that the release's hub runs and is "
            f"upgraded, and that namespace {namespace} has few other {_RESOURCE}"
        )
    if isinstance(error, KubeError) and error.status == 404:
        return f"the hub has no CRD {_RESOURCE}: upgrade the hub and its CRDs"
    if isinstance(error, KubeError) and error.status == 403:
        return f"{error}. Ask for the rights to create, get and delete {_RESOURCE} in {namespace}"
    return str(error)
