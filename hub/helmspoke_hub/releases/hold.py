"""What Ready says while a rollback holds a release.

A held release does not deploy its spec. So the hold matters more than a dependency that is not
Ready, or a source that is missing. Those matter again once someone asks to resume.
"""

from helmspoke_core.api.status import Condition
from helmspoke_core.faults import Reason
from helmspoke_hub.gate.release_state import ReleaseState
from helmspoke_hub.state.agents import Presence

_OF_A_HOLD = (Reason.ROLLING_BACK, Reason.ROLLED_BACK, Reason.ROLLBACK_STOPPED)


def readiness(state: ReleaseState, hub_fault: Condition | None) -> Condition | None:
    """The agent's word on its hold, with what would stop a resume. None: other rules apply."""
    if not (state.rolled_back and state.findings) or _resume_waits(state):
        return None
    ready = state.findings.ready
    if hub_fault and ready.reason not in _OF_A_HOLD:
        return None  # The agent is stopped too, and the hub knows the cause better.
    if hub_fault:
        note = f"Before you resume, fix this: {hub_fault.message}"
    elif state.output_fault:
        note = state.output_fault.message
    else:
        return ready
    return ready.copy_with(message=f"{ready.message}. {note}")


def awaits_report(state: ReleaseState, stored_ready: Condition | None) -> bool:
    """Whether status shows a hold, which stays there until an agent that reconnects reports."""
    is_due = state.presence is Presence.UNKNOWN or (
        state.presence is Presence.ONLINE and state.findings is None and state.agent_has_desired
    )
    return is_due and stored_ready is not None and stored_ready.reason in _OF_A_HOLD


def _resume_waits(state: ReleaseState) -> bool:
    return state.assignment.resumes and not state.delivered
