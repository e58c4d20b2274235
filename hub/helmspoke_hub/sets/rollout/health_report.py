"""What a child's agent says of its workloads, in the terms of a rollout."""

from typing import NamedTuple

from helmspoke_core.api.status import Condition
from helmspoke_core.capabilities import Capability
from helmspoke_core.faults import Reason
from helmspoke_core.reasons import reason_info
from helmspoke_hub.gate.release_health import health_of
from helmspoke_hub.gate.release_state import ReleaseState, was_ready
from helmspoke_hub.sets.rollout.model import WorkloadState
from helmspoke_hub.state.objects import Release
from helmspoke_hub.state.view import HubView


class HealthReport(NamedTuple):
    """The health of one child."""

    healthy: Condition | None
    """The condition in its status. It may be about what the child ran before."""
    workloads: WorkloadState
    """The state of what the child should run now."""
    trouble: str = ""
    """What is wrong, if the workloads are unwell. It names the Pods."""

    @property
    def obstacle(self) -> Condition | None:
        """The condition, if it says why there is no verdict and that none will come by itself."""
        if self.healthy is None or self.healthy.status != "Unknown":
            return None
        return None if reason_info(self.healthy.reason).waiting else self.healthy


UNJUDGED = HealthReport(None, WorkloadState.UNJUDGED)


def health_report_of(view: HubView, release: Release, state: ReleaseState) -> HealthReport:
    healthy, agent = health_of(view, release), view.agent(release.spec.cluster)
    if release.spec.health.disabled or Capability.HEALTH not in agent.capabilities:
        return HealthReport(healthy, WorkloadState.UNJUDGED)
    if healthy is None or not _is_about_desired(view, release, state):
        return HealthReport(healthy, WorkloadState.UNKNOWN)
    if healthy.status == "False":
        return HealthReport(healthy, WorkloadState.DEGRADED, healthy.message)
    details = state.findings.workloads if state.findings else None
    if details and details.restarting:
        trouble = f"The {details.restarting} keeps restarting"
        return HealthReport(healthy, WorkloadState.RESTARTING, trouble)
    if details is None or not healthy.holds:
        return HealthReport(healthy, WorkloadState.UNKNOWN)
    return HealthReport(
        healthy, WorkloadState.CURRENT if details.current else WorkloadState.CHANGING
    )


def _is_about_desired(view: HubView, release: Release, state: ReleaseState) -> bool:
    """Whether the agent has finished with the desired part. Until then, it judges the old one."""
    report = view.agent(release.spec.cluster).report(release.key)
    if report is None:
        return was_ready(view, release, state.assignment)
    at_work = report.findings.ready.reason == Reason.PROGRESSING
    return report.stamp.desired == state.assignment.stamp.desired and not at_work
