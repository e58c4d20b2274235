"""The steps of a drain, a detach and an uncordon. Each can be run again after an interruption."""

import asyncio
import contextlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import timedelta

from helmspoke_cli.operate import hub_client
from helmspoke_cli.operate.selection import Named, Selection
from helmspoke_cli.operate.views.formatting import count, duration
from helmspoke_cli.operate.wait_loop import wait_for
from helmspoke_cli.operate.wait_outcome import Goal, Outcome
from helmspoke_cli.output import Span, print_lines
from helmspoke_cli.retire import view
from helmspoke_cli.retire.survey import Survey, is_helmspoke, survey
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER, Kind, Ref
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import Kube, KubeError

_CORDON: Json = {"spec": {"cordoned": True}}
_LET_GO: Json = {"spec": {"deletionPolicy": "Orphan", "suspend": True}}
"""Suspended, it is not upgraded when the outputs of its neighbours disappear."""
_POLL_SECONDS = 0.1
_NAMED = 10
_MOST_CONFLICTS = 20


async def preview_drain(kube: Kube, name: str) -> Survey:
    """Print what a drain would do. Raises `UserError` if it could not be done."""
    found = await _survey(kube, name)
    print_lines(view.drain_lines(found))
    uninstalls = any(not found.why_kept_running(each) for step in found.steps for each in step)
    otherwise = f"To let its releases run on, run `helmspoke cluster detach {name}`"
    if uninstalls and found.cluster.suspended:
        raise UserError(
            f"{found.cluster.ref} is suspended, so nothing can be uninstalled: run "
            f"`helmspoke resume cluster/{name}` first. {otherwise}"
        )
    if uninstalls and found.cluster.ready.status == "False":
        raise UserError(
            f"{found.cluster.ref} is not connected, so nothing can be uninstalled: see "
            f"`helmspoke why cluster/{name}`. {otherwise}"
        )
    await _check_rights(kube, found, _kept_running(found))
    return found


async def preview_detach(kube: Kube, name: str) -> Survey:
    """Print what a detach would do. Raises `UserError` if it could not be done."""
    found = await _survey(kube, name)
    print_lines(view.detach_lines(found))
    await _check_rights(kube, found, found.releases)
    return found


async def drain(kube: Kube, found: Survey, timeout: timedelta) -> Outcome:
    """Delete the releases that the user has seen, step by step."""
    await _check_unchanged(kube, found)
    kept = _kept_running(found)
    await asyncio.gather(*(_let_go(kube, each) for each in kept if is_helmspoke(each)))
    return await _delete(kube, found, found.steps, kept, timeout, "drain")


async def detach(kube: Kube, found: Survey, timeout: timedelta) -> Outcome:
    """Delete the releases that the user has seen. None is deleted until all are orphaned."""
    await asyncio.gather(*(_let_go(kube, each) for each in found.releases))
    return await _delete(kube, found, [found.releases], found.releases, timeout, "detach")


async def uncordon(kube: Kube, name: str) -> None:
    cluster = await _cluster(kube, name)
    if not cluster.spec.get("cordoned"):
        print_lines([f"{cluster.ref} is not cordoned"])
        return
    await hub_client.patch(kube, cluster, {"spec": {"cordoned": None}})
    print_lines([f"{cluster.ref} uncordoned: the sets that select it deploy to it again"])


async def _cluster(kube: Kube, name: str) -> HubObject:
    (cluster,) = await hub_client.select(kube, Selection(names=(Named((TARGET_CLUSTER,), name),)))
    return cluster


async def _survey(kube: Kube, name: str) -> Survey:
    async def every(kind: Kind) -> list[HubObject]:
        return await hub_client.select(kube, Selection((kind,), namespace=""))

    with _needing("to list releases, sets and clusters in all namespaces"):
        cluster = await _cluster(kube, name)
        lists = [await every(kind) for kind in (HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER)]
    return survey(cluster, *lists)


async def _check_rights(kube: Kube, found: Survey, kept: Sequence[HubObject]) -> None:
    """Dry runs, so that a missing right doesn't stop the work half way."""

    def one_per_namespace(releases: Iterable[HubObject]) -> Iterable[HubObject]:
        return {each.meta.key.namespace: each for each in releases}.values()

    verbs = "patch and delete" if kept else "delete"
    with _needing(f"to patch the TargetCluster, and to {verbs} its releases"):
        cordoned = await hub_client.patch(kube, found.cluster, _CORDON, dry_run=True)
        if not cordoned.spec.get("cordoned"):
            raise UserError("the hub's CRDs have no spec.cordoned: upgrade the hub and its CRDs")
        for release in one_per_namespace(found.releases):
            await kube.delete(HELM_RELEASE, release.meta.key, dry_run=True)
        for release in one_per_namespace(each for each in kept if not each.meta.deleting):
            await hub_client.patch(kube, release, _LET_GO, dry_run=True)


