"""The options that commands share with kubectl, and the connection to a cluster."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from helmspoke_cli.output import Format
from helmspoke_core.faults import UserError

if TYPE_CHECKING:
    from helmspoke_core.kube.client import Kube

T = TypeVar("T")

_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UserError(f"{name!r} is not a Kubernetes name: use a-z, 0-9, '-' and '.'")
    return name


def checked(name: str | None) -> str | None:
    """`check_name` as a typer callback. During completion, even a required name may be unset."""
    return name if name is None else check_name(name)


Kubeconfig = Annotated[
    Path | None, typer.Option("--kubeconfig", help="The hub's kubeconfig. Unset: as kubectl.")
]
Context = Annotated[str | None, typer.Option("--context", help="The kubeconfig's context.")]
Output = Annotated[Format, typer.Option("--output", "-o", help="How to print the result.")]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace", "-n", callback=checked, help="The namespace. Unset: the context's."
    ),
]
AllNamespaces = Annotated[bool, typer.Option("--all-namespaces", "-A", help="Every namespace.")]
Selector = Annotated[
    str,
    typer.Option("--selector", "-l", show_default=False, help="A label selector, as kubectl's."),
]


def pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    """Parse a repeatable KEY=VALUE option."""
    for pair in given or ():
        if not pair.partition("=")[0] or "=" not in pair:
            raise UserError(f"{flag} {pair!r} must be KEY=VALUE")
    return dict(pair.split("=", 1) for pair in given or ())


def on_cluster(
    kubeconfig: Path | None, context: str | None, work: "Callable[[Kube], Awaitable[T]]"
) -> T:
    """Connect to the kubeconfig's cluster, run `work` with the client, and return its result."""
    from helmspoke_core.kube.client import connect

    async def run() -> T:
        async with connect(kubeconfig, context) as kube:
            return await work(kube)

    return asyncio.run(run())
