"""Asks the hub for a release's live objects, by way of a ReleaseInspection."""

import asyncio
from collections.abc import Sequence

from helmspoke_cli.operate.questions import ANSWER_SECONDS, Questions, random_name, resource_of
from helmspoke_core.api.inspection import InspectionResult, InspectionStatus
from helmspoke_core.api.kinds import HELM_RELEASE, RELEASE_INSPECTION, Key
from helmspoke_core.api.status import READY, find
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.objects import HubObject, command_argument
from helmspoke_core.fleet.reader import ObjectReader
from helmspoke_core.kube.client import Kube, KubeError


class NotInspected(UserError):
    """An inspection has no result."""

    def __init__(self, release: HubObject, cause: str, *, forbidden: bool = False) -> None:
        super().__init__(f"{release.ref} was not inspected: {cause}")
        self.cause = cause
        self.forbidden = forbidden
        """The user lacks the right to ask."""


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
    """What the release's agent finds. Raises `NotInspected` for no answer, or a refusal."""
    namespace, name = release.meta.key
    key = Key(namespace, random_name("why"))
    try:
        async with Questions(kube, RELEASE_INSPECTION, InspectionStatus) as questions:
            await questions.ask(key, {"release": name})
            async with asyncio.timeout(ANSWER_SECONDS):
                status = await questions.wait(key, lambda s: bool(find(s.conditions, READY)))
    except TimeoutError:
        cause = (
            f"no hub answered in {ANSWER_SECONDS}s. See that the release's hub runs and is "
            f"upgraded, and that namespace {namespace} has few other "
            f"{resource_of(RELEASE_INSPECTION)}"
        )
    except UserError as error:
        forbidden = isinstance(error, KubeError) and error.status == 403
        raise NotInspected(release, str(error), forbidden=forbidden) from None
    else:
        if status.result is not None:
            return status.result
        cause = next(f"{c.reason}: {c.message}" for c in status.conditions if c.type == READY)
    raise NotInspected(release, cause)
