"""The arguments that the day-to-day commands share, and their completion in a shell."""

import asyncio
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from helmspoke_cli.flags import duration
from helmspoke_cli.options import checked, on_cluster
from helmspoke_core.faults import UserError

if TYPE_CHECKING:
    from helmspoke_core.kube.client import Kube

NO_STATUS = "has no status, as agents pull sources: name a release that uses it"
TEN_MINUTES: Any = "10m"
"""The default `Timeout`. It is text, because typer parses a default as it does an argument."""

_COMPLETION_SECONDS = 3
_KIND_WORDS = ("releases", "sets", "clusters", "sources")


def complete(ctx: typer.Context, incomplete: str) -> list[str]:
    earlier = list(ctx.params.get("names") or ctx.args)
    kind, slash, _ = incomplete.rpartition("/")
    names = [kind + slash + name for name in _names(ctx, [kind] if slash else earlier[:1])]
    kinds = _KIND_WORDS if ctx.info_name == "get" and not earlier else ()
    return [word for word in (*kinds, *names) if word not in earlier]


def complete_cluster(ctx: typer.Context) -> list[str]:
    return _names(ctx, ["clusters"])


def _names(ctx: typer.Context, kind: list[str]) -> list[str]:
    """The names of a kind's objects. If the hub can't be reached, there are none, and no error."""
    from helmspoke_cli.operate import hub_client
    from helmspoke_cli.operate.selection import Selection

    async def read(kube: "Kube") -> list[str]:
        selection = Selection(Selection.of(kind).kinds, namespace=ctx.params.get("namespace"))
        async with asyncio.timeout(_COMPLETION_SECONDS):
            return [item.meta.key.name for item in await hub_client.select(kube, selection)]

    try:
        return on_cluster(ctx.params.get("kubeconfig"), ctx.params.get("context"), read)
    except (UserError, TimeoutError):
        return []


Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="NAME",
        autocompletion=complete,
        show_default=False,
        help="Releases or sets. KIND/NAME, or a KIND before the names, says which kind: "
        "release, set, cluster or source. NAMESPACE/NAME says which namespace.",
    ),
]
Cluster = Annotated[
    str | None,
    typer.Option(
        "--cluster",
        autocompletion=complete_cluster,
        help="Only the releases on this TargetCluster.",
    ),
]
Fields = Annotated[
    str,
    typer.Option(
        "--field-selector",
        show_default=False,
        help="A selector on metadata.name, metadata.namespace or spec.cluster, as kubectl's.",
    ),
]
ListOutput = Annotated[
    Literal["table", "wide", "name", "json", "yaml"],
    typer.Option("--output", "-o", help="How to print the result."),
]
Everything = Annotated[bool, typer.Option("--all", help="All in the namespace, or with -A in all.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for the result, as `wait --fail-fast`.")]
Timeout = Annotated[
    timedelta, typer.Option(parser=duration, metavar="DURATION", help="The longest to wait.")
]
ClusterName = Annotated[
    str,
    typer.Argument(
        help="The TargetCluster's name.",
        callback=checked,
        autocompletion=complete_cluster,
        show_default=False,
    ),
]
