"""The state of one release by itself, before its dependencies are considered."""

from dataclasses import dataclass

from helmspoke_core.api.kinds import Key
from helmspoke_core.assignment import Stamp
from helmspoke_core.faults import Fault
from helmspoke_core.report import Findings, Report
from helmspoke_hub.assignment.build import Assignment, assignment_of
from helmspoke_hub.assignment.output_copies import OutputCopy, conflict_among, copies_of
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.objects import Release
from helmspoke_hub.state.output_paces import Deployment
from helmspoke_hub.state.tracker import Transient
from helmspoke_hub.state.view import HubView


@dataclass(frozen=True, slots=True)
class ReleaseState:
    """What a release's agent should have, what it has, and what it has reported."""

    assignment: Assignment
    presence: Presence
    agent_stamp: Stamp | None
    """The stamp of the assignment that the agent has."""
    findings: Findings | None
    """The agent's last report. It may be about an older assignment."""
    report_is_current: bool
    """Whether that report is about `assignment`."""
    copies: tuple[OutputCopy, ...]
    output_fault: Fault | None
    rolled_back: bool = False
    """A rollback holds it, and the report answers the current controls. It may be about an older
    desired part, which a held release does not deploy."""

    @property
    def agent_has_desired(self) -> bool:
        """Whether the agent has any desired part, even an older one."""
        return bool(self.agent_stamp and self.agent_stamp.desired)

    @property
    def delivered(self) -> bool:
        """Whether the agent has the desired part of `assignment`."""
        wanted, stamp = self.assignment, self.agent_stamp
        return not wanted.fault and bool(stamp and stamp.desired == wanted.stamp.desired)

    @property
    def awaiting_admission(self) -> dict[str, str]:
        """The newer source revisions that the agent has found and may not use yet, by selector."""
        if self.findings is None or self.assignment.suspended:
            return {}
        return self.findings.awaiting_admission

    @property
    def has_change(self) -> bool:
        """Whether there is something that must pass the gate."""
        return not self.delivered or bool(self.awaiting_admission)

    @property
    def ready(self) -> bool:
        """Whether it is Ready for its current spec and inputs, and its outputs are on the hub."""
        return (
            self.report_is_current
            and self.findings is not None
            and self.findings.ready.holds
            and not self.awaiting_admission
            and not self.output_fault
            and all(copy.synced for copy in self.copies)
        )


_RELEASE_STATE = Transient[Key, ReleaseState]("release state")


def release_state_of(view: HubView, release: Release) -> ReleaseState:
    """Raises `Fault` if the release's spec can't be read."""
    return view.cached(_RELEASE_STATE, release.key, lambda: _observe(view, release))


def _observe(view: HubView, release: Release) -> ReleaseState:
    view.subscribe_to(release)
    assignment = assignment_of(view, release)
    agent = view.agent(release.spec.cluster)
    report, stamp = agent.report(release.key), agent.stamp(release.key)
    findings = report.findings if report else None
    current = report is not None and not assignment.fault and report.stamp == assignment.stamp
    held = bool(report and report.findings.observed.rollback and _has_controls(report, assignment))
    try:
        copies = copies_of(
            view, release, _paced(view, release, report) if current or held else None
        )
        fault = conflict_among(copies)
    except Fault as error:
        copies, fault = (), error
    return ReleaseState(assignment, agent.presence, stamp, findings, current, copies, fault, held)


def _paced(view: HubView, release: Release, report: Report | None) -> Findings | None:
    """The findings, with the outputs that the hub has taken: see output_pace.py."""
    if report is None:
        return None
    pace = view.output_pace(release.key) if release.spec.produces else None
    if pace and pace.newer_wait and pace.deployment == Deployment.of(report):
        return report.findings.copy_with(outputs=pace.outputs)
    return report.findings


def _has_controls(report: Report, assignment: Assignment) -> bool:
    return report.stamp.controls == assignment.stamp.controls


def has_hold(release: Release, state: ReleaseState) -> bool:
    """Whether a rollback holds the release, by its agent's report or else by its status."""
    if state.findings:
        return state.findings.observed.rollback is not None
    return "rollback" in release.status


def is_resuming(release: Release, state: ReleaseState) -> bool:
    """Whether a rollback holds the release, and its agent has yet to take a request to resume."""
    handled = release.status.get("lastHandledRollbackAt")
    if state.findings:
        handled = state.findings.observed.last_handled_rollback_at
    return has_hold(release, state) and state.assignment.resume_token not in ("", handled)


def was_ready(view: HubView, release: Release, assignment: Assignment) -> bool:
    """Whether status records that the release was Ready for this spec and these inputs."""
    recorded = view.status(release).get("readyDigest")
    return not assignment.fault and recorded == assignment.stamp.desired
