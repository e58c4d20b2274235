"""The types in which the rest of the agent asks for a source, and gets a chart back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from helmspoke_core.api.sources import SourceSpec

SecretData = Mapping[str, bytes]


@dataclass(frozen=True, slots=True)
class Credentials:
    """The contents of a source's Secrets, under the role names of `secret_refs()`."""

    auth: SecretData = field(default_factory=dict, repr=False)
    cert: SecretData = field(default_factory=dict, repr=False)
    proxy: SecretData = field(default_factory=dict, repr=False)
    verify: SecretData = field(default_factory=dict, repr=False)


@dataclass(frozen=True, slots=True)
class Query:
    """What to poll and fetch: a source, or one chart and version range of a `HelmRepository`."""

    name: str
    """How messages name the source, as in `GitRepository apps/platform`."""
    spec: SourceSpec
    credentials: Credentials = field(default_factory=Credentials)
    chart: str = ""
    version: str = "*"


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
