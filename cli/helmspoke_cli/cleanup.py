"""`helmspoke cleanup`: removes the finalizers that an uninstalled hub left behind."""

from typing import Annotated

import typer

from helmspoke_cli.options import Context, Kubeconfig, on_cluster
from helmspoke_cli.output import print_lines
from helmspoke_cli.prompts import Yes, confirm


def cleanup(
    name: Annotated[str, typer.Option(help="The installation's name.")] = "helmspoke",
    yes: Yes = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Take a removed hub's finalizers off its releases and sets. That uninstalls nothing.

    If that hub is still running, it warns and, on a terminal, asks.
    """
    from helmspoke_core.installation.finalizers import remove_finalizers
    from helmspoke_core.installation.liveness import running_hubs

    if homes := on_cluster(kubeconfig, context, lambda kube: running_hubs(kube, name)):
        warning = (
            f"warning: the hub of installation {name} is running, in namespace {homes[0]}. It will "
            "add its finalizers again. A release that is being deleted now would not be "
            "uninstalled: it would keep running, as an orphan."
        )
        print_lines([warning], err=True)
        confirm("Take the finalizers off anyway?", yes=yes, required=False)
    count = on_cluster(kubeconfig, context, lambda kube: remove_finalizers(kube, name))
    typer.echo(f"Took the finalizer of installation {name} off {count} object(s).")
