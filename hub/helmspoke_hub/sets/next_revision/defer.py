"""Whether a rollout may finish before a newer commit starts the next. Pure.

If every commit started over, a busy repository would never get past the first wave. But a commit
may be the fix for a rollout that is in trouble, and then it must not wait.
"""

from collections.abc import Iterable

from helmspoke_core.api.kinds import Meta
from helmspoke_core.api.names import REQUESTED_AT
from helmspoke_core.api.release_set import SetStatus
from helmspoke_core.api.status import READY, find
from helmspoke_core.faults import Reason
from helmspoke_hub.sets.rollout.child_state import Child

STUCK_SECONDS = 300
"""A cluster that has been at work for this long is taken to hang."""


def may_finish(meta: Meta, status: SetStatus, children: Iterable[Child], at_work: float) -> bool:
    """`at_work` is the longest that any cluster has been changing, in seconds."""
    ready = find(status.conditions, READY)
    moving = ready is not None and ready.reason in (Reason.PROGRESSING, Reason.SOAKING)
    proven = status.soaking_since or any(wave.state == "Done" for wave in status.waves)
    failing = any(child.failure and child.revision == status.revision for child in children)
    urged = (
        status.observed_generation != meta.generation
        or status.last_handled_reconcile_at != meta.annotations.get(REQUESTED_AT)
    )
    healthy = moving and not failing and at_work < STUCK_SECONDS
    return bool(status.wave and proven and healthy and not urged)
