"""The controller of ReleaseInspections: it checks one, asks the agent, and checks the response."""

import time
from functools import partial

from pydantic import ValidationError

from helmspoke_core.api.base import Json
from helmspoke_core.api.inspection import InspectionResult, InspectionSpec
from helmspoke_core.api.kinds import RELEASE_INSPECTION, Key
from helmspoke_core.api.status import READY, Condition
from helmspoke_core.capabilities import Capability
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.inspection import MAX_RESPONSE_BYTES, InspectRequest, InspectResponse
from helmspoke_core.kube.cache import parse_resource
from helmspoke_hub import access
from helmspoke_hub.reconcile.questions import QuestionController
from helmspoke_hub.state.hub_state import HubState
from helmspoke_hub.state.objects import Release
from helmspoke_hub.writes.conditions import as_stored

_LIFETIME_SECONDS = 120
_DEADLINE_SECONDS = 15


def inspection_controller(state: HubState) -> QuestionController:
    return QuestionController(
        state.kube,
        RELEASE_INSPECTION,
        partial(answer, state),
        lifetime_seconds=_LIFETIME_SECONDS,
        namespaces=state.settings.watch_namespaces,
    )


async def answer(state: HubState, body: Json) -> Json | None:
    """The status for an inspection, or None if its release belongs to another installation."""
    inspection, found = parse_resource(RELEASE_INSPECTION, InspectionSpec, body), {}
    try:
        key = Key(inspection.key.namespace, inspection.spec.release)
        if (release := state.view.release(key)) is None:
            message = f"HelmRelease {key} does not exist: name a release of this namespace"
            raise Fault(Reason.INVALID_SPEC, message)
        if not state.view.is_ours(release.meta):
            return None
        found = {"result": (await _ask_agent(state, release)).as_json()}
        message = f"The agent of {release.spec.cluster} has inspected {release}"
        ready = Condition.of(READY, True, Reason.INSPECTION_SUCCEEDED, message)
    except Fault as fault:
        ready = Condition.not_ready(fault)
    generation = inspection.meta.generation
    conditions = as_stored([ready], generation, {}, time.time())
    return {"observedGeneration": generation, "conditions": conditions, **found}


async def _ask_agent(state: HubState, release: Release) -> InspectionResult:
    name = release.spec.cluster
    if (cluster := state.view.cluster(name)) is None:
        message = f"TargetCluster {name} does not exist: run `helmspoke cluster add {name}`"
        raise Fault(Reason.CLUSTER_NOT_FOUND, message)
    access.account_of(release.spec, release.key.namespace, cluster.spec)
    request = InspectRequest(key=release.key, uid=release.meta.uid)
    response = await state.agents[name].request(
        Capability.INSPECT,
        request.model_dump_json().encode(),
        seconds=_DEADLINE_SECONDS,
        max_bytes=MAX_RESPONSE_BYTES,
    )
    return result_in(response, name)


def result_in(response: bytes, cluster: str) -> InspectionResult:
    """The result in an agent's response, which is untrusted. Raises `Fault` if it has none."""
    try:
        parsed = InspectResponse.model_validate_json(response)
    except ValidationError:
        parsed = InspectResponse()
    if refusal := parsed.refusal:
        reason = next((r for r in Reason if r == refusal.reason), Reason.RECONCILE_ERROR)
        raise Fault(reason, refusal.message)
    if parsed.result is None:
        message = (
            f"The agent of {cluster} sent an invalid inspection: check its log and its version"
        )
        raise Fault(Reason.RECONCILE_ERROR, message)
    return parsed.result
