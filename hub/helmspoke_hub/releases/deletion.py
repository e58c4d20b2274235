"""What follows the deletion of a release. The only place that can decide to uninstall."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from helmspoke_core.api.base import Model
from helmspoke_core.api.kinds import (
    CRD,
    NAMESPACE,
    SOURCE_KINDS,
    TARGET_CLUSTER,
    Key,
    Kind,
    Meta,
    Ref,
)
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.api.status import READY, Condition
from helmspoke_core.assignment import Forget, Removal, Uninstall
from helmspoke_core.digests import canonical
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.cache import Resource, Spec, parse_resource
from helmspoke_core.kube.client import Kube
from helmspoke_hub import access
from helmspoke_hub.assignment.output_copies import copy_ref, delete_copies, stale_copies
from helmspoke_hub.gate.dependencies import ancestry_of, is_among
from helmspoke_hub.releases import status
from helmspoke_hub.releases.decide import offline
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.cache import Release, World
from helmspoke_hub.writes.writer import Outdated, Writer

RECHECK_SECONDS = 5


class Step(Enum):
    FINISH = auto()
    """Take our finalizer off."""
    FORGET = auto()
    UNINSTALL = auto()
    AWAIT_DEPENDENTS = auto()
    AWAIT_RESUME = auto()


@dataclass(frozen=True, slots=True)
class Deletion:
    confirmed: bool = False
    """The agent has said that it is done."""
    cluster_exists: bool = True
    presence: Presence = Presence.ONLINE
    keep_running: bool = False
    """Orphaned, suspended, barred from the cluster, or swept up with its namespace or CRD."""
    cluster_suspended: bool = False
    dependent: Key | None = None


def next_step(deletion: Deletion) -> Step:
    if deletion.confirmed or not deletion.cluster_exists:
        return Step.FINISH
    if deletion.keep_running:
        return Step.FINISH if deletion.presence is Presence.OFFLINE else Step.FORGET
    if deletion.dependent:
        return Step.AWAIT_DEPENDENTS
    return Step.AWAIT_RESUME if deletion.cluster_suspended else Step.UNINSTALL


@dataclass(frozen=True, slots=True)
class LiveRead:
    """What the API server says now. A cache can be behind, and an uninstall can't be undone."""

    release: Release
    cluster_exists: bool
    swept_up: bool


async def read_live(kube: Kube, cached: Release) -> LiveRead:
    release = await confirm_deletion(kube, cached, ReleaseSpec)
    swept_up = await is_swept_up(kube, release)
    cluster = await kube.get(TARGET_CLUSTER, Key("", release.spec.cluster))
    return LiveRead(release, cluster is not None, swept_up)


async def confirm_deletion(kube: Kube, cached: Resource[Spec], model: type[Spec]) -> Resource[Spec]:
    """The object as the API server has it now. Raises `Outdated` unless it is being deleted."""
    body = await kube.get(cached.kind, cached.key)
    if body is None or Meta.of(body).uid != cached.meta.uid or not Meta.of(body).deleting:
        raise Outdated
    return parse_resource(cached.kind, model, body)


async def is_swept_up(kube: Kube, resource: Resource[Model]) -> bool:
    """Whether it goes with its namespace or its CRD. Then nobody has asked to uninstall."""
    if await is_going(kube, NAMESPACE, Key("", resource.key.namespace)):
        return True
    return await is_going(kube, CRD, definition_of(resource.kind))


async def is_going(kube: Kube, kind: Kind, key: Key) -> bool:
    meta = await kube.get_meta(kind, key)
    return meta is None or meta.deleting


async def check_not_swept_up(kube: Kube, absent: Iterable[Ref]) -> None:
    """An optional input that goes with its namespace or CRD is unreadable, and not absent.

    It may go a moment before the release does, and an upgrade without it could delete objects.
    """
    for ref in absent:
        namespace = await kube.get_meta(NAMESPACE, Key("", ref.key.namespace))
        kind = SOURCE_KINDS.get(ref.kind)
        if namespace and namespace.deleting:
            holder = "namespace"
        elif kind and await is_going(kube, CRD, definition_of(kind)):
            holder = "CRD"
        else:
            continue
        raise Fault(
            Reason.VALUES_ERROR,
            f"{ref} is optional, but has gone with its {holder}, so the release keeps its values: "
            "restore it, or remove the reference",
        )


