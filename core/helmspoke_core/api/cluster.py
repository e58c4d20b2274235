"""TargetCluster: a cluster that runs an agent, and who may deploy to it."""

from typing import Annotated

from pydantic import Field

from helmspoke_core.api.base import DNS_LABEL, Model, OpenModel, Timestamp
from helmspoke_core.api.status import Condition


class Access(Model):
    """A hub namespace whose releases may target the cluster."""

    namespace: Annotated[str, Field(max_length=63, pattern=rf"^(\*|{DNS_LABEL})$")]
    """A namespace, or `*` for all namespaces that no other entry names."""
    service_account: (
        Annotated[str, Field(max_length=317, pattern=rf"^{DNS_LABEL}/{DNS_LABEL}(\.{DNS_LABEL})*$")]
        | None
    ) = None
    """An account in the target cluster, as `namespace/name`, that those releases must act as."""

    def allows_account(self, name: str | None) -> bool:
        """Whether a release may have this `serviceAccountName`."""
        forced = self.service_account
        return not forced or not name or name == forced.partition("/")[2]


class ClusterSpec(Model):
    """A cluster that runs an agent."""

    access: tuple[Access, ...]
    """The hub namespaces that may deploy here."""
    vars: dict[str, str] = Field(default_factory=dict)
    """Strings for the templates of sets, as `${cluster.vars.KEY}`."""
    suspend: bool = False
    """Change nothing on this cluster. Deletions wait."""
    cordoned: bool = False
    """No set selects this cluster. `helmspoke cluster drain` and `detach` set it."""

    def access_for(self, namespace: str) -> Access | None:
        """The first entry of `access` that names a namespace, or else the first for `*`."""
        entries = {entry.namespace: entry for entry in reversed(self.access)}
        return entries.get(namespace) or entries.get("*")


class AgentStatus(OpenModel):
    """The agent of one hub installation."""

    installation: str
    """The hub's `--name`."""
    connected: bool
    """Whether the hub has heard from it within `--offline-after`, by default 30 seconds."""
    last_seen: Timestamp | None = None
    """When it connected or, if it is offline, when the hub last heard from it."""
    version: str | None = None
    """The agent's version."""
    capabilities: tuple[str, ...] | None = None
    """What it can do beyond version 0.1."""
    helm_version: str | None = None
    """The version of the agent's Helm."""
    kubernetes_version: str | None = None
    """The cluster's version."""
    ca: str | None = None
    """The CA that signed the certificate that it last connected with."""
    orphaned: tuple[str, ...] | None = None
    """Releases that it runs and that the hub doesn't have: the first 50."""
    orphaned_count: int | None = None
    """How many such releases there are in all."""


class ClusterStatus(OpenModel):
    """The observed state of a cluster."""

    observed_generation: int = -1
    """The generation that the conditions describe."""
    conditions: tuple[Condition, ...] = ()
    """`Connected` is true if the agent of every installation that has enrolled one is connected."""
    agents: tuple[AgentStatus, ...] = ()
    """One entry for each hub installation."""
