"""Says which cluster a migration reads. `--cluster` only names it in the specs that are written."""

from pathlib import Path
from typing import TYPE_CHECKING

from helmspoke_cli.options import on_cluster
from helmspoke_cli.output import print_lines
from helmspoke_cli.prompts import confirm

if TYPE_CHECKING:
    from helmspoke_core.kube.client import Kube


def confirm_origin(
    cluster: str | None, kubeconfig: Path | None, context: str | None, *, yes: bool
) -> None:
    """Unless the user chose the context, name it. On a terminal, ask if it may be the wrong one."""

    async def describe(kube: "Kube") -> tuple[str | None, str]:
        return kube.context, kube.address

    if context:
        return
    current, address = on_cluster(kubeconfig, context, describe)
    origin = f"the current context, {current} ({address})" if current else address
    print_lines([f"Reading {origin}. --context chooses another; --cluster does not."], err=True)
    if cluster and not kubeconfig and current != cluster:
        confirm(f"Is that the cluster of TargetCluster {cluster}?", yes=yes, required=False)
