"""Builds the request for one release of a plan, or finds that no agent need be asked."""

from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, Ref
from helmspoke_core.api.plan import Danger, ReleaseChange
from helmspoke_core.assignment import Removal
from helmspoke_core.capabilities import Capability
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.planning import PlanRequest, failing, unknown
from helmspoke_hub import access
from helmspoke_hub.assignment.build import Assignment, assignment_of
from helmspoke_hub.assignment.output_copies import conflict_among, copies_of
from helmspoke_hub.assignment.output_maps import AwaitsSet
from helmspoke_hub.gate import dependencies, fan_in
from helmspoke_hub.plans.outputs import Outputs
from helmspoke_hub.plans.overlay import Overlay
from helmspoke_hub.releases.deletion import fitted_removal
from helmspoke_hub.state.objects import Release, parent_of
from helmspoke_hub.state.view import HubView


def request_for(
    overlay: Overlay, outputs: Outputs, release: Release, *, after_dependencies: bool
) -> PlanRequest | ReleaseChange:
    """The request that a release's agent gets, or the outcome if the hub knows it by itself."""
    view = overlay.view
    try:
        if release.meta.deleting:
            return _removal(view, release)
        if cluster := view.cluster(release.spec.cluster):
            access.account_of(release.spec, release.key.namespace, cluster.spec)
            if what := outputs.unknown_input(release):
                return unknown(
                    Fault(Reason.NOT_PLANNED, f"It reads {what}: plan again when it is known")
                )
        assignment = assignment_of(view, release)
        if fault := assignment.fault or conflict_among(copies_of(view, release, None)):
            raise fault
    except Fault as fault:
        return _stopped_by(view, release, fault)
    if overlay.stored.cluster(name := release.spec.cluster) is None:
        message = f"TargetCluster {name} has no agent yet: add the cluster, and plan again"
        return unknown(Fault(Reason.NOT_ENROLLED, message))
    pins = dict(assignment.dependency_pins)
    return _request(release, assignment).copy_with(
        dependency_pins=pins, after_dependencies=after_dependencies
    )


def rollback_request_for(
    view: HubView, release: Release, helm_revision: int
) -> PlanRequest | ReleaseChange:
    """Like `request_for`. A rollback reads no source or input, so one that is broken is no bar."""
    name = release.spec.cluster
    try:
        assignment = assignment_of(view, release)
        if (cluster := view.cluster(name)) is None:
            assert assignment.fault, "it says that the cluster does not exist"
            raise assignment.fault
        access.account_of(release.spec, release.key.namespace, cluster.spec)
    except Fault as fault:
        return failing(fault)
    if Capability.ROLLBACK not in view.agent(name).capabilities:
        message = f"The agent of {name} is too old to roll a release back: upgrade it"
        return unknown(Fault(Reason.AGENT_TOO_OLD, message))
    return _request(release, assignment).copy_with(helm_revision=helm_revision)


def _request(release: Release, assignment: Assignment) -> PlanRequest:
    return PlanRequest(
        key=release.key,
        uid=release.meta.uid,
        generation=release.meta.generation,
        desired=assignment.desired.decode(),
        controls=assignment.controls.decode(),
    )


def delays_of(view: HubView, release: Release, *, by_set_rollback: bool) -> list[str]:
    """Notes on what would hold back a change to this release, apart from its dependencies."""
    notes, cluster = [], view.cluster(release.spec.cluster)
    set_key = parent_of(release)
    parent = view.release_set(set_key) if set_key else None
    if getattr(cluster and cluster.parsed, "suspend", False):
        notes.append(f"It waits until {cluster} is resumed")
    if release.meta.deleting:
        if parent and parent.meta.deleting:
            notes += _blocking(view, Ref(HELM_RELEASE_SET.name, parent.key))
        return notes + _blocking(view, Ref(HELM_RELEASE.name, release.key))
    if release.spec.suspend:
        notes.append("It waits until the release is resumed")
    if release.status.get("rollback"):
        notes.append("A rollback holds the release. The change waits for `helmspoke resume`")
    if getattr(parent and parent.parsed, "paused", False) and not by_set_rollback:
        notes.append(f"It waits until {parent} is no longer paused")
    return notes


def _blocking(view: HubView, ref: Ref) -> list[str]:
    """A note on the first dependent that stays, and so blocks the deletion of `ref`."""
    dependents = filter(None, map(view.release, view.dependents(ref)))
    if not (staying := [each for each in dependents if not each.meta.deleting]):
        return []
    upstream = set(fan_in.upstream_of(view, ref).ancestors)
    for each in staying:
        if not dependencies.is_among(view, Ref(HELM_RELEASE.name, each.key), upstream):
            return [f"The deletion waits until {each}, which depends on it, is deleted or changed"]
    return []


def _removal(view: HubView, release: Release) -> PlanRequest | ReleaseChange:
    spec, key = release.spec, release.key
    if (cluster := view.cluster(spec.cluster)) is None:
        return _left_running("its TargetCluster does not exist")
    try:
        account = access.account_of(spec, key.namespace, cluster.spec)
    except Fault:
        return _left_running("its namespace may not deploy to the cluster")
    if spec.deletion_policy == "Orphan":
        return _left_running("its deletionPolicy is Orphan")
    if spec.suspend:
        return _left_running("it is suspended")
    removal = fitted_removal(view, spec, Removal.of(spec, key, account.on_wire)).decode()
    return PlanRequest(
        key=key, uid=release.meta.uid, generation=release.meta.generation, removal=removal
    )


def _left_running(cause: str) -> ReleaseChange:
    message = f"The HelmRelease would be deleted. What is installed keeps running, because {cause}"
    return ReleaseChange(action="none", dangers=(Danger(kind="Leaves", message=message),))


def _stopped_by(view: HubView, release: Release, fault: Fault) -> ReleaseChange:
    """The outcome of a release for which the hub has no assignment."""
    if fault.reason == Reason.AGENT_TOO_OLD:
        return unknown(fault)
    if fault.reason != Reason.DEPENDENCY_NOT_READY:
        return failing(fault)
    if isinstance(fault, AwaitsSet):
        if cycle := fan_in.cycle_through(view, Ref(HELM_RELEASE.name, release.key), fault.ref):
            return failing(dependencies.cycle_fault(cycle))
        if view.get(*fault.ref) is None:
            return failing(fault)
    return unknown(Fault(Reason.NOT_PLANNED, f"{fault.message}. Plan again when that is there"))
