"""Finds out whether a hub leads. Without one, the API server answers, but all status is frozen."""

import contextlib
from datetime import UTC, datetime

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import LEASE, Key
from helmspoke_core.installation.liveness import HUB_LEASE, has_leader
from helmspoke_core.kube.client import Kube, KubeError


class LeaderCheck:
    """Reads the hubs' Leases: in all namespaces if it may, or else in the client's own."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._leading: Key | None = None
        """The Lease that last had a leader. To get it costs the server less than a search."""
        self.is_blind = False
        """It has found no Lease, so it can't tell."""

    async def problem(self) -> str | None:
        """Why status is not updated. None: a hub leads, or it can't tell. Raises `KubeError`.

        One leader is enough, because a hub that was uninstalled leaves its Lease behind.
        """
        with contextlib.suppress(KubeError):
            if self._leading and _is_led(await self._kube.get(LEASE, self._leading)):
                return None
        leases = await self._leases()
        self.is_blind = not leases
        self._leading = next((Key.of(each) for each in leases if _is_led(each)), None)
        if self._leading or self.is_blind:
            return None
        homes = " or ".join(sorted(Key.of(each).namespace for each in leases))
        return (
            "No hub is running, so status is not updated, and may be out of date. What is "
            f"installed keeps running. Check the Deployment helmspoke-hub in namespace {homes}."
        )

    async def _leases(self) -> list[Json]:
        for namespace in ("", self._kube.default_namespace):
            try:
                return await self._kube.list(LEASE, namespace, fields=f"metadata.name={HUB_LEASE}")
            except KubeError as error:
                if error.status != 403:
                    raise
        return []


def _is_led(lease: Json | None) -> bool:
    return has_leader(lease, datetime.now(UTC))
