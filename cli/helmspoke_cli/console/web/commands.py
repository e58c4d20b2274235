"""Aims the commands that a page shows at the console's hub, whatever context a shell has."""

import shlex

from helmspoke_core.kube.client import Kube

_FOR_A_TARGET = "kubectl logs "


def hub_flags(kube: Kube) -> list[str]:
    """There are none in a team, where each user has a kubeconfig of their own."""
    hub = {} if kube.user else {"--kubeconfig": kube.kubeconfig, "--context": kube.context}
    return [word for flag, value in hub.items() if value for word in (flag, value)]


def aimed(command: str, kube: Kube | None) -> str:
    """One command of `helmspoke` or kubectl, with the flags that name the hub."""
    if kube is None or command.startswith(_FOR_A_TARGET):
        return command
    return " ".join((command, *map(shlex.quote, hub_flags(kube))))
