"""The commands that change an object or wait for it: `reconcile`, `suspend`, `resume`, `wait`."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from helmspoke_cli.flags import duration
from helmspoke_cli.operate.arguments import Cluster, Everything, Names
from helmspoke_cli.operate.looking import NO_STATUS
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
    from helmspoke_cli.operate.items import Item
    from helmspoke_cli.operate.naming import Selection
    from helmspoke_core.kube.client import Kube

Wait = Annotated[bool, typer.Option("--wait", help="Wait for the result, as `wait --fail-fast`.")]
Timeout = Annotated[
    timedelta, typer.Option(parser=duration, metavar="DURATION", help="The longest to wait.")
]

_TEN_MINUTES: Any = "10m"
_PAUSE_IS_NO_SUSPENSION = (
    "Note: a pause stops only the rollout. Deleting the set still uninstalls its releases, unless "
    "its template has deletionPolicy: Orphan."
)


def reconcile(
    names: Names = None,
    force: Annotated[
        bool, typer.Option("--force", help="Run Helm even if nothing has changed.")
    ] = False,
    reset: Annotated[
        bool, typer.Option("--reset", help="Forget past failures, so that retries start again.")
    ] = False,
    wait: Wait = False,
    timeout: Timeout = _TEN_MINUTES,
    everything: Everything = False,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = "",
    cluster: Cluster = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Poll the sources and check a release now, not at its interval."""
    from helmspoke_cli.operate import hub
    from helmspoke_cli.operate.naming import DEPLOYABLE, Selection
    from helmspoke_cli.operate.progress import Goal
    from helmspoke_cli.operate.waiting import wait_for

    selection = Selection.of(
        names, namespace, all_namespaces, selector, cluster, everything=everything
    ).within(DEPLOYABLE, "is not reconciled: name its releases, or choose them with --cluster")
    changes = _request(force=force, reset=reset)

    async def work(kube: "Kube") -> int:
        items = _unsuspended(await _some(kube, selection), named=bool(selection.names))
        asked = await asyncio.gather(*(hub.patch(kube, item, changes) for item in items))
        for item in asked:
            typer.echo(f"{item.ref}: reconcile requested")
        return await wait_for(kube, asked, Goal(fail_fast=True), timeout) if wait else 0

    raise typer.Exit(on_cluster(kubeconfig, context, work))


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
    from helmspoke_cli.operate.naming import Selection

    selection = Selection.of(
        names, namespace, all_namespaces, selector, cluster, everything=everything
    )
    on_cluster(kubeconfig, context, lambda kube: _set_suspended(kube, selection, True))


def resume(
    names: Names = None,
    wait: Wait = False,
    timeout: Timeout = _TEN_MINUTES,
    everything: Everything = False,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = "",
    cluster: Cluster = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Undo `suspend`, and apply what has changed meanwhile."""
    from helmspoke_cli.operate.naming import DEPLOYABLE, Selection
    from helmspoke_cli.operate.progress import Goal
    from helmspoke_cli.operate.waiting import wait_for

    selection = Selection.of(
        names, namespace, all_namespaces, selector, cluster, everything=everything
    )
    if wait:
        selection.within(DEPLOYABLE, "can't be awaited here: resume it, then wait for its releases")

    async def work(kube: "Kube") -> int:
        resumed = await _set_suspended(kube, selection, False)
        return await wait_for(kube, resumed, Goal(fail_fast=True), timeout) if wait else 0

    raise typer.Exit(on_cluster(kubeconfig, context, work))


def wait(
    names: Names = None,
    until: Annotated[
        Literal["ready", "delete"],
        typer.Option("--for", case_sensitive=False, help="What to wait for."),
    ] = "ready",
    timeout: Timeout = _TEN_MINUTES,
    fail_fast: Annotated[
        bool, typer.Option("--fail-fast", help="Give up at a failure that would be retried, too.")
    ] = False,
    generation: Annotated[
        int | None, typer.Option(min=1, help="Accept this generation, and no later one.")
    ] = None,
    everything: Everything = False,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = "",
    cluster: Cluster = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Wait until releases or sets are Ready for their current spec.

    For a cluster, wait until it is connected.

    Exits with 0 once they are, 3 if one has failed, 4 on a timeout, and 5 if --generation is past.
    """
    from helmspoke_cli.operate import hub
    from helmspoke_cli.operate.naming import WITH_STATUS, Selection
    from helmspoke_cli.operate.progress import Goal
    from helmspoke_cli.operate.waiting import wait_for

    selection = Selection.of(
        names, namespace, all_namespaces, selector, cluster, everything=everything
    ).within(WITH_STATUS, NO_STATUS)
    goal = Goal(until == "delete", generation, fail_fast)
    if generation and (len(selection.names) != 1 or goal.deleted):
        raise UserError("--generation is for one name, and for --for=ready")

    async def work(kube: "Kube") -> int:
        if goal.deleted:
            items = await hub.select(kube, selection, absent_ok=True)
        else:
            items = await _some(kube, selection)
        return await wait_for(kube, items, goal, timeout)

    raise typer.Exit(on_cluster(kubeconfig, context, work))


def _request(*, force: bool, reset: bool) -> dict[str, Any]:
    """`requestedAt` goes with the others: its echo in status says that all were handled."""
    asked = {REQUESTED_AT: True, FORCE_AT: force, RESET_AT: reset}
    token = datetime.now(UTC).isoformat(timespec="microseconds")
    return {"metadata": {"annotations": {name: token for name in asked if asked[name]}}}


def _unsuspended(items: Sequence["Item"], *, named: bool) -> list["Item"]:
    """A request to a suspended object would lie in wait, and strike when it is resumed."""
    for item in filter(lambda item: item.suspended, items):
        why = f"{item.ref} is {item.stopped}: run `helmspoke resume {item.ref.argument}` first"
        if named:
            raise UserError(why)
        typer.echo(f"Skipped: {why}", err=True)
    return [item for item in items if not item.suspended]


async def _some(kube: "Kube", selection: "Selection") -> list["Item"]:
    """A selector with a slip in it must not pass for success."""
    from helmspoke_cli.operate import hub

    if not (items := await hub.select(kube, selection)):
        scope = hub.namespace_of(kube, selection)
        raise UserError(f"nothing matches in {f'namespace {scope}' if scope else 'any namespace'}")
    return items


async def _set_suspended(kube: "Kube", selection: "Selection", wanted: bool) -> Sequence["Item"]:
    from helmspoke_cli.operate import hub

    async def change(item: "Item") -> "Item":
        if item.suspended == wanted:
            typer.echo(f"{item.ref} is {'already' if wanted else 'not'} {item.stopped}")
            return item
        changed = await hub.patch(kube, item, {"spec": {item.suspend_field: wanted}})
        typer.echo(f"{item.ref} {item.stopped if wanted else 'resumed'}")
        if wanted and item.suspend_field == "paused":
            typer.echo(_PAUSE_IS_NO_SUSPENSION, err=True)
        return changed

    return [await change(item) for item in await _some(kube, selection)]
