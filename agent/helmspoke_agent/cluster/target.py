"""Access to the target cluster. A release reaches it only through its own account."""

import asyncio
import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from helmspoke_agent.cluster.discovery import Discovery
from helmspoke_agent.decryption.decrypter import Sops
from helmspoke_agent.helm import arguments
from helmspoke_agent.helm.program import Command, Helm
from helmspoke_agent.helm.shares import Shares, SlotPool, Turns
from helmspoke_agent.settings import AgentSettings
from helmspoke_core.accounts import Account, ServiceAccount
from helmspoke_core.api.base import Json, seconds
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.cel import Evaluator
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_helm.folding import LARGE
from helmspoke_helm.manifests import ObjectRef
from helmspoke_helm.storage.drivers import Drivers
from helmspoke_helm.storage.history import History, HistoryReader
from helmspoke_helm.storage.record import Place, Record, Storage

REQUESTS_AT_ONCE = 6
"""The limit for one ServiceAccount, and for one release.

It is half of the client's limit, so that one tenant can't block the requests of the others.
"""
_PLAN_REQUESTS_AT_ONCE = 3
"""The limit for all plans together. They use no account's share."""
_LARGE_OBJECTS_AT_ONCE = 2
"""The limit for all releases together. A CRD takes ten times its size while it is compared."""
_TERMINATING = re.compile(
    r"new content in namespace ([-a-z0-9]{1,63}) because it is being terminated"
)


@dataclass(frozen=True, slots=True)
class Cluster:
    """The cluster that the agent runs in. Its API server is reached only through `target`."""

    _kube: Kube
    discovery: Discovery
    helm: Helm
    drivers: Drivers
    settings: AgentSettings
    installation: str
    """The name of the hub installation that the agent is enrolled with."""
    cel: Evaluator = field(default_factory=Evaluator)
    """Evaluates the expressions of all releases."""
    sops: Sops = field(default_factory=Sops)
    """Decrypts the files of all releases."""
    memory: Path | None = None
    """A folder that is on no disk."""
    _shares: Shares = field(default_factory=lambda: Shares(REQUESTS_AT_ONCE))
    _large_objects: SlotPool = field(default_factory=lambda: SlotPool(_LARGE_OBJECTS_AT_ONCE))
    _large_objects_of_plans: SlotPool = field(default_factory=lambda: SlotPool(1))
    _plan_requests: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(_PLAN_REQUESTS_AT_ONCE)
    )

    def scratch(self, spec: ReleaseSpec) -> Path:
        """Where to make a temporary folder for a release's values or objects.

        Helm's home is in the cache, which must never hold what was decrypted.
        """
        return self.memory if spec.decryption and self.memory else self.helm.home

    def target(
        self, hub_key: Key, release: Key, account: Account, *, for_plan: bool = False
    ) -> "Target":
        """The cluster as one release uses it, with the rights of `account`."""
        kube = (
            self._kube.as_user(account.user) if isinstance(account, ServiceAccount) else self._kube
        )
        turns = Turns(REQUESTS_AT_ONCE, self._shares.of(account))
        kube = kube.rationed(self._plan_requests if for_plan else turns)
        return Target(self, hub_key, release, account, kube, for_plan)


@dataclass(frozen=True, slots=True)
class Target:
    """The target cluster as one release uses it: every request has that release's account."""

    cluster: Cluster
    hub_key: Key
    """The HelmRelease's namespace and name on the hub."""
    release: Key
    """The Helm release's namespace and name."""
    account: Account
    kube: Kube
    for_plan: bool = False
    """Its requests and its Helm commands give way to those of deployments."""

    @property
    def history_place(self) -> Place:
        """Where this agent keeps the release's history."""
        return Place(self.cluster.drivers.chosen, self.release.namespace)

    def storage(self, place: Place | None = None) -> Storage:
        return self.cluster.drivers.open(self.kube, (place or self.history_place).driver)

    async def history(
        self, place: Place | None = None, *, small: bool = False, not_before: str = ""
    ) -> History:
        """Helm's records of the release, newest first. See `Drivers.history`."""
        return await self.cluster.drivers.history(
            self.kube, place or self.history_place, self.release, small=small, not_before=not_before
        )

    def history_reader(self, place: Place | None = None) -> HistoryReader:
        return self.cluster.drivers.reader(
            self.kube, place or self.history_place, self.release.name
        )

    async def newest_record(self) -> Record | None:
        """Helm's newest record of the release. No other is read."""
        record = await self.history_reader().newest()
        return record if record and record.key == self.release else None

    async def get(self, ref: ObjectRef, *, metadata_only: bool = False) -> Json | None:
        """The live object, or None if it or its kind does not exist."""
        # No object has such a name, and in a URL it would lead to another path.
        if {ref.namespace, ref.name} & {".", ".."}:
            return None
        kind = await self.cluster.discovery.kind(ref.api_version, ref.kind)
        return await self.kube.get(kind, ref.key, metadata_only=metadata_only) if kind else None

    async def room_for(self, size: int) -> contextlib.AsyncExitStack:
        """Wait until an object of `size` bytes may be parsed. Close the result once it is dropped.

        Never ask for room while you have some.
        """
        if size < LARGE:
            return contextlib.AsyncExitStack()
        cluster = self.cluster
        pool = cluster._large_objects_of_plans if self.for_plan else cluster._large_objects
        return await pool.take(self.account)

    def command(
        self, verb: str, options: Sequence[str], timeout: str, stdin: bytes = b""
    ) -> Command:
        """A Helm command on this release, as its account."""
        argv = [*arguments.command(verb, self.release), *options]
        return Command(argv, self.account, seconds(timeout), stdin)


def no_such_namespace(name: str) -> Fault:
    return Fault(
        Reason.INSTALL_FAILED,
        f"Namespace {name} does not exist in the target cluster: create it, or set "
        "install.createNamespace: true",
    )


def forbidden(error: KubeError, redacted: str) -> Fault:
    """The fault for a status 403. The API server also gives it for causes that no right can fix."""
    if ending := _TERMINATING.search(str(error)):
        return Fault(
            Reason.INSTALL_FAILED,
            f"Namespace {ending[1]} is being deleted in the target cluster, so nothing can be "
            "created in it. Wait until it is gone, and then create it or set "
            "install.createNamespace: true. Or set another targetNamespace",
        )
    is_quota = "exceeded quota: " in str(error)
    remedy = "Raise that ResourceQuota" if is_quota else "Grant the account that right"
    return Fault(Reason.ACCESS_DENIED, f"{redacted}. {remedy} in the target cluster")
