"""`helmspoke cluster drain`, `helmspoke cluster detach` and `helmspoke cluster uncordon`."""

from typing import Annotated

import typer

from helmspoke_cli.operate.arguments import TEN_MINUTES, ClusterName, Timeout
from helmspoke_cli.options import Context, Kubeconfig, on_cluster
from helmspoke_cli.prompts import Yes, confirm

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only list what it would do.")]


def drain(
    name: ClusterName,
    yes: Yes = False,
    dry_run: DryRun = False,
    timeout: Timeout = TEN_MINUTES,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Uninstall a cluster's releases, and keep sets off it.

    It lists the releases and their consumers, and asks. It then cordons the cluster, and deletes
    each HelmRelease before those that it depends on. A release stays while one on another cluster
    depends on it. Without a terminal, it needs --yes. If it is interrupted, run it again.

    Exits with 0 once no release is left, 3 if some are, and 4 on a timeout.
    """
    from helmspoke_cli.retire import steps, view

    found = on_cluster(kubeconfig, context, lambda kube: steps.preview_drain(kube, name))
    if not dry_run:
        confirm(view.drain_question(found), yes=yes)
        raise typer.Exit(on_cluster(kubeconfig, context, lambda k: steps.drain(k, found, timeout)))


def detach(
    name: ClusterName,
    yes: Yes = False,
    dry_run: DryRun = False,
    timeout: Timeout = TEN_MINUTES,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Stop managing a cluster's releases, and uninstall nothing.

    It lists the releases and their consumers, and asks. It then cordons the cluster, and deletes
    each HelmRelease with `deletionPolicy: Orphan`. The cluster may be offline. Without a terminal,
    it needs --yes. If it is interrupted, run it again.

    Exits with 0 once no release is left on the hub, 3 if some are, and 4 on a timeout.
    """
    from helmspoke_cli.retire import steps, view

    found = on_cluster(kubeconfig, context, lambda kube: steps.preview_detach(kube, name))
    if not dry_run:
        confirm(view.detach_question(found), yes=yes)
        raise typer.Exit(on_cluster(kubeconfig, context, lambda k: steps.detach(k, found, timeout)))


def uncordon(name: ClusterName, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Let sets select a cluster again, after `drain` or `detach`."""
    from helmspoke_cli.retire import steps

    on_cluster(kubeconfig, context, lambda kube: steps.uncordon(kube, name))
