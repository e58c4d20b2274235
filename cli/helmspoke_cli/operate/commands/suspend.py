"""`helmspoke suspend` and `helmspoke resume`: stop and restart changes to objects."""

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
    from helmspoke_core.kube.client import Kube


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
    on_cluster(kubeconfig, context, lambda kube: _suspend(kube, selection))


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
    """Undo `suspend`, end a rollback's hold, and apply what has changed meanwhile.

    Only a set or release that you name loses its hold. For a cluster, --wait waits for its
    releases.
    """
    from helmspoke_cli.operate import hub_client, resuming
    from helmspoke_cli.operate.selection import WITH_STATUS, Selection

    selection = Selection.of(
        names, namespace, all_namespaces, selector, cluster, everything=everything
    )
    if wait:
        selection.within(
            WITH_STATUS, "has no status to wait for: resume it, then wait for a release"
        )

    async def work(kube: "Kube") -> int:
        items = await hub_client.select_some(kube, selection)
        resumed = [await resuming.resume(kube, i, named=bool(selection.names)) for i in items]
        return await resuming.wait_after(kube, resumed, namespace, timeout) if wait else 0

    raise typer.Exit(on_cluster(kubeconfig, context, work))


async def _suspend(kube: "Kube", selection: "Selection") -> None:
    from helmspoke_cli.operate import hub_client, suspending
    from helmspoke_cli.operate.views.formatting import suspended_word

    for item in await hub_client.select_some(kube, selection):
        if item.suspended:
            typer.echo(f"{item.ref} is already {suspended_word(item)}")
            continue
        await suspending.suspend(kube, item)
        typer.echo(f"{item.ref} {suspended_word(item)}")
        if item.suspend_field == "paused":
            typer.echo(f"Note: {suspending.PAUSE_NOTE}", err=True)
