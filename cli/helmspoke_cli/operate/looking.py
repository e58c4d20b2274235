"""The commands that only read: `get`, `why` and `graph`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from helmspoke_cli.operate.arguments import Cluster, Names
from helmspoke_cli.options import (
    AllNamespaces,
    Context,
    Kubeconfig,
    Namespace,
    Output,
    Selector,
    on_cluster,
)
from helmspoke_cli.output import Format, print_document, print_lines
from helmspoke_core.faults import UserError

if TYPE_CHECKING:
    from helmspoke_cli.operate.graph import Graph
    from helmspoke_cli.operate.items import Item
    from helmspoke_core.kube.client import Kube

NO_STATUS = "has no status, as agents pull sources: name a release that uses it"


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
    from helmspoke_cli.operate import hub
    from helmspoke_cli.operate.naming import WITH_STATUS, Selection
    from helmspoke_cli.operate.views.listing import Listing

    selection = Selection.of(names, namespace, all_namespaces, selector, cluster)
    if by_reason:
        selection.within(WITH_STATUS, NO_STATUS)
    listing = Listing(selection, output, by_reason=by_reason, watch=watch)

    async def work(kube: "Kube") -> None:
        items, scope = await hub.select(kube, selection), hub.namespace_of(kube, selection)
        if not items and output is Format.TABLE:
            confined = scope and selection.kinds[0].namespaced
            hint = f" in namespace {scope}: -A shows all" if confined else ""
            typer.echo(f"Nothing found{hint}.", err=True)
        print_lines(listing.first(items, datetime.now(UTC)))
        if watch:
            kinds = [item.kind for item in items] if selection.names else selection.kinds
            async for item in hub.changes(kube, items, kinds, scope, selector):
                print_lines(listing.changed(item, datetime.now(UTC)))

    on_cluster(kubeconfig, context, work)


def why(
    names: Names = None,
    namespace: Namespace = None,
    values: Annotated[
        bool, typer.Option("--values", help="Show which input set each key. No value is shown.")
    ] = False,
    output: Output = Format.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Say why a release, set or cluster is not Ready.

    Follows what it waits for, across clusters, to the first blocker.
    """
    from helmspoke_cli.operate import hub
    from helmspoke_cli.operate.naming import WITH_STATUS, Selection
    from helmspoke_cli.operate.views import explanation
    from helmspoke_core.api.kinds import HELM_RELEASE

    selection = Selection.of(names, namespace, everything=False) if names else None
    if selection is None or len(selection.names) != 1:
        raise UserError("name one release, set or cluster. `helmspoke get --by-reason` shows many")
    selection.within(WITH_STATUS, NO_STATUS)

    async def work(kube: "Kube") -> Sequence["Item"]:
        (item,) = await hub.select(kube, selection)
        if values and item.kind != HELM_RELEASE:
            raise UserError(f"--values is for one release, and {item.ref} is not one")
        return await hub.chain_from(kube, item)

    chain = on_cluster(kubeconfig, context, work)
    if output is not Format.TABLE:
        print_document(explanation.document(chain, with_values=values), output)
        return
    print_lines(explanation.explanation(chain, datetime.now(UTC)))
    if values:
        print_lines(explanation.values(chain[0]))


def graph(
    names: Names = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    members: Annotated[
        bool, typer.Option("--members", help="Show the releases of each set too.")
    ] = False,
    output: Annotated[
        Literal["tree", "mermaid", "dot", "json", "yaml"],
        typer.Option("--output", "-o", help="How to draw it."),
    ] = "tree",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Draw what depends on what. Names narrow it to what comes before and after them."""
    from helmspoke_cli.operate import hub
    from helmspoke_cli.operate.graph import around, build
    from helmspoke_cli.operate.naming import DEPLOYABLE, Selection
    from helmspoke_cli.operate.views import drawings

    selection = Selection.of(names, namespace, all_namespaces)
    selection.within(DEPLOYABLE, "has no dependencies: name a release or a set")

    async def work(kube: "Kube") -> tuple["Graph", str]:
        scope = hub.namespace_of(kube, selection)
        centres = await hub.select(kube, selection) if selection.names else []
        items = await hub.with_dependencies(
            kube, await hub.select(kube, Selection(namespace=scope))
        )
        whole = build(items, members=members or any(centre.parent for centre in centres))
        return around(whole, (centre.ref for centre in centres)) if centres else whole, scope

    found, scope = on_cluster(kubeconfig, context, work)
    if output in ("json", "yaml"):
        print_document(drawings.document(found), Format(output))
        return
    if not found.nodes:
        typer.echo("Nothing found.", err=True)
    draw = {"tree": drawings.tree, "mermaid": drawings.mermaid, "dot": drawings.dot}[output]
    print_lines(draw(found, scope))
