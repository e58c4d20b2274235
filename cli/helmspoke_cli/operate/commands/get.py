"""`helmspoke get`: lists objects, and can go on to show their changes."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from helmspoke_cli.operate.arguments import NO_STATUS, Cluster, Fields, ListOutput, Names
from helmspoke_cli.options import (
    AllNamespaces,
    Context,
    Kubeconfig,
    Namespace,
    Selector,
    on_cluster,
)
from helmspoke_cli.output import Format, print_lines
from helmspoke_core.faults import UserError

if TYPE_CHECKING:
    from helmspoke_core.kube.client import Kube


def get(
    names: Names = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = "",
    fields: Fields = "",
    cluster: Cluster = None,
    by_reason: Annotated[
        bool, typer.Option("--by-reason", help="One line for each reason, the worst first.")
    ] = False,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Go on to show changes.")] = False,
    output: ListOutput = "table",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List releases and sets, or clusters or sources. A named set shows its waves and gates."""
    from helmspoke_cli.operate import hub_client
    from helmspoke_cli.operate.selection import WITH_STATUS, Selection
    from helmspoke_cli.operate.views.listing import Listing
    from helmspoke_core.fleet.changes import watch_objects
    from helmspoke_core.fleet.reader import mark_orphans

    selection = Selection.of(names, namespace, all_namespaces, selector, cluster, fields=fields)
    if by_reason:
        selection.within(WITH_STATUS, NO_STATUS)
        if output == "name":
            raise UserError("--by-reason prints groups, not names: use -o json for their members")
    form = output if output in ("wide", "name") else Format(output)
    listing = Listing(selection, form, by_reason=by_reason, watch=watch)

    async def work(kube: "Kube") -> None:
        reader = hub_client.HubReader(kube)
        items = await hub_client.select(kube, selection, several_ok=True)
        items = await mark_orphans(reader, items)
        scope = hub_client.namespace_of(kube, selection)
        if selection.names:
            scope = hub_client.scope_of(items)
        if not items and output in ("table", "wide"):
            confined = scope and selection.kinds[0].namespaced
            hint = f" in namespace {scope}: -A shows all" if confined else ""
            matching = " that matches" if selector or fields or cluster else ""
            typer.echo(f"Nothing found{matching}{hint}.", err=True)
        print_lines(listing.first(items, datetime.now(UTC)))
        if watch:
            kinds = [item.kind for item in items] if selection.names else selection.kinds
            orphans = {item.ref for item in items if item.orphaned}
            async for item in watch_objects(kube, items, kinds, scope, selector):
                if item.ref in orphans:  # It may have been taken back.
                    (item,) = await mark_orphans(reader, [item])
                print_lines(listing.changed(item, datetime.now(UTC)))

    on_cluster(kubeconfig, context, work)
