"""What the rest of the agent asks of a source, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from helmspoke_core.api.sources import SourceSpec

SecretData = Mapping[str, bytes]


@dataclass(frozen=True, slots=True)
class Credentials:
    """The contents of a source's Secrets, under the roles of `secret_refs()`."""

    auth: SecretData = field(default_factory=dict, repr=False)
    cert: SecretData = field(default_factory=dict, repr=False)
    proxy: SecretData = field(default_factory=dict, repr=False)
    verify: SecretData = field(default_factory=dict, repr=False)


@dataclass(frozen=True, slots=True)
class Query:
    """One line of revisions: a source, or one chart and range of a `HelmRepository`."""

    name: str
    """How messages name the source, as in `GitRepository apps/platform`."""
    spec: SourceSpec
    credentials: Credentials = field(default_factory=Credentials)
    chart: str = ""
    version: str = "*"


@dataclass(frozen=True, slots=True)
class Chart:
    """A chart on disk, with its dependencies, that `helm install` takes as it is."""

    path: Path
    """A folder."""
    name: str
    version: str
    app_version: str
    digest: str
    """Over the files that Helm would load: equal content gives an equal digest."""
    dependencies: Mapping[str, str] = field(default_factory=dict)
    """The revision that was taken of each dependency for which the chart gives only a range."""
