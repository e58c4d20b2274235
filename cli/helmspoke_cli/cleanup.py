"""`helmspoke cleanup`: removes the finalizers that an uninstalled hub left behind."""

from typing import Annotated

import typer

from helmspoke_cli.options import Context, Kubeconfig, on_cluster


def cleanup(
    name: Annotated[str, typer.Option(help="The installation's name.")] = "helmspoke",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Take a removed hub's finalizers off its releases and sets. That uninstalls nothing."""
    from helmspoke_core.installation.finalizers import remove_finalizers

    count = on_cluster(kubeconfig, context, lambda kube: remove_finalizers(kube, name))
    typer.echo(f"Took the finalizer of installation {name} off {count} object(s).")
