"""`helmspoke get`: lists objects, and can go on to show their changes."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from helmspoke_cli.operate.arguments import NO_STATUS, Cluster, Names
from helmspoke_cli.options import (
    AllNamespaces,
    Context,
    Kubeconfig,
    Namespace,
    Output,
    Selector,
    on_cluster,
)
from helmspoke_cli.output import Format, print_lines

if TYPE_CHECKING:
    from helmspoke_core.kube.client import Kube


def get(
    names: Names = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = "",
    cluster: Cluster = None,
    by_reason: Annotated[
        bool, typer.Option("--by-reason", help="One line for each reason, the worst first.")
    ] = False,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Go on to show changes.")] = False,
    output: Output = Format.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List releases and sets, or clusters or sources. A set that is named shows its waves."""
    from helmspoke_cli.operate import hub_client
    from helmspoke_cli.operate.selection import WITH_STATUS, Selection
    from helmspoke_cli.operate.views.listing import Listing
    from helmspoke_core.fleet.changes import watch_objects

    selection = Selection.of(names, namespace, all_namespaces, selector, cluster)
    if by_reason:
        selection.within(WITH_STATUS, NO_STATUS)
    listing = Listing(selection, output, by_reason=by_reason, watch=watch)

    async def work(kube: "Kube") -> None:
        items, scope = (
            await hub_client.select(kube, selection),
            hub_client.namespace_of(kube, selection),
        )
        if not items and output is Format.TABLE:
            confined = scope and selection.kinds[0].namespaced
            hint = f" in namespace {scope}: -A shows all" if confined else ""
            typer.echo(f"Nothing found{hint}.", err=True)
        print_lines(listing.first(items, datetime.now(UTC)))
        if watch:
            kinds = [item.kind for item in items] if selection.names else selection.kinds
            async for item in watch_objects(kube, items, kinds, scope, selector):
                print_lines(listing.changed(item, datetime.now(UTC)))

    on_cluster(kubeconfig, context, work)
