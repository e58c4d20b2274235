"""The account that a release acts as in its target cluster.

There is no default: code that wants the agent's own rights has to name `AgentAccount`. Each class
has `on_wire`, which is how the hub names that account to an agent.
"""

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True, slots=True)
class AgentAccount:
    """The agent's own account, which is usually cluster-admin."""

    on_wire: ClassVar[str] = ""


@dataclass(frozen=True, slots=True)
class ServiceAccount:
    """An account in the target cluster, which the agent impersonates."""

    namespace: str
    name: str

    @property
    def on_wire(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def user(self) -> str:
        return f"system:serviceaccount:{self.namespace}:{self.name}"


@dataclass(frozen=True, slots=True)
class NoAccount:
    """The lack of an account, for a release that may not use its cluster.

    The agent reads nothing for such a release. An older agent doesn't know the word `no-access`,
    and tries to impersonate it. No ServiceAccount can have such a name, so the API server refuses
    all of that agent's requests for the release.
    """

    on_wire: ClassVar[str] = "no-access"


Account = AgentAccount | ServiceAccount


def parse_account(on_wire: str) -> Account | NoAccount:
    """The account that `serviceAccount` in an order names. Invalid text gives `NoAccount`."""
    if on_wire == AgentAccount.on_wire:
        return AgentAccount()
    match on_wire.split("/"):
        case [namespace, name] if namespace and name:
            return ServiceAccount(namespace, name)
    return NoAccount()
