"""Finds out from outside whether an installation's hub is running."""

from datetime import UTC, datetime, timedelta

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import CONFIG_MAP, LEASE, Key
from helmspoke_core.installation.enrolment import HUB_INFO
from helmspoke_core.kube.client import Kube, KubeError

HUB_LEASE = "helmspoke-hub"
_CLOCK_SKEW = timedelta(minutes=1)


async def running_hubs(kube: Kube, installation: str) -> list[str]:
    """The namespaces in which a hub of this name leads. None are found without the rights to."""
    try:
        infos = await kube.list(CONFIG_MAP, fields=f"metadata.name={HUB_INFO}")
        homes = [
            Key.of(i).namespace for i in infos if i.get("data", {}).get("name") == installation
        ]
        leases = {home: await kube.get(LEASE, Key(home, HUB_LEASE)) for home in homes}
    except KubeError as error:
        if error.status != 403:
            raise
        return []
    return [home for home, lease in leases.items() if has_leader(lease, datetime.now(UTC))]


def has_leader(lease: Json | None, now: datetime) -> bool:
    spec = (lease or {}).get("spec", {})
    if not spec.get("holderIdentity"):
        return False
    if not ("acquireTime" in spec and "renewTime" in spec):
        return True  # A leader of version 0.1 doesn't renew its Lease unless it is asked to.
    lasts = timedelta(seconds=spec.get("leaseDurationSeconds", 0))
    return now < datetime.fromisoformat(spec["renewTime"]) + lasts + _CLOCK_SKEW
