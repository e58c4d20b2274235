"""The steps of a drain, a detach and an uncordon. Each can be run again after an interruption."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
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
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER, Kind
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import MERGE_PATCH, Kube, KubeError

_CORDON: Json = {"spec": {"cordoned": True}}
_LET_GO: Json = {"spec": {"deletionPolicy": "Orphan", "suspend": True}}
"""Suspended, it is not upgraded when the outputs of its neighbours disappear."""
_POLL_SECONDS = 0.1
_NAMED = 10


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
    await _check_rights(kube, found, patching=False)
    return found


async def preview_detach(kube: Kube, name: str) -> Survey:
    """Print what a detach would do. Raises `UserError` if it could not be done."""
    found = await _survey(kube, name)
    print_lines(view.detach_lines(found))
    await _check_rights(kube, found, patching=True)
    return found


async def drain(kube: Kube, found: Survey, timeout: timedelta) -> Outcome:
    """Delete the releases that the user has seen, step by step."""
    await _check_unchanged(kube, found)
    await _let_go(kube, [each for step in found.steps for each in step if is_helmspoke(each)])
    return await _delete(kube, found, found.steps, timeout, "drain")


async def detach(kube: Kube, found: Survey, timeout: timedelta) -> Outcome:
    """Delete the releases that the user has seen. None is deleted until all are orphaned."""
    await _let_go(kube, found.releases)
    return await _delete(kube, found, [found.releases], timeout, "detach")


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


async def _check_rights(kube: Kube, found: Survey, *, patching: bool) -> None:
    """Dry runs, so that a missing right doesn't stop the work half way."""

    async def try_patch(item: HubObject, changes: Json) -> Json:
        path, query = item.kind.path(*item.meta.key), {"dryRun": "All"}
        return await kube.request("PATCH", path, changes, query=query, content_type=MERGE_PATCH)

    verbs = "patch and delete" if patching else "delete"
    with _needing(f"to patch the TargetCluster, and to {verbs} its releases"):
        if not (await try_patch(found.cluster, _CORDON))["spec"].get("cordoned"):
            raise UserError("the hub's CRDs have no spec.cordoned: upgrade the hub and its CRDs")
        for release in {each.meta.key.namespace: each for each in found.releases}.values():
            await kube.delete(HELM_RELEASE, release.meta.key, dry_run=True)
            if patching and not release.meta.deleting:
                await try_patch(release, _LET_GO)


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


async def _let_go(kube: Kube, releases: Sequence[HubObject]) -> None:
    async def patch(release: HubObject) -> None:
        try:
            await hub_client.patch(kube, release, _LET_GO | {"metadata": {"uid": release.meta.uid}})
        except KubeError as error:
            if error.status != 404:
                raise

    await asyncio.gather(*map(patch, releases))


async def _delete(
    kube: Kube, found: Survey, steps: Sequence[Sequence[HubObject]], timeout: timedelta, verb: str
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
        await asyncio.gather(*(kube.delete(r.kind, r.meta.key, uid=r.meta.uid) for r in step))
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
        cause = (
            f"{use}. Change or delete that one"
            if use
            else "it was created meanwhile, or again: remove it from the files that create it"
        )
        print_lines([f"  {release.ref}: {cause}"], err=True)
    print_lines([f"Then run {again} again"], err=True)
    return Outcome.FAILED
