"""The work of `helmspoke suspend`, which the console does too."""

from helmspoke_cli.operate import hub_client
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import Kube

PAUSE_NOTE = (
    "a pause stops only the rollout. Deleting the set still uninstalls its releases, unless its "
    "template has deletionPolicy: Orphan."
)


async def suspend(kube: Kube, item: HubObject) -> None:
    """Suspend an object or, if it is a set, pause it."""
    await hub_client.patch_same(kube, item, {"spec": {item.suspend_field: True}})
