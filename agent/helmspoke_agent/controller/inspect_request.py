"""Answers the request `inspect`: it decides whether to look, and what of it leaves the cluster."""

from collections.abc import Sequence
from functools import partial
from typing import TypeVar

from helmspoke_agent.cluster.target import Cluster
from helmspoke_agent.controller.resolution import public_names, target_of
from helmspoke_agent.controller.saved_assignment import SavedAssignment
from helmspoke_agent.health.expressions import Judge
from helmspoke_agent.health.inspection import Sightings, inspect
from helmspoke_agent.health.verdict import State
from helmspoke_agent.lifecycle.decide import Ownership
from helmspoke_agent.lifecycle.earlier_secrets import learn_secrets
from helmspoke_agent.lifecycle.observe import ownership_of
from helmspoke_agent.ownership.record import read_owner
from helmspoke_agent.redaction.secrets import Secrets, with_text_changed
from helmspoke_core.api.inspection import MOST_EVENTS, MOST_OBJECTS, MOST_PODS, InspectionResult
from helmspoke_core.api.status import Condition
from helmspoke_core.faults import Fault, Reason, UserError
from helmspoke_core.inspection import MAX_RESPONSE_BYTES, InspectRequest, InspectResponse
from helmspoke_core.kube.client import KubeError
from helmspoke_core.planning import shortened

T = TypeVar("T")

_LONGEST_TEXT = 500


async def respond(
    request: InspectRequest, cluster: Cluster, assignment: SavedAssignment | None, secrets: Secrets
) -> InspectResponse:
    """The response, redacted. `secrets` are those of the assigned release, and are not changed."""
    try:
        return await _inspect(request, cluster, assignment, secrets)
    except Fault as fault:
        reason, message = fault.reason, secrets.redact(fault.message)
    except UserError as error:
        denied = isinstance(error, KubeError) and error.status == 403
        reason = Reason.ACCESS_DENIED if denied else Reason.RECONCILE_ERROR
        message = await secrets.quote(str(error))
    return InspectResponse(refusal=Condition.not_ready(Fault(reason, message)))


async def _inspect(
    request: InspectRequest, cluster: Cluster, assignment: SavedAssignment | None, secrets: Secrets
) -> InspectResponse:
    if cluster.settings.helm_errors == "reason-only":
        raise Fault(
            Reason.INSPECTION_REFUSED,
            "The agent runs with --helm-errors=reason-only, so no details leave its cluster: look "
            "at the objects there, with kubectl",
        )
    if not (assignment and assignment.desired_json and assignment.stamp.uid == request.uid):
        raise Fault(
            Reason.INSPECTION_REFUSED,
            f"The agent has not been sent HelmRelease {request.key} yet: see what that waits for",
        )
    target = target_of(assignment, cluster)
    owner = await read_owner(target)
    if owner is None or ownership_of(owner, target) is not Ownership.OURS:
        return InspectResponse(result=InspectionResult())
    history = await target.history(owner.place)
    judge = Judge(assignment.desired.spec.health_check_exprs, cluster.cel, request.key.namespace)
    found = await inspect(target, judge, history, owner.inventory)
    redactors = [secrets]
    if not secrets.has_learnt("values"):
        # After a restart, the inputs may be unreadable while Events still quote them. Then every
        # value of a revision that has read a Secret counts as secret.
        redactors.append(Secrets())
        redactors[-1].set_public(public_names(assignment))
        await learn_secrets(redactors[-1], history, {}, ())
    revision = history[0].revision if history and history[0].time("deleted") is None else None
    return await for_the_hub(found, revision, redactors)


async def for_the_hub(
    found: Sightings, revision: int | None, redactors: Sequence[Secrets]
) -> InspectResponse:
    """The most telling part of what was found, redacted, and within the size of a response."""
    divisor = 1
    while True:
        result = _most_telling(found, revision, divisor)
        for secrets in redactors:
            result = await secrets.redact_large(result)
        # Text is cut only now, because half of a secret would get past the redactor.
        cut = partial(shortened, longest=_LONGEST_TEXT)
        response = InspectResponse(result=with_text_changed(result, cut))
        if len(response.model_dump_json().encode()) <= MAX_RESPONSE_BYTES:
            return response
        divisor *= 2


def _most_telling(found: Sightings, revision: int | None, divisor: int) -> InspectionResult:
    """What is wrong comes first. Each list is cut to its limit, divided by `divisor`."""
    notes = sorted(found.notes)

    def first(items: list[T], limit: int, what: str) -> tuple[T, ...]:
        if len(items) > (limit := limit // divisor):
            notes.append(f"{len(items) - limit} of {len(items)} {what} are not shown")
        return tuple(items[:limit])

    objects = sorted(found.objects, key=lambda o: (o.health == State.CURRENT, o.kind, o.name))
    pods = sorted(found.pods, key=lambda pod: (not pod.message, -pod.restarts, pod.name))
    events = sorted(found.events, key=lambda e: (e.type == "Warning", e.last_seen), reverse=True)
    return InspectionResult(
        revision=revision,
        objects=first(objects, MOST_OBJECTS, "objects"),
        pods=first(pods, MOST_PODS, "Pods"),
        events=first(events, MOST_EVENTS, "Events"),
        notes=tuple(notes),
    )
