"""How one release stands by itself, before its dependencies are considered."""

from dataclasses import dataclass

from helmspoke_core.api.kinds import Key
from helmspoke_core.api.status import READY, Condition, stored_condition
from helmspoke_core.assignment import Stamp
from helmspoke_core.faults import Fault
from helmspoke_core.report import Findings
from helmspoke_hub.assignment.build import Assignment, assignment_of
from helmspoke_hub.assignment.output_copies import Copy, conflict_among, copies_of
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.cache import Release, World


@dataclass(frozen=True, slots=True)
class Standing:
    assignment: Assignment
    presence: Presence
    held: Stamp | None
    """The assignment that the agent has."""
    findings: Findings | None
    """The agent's last report, whichever assignment it answers."""
    current: bool
    """Whether that report answers the assignment that the agent should have."""
    copies: tuple[Copy, ...]
    output_fault: Fault | None

    @property
    def delivered(self) -> bool:
        wanted = self.assignment
        return not wanted.fault and bool(self.held and self.held.desired == wanted.stamp.desired)

    @property
    def awaiting_admission(self) -> dict[str, str]:
        if self.findings is None or self.assignment.suspended:
            return {}
        return self.findings.awaiting_admission

    @property
    def settled(self) -> bool:
        """Ready for its current spec and inputs, with its outputs on the hub."""
        return (
            self.current
            and self.findings is not None
            and self.findings.ready.holds
            and not self.awaiting_admission
            and not self.output_fault
            and all(copy.synced for copy in self.copies)
        )


def standing_of(world: World, key: Key) -> Standing:
    """Raises `Fault` if the release's spec can't be read."""
    return world.tracker.cached(("standing", key), lambda: _standing(world, key))


def _standing(world: World, key: Key) -> Standing:
    release = world.release(key)
    assert release
    assignment = assignment_of(world, release)
    link = world.links[release.spec.cluster]
    report = link.report(key)
    findings = report.findings if report else None
    current = report is not None and not assignment.fault and report.stamp == assignment.stamp
    try:
        copies = copies_of(world, release, findings if current else None)
        fault = conflict_among(copies)
    except Fault as error:
        copies, fault = (), error
    return Standing(assignment, link.presence, link.stamp(key), findings, current, copies, fault)


def was_ready(world: World, release: Release, assignment: Assignment) -> bool:
    """Whether status recalls that the release was Ready for this spec and these inputs."""
    recalled = world.status(release).get("readyDigest")
    return not assignment.fault and recalled == assignment.stamp.desired


def stored_ready(world: World, release: Release) -> Condition | None:
    """The Ready condition in status, if it describes the current generation."""
    ready = stored_condition(world.status(release), READY)
    return ready if ready and ready.observed_generation == release.meta.generation else None
