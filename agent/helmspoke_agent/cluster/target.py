"""The target cluster as one release may see it: through that release's account."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from helmspoke_agent.cluster.discovery import Discovery
from helmspoke_agent.helm import arguments
from helmspoke_agent.helm.program import Command, Helm
from helmspoke_agent.helm.shares import Shares
from helmspoke_agent.settings import AgentSettings
from helmspoke_core.accounts import Account, ServiceAccount
from helmspoke_core.api.base import Json, seconds
from helmspoke_core.api.kinds import Key
from helmspoke_core.kube.client import Kube
from helmspoke_helm.manifests import ObjectRef
from helmspoke_helm.storage.drivers import Drivers
from helmspoke_helm.storage.record import Place, Record, Storage

_REQUESTS_AT_ONCE = 6
"""For one ServiceAccount, or one release of the agent's own account: half of the client's."""


@dataclass(frozen=True, slots=True)
class Cluster:
    """What all releases share. The only way to its API server is `target`, with an account."""

    _kube: Kube
    discovery: Discovery
    helm: Helm
    drivers: Drivers
    settings: AgentSettings
    installation: str
    _shares: Shares = field(default_factory=lambda: Shares(_REQUESTS_AT_ONCE))

    def target(self, hub_key: Key, release: Key, account: Account) -> "Target":
        if isinstance(account, ServiceAccount):
            kube = self._kube.as_user(account.user).rationed(self._shares.of(account))
        else:
            kube = self._kube.rationed(asyncio.Semaphore(_REQUESTS_AT_ONCE))
        return Target(self, hub_key, release, account, kube)


@dataclass(frozen=True, slots=True)
class Target:
    """One release's place in the cluster, and its rights there."""

    cluster: Cluster
    hub_key: Key
    release: Key
    """The Helm release's namespace and name."""
    account: Account
    kube: Kube

    @property
    def history_place(self) -> Place:
        """Where this agent keeps the release's history."""
        return Place(self.cluster.drivers.chosen, self.release.namespace)

    def storage(self, place: Place | None = None) -> Storage:
        return self.cluster.drivers.open(self.kube, (place or self.history_place).driver)

    async def history(self, place: Place | None = None, *, whole: bool = False) -> list[Record]:
        drivers = self.cluster.drivers
        return await drivers.history(
            self.kube, place or self.history_place, self.release, whole=whole
        )

    async def get(self, ref: ObjectRef) -> Json | None:
        if {ref.namespace, ref.name} & {".", ".."}:  # No object has such a name, but a path does.
            return None
        kind = await self.cluster.discovery.kind(ref.api_version, ref.kind)
        return await self.kube.get(kind, ref.key) if kind else None

    def command(
        self, verb: str, options: Sequence[str], timeout: str, stdin: bytes = b""
    ) -> Command:
        """A Helm command on this release, as its account."""
        argv = [*arguments.command(verb, self.release), *options]
        return Command(argv, self.account, seconds(timeout), stdin)
