"""The two pure decisions about a live release: what to send its agent, and what to call it."""

from dataclasses import dataclass

from helmspoke_core.api.kinds import Key, Ref
from helmspoke_core.api.status import READY, Condition
from helmspoke_core.assignment import Assign
from helmspoke_core.faults import Reason
from helmspoke_hub.gate.dependencies import Blocker, cycle_fault
from helmspoke_hub.gate.release_state import Standing
from helmspoke_hub.state.agents import Presence


@dataclass(frozen=True, slots=True)
class Situation:
    key: Key
    cluster: str
    standing: Standing
    cycle: tuple[Ref, ...] = ()
    blocker: Blocker | None = None
    """What holds up a change. None if the gate is open, or if nothing is to change."""
    look: int = 0
    recalled: Condition | None = None
    """The Ready condition in status, if it may still be true."""


def order_for(situation: Situation) -> Assign | None:
    standing, wanted = situation.standing, situation.standing.assignment
    gate_open = not (wanted.fault or situation.cycle or situation.blocker)
    if gate_open or standing.delivered:
        admitted = standing.awaiting_admission if gate_open else {}
        return Assign(
            situation.key,
            wanted.stamp,
            wanted.desired,
            wanted.controls,
            admitted,
            situation.look,
            wanted.dependencies,
        )
    if standing.held and standing.held.desired:
        stamp = standing.held._replace(controls=wanted.stamp.controls)
        return Assign(situation.key, stamp, b"", wanted.controls, look=situation.look)
    return None


def readiness(situation: Situation) -> Condition | None:
    """The Ready condition. None: the agent hasn't spoken yet, and status stays as it is."""
    standing = situation.standing
    if fault := _hub_fault(situation):
        return fault
    if standing.presence is Presence.OFFLINE:
        return offline(situation.cluster)
    if situation.recalled and standing.findings is None and not _is_news(situation):
        return None
    if blocker := situation.blocker:
        message = f"Waiting for {blocker.ref}, which {blocker.why}"
        return Condition.of(READY, False, Reason.DEPENDENCY_NOT_READY, message)
    if fault_of_inputs := standing.assignment.fault:
        return Condition.not_ready(fault_of_inputs)
    if standing.findings and standing.current and not standing.awaiting_admission:
        if standing.settled or not standing.findings.ready.holds:
            return standing.findings.ready
        if standing.output_fault:
            return Condition.not_ready(standing.output_fault)
    return Condition.progressing(f"The agent of {situation.cluster} is at work")


def offline(cluster: str) -> Condition:
    message = (
        f"The agent of {cluster} is not connected. What is installed keeps running, and changes "
        "apply when it is back: check the agent's log"
    )
    return Condition.of(READY, None, Reason.CLUSTER_OFFLINE, message)


def _hub_fault(situation: Situation) -> Condition | None:
    """What must be mended on the hub, whatever the agent and the dependencies do."""
    if situation.cycle:
        return Condition.not_ready(cycle_fault(situation.cycle))
    fault = situation.standing.assignment.fault
    if fault and fault.reason != Reason.DEPENDENCY_NOT_READY:
        return Condition.not_ready(fault)
    return None


def _is_news(situation: Situation) -> bool:
    """Whether we know better than status does, even with no report."""
    standing = situation.standing
    assert situation.recalled
    if standing.presence is Presence.UNKNOWN:
        return False
    return not standing.delivered or situation.recalled.reason == Reason.CLUSTER_OFFLINE
