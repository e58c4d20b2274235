"""Reads from an object's status how far a request for a rollback has come. It does no I/O."""

from enum import Enum, auto

from helmspoke_core.api import names
from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.api.rollback import RollbackRequest
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.objects import HubObject


class Stage(Enum):
    """How far a request has come."""

    REQUESTED = auto()
    """The hub, or a release's agent, has not taken it yet."""
    RUNNING = auto()
    DONE = auto()
    STOPPED = auto()
    REPLACED = auto()
    """Another rollback or a resume came later, or the object was deleted."""


def stage_of(request: RollbackRequest, asked: HubObject, now: HubObject) -> Stage:
    """`asked` is the object as the request left it, and `now` is a later version."""
    if now.unread or now.meta.uid != asked.meta.uid:
        return Stage.REPLACED
    if now.kind == HELM_RELEASE_SET:
        handled = list(now.status.get("handledRollbacks", ()))
    else:
        handled = [now.status.get("lastHandledRollbackAt")]
    if request.token not in handled:
        if now.meta.annotations.get(names.ROLLBACK_AT) != request.token:
            return Stage.REPLACED
        is_refused = now.kind != HELM_RELEASE_SET and now.ready.reason == Reason.AGENT_TOO_OLD
        return Stage.STOPPED if is_refused else Stage.REQUESTED
    if handled[0] != request.token:
        return Stage.REPLACED
    if now.ready.reason == Reason.ROLLBACK_STOPPED or not now.status.get("rollback"):
        return Stage.STOPPED
    if now.ready.reason == Reason.ROLLED_BACK:
        return Stage.DONE
    return Stage.STOPPED if now.stalled else Stage.RUNNING
