"""Puts conditions into a status the way `kubectl wait` and kstatus expect them."""

from collections.abc import Iterable

from helmspoke_core.api.base import Json, timestamp
from helmspoke_core.api.status import RECONCILING, STALLED, Condition
from helmspoke_core.faults import Reason

_NO_RETRY_MENDS = (
    Reason.ACCESS_DENIED,
    Reason.DEPENDENCY_CYCLE,
    Reason.INVALID_SPEC,
    Reason.MISSING_ROLLBACK_TARGET,
    Reason.RETRIES_EXCEEDED,
)


def with_progress(
    ready: Condition, stalled: Condition | None = None, *, retried: bool = False
) -> list[Condition]:
    """`ready`, and `Stalled` or `Reconciling` beside it unless it holds.

    `retried`: it is an agent's, which tries again whatever the reason, unless it says `stalled`.
    """
    if ready.holds:
        return [ready]
    if stalled or (ready.reason in _NO_RETRY_MENDS and not retried):
        cause = stalled or ready
        return [ready, cause.model_copy(update={"type": STALLED, "status": "True"})]
    reason = Reason.PROGRESSING_WITH_RETRY if ready.status == "False" else Reason.PROGRESSING
    return [ready, Condition.of(RECONCILING, True, reason, "See the Ready condition")]


def stamped(conditions: Iterable[Condition], generation: int, old_status: Json) -> list[Json]:
    """Each with its generation, and with its old transition time unless it has changed."""
    since = {
        (old["type"], old["status"], old["reason"]): old.get("lastTransitionTime")
        for old in old_status.get("conditions", ())
    }
    return [
        {
            **c.as_json(),
            "observedGeneration": generation,
            "lastTransitionTime": since.get((c.type, c.status, c.reason)) or timestamp(),
        }
        for c in conditions
    ]
