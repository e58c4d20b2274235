"""Reads a chart's `Chart.yaml` and `Chart.lock`. All of it blocks."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from helmspoke_agent.sources.disk.artifact import Artifact
from helmspoke_agent.sources.errors import invalid, printable
from helmspoke_agent.sources.threads import raise_if_cancelled
from helmspoke_core.digests import digest
from helmspoke_core.faults import Fault
from helmspoke_helm.values import ValuesLimits, parse_values
from helmspoke_helm.values.scalars import as_key
from helmspoke_helm.versions import highest


@dataclass(frozen=True, slots=True)
class ChartDependency:
    """One entry of a chart's `dependencies`. `version` may be a range."""

    name: str
    version: str
    repository: str
    alias: str = ""

    @property
    def is_local(self) -> bool:
        return self.repository.startswith("file://")

    @property
    def key(self) -> str:
        """Its name in the status.

        The repository may contain a login, so it is given as a digest.
        """
        return f"{self.name[:100]}-{digest([self.repository, self.version])[:8]}"

    def highest_of(self, versions: list[str]) -> str | None:
        try:
            return highest(versions, self.version)
        except Fault as fault:
            raise invalid(
                f"dependency {printable(self.name)}: {printable(fault.message)}"
            ) from None


@dataclass(frozen=True, slots=True)
class ChartMetadata:
    """The fields of `Chart.yaml` that the agent uses."""

    name: str
    version: str
    app_version: str
    dependencies: tuple[ChartDependency, ...]
    is_library: bool


def parse_yaml(
    content: bytes, where: str, limits: ValuesLimits, *, first_only: bool = False
) -> dict[str, Any]:
    """Parse a chart's file in Helm's dialect of YAML. A mistake is an `ArtifactFailed` fault."""
    try:
        return parse_values(content, where, limits=limits, first_only=first_only)
    except Fault as fault:
        raise invalid(fault.message) from None


def read_metadata(artifact: Artifact, folder: Path) -> ChartMetadata:
    chart = _document(artifact, folder, "Chart.yaml") or {}
    name, version = _text(chart.get("name")), _text(chart.get("version"))
    if not (name and version):
        raise invalid("a chart needs a Chart.yaml with a name and a version")
    dependencies = _dependencies(chart | (_document(artifact, folder, "requirements.yaml") or {}))
    is_library = chart.get("type") == "library"
    return ChartMetadata(name, version, _text(chart.get("appversion")), dependencies, is_library)


def locked_versions(
    artifact: Artifact, folder: Path, wanted: list[ChartDependency]
) -> list[ChartDependency]:
    """The dependencies, with the versions from the chart's lock file if it has one."""
    lock = _document(artifact, folder, "Chart.lock")
    lock = lock or _document(artifact, folder, "requirements.lock")
    if not lock:
        return wanted
    locked = defaultdict(list)
    for entry in _dependencies(lock):
        locked[entry.name].append(entry)
    return [each if each.is_local else _as_locked(each, locked[each.name]) for each in wanted]


def _as_locked(wanted: ChartDependency, locked: list[ChartDependency]) -> ChartDependency:
    """For a repository's name, such as `@stable`, the lock also has the URL."""
    raise_if_cancelled()
    is_named = wanted.repository.startswith(("@", "alias:"))
    entries = {e.version: e for e in locked if is_named or e.repository == wanted.repository}
    # Helm locks the range itself if it doesn't know the repository.
    version = wanted.version if wanted.version in entries else wanted.highest_of(list(entries))
    if version is None:
        raise invalid(
            f"Chart.lock has no {printable(f'{wanted.name} {wanted.version}')} from the repository "
            "that Chart.yaml names: run helm dependency update, and commit the result"
        )
    return replace(wanted, version=version, repository=entries[version].repository)


def _document(artifact: Artifact, folder: Path, name: str) -> dict[str, Any] | None:
    if (content := artifact.read_if_present(name, folder)) is None:
        return None
    return _fields(parse_yaml(content, name, ValuesLimits(), first_only=True))


def _fields(entries: dict[str, Any]) -> dict[str, Any]:
    """A map with its keys in lower case, because Helm ignores the case of a field's name."""
    return {key.lower(): entries[key] for key in sorted(entries)}


def _dependencies(document: dict[str, Any]) -> tuple[ChartDependency, ...]:
    entries = document.get("dependencies") or []
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise invalid("a chart's dependencies must be a list of entries, each with a name")
    return tuple(
        ChartDependency(
            _text(entry.get("name")),
            _text(entry.get("version")),
            _text(entry.get("repository")).rstrip("/"),
            _text(entry.get("alias")),
        )
        for entry in map(_fields, entries)
    )


def _text(value: object) -> str:
    """A field as text. Like Helm, this accepts a number and reformats it: 1.10 becomes 1.1."""
    if isinstance(value, bool | float):
        return as_key(value)
    return str(value) if isinstance(value, str | int) else ""
