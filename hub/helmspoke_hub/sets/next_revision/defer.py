"""Decides whether a rollout may finish before a newer commit starts the next one.

If every commit restarted the rollout, a busy repository would never get past the first wave. But a
commit may be the fix for a rollout that is in trouble, and then it must not wait.
"""

from collections.abc import Iterable

from helmspoke_core.api.kinds import Meta
from helmspoke_core.api.names import REQUESTED_AT
from helmspoke_core.api.release_set import SetStatus
from helmspoke_core.api.status import READY, find
from helmspoke_core.reasons import reason_info
from helmspoke_hub.sets.rollout.child_state import ChildState

STUCK_SECONDS = 300
"""A cluster that has been busy for this long is considered stuck."""


def may_finish(
    meta: Meta,
    status: SetStatus,
    children: Iterable[ChildState],
    longest_busy: float,
    *,
    unproven: bool = False,
) -> bool:
    """Whether the rollout is healthy, some wave has been Ready, and nobody has asked for a change.

    `longest_busy` is the longest time that any cluster has been changing, or has kept a soak from
    ending, in seconds.
    With `unproven`, no wave need have been Ready. That is for the outputs of a set, which the
    rollout itself may be changing.
    """
    ready = find(status.conditions, READY)
    progressing = ready is not None and reason_info(ready.reason).rollout_under_way
    proven = unproven or status.soaking_since or any(wave.state == "Done" for wave in status.waves)
    failing = status.failed_on_revision or any(
        child.failure and child.revision == status.revision for child in children
    )
    requested = (
        status.observed_generation != meta.generation
        or status.last_handled_reconcile_at != meta.annotations.get(REQUESTED_AT)
    )
    healthy = progressing and not failing and longest_busy < STUCK_SECONDS
    return bool(status.wave and proven and healthy and not requested)
