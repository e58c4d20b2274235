"""How one child is doing. Each is kept by the tracker, so a pass redoes only those that changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from helmspoke_core.api.kinds import Key, Ref
from helmspoke_core.api.names import REQUESTED_AT, child_name
from helmspoke_core.api.status import READY, Condition, SourceStatus, stored_condition
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.report import Report
from helmspoke_hub.gate import dependencies
from helmspoke_hub.gate.dependencies import Blocker
from helmspoke_hub.gate.release_state import Standing, standing_of, was_ready
from helmspoke_hub.sets.rollout.waves import Health
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.cache import Release, World, parent_of

_STILL_AT_WORK = (Reason.DEPENDENCY_NOT_READY, Reason.OUTPUTS_PENDING, Reason.SUSPENDED)


@dataclass(frozen=True, slots=True)
class Child:
    key: Key
    online: bool
    release: Release | None = None
    health: Health = Health.ABSENT
    failure: Condition | None = None
    desired: str = ""
    """The digest of its assignment."""
    heard: bool = True
    """The agent has spoken of this very object. Before that, an edit could lift a hold unseen."""
    held: bool = False
    """The agent takes it for a restored backup."""
    counts_as_ready: bool = False
    """For those that depend on the set."""
    sources: tuple[SourceStatus, ...] = ()
    looked: int = 0
    owes_answer: bool = False
    """The agent can be asked, and has yet to handle the child's `requestedAt`."""
    lost: bool = False
    """Known to be offline, and not just unseen by a hub that has started."""
    started: bool | None = None
    """The agent has reported on this desired part. None: there is no report to tell by."""
    ready_on: str | None = None
    """The desired part that status recalls as Ready."""
    moving_on: bool = False
    """A source of its own has a newer revision."""
    dependencies: Mapping[str, str] = field(default_factory=dict)
    """The versions that the agent has for the dependencies of this desired part's chart."""

    @property
    def readable(self) -> bool:
        return self.release is not None and not isinstance(self.release.parsed, str)

    @property
    def deleting(self) -> bool:
        return self.release is not None and self.release.meta.deleting

    @property
    def revision(self) -> str | None:
        spec = self.release.parsed if self.release else None
        return None if spec is None or isinstance(spec, str) else spec.set_revision


@dataclass(frozen=True, slots=True)
class Upstream:
    """What a child depends on."""

    ancestors: tuple[Ref, ...] = ()
    blocker: Blocker | None = None
    behind: Ref | None = None
    """A child of another set, which that set's rollout has yet to reach."""


def child_key(set_key: Key, cluster: str) -> Key:
    return Key(set_key.namespace, child_name(set_key.name, cluster))


def child_of(world: World, set_key: Key, cluster: str) -> Child:
    node = ("child", set_key, cluster)
    return world.tracker.cached(node, lambda: _observe(world, set_key, cluster))


def _observe(world: World, set_key: Key, cluster: str) -> Child:
    key, link = child_key(set_key, cluster), world.links[cluster]
    release, report = world.release(key), link.report(key)
    child = Child(key, link.presence is Presence.ONLINE)
    if release is None or parent_of(release) != set_key:
        return child
    child = replace(child, release=release, health=Health.BUSY)
    if report:
        sources = report.findings.observed.sources or ()
        child = replace(child, sources=sources, looked=report.findings.looked)
    try:
        standing = standing_of(world, key)
    except Fault as fault:
        return replace(child, health=Health.FAILED, failure=Condition.not_ready(fault))
    if release.meta.deleting:
        return replace(child, online=child.online or standing.presence is Presence.UNKNOWN)
    failure = _failure(world, key, standing)
    handled = report and report.findings.observed.last_handled_reconcile_at
    ready = standing.settled if report else was_ready(world, release, standing.assignment)
    held = failure is not None and failure.reason == Reason.HELD_AFTER_RESTORE
    started = report.stamp.desired == standing.assignment.stamp.desired if report else None
    if standing.presence is Presence.UNKNOWN:
        stored = stored_condition(world.status(release), READY)
        online = stored is not None and stored.reason != Reason.CLUSTER_OFFLINE
        child = replace(child, online=online, heard=not online)
        if stored and stored.reason == Reason.PROGRESSING:
            started = True  # It may have told the last hub so.
    elif child.online and standing.held and standing.held.desired:
        unsendable = bool(report and standing.assignment.fault)
        child = replace(child, heard=held or unsendable or _is_about(report, release))
    return replace(
        child,
        health=Health.FAILED if failure else Health.READY if ready else Health.BUSY,
        failure=failure,
        desired=standing.assignment.stamp.desired,
        held=held,
        owes_answer=_can_be_asked(standing, failure)
        and not (report and handled == release.meta.annotations.get(REQUESTED_AT)),
        lost=standing.presence is Presence.OFFLINE,
        started=started,
        ready_on=release.status.get("readyDigest"),
        moving_on=bool(standing.awaiting_admission),
        dependencies={
            name: version
            for source in (child.sources if started else ())
            for name, version in (source.dependencies or {}).items()
        },
        counts_as_ready=dependencies.is_ready(world, release),
    )


def _can_be_asked(standing: Standing, failure: Condition | None) -> bool:
    """A request travels with the controls, which need an assignment that the agent has taken."""
    if failure and failure.reason in (Reason.HELD_AFTER_RESTORE, Reason.UNSUPPORTED_FIELD):
        return False
    assigned = standing.presence is Presence.UNKNOWN or (standing.held and standing.held.desired)
    return bool(assigned) and not standing.assignment.suspended


def _failure(world: World, key: Key, standing: Standing) -> Condition | None:
    fault, said = standing.assignment.fault, standing.findings and standing.findings.ready
    if said and said.reason == Reason.HELD_AFTER_RESTORE and (standing.current or fault):
        return said
    if cycle := dependencies.ancestry_of(world, key).cycle:
        return Condition.not_ready(dependencies.cycle_fault(cycle))
    if fault := fault or standing.output_fault:
        said = Condition.not_ready(fault)
    elif not standing.current:
        return None
    return said if said and said.status == "False" and said.reason not in _STILL_AT_WORK else None


def _is_about(report: Report | None, release: Release) -> bool:
    return (
        report is not None
        and report.stamp.uid == release.meta.uid
        and report.stamp.generation <= release.meta.generation
        and report.findings.ready.reason != Reason.HELD_AFTER_RESTORE
    )


def upstream_of(world: World, set_key: Key, key: Key) -> Upstream:
    return world.tracker.cached(("upstream", set_key, key), lambda: _upstream(world, set_key, key))


def _upstream(world: World, set_key: Key, key: Key) -> Upstream:
    ancestors = dependencies.ancestry_of(world, key).ancestors
    others = (ref for ref in ancestors if world.set_of(ref) != set_key)
    behind = next((ref for ref in others if dependencies.is_behind(world, ref)), None)
    return Upstream(ancestors, dependencies.first_blocker(world, ancestors), behind)
