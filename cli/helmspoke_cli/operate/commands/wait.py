"""`helmspoke wait`: waits until objects are Ready, healthy or deleted."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from helmspoke_cli.operate.arguments import (
    NO_STATUS,
    TEN_MINUTES,
    Cluster,
    Everything,
    Fields,
    Names,
    Timeout,
)
from helmspoke_cli.options import (
    AllNamespaces,
    Context,
    Kubeconfig,
    Namespace,
    Selector,
    on_cluster,
)
from helmspoke_core.faults import UserError

if TYPE_CHECKING:
    from helmspoke_core.kube.client import Kube

Until = Literal[
    "ready",
    "healthy",
    "rollback",
    "delete",
    "condition=Ready",
    "condition=Ready=True",
    "condition=Healthy",
    "condition=Healthy=True",
    "condition=Connected",
    "condition=Connected=True",
]


def wait(
    names: Names = None,
    until: Annotated[
        Until,
        typer.Option(
            "--for",
            case_sensitive=False,
            metavar="GOAL",
            help="What to wait for: ready, healthy, rollback or delete. As in kubectl, "
            "condition=Ready, condition=Healthy and condition=Connected work too.",
        ),
    ] = "ready",
    timeout: Timeout = TEN_MINUTES,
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
    fields: Fields = "",
    cluster: Cluster = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Wait until releases or sets are Ready for their current spec.

    With --for=healthy, their workloads must be healthy too. For a cluster, wait until it is
    connected. It keeps waiting at an approval or a window, and says so. A rollback's hold is a
    failure, except with --for=rollback.

    Exits with 0 once they are, 3 if one has failed, 4 on a timeout, and 5 if --generation is past.
    """
    from helmspoke_cli.operate import hub_client
    from helmspoke_cli.operate.selection import DEPLOYABLE, WITH_STATUS, Selection
    from helmspoke_cli.operate.wait_loop import wait_for
    from helmspoke_cli.operate.wait_outcome import Goal
    from helmspoke_core.api.kinds import TARGET_CLUSTER

    selection = Selection.of(
        names, namespace, all_namespaces, selector, cluster, everything=everything, fields=fields
    ).within(WITH_STATUS, NO_STATUS)
    wanted = until.lower().removeprefix("condition=").removesuffix("=true")
    goal = Goal(
        wanted == "delete",
        generation,
        fail_fast,
        healthy=wanted == "healthy",
        rolled_back=wanted == "rollback",
    )
    if wanted == "connected":
        selection.within((TARGET_CLUSTER,), "has no condition Connected: name cluster/NAME")
    if goal.rolled_back:
        selection.within(DEPLOYABLE, "is never rolled back: name a release or a set")
    if goal.healthy:
        selection.within(DEPLOYABLE, "has no health: wait for its releases, with --cluster")
    if generation and (len(selection.names) != 1 or goal.deleted):
        raise UserError("--generation is for one name, and not for --for=delete")

    async def work(kube: "Kube") -> int:
        if goal.deleted:
            items = await hub_client.select(kube, selection, absent_ok=True)
        else:
            items = await hub_client.select_some(kube, selection)
        return await wait_for(kube, items, goal, timeout)

    raise typer.Exit(on_cluster(kubeconfig, context, work))
