"""`helmspoke graph`: draws the dependencies between releases and sets."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from helmspoke_cli.operate.arguments import Names
from helmspoke_cli.options import AllNamespaces, Context, Kubeconfig, Namespace, on_cluster
from helmspoke_cli.output import Format, print_document, print_lines

if TYPE_CHECKING:
    from helmspoke_core.fleet.graph import Graph
    from helmspoke_core.kube.client import Kube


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
    from helmspoke_cli.operate import hub_client
    from helmspoke_cli.operate.selection import DEPLOYABLE, Selection
    from helmspoke_cli.operate.views import graph_formats
    from helmspoke_core.fleet.graph import around, build_graph
    from helmspoke_core.fleet.reader import mark_orphans, with_dependencies

    selection = Selection.of(names, namespace, all_namespaces)
    selection.within(DEPLOYABLE, "has no dependencies: name a release or a set")

    async def work(kube: "Kube") -> tuple["Graph", str]:
        scope = hub_client.namespace_of(kube, selection)
        centres = await hub_client.select(kube, selection) if selection.names else []
        if scope and {centre.meta.key.namespace for centre in centres} - {scope}:
            scope = ""
        in_scope = await hub_client.select(kube, Selection(namespace=scope))
        in_scope = await mark_orphans(hub_client.HubReader(kube), in_scope)
        items = await with_dependencies(hub_client.HubReader(kube), in_scope)
        whole = build_graph(items, children=members or any(centre.parent for centre in centres))
        return around(whole, (centre.ref for centre in centres)) if centres else whole, scope

    found, scope = on_cluster(kubeconfig, context, work)
    if output in ("json", "yaml"):
        print_document(graph_formats.document(found), Format(output))
        return
    if not found.nodes:
        typer.echo("Nothing found.", err=True)
    draw = {"tree": graph_formats.tree, "mermaid": graph_formats.mermaid, "dot": graph_formats.dot}[
        output
    ]
    print_lines(draw(found, scope))