@contextlib.contextmanager
def _needing(rights: str) -> Iterator[None]:
    try:
        yield
    except KubeError as error:
        if error.status != 403:
            raise
        raise UserError(f"{error}. Nothing was changed: this needs the rights {rights}") from None


async def _check_unchanged(kube: Kube, seen: Survey) -> None:
    """An uninstall can't be undone, so it must be what the user has agreed to."""

    def effects(found: Survey) -> set[tuple[str, bool]]:
        releases = (each for step in found.steps for each in step)
        return {(each.meta.uid, bool(found.why_kept_running(each))) for each in releases}

    now = await _survey(kube, seen.name)
    present = {each.meta.uid for each in now.releases}
    if effects(now) != {effect for effect in effects(seen) if effect[0] in present}:
        raise UserError(
            f"the releases of {seen.cluster.ref}, or their consumers, have changed since they were "
            "listed. Nothing was changed: run the command again"
        )


def _kept_running(found: Survey) -> list[HubObject]:
    """The releases that a drain deletes, and that stay installed."""
    return [each for step in found.steps for each in step if found.why_kept_running(each)]


async def _let_go(kube: Kube, release: HubObject) -> HubObject | None:
    """The release once it is orphaned, or None if it is gone."""
    changes = _LET_GO | {"metadata": {"uid": release.meta.uid}}
    try:
        return await hub_client.patch(kube, release, changes)
    except KubeError as error:
        if error.status != 404:
            raise
        return None


async def _delete_orphaned(kube: Kube, release: HubObject) -> None:
    """Delete only a version that is orphaned: someone may have edited it since it was listed."""
    for _ in range(_MOST_CONFLICTS):
        if (orphaned := await _let_go(kube, release)) is None:
            return None
        try:
            version = orphaned.meta.resource_version
            return await kube.delete(release.kind, release.meta.key, resource_version=version)
        except KubeError as error:
            if error.status != 409:
                raise
    raise UserError(
        f"{release.ref} keeps changing, so it was not deleted: stop what edits it, and run the "
        "command again"
    )


async def _delete_step(kube: Kube, step: Sequence[HubObject], kept: Collection[Ref]) -> None:
    """Those that stay installed go first, as the uninstall of another may delete them."""
    await asyncio.gather(*(_delete_orphaned(kube, each) for each in step if each.ref in kept))
    others = (each for each in step if each.ref not in kept)
    await asyncio.gather(*(kube.delete(r.kind, r.meta.key, uid=r.meta.uid) for r in others))


async def _delete(
    kube: Kube,
    found: Survey,
    steps: Sequence[Sequence[HubObject]],
    kept: Sequence[HubObject],
    timeout: timedelta,
    verb: str,
) -> Outcome:
    clock, again = asyncio.get_running_loop().time, f"`helmspoke cluster {verb} {found.name}`"
    ends = clock() + timeout.total_seconds()
    cordoned = await hub_client.patch(kube, found.cluster, _CORDON)
    print_lines([f"{cordoned.ref} cordoned"])
    # A hub that has not seen the cordon would create a set's release again.
    while found.releases and cordoned.status.get("observedGeneration") != cordoned.meta.generation:
        if clock() > ends:
            late = f"no hub has seen the cordon in {duration(timeout.total_seconds())}"
            print_lines([f"error: {late}: see that it runs, and run {again} again"], err=True)
            return Outcome.TIMED_OUT
        await asyncio.sleep(_POLL_SECONDS)
        cordoned = await _cluster(kube, found.name)
    for step in filter(None, steps):
        await _delete_step(kube, step, {each.ref for each in kept})
        left = timedelta(seconds=max(ends - clock(), 0))
        if outcome := await wait_for(kube, step, Goal(deleted=True), left):
            print_lines(["", f"Those deletions go on. For the rest, run {again} again"], err=True)
            return outcome
    return _report(await _survey(kube, found.name), verb, again)


def _report(now: Survey, verb: str, again: str) -> Outcome:
    if not now.releases:
        done = f" {now.cluster.ref} is {verb}ed, and has no release on the hub"
        print_lines([[Span("✓", "green"), done]])
        return Outcome.DONE
    print_lines(
        [f"error: {now.cluster.ref} still has {count(len(now.releases), 'release')}"], err=True
    )
    for release in now.releases[:_NAMED]:
        use = now.needed.get(release.ref) if verb == "drain" else None
        if use is None:
            cause = "it was created meanwhile, or again: remove it from the files that create it"
        elif use.user.ref in now.needed:
            cause = str(use)
        else:
            cause = f"{use}. Change or delete that one"
        print_lines([f"  {release.ref}: {cause}"], err=True)
    detach = f". To leave them running, run `helmspoke cluster detach {now.name}`"
    print_lines([f"Then run {again} again{detach if verb == 'drain' else ''}"], err=True)
    return Outcome.FAILED
