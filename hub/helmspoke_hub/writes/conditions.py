"""Puts conditions into a status the way `kubectl wait` and kstatus expect them."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from helmspoke_core.api.base import Json, timestamp
from helmspoke_core.api.status import RECONCILING, STALLED, Condition
from helmspoke_core.faults import Reason
from helmspoke_core.reasons import reason_info


def timestamp_of(when: float) -> str:
    """A Unix time, as Kubernetes writes it."""
    return _timestamp_of_second(int(when))


@lru_cache(1)
def _timestamp_of_second(second: int) -> str:
    return timestamp(datetime.fromtimestamp(second, UTC))


def with_progress(
    ready: Condition, stalled: Condition | None = None, *, retried: bool = False
) -> list[Condition]:
    """Return `ready` and, if it is not True, a `Stalled` or `Reconciling` condition as well.

    Pass `retried` if `ready` comes from an agent. An agent retries whatever the reason is, unless
    it reports the condition `stalled`.
    """
    if ready.holds:
        return [ready]
    if stalled or (reason_info(ready.reason).stalls and not retried):
        cause = stalled or ready
        return [ready, cause.copy_with(type=STALLED, status="True")]
    reason = Reason.PROGRESSING_WITH_RETRY if ready.status == "False" else Reason.PROGRESSING
    return [ready, Condition.of(RECONCILING, True, reason, "See the Ready condition")]


def as_stored(
    conditions: Iterable[Condition], generation: int, old_status: Mapping[str, Any], now: float
) -> list[Json]:
    """The conditions as JSON, each with its generation and its transition time.

    A condition keeps the time that it has in `old_status`, unless its status or reason has changed.
    """
    since = {
        (old["type"], old["status"], old["reason"]): old.get("lastTransitionTime")
        for old in old_status.get("conditions", ())
    }
    return [
        {
            **c.as_json(),
            "observedGeneration": generation,
            "lastTransitionTime": since.get((c.type, c.status, c.reason)) or timestamp_of(now),
        }
        for c in conditions
    ]
