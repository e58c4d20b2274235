"""The few classes of state that every screen shows alike, each with its own colour and shape."""

from enum import StrEnum

from helmspoke_core.api.kinds import SOURCE_KINDS
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.gates import OF_A_GATE
from helmspoke_core.fleet.objects import HubObject


class Tone(StrEnum):
    """A class of state, the worst first. Its value is its word, and names its style and icon."""

    FAILED = "failed"
    DEGRADED = "degraded"
    OFFLINE = "offline"
    WAITING = "waiting"
    """For an approval, a window or a dependency."""
    PROGRESSING = "progressing"
    SUSPENDED = "suspended"
    """Also paused, or held by a rollback."""
    UNKNOWN = "unknown"
    READY = "ready"


_BY_REASON: dict[str, Tone] = {
    **dict.fromkeys(OF_A_GATE, Tone.WAITING),
    Reason.APPROVAL_REQUIRED: Tone.WAITING,
    Reason.DEPENDENCY_NOT_READY: Tone.WAITING,
    Reason.DEPENDENTS_REMAIN: Tone.WAITING,
    Reason.CLUSTER_OFFLINE: Tone.OFFLINE,
    Reason.SUSPENDED: Tone.SUSPENDED,
    Reason.PAUSED: Tone.SUSPENDED,
    Reason.ROLLED_BACK: Tone.SUSPENDED,
}


def tone_of(item: HubObject) -> Tone:
    if item.unread:
        return Tone.UNKNOWN
    if item.ready.holds and item.degraded:
        return Tone.DEGRADED
    if item.ready.holds or item.kind.name in SOURCE_KINDS:  # A source has no status.
        return Tone.SUSPENDED if item.suspended else Tone.READY
    if not item.kind.namespaced:
        return Tone.OFFLINE
    return _BY_REASON.get(item.state) or (Tone.FAILED if item.troubled else Tone.PROGRESSING)
