"""The work of `helmspoke resume`: it ends suspensions and holds, and finds what to wait for."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from time import monotonic

from helmspoke_cli.operate import hub_client
from helmspoke_cli.operate.selection import DEPLOYABLE
from helmspoke_cli.operate.views import formatting, gates
from helmspoke_cli.operate.wait_loop import wait_for
from helmspoke_cli.operate.wait_outcome import Goal, Outcome
from helmspoke_cli.output import print_lines
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import TARGET_CLUSTER, Ref
from helmspoke_core.api.rollback import RollbackRequest
from helmspoke_core.fleet.gates import is_due_to_move, is_held, resume_ends_hold
from helmspoke_core.fleet.objects import HubObject, command_argument
from helmspoke_core.fleet.reader import Surroundings, surroundings_of
from helmspoke_core.kube.client import Kube, KubeError


async def resume(kube: Kube, item: HubObject, *, named: bool) -> HubObject:
    """Resume one object, and say what follows. Only one that was `named` loses its hold."""
    end_hold = named and ends_hold(item)
    changed = await lift(kube, item, end_hold=end_hold)
    print_lines([result_of(item, end_hold=end_hold)])
    if end_hold:
        print_lines(gates.after_resume(item))
    around = await surroundings_of(hub_client.HubReader(kube), item) if named else Surroundings()
    print_lines(what_stays(changed, around), err=True)
    return changed


def ends_hold(item: HubObject) -> bool:
    """Whether resuming this object, of any kind, by name ends a rollback's hold."""
    return item.kind in DEPLOYABLE and resume_ends_hold(item)


async def lift(kube: Kube, item: HubObject, *, end_hold: bool) -> HubObject:
    """End the object's suspension, if it has one, and with `end_hold` its rollback's hold."""
    changes: Json = {"spec": {item.suspend_field: False}} if item.suspended else {}
    if end_hold:
        token = datetime.now(UTC).isoformat(timespec="microseconds")
        request = RollbackRequest(token, None, by=await hub_client.user_name(kube))
        changes["metadata"] = {"annotations": request.as_annotations()}
    return await hub_client.patch_same(kube, item, changes) if changes else item


def result_of(item: HubObject, *, end_hold: bool) -> str:
    """What `lift` does to this object, in a few words."""
    if end_hold:
        return f"{item.ref} resumed: its rollback no longer holds it"
    if item.suspended:
        return f"{item.ref} resumed"
    return f"{item.ref} is not {formatting.suspended_word(item)}"


def what_stays(item: HubObject, around: Surroundings) -> list[str]:
    """Notes on what still keeps changes from an object after it was resumed."""
    held = [(f"a rollback still holds {item.ref}. To end that", item)] if is_held(item) else []
    return [
        f"Note: {why}: helmspoke resume {command_argument(what.ref)}"
        for why, what in (*held, *stops_around(item, around))
    ]


def stops_around(item: HubObject, around: Surroundings) -> Iterator[tuple[str, HubObject]]:
    """Why a release's cluster or set keeps changes from it, each with the object to resume."""
    if around.cluster and around.cluster.suspended:
        yield f"its cluster, {item.cluster}, is suspended", around.cluster
    if around.parent and (around.parent.suspended or is_held(around.parent)):
        state = "paused" if around.parent.suspended else "held by a rollback"
        yield f"its set is {state}", around.parent


async def wait_after(
    kube: Kube, resumed: Sequence[HubObject], namespace: str | None, timeout: timedelta
) -> Outcome:
    """Wait for what was resumed, and for the releases on each cluster among that.

    What a rollback still holds, or is suspended by itself, is left out: it would never be Ready.
    """
    awaited = {item.ref: item for item in resumed if not is_held(item)}
    leaving: dict[Ref, str] = {}
    clusters, started = [item for item in resumed if item.kind == TARGET_CLUSTER], monotonic()
    if clusters and (outcome := await wait_for(kube, clusters, Goal(), timeout)):
        return outcome
    for cluster in clusters:
        del awaited[cluster.ref]
        releases = await _releases_on(kube, cluster, namespace)
        sets = await hub_client.HubReader(kube).look_up({r.parent for r in releases if r.parent})
        parents: dict[Ref | None, HubObject] = {each.ref: each for each in sets}
        for release in releases:
            if is_held(release):
                print_lines(what_stays(release, Surroundings()), err=True)
            elif not (release.suspended or release.meta.deleting):
                awaited[release.ref] = release
                parent = parents.get(release.parent)
                if parent and is_due_to_move(parent, release, cluster.meta.labels):
                    leaving[release.ref] = release.spec.get("setRevision", "")
    goal = Goal(fail_fast=True, cluster_resumed=bool(clusters), leaving=leaving)
    left = timeout - timedelta(seconds=monotonic() - started)
    return await wait_for(kube, list(awaited.values()), goal, left)


async def _releases_on(kube: Kube, cluster: HubObject, namespace: str | None) -> list[HubObject]:
    """Those in `namespace`, or else in all. With no right to list all: in the context's."""
    name = cluster.meta.key.name
    try:
        return await hub_client.releases_on(kube, name, namespace or "")
    except KubeError as error:
        if error.status != 403 or namespace:
            raise
    only = kube.default_namespace
    print_lines(
        [f"Note: you may not list all releases, so this waits in namespace {only}"], err=True
    )
    return await hub_client.releases_on(kube, name, only)
