"""`helmspoke reconcile`: asks for a reconciliation now, by annotating releases or sets."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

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
from helmspoke_core.api.names import FORCE_AT, REQUESTED_AT, RESET_AT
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
    """Poll the sources and check a release now, not at its interval."""
    from helmspoke_cli.operate import hub_client
    from helmspoke_cli.operate.selection import DEPLOYABLE, Selection
    from helmspoke_cli.operate.wait_loop import wait_for
    from helmspoke_cli.operate.wait_outcome import Goal

    selection = Selection.of(
        names, namespace, all_namespaces, selector, cluster, everything=everything
    ).within(DEPLOYABLE, "is not reconciled: name its releases, or choose them with --cluster")
    changes = _request(force=force, reset=reset)

    async def work(kube: "Kube") -> int:
        items = _unsuspended(
            await hub_client.select_some(kube, selection), named=bool(selection.names)
        )
        asked = await asyncio.gather(*(hub_client.patch(kube, item, changes) for item in items))
        for item in asked:
            typer.echo(f"{item.ref}: reconcile requested")
        return await wait_for(kube, asked, Goal(fail_fast=True), timeout) if wait else 0

    raise typer.Exit(on_cluster(kubeconfig, context, work))


def _request(*, force: bool, reset: bool) -> dict[str, Any]:
    """The patch. It always sets `requestedAt`, which status echoes once all of it is handled."""
    asked = {REQUESTED_AT: True, FORCE_AT: force, RESET_AT: reset}
    token = datetime.now(UTC).isoformat(timespec="microseconds")
    return {"metadata": {"annotations": {name: token for name in asked if asked[name]}}}


def _unsuspended(items: Sequence["HubObject"], *, named: bool) -> list["HubObject"]:
    """Leave out suspended objects: a request would take effect unexpectedly at their resumption."""
    from helmspoke_cli.operate.views.formatting import suspended_word
    from helmspoke_core.fleet.objects import command_argument

    for item in filter(lambda item: item.suspended, items):
        resume = f"helmspoke resume {command_argument(item.ref)}"
        why = f"{item.ref} is {suspended_word(item)}: run `{resume}` first"
        if named:
            raise UserError(why)
        typer.echo(f"Skipped: {why}", err=True)
    return [item for item in items if not item.suspended]
