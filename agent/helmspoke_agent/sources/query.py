"""The types in which the rest of the agent asks for a source, and gets a chart back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from helmspoke_core.accounts import AgentAccount
from helmspoke_core.api.sources import SourceSpec

SecretData = Mapping[str, bytes]


@dataclass(frozen=True, slots=True)
class Credentials:
    """The contents of a source's Secrets, under the role names of `secret_refs()`."""

    auth: SecretData = field(default_factory=dict, repr=False)
    cert: SecretData = field(default_factory=dict, repr=False)
    proxy: SecretData = field(default_factory=dict, repr=False)
    verify: SecretData = field(default_factory=dict, repr=False)


class WorkloadAccount(Protocol):
    """A ServiceAccount whose tokens a cloud accepts. `str` gives its name for a message."""

    @property
    def key(self) -> str:
        """Equal only for the same account, reached with the same rights."""

    async def annotations(self) -> Mapping[str, str]:
        """The account's annotations, which name its identity in each cloud."""

    async def token(self, audience: str) -> str:
        """A new Kubernetes token of the account, which only `audience` accepts."""


Identity = AgentAccount | WorkloadAccount
"""Whose identity in a cloud is used: that of the agent's Pod, or that of a ServiceAccount."""


@dataclass(frozen=True, slots=True)
class Query:
    """What to poll and fetch: a source, or one chart and version range of a `HelmRepository`."""

    name: str
    """How messages name the source, as in `GitRepository apps/platform`."""
    spec: SourceSpec
    credentials: Credentials = field(default_factory=Credentials)
    chart: str = ""
    version: str = "*"
    identity: Identity | None = None
    """For a source whose provider is a cloud. With None, no token is fetched."""
    signed_in_as: str = ""
    """If `credentials` hold a provider's token: whose it is, as messages say it."""

    @property
    def identity_key(self) -> str:
        """Queries share a poll, a token or a cached artifact only if this is equal."""
        if self.identity is None:
            return ""
        return "agent" if isinstance(self.identity, AgentAccount) else self.identity.key


@dataclass(frozen=True, slots=True)
class Chart:
    """A chart on disk, complete with its dependencies and ready for `helm install`."""

    path: Path
    """The chart's folder."""
    name: str
    version: str
    app_version: str
    digest: str
    """A digest of the files that Helm would load. Equal content gives an equal digest."""
    dependencies: Mapping[str, str] = field(default_factory=dict)
    """The source revision that was chosen for each dependency that has only a version range."""