def definition_of(kind: Kind) -> Key:
    return Key("", f"{kind.plural}.{kind.group}")


@dataclass(frozen=True, slots=True)
class RemovalPlan:
    release: Release
    step: Step
    order: Uninstall | Forget | None
    ready: Condition | None
    dependent: Key | None


def plan_removal(world: World, live: LiveRead) -> RemovalPlan:
    release, spec = live.release, live.release.spec
    key, uid = release.key, release.meta.uid
    world.release(key)
    cluster, link = world.cluster(spec.cluster), world.links[spec.cluster]
    if cluster is None and live.cluster_exists:
        raise Outdated
    account = None
    with contextlib.suppress(Fault):
        account = access.account_of(spec, key.namespace, cluster.spec) if cluster else None
    barred = account is None
    deletion = Deletion(
        confirmed=link.has_removed(key, uid),
        cluster_exists=live.cluster_exists,
        presence=link.presence,
        keep_running=spec.deletion_policy == "Orphan" or spec.suspend or barred or live.swept_up,
        cluster_suspended=bool(cluster and not barred and cluster.spec.suspend),
        dependent=_first_dependent(world, key),
    )
    step = next_step(deletion)
    order: Uninstall | Forget | None = None
    if step is Step.UNINSTALL and account:
        order = Uninstall(key, uid, canonical(Removal.of(spec, key, account.on_wire).as_set()))
    elif step is Step.FORGET:
        order = Forget(key, uid)
    report = link.report(key)
    # An agent that is removing a release answers with no assignment in its stamp.
    answer = report.findings.ready if report and not report.stamp.desired else None
    ready = _readiness(step, deletion, spec.cluster, answer)
    return RemovalPlan(release, step, order, ready, deletion.dependent)


async def carry_out(world: World, writer: Writer, plan: RemovalPlan) -> None:
    release = plan.release
    world.links[release.spec.cluster].offer(release.key, plan.order)
    if plan.step is Step.FINISH:
        declared = [copy_ref(release.key, produced) for produced in release.spec.produces]
        await delete_copies(world, release.key, list({*declared, *stale_copies(release)}))
        await writer.set_finalizer(release, False)
    elif plan.ready:
        waiting_for = plan.dependent and str(Ref("HelmRelease", plan.dependent))
        outputs = release.status.get("outputs")
        await writer.set_status(
            release, status.compose(release, plan.ready, outputs=outputs, waitingFor=waiting_for)
        )


def _first_dependent(world: World, key: Key) -> Key | None:
    """One that is in a cycle with us doesn't count: each would wait for the other."""
    own = Ref("HelmRelease", key)
    ancestors = {own, *ancestry_of(world, key).ancestors}
    dependents = (Ref("HelmRelease", dependent) for dependent in world.dependents(own))
    return next((ref.key for ref in dependents if not is_among(world, ref, ancestors)), None)


def _readiness(
    step: Step, deletion: Deletion, cluster: str, answer: Condition | None
) -> Condition | None:
    match step:
        case Step.AWAIT_DEPENDENTS:
            message = (
                f"Deletion waits for HelmRelease {deletion.dependent}, which depends on this "
                "one: delete it, or remove the dependency"
            )
            return Condition.of(READY, False, Reason.DEPENDENTS_REMAIN, message)
        case Step.AWAIT_RESUME:
            message = f"Deletion waits for TargetCluster {cluster}, which is suspended: resume it"
            return Condition.of(READY, False, Reason.SUSPENDED, message)
        case Step.UNINSTALL if deletion.presence is Presence.OFFLINE:
            message = f"{offline(cluster).message}. To let it go, set deletionPolicy: Orphan"
            return Condition.of(READY, None, Reason.CLUSTER_OFFLINE, message)
        case Step.UNINSTALL:
            return answer or Condition.progressing("Uninstalling")
        case Step.FORGET:
            return answer
    return None
