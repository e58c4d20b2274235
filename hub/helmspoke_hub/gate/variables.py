"""What a `readyExpr` sees as `dep` and `self`."""

from collections.abc import Collection, Mapping
from typing import Any

from helmspoke_core.api import status as api
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Ref
from helmspoke_core.api.ready_expr import (
    GATES_STATUS_FIELDS,
    SHARED_SPEC_FIELDS,
    SHARED_STATUS_FIELDS,
)
from helmspoke_hub.gate.release_state import release_state_of, was_ready
from helmspoke_hub.state.expressions import ExpressionKey, Question
from helmspoke_hub.state.objects import Release, ReleaseSet
from helmspoke_hub.state.view import HubView

# The gate's decision writes these. Reading them, an expression could flip itself for ever.
_GATES_CONDITIONS = (api.READY, api.RECONCILING, api.STALLED)

_REPORTED_CONDITIONS = (api.RELEASED, api.TEST_SUCCESS, api.REMEDIATED, api.HEALTHY, api.DRIFTED)
_REPORTED_FIELDS = ("history", "sources", "lastAttemptedRevision", "lastAttemptedConfigDigest")


def question_for(
    view: HubView, release: Release, expression: str, dependency: Release | ReleaseSet
) -> Question:
    """The question whether `expression` is true of both objects as they are now."""
    own_status, its_status = _without_the_gates_part(view.status(release)), view.status(dependency)
    own, its = release.meta, dependency.meta

    def variables() -> Json:
        dep = _body(dependency, its_status)
        is_foreign = its.key.namespace != own.key.namespace
        return {"self": _body(release, own_status), "dep": _shared_part(dep) if is_foreign else dep}

    key = ExpressionKey(own.key, expression, Ref(dependency.kind.name, its.key))
    version = (
        (own.uid, own.labels, own.annotations, own_status),
        (its.uid, its.generation, its.labels, its.annotations, its_status),
    )
    return Question(key, own.generation, version, variables)


def shows_last_report(view: HubView, release: Release) -> bool:
    """Whether a Ready release's status has caught up with what its agent has reported.

    The gate learns of a report before the hub has written it, and an expression reads status.
    """
    if not view.is_ours(release.meta):
        return True
    state, status = release_state_of(view, release), view.status(release)
    if not was_ready(view, release, state.assignment):
        return False
    if state.findings is None:
        return True
    observed, reported = state.findings.observed.as_json(), state.findings.conditions
    return all(status.get(name) == observed.get(name) for name in _REPORTED_FIELDS) and all(
        _truth(api.stored_condition(status, type_)) == _truth(api.find(reported, type_))
        for type_ in _REPORTED_CONDITIONS
    )


def _truth(condition: api.Condition | None) -> str:
    return condition.status if condition else "Unknown"


def _body(resource: Release | ReleaseSet, status: Mapping[str, Any]) -> Json:
    meta = resource.meta
    metadata = {
        "uid": meta.uid,
        "generation": meta.generation,
        "labels": dict(meta.labels),
        "annotations": dict(meta.annotations),
    }
    return resource.kind.body(meta.key, metadata, spec=resource.spec.as_set(), status=dict(status))


def _without_the_gates_part(status: Mapping[str, Any]) -> Json:
    conditions = [c for c in status.get("conditions", ()) if c["type"] not in _GATES_CONDITIONS]
    return _without(status, GATES_STATUS_FIELDS) | {"conditions": conditions}


def _shared_part(body: Json) -> Json:
    status = body["status"]
    conditions = [_without(each, ("message",)) for each in status.get("conditions", ())]
    return body | {
        "metadata": _without(body["metadata"], ("annotations",)),
        "spec": _only(body["spec"], SHARED_SPEC_FIELDS),
        "status": _only(status, SHARED_STATUS_FIELDS) | {"conditions": conditions},
    }


def _only(fields: Mapping[str, Any], names: Collection[str]) -> Json:
    return {name: value for name, value in fields.items() if name in names}


def _without(fields: Mapping[str, Any], names: Collection[str]) -> Json:
    return {name: value for name, value in fields.items() if name not in names}
