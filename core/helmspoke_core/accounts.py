"""The account that a release acts as in its target cluster.

There is no default: code that wants the agent's own rights has to name `AgentAccount`.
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
    """What a release has when it may not use its cluster. The agent reads nothing for it.

    An agent that doesn't know this word impersonates it. No ServiceAccount can have such a name,
    so each of that agent's requests is refused.
    """

    on_wire: ClassVar[str] = "no-access"


Account = AgentAccount | ServiceAccount


def parse_account(on_wire: str) -> Account | NoAccount:
    """The account that `serviceAccount` names in an order. What can't be read names none."""
    if on_wire == AgentAccount.on_wire:
        return AgentAccount()
    match on_wire.split("/"):
        case [namespace, name] if namespace and name:
            return ServiceAccount(namespace, name)
    return NoAccount()
