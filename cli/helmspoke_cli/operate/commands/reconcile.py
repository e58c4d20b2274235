"""`helmspoke reconcile`: asks for a reconciliation now, by annotating releases or sets."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from helmspoke_cli.operate.arguments import (
    TEN_MINUTES,
    Cluster,
    Everything,
    Names,
    Timeout,
    Wait,
)
from helmspoke_cli.options import (
    AllNamespaces,
    Context,
    Kubeconfig,
    Namespace,
    Selector,
    on_cluster,
)
from helmspoke_cli.output import print_lines
from helmspoke_core.faults import UserError

if TYPE_CHECKING:
    from helmspoke_core.fleet.objects import HubObject
    from helmspoke_core.kube.client import Kube


def reconcile(
    names: Names = None,
    force: Annotated[
        bool, typer.Option("--force", help="Run Helm even if nothing has changed.")
    ] = False,
    reset: Annotated[
        bool, typer.Option("--reset", help="Forget past failures, so that retries start again.")
    ] = False,
    wait: Wait = False,
    timeout: Timeout = TEN_MINUTES,
    everything: Everything = False,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = "",
    cluster: Cluster = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Poll the sources and check a release now, not at its interval.

    After a rollback by onFailure, it tries the failed revision again. The hold of `helmspoke
    rollback` stays.
    """
    from helmspoke_cli.operate import hub_client, requests
    from helmspoke_cli.operate.selection import DEPLOYABLE, Selection
    from helmspoke_cli.operate.wait_loop import wait_for
    from helmspoke_cli.operate.wait_outcome import Goal

    selection = Selection.of(
        names, namespace, all_namespaces, selector, cluster, everything=everything
    ).within(DEPLOYABLE, "is not reconciled: name its releases, or choose them with --cluster")
    changes = requests.changes_for(force=force, reset=reset)

    async def work(kube: "Kube") -> int:
        items = await hub_client.select_some(kube, selection)
        items = await _able(kube, items, named=bool(selection.names))
        if not items:
            skipped = "everything that matches was skipped, so nothing was requested"
            if wait:
                raise UserError(skipped)
            print_lines([f"Note: {skipped}"], err=True)
        asked = await asyncio.gather(
            *(hub_client.patch_same(kube, item, changes) for item in items)
        )
        for item in items:
            typer.echo(f"{item.ref}: reconcile requested")
            print_lines(requests.remarks(item), err=True)
        goal = Goal(fail_fast=True, forced=force)
        return await wait_for(kube, asked, goal, timeout) if wait else 0

    raise typer.Exit(on_cluster(kubeconfig, context, work))


async def _able(kube: "Kube", items: Sequence["HubObject"], *, named: bool) -> list["HubObject"]:
    """Leave out the objects that can't take a request. If one was named, that is an error."""
    from helmspoke_cli.operate import hub_client, requests

    refs = {item.cluster_ref for item in items if item.cluster}
    clusters = {each.ref: each for each in await hub_client.HubReader(kube).look_up(refs)}
    able = []
    for item in items:
        if (why := requests.refusal(item, clusters.get(item.cluster_ref))) is None:
            able.append(item)
        elif named:
            raise UserError(why)
        else:
            print_lines([f"Skipped: {why}"], err=True)
    return able
