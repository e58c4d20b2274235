"""The paths in a sandbox's folder, and the names of an installation's parts."""

from dataclasses import dataclass
from pathlib import Path

MANAGEMENT = "hub"
"""The name of the management cluster."""


@dataclass(frozen=True, slots=True)
class Layout:
    """The paths of the files and folders of the sandbox in `directory`."""

    directory: Path

    @property
    def description(self) -> Path:
        return self.directory / "sandbox.json"

    @property
    def bin(self) -> Path:
        return self.directory / "bin"

    @property
    def logs(self) -> Path:
        return self.directory / "logs"

    @property
    def git(self) -> Path:
        return self.directory / "git"

    @property
    def files(self) -> Path:
        return self.directory / "files"

    @property
    def state(self) -> Path:
        """The sandbox's private files: keys, etcd's data, caches and the process table."""
        return self.directory / "state"

    @property
    def kubeconfigs(self) -> Path:
        return self.directory / "kubeconfigs"

    def kubeconfig(self, cluster: str) -> Path:
        return self.kubeconfigs / cluster

    def private(self, service: str) -> Path:
        return self.state / "services" / service


@dataclass(frozen=True, slots=True)
class Installation:
    """The names of one hub and its agents.

    For example, the installation `blue` has the services `blue-hub` and `blue-agent-east`.
    """

    name: str = "helmspoke"
    management: str = MANAGEMENT

    @property
    def hub_namespace(self) -> str:
        return f"{self.name}-system"

    @property
    def agent_namespace(self) -> str:
        return f"{self.name}-agent"

    @property
    def hub(self) -> str:
        return self._service("hub")

    def agent(self, cluster: str) -> str:
        return self._service(f"agent-{cluster}")

    def _service(self, role: str) -> str:
        return role if self.name == DEFAULT.name else f"{self.name}-{role}"


DEFAULT = Installation()
