"""The agent's settings. Each field is a flag and an environment variable."""

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from helmspoke_agent.helm.limits import HelmLimits
from helmspoke_agent.sources.limits import SourceLimits
from helmspoke_core.settings import ServiceSettings

if TYPE_CHECKING:
    from helmspoke_helm.values import ValuesLimits

DEFAULT_NAMESPACE = "helmspoke-agent"


@dataclass(frozen=True, kw_only=True)
class AgentSettings(ServiceSettings):
    """The options of `helmspoke agent`. Each field's docstring is the help text of its flag."""

    namespace: str = DEFAULT_NAMESPACE
    """Where the agent's identity, its assignments and its Lease are kept."""
    token: str = field(default="", repr=False)
    """A token from `helmspoke cluster token`. Each is used once; a new one enrols again."""
    token_file: Path | None = None
    """A file that holds the token. It is read again whenever the hub refuses the agent."""
    hub_address: str = ""
    """The hub's HOST:PORT for sessions. Unset: the one in the token."""
    enroll_address: str = ""
    """The hub's HOST:PORT for enrolment. Unset: the one in the token."""
    cache_dir: Path | None = None
    """A folder for fetched sources. Unset: a temporary one."""
    helm_storage_driver: str = ""
    """Where Helm keeps history: secret, configmap or sql. Unset: HELM_DRIVER, else secret."""
    helm_errors: Literal["full", "reason-only"] = "full"
    """With reason-only, Helm's own text stays in the agent's log, and `why --live` is refused."""
    plans: Literal["full", "paths", "off"] = "full"
    """What a plan may show. With paths, which reason-only implies, no value leaves the cluster."""
    allow_secret_export: bool = False
    """Let releases produce Secrets, which are then copied to the hub."""
    refuse_remote_schemas: bool = False
    """Fail a chart whose values.schema.json refers to a URL, and fetch nothing for it."""
    concurrency: int = 4
    """The Helm processes that may be busy at once."""
    max_waiting: int = 32
    """The Helm processes that may wait, or render for long, beside the busy ones."""
    memory_cgroup: Path | None = None
    """The folder of the cgroup that must have room for Helm to start. Unset: the agent's own."""
    grace_period: timedelta = timedelta(seconds=25)
    """How long running actions may go on after SIGTERM."""
    stale_lock_after: timedelta = timedelta(minutes=30)
    """The age at which a pending revision that someone else began is taken to be dead."""
    max_values_size: int = 5 * 2**20
    """Bytes in one values file, and characters in all its keys and values."""
    max_values_depth: int = 100
    """Maps and lists inside each other in one values file."""
    max_values_nodes: int = 500_000
    """Keys, scalars, maps and lists in one values file, with aliases expanded."""
    helm_limits: HelmLimits = field(default_factory=HelmLimits)
    source_limits: SourceLimits = field(default_factory=SourceLimits)

    @property
    def values_limits(self) -> "ValuesLimits":
        # Imported here and not at the top, so that `--help` stays quick.
        from helmspoke_helm.values import ValuesLimits

        return ValuesLimits(self.max_values_size, self.max_values_depth, self.max_values_nodes)
