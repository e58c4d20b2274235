"""`helmspoke suspend` and `helmspoke resume`: stop and restart changes to objects."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

from helmspoke_cli.operate.arguments import TEN_MINUTES, Cluster, Everything, Names, Timeout, Wait
from helmspoke_cli.options import (
    AllNamespaces,
    Context,
    Kubeconfig,
    Namespace,
    Selector,
    on_cluster,
)

if TYPE_CHECKING:
    from helmspoke_cli.operate.selection import Selection
    from helmspoke_core.fleet.objects import HubObject
    from helmspoke_core.kube.client import Kube

_PAUSE_NOTE = (
    "Note: a pause stops only the rollout. Deleting the set still uninstalls its releases, unless "
    "its template has deletionPolicy: Orphan."
)


def suspend(
    names: Names = None,
    everything: Everything = False,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = "",
    cluster: Cluster = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Stop changes to a release, set, cluster or source.

    A set is paused: its rollout stops, and its releases are still looked after. Deleting a
    paused set uninstalls them, while deleting a suspended release leaves it installed.
    """
    from helmspoke_cli.operate.selection import Selection

    selection = Selection.of(
        names, namespace, all_namespaces, selector, cluster, everything=everything
    )
    on_cluster(kubeconfig, context, lambda kube: _set_suspended(kube, selection, True))


def resume(
    names: Names = None,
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
    """Undo `suspend`, and apply what has changed meanwhile."""
    from helmspoke_cli.operate.selection import DEPLOYABLE, Selection
    from helmspoke_cli.operate.wait_loop import wait_for
    from helmspoke_cli.operate.wait_outcome import Goal

    selection = Selection.of(
        names, namespace, all_namespaces, selector, cluster, everything=everything
    )
    if wait:
        selection.within(DEPLOYABLE, "can't be awaited here: resume it, then wait for its releases")

    async def work(kube: "Kube") -> int:
        resumed = await _set_suspended(kube, selection, False)
        return await wait_for(kube, resumed, Goal(fail_fast=True), timeout) if wait else 0

    raise typer.Exit(on_cluster(kubeconfig, context, work))


async def _set_suspended(
    kube: "Kube", selection: "Selection", wanted: bool
) -> Sequence["HubObject"]:
    from helmspoke_cli.operate import hub_client
    from helmspoke_cli.operate.views.formatting import suspended_word

    async def change(item: "HubObject") -> "HubObject":
        if item.suspended == wanted:
            typer.echo(f"{item.ref} is {'already' if wanted else 'not'} {suspended_word(item)}")
            return item
        changed = await hub_client.patch(kube, item, {"spec": {item.suspend_field: wanted}})
        typer.echo(f"{item.ref} {suspended_word(item) if wanted else 'resumed'}")
        if wanted and item.suspend_field == "paused":
            typer.echo(_PAUSE_NOTE, err=True)
        return changed

    return [await change(item) for item in await hub_client.select_some(kube, selection)]
