"""`helmspoke why`: follows what an object waits for, to the root cause."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from helmspoke_cli.operate.arguments import NO_STATUS, Names
from helmspoke_cli.options import AllNamespaces, Context, Kubeconfig, Namespace, Output, on_cluster
from helmspoke_cli.output import Format, print_document, print_lines
from helmspoke_core.faults import UserError

if TYPE_CHECKING:
    from helmspoke_core.kube.client import Kube


def why(
    names: Names = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    values: Annotated[
        bool, typer.Option("--values", help="Show which input set each key. No value is shown.")
    ] = False,
    live: Annotated[
        bool,
        typer.Option("--live", help="Ask the agent for the release's objects, Pods and Events."),
    ] = False,
    output: Output = Format.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Say why a release, set or cluster is not Ready, or not healthy.

    Follows what it waits for, across clusters, to the first blocker. At a gate or a rollback's
    hold, it gives the command that goes on.

    --live needs the rights to create, get and delete ReleaseInspections. For a set, it shows the
    release that has failed.
    """
    from helmspoke_cli.operate import hub_client, inspection
    from helmspoke_cli.operate.selection import DEPLOYABLE, WITH_STATUS, Selection
    from helmspoke_cli.operate.views import explanation
    from helmspoke_cli.operate.views import live as live_view
    from helmspoke_core.api.kinds import HELM_RELEASE
    from helmspoke_core.fleet.reader import (
        blocker_chain,
        degraded_in,
        surroundings_of,
        with_orphan_mark,
    )

    selection = Selection.of(names, namespace, all_namespaces, everything=False) if names else None
    if selection is None or len(selection.names) != 1:
        raise UserError("name one release, set or cluster. `helmspoke get --by-reason` shows many")
    selection.within(WITH_STATUS, NO_STATUS)
    if live:
        selection.within(DEPLOYABLE, "has no objects for --live to show: name a release")

    async def work(kube: "Kube") -> None:
        (item,) = await hub_client.select(kube, selection)
        if values and item.kind != HELM_RELEASE:
            raise UserError(f"--values is for one release, and {item.ref} is not one")
        reader = hub_client.HubReader(kube)
        around = await surroundings_of(reader, item)
        item = with_orphan_mark(item, around.parent)
        chain, degraded = await blocker_chain(reader, item), await degraded_in(reader, item)
        document = explanation.document(chain, with_values=values, degraded=degraded)
        if output is Format.TABLE:
            print_lines(explanation.explanation(chain, datetime.now(UTC), degraded, around))
            print_lines(explanation.values(item) if values else ())
        if live:
            release = await inspection.release_to_inspect(reader, chain)
            result = await inspection.inspect(kube, release)
            document["live"] = live_view.document(release, result)
            if output is Format.TABLE:
                print_lines(live_view.lines(release, result, datetime.now(UTC)))
        if output is not Format.TABLE:
            print_document(document, output)

    on_cluster(kubeconfig, context, work)
