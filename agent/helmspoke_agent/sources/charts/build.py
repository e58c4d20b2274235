"""Builds the chart that Helm is given, from a source's chart, dependencies and `valuesFiles`."""

import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from yarl import URL

from helmspoke_agent.sources.charts.folder import ChartSource, ChartWriter, ValuesFiles
from helmspoke_agent.sources.charts.metadata import ChartDependency, locked_versions, read_metadata
from helmspoke_agent.sources.charts.vendored import libraries_above, missing
from helmspoke_agent.sources.disk.artifact import Artifact, ArtifactWriter, display_path
from helmspoke_agent.sources.disk.cache import EntryNotes
from helmspoke_agent.sources.errors import invalid, prefix_faults, printable, unavailable
from helmspoke_agent.sources.network.credentials import for_other_host
from helmspoke_agent.sources.network.urls import parse_url, same_origin
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.threads import in_thread
from helmspoke_core.api.sources import BucketSpec, GitRepositorySpec, HelmRepositorySpec
from helmspoke_core.faults import Missing


class Repositories(NamedTuple):
    """The functions through which a `ChartBuilder` reads the repositories of dependencies."""

    newest: Callable[[Query], Awaitable[str]]
    open: Callable[[Query, str], AbstractAsyncContextManager[Artifact]]


class ChartBuilder:
    """Builds one chart in the folder `into`, and fetches the dependencies that it lacks."""

    def __init__(
        self,
        query: Query,
        into: Path,
        scratch: Path,
        artifact: Artifact,
        repositories: Repositories,
        pins: Mapping[str, str],
    ) -> None:
        """`pins` gives revisions to use for dependencies, instead of the newest in range."""
        self._query = query
        self._artifact = artifact
        self._repositories = repositories
        self._pins = pins
        self._chosen: dict[str, str] = {}
        self._built = Artifact(into, artifact.limits)
        self._writer = ChartWriter(ArtifactWriter(into, artifact.limits), scratch)

    async def build(self, path: str, values_files: ValuesFiles) -> EntryNotes:
        """Write the chart, and return the fields of `Chart`."""
        has_paths = isinstance(self._query.spec, GitRepositorySpec | BucketSpec)
        chart = await in_thread(self._find, path if has_paths else None)
        await self._add(chart, under="", level=0)
        await in_thread(
            self._writer.replace_values,
            self._artifact if has_paths else chart.artifact,
            self._artifact.root if has_paths else chart.folder,
            values_files,
        )
        metadata = await in_thread(read_metadata, self._built, self._built.root)
        return {
            "name": metadata.name,
            "version": metadata.version,
            "app_version": metadata.app_version,
            "dependencies": json.dumps(self._chosen),
            "digest": await in_thread(self._writer.finish),
        }

    def _find(self, path: str | None) -> ChartSource:
        if path is None:
            return self._writer.find_only(self._artifact, self._artifact.packaged)
        return self._find_at(self._artifact, path, self._artifact.root)

    def _find_at(self, artifact: Artifact, path: str, start: Path) -> ChartSource:
        try:
            place = artifact.locate(path, start)
        except Missing as fault:
            raise unavailable(f"there is no such chart: {fault.message}") from None
        return self._writer.find(artifact, place, packaged=False)

    async def _add(self, chart: ChartSource, under: str, level: int) -> None:
        subcharts = await in_thread(self._writer.add, chart, under, level)
        if chart.packaged:
            return
        await self._add_dependencies(chart, under, level, libraries=())
        for folder, subchart in sorted(subcharts.items()):
            inside = folder.removeprefix(under)
            with prefix_faults(display_path(inside.rstrip("/"))):
                libraries = await in_thread(libraries_above, self._built, folder)
                depth = level + inside.count("/") // 2
                await self._add_dependencies(subchart, folder, depth, libraries)

    async def _add_dependencies(
        self, chart: ChartSource, under: str, level: int, libraries: Collection[str]
    ) -> None:
        """Fetch what the chart at `under` lacks. It can use `libraries` without having them."""
        added: set[tuple[str, str]] = set()
        for dependency in await in_thread(self._missing, chart, under, libraries):
            with prefix_faults(f"dependency {printable(dependency.name)}"):
                async with self._open(chart, dependency) as subchart:
                    found = await in_thread(read_metadata, subchart.artifact, subchart.folder)
                    if found.name != dependency.name or not dependency.highest_of([found.version]):
                        raise invalid(
                            f"found {printable(f'{found.name} {found.version}')}, where Chart.yaml "
                            f"asks for {printable(f'{dependency.name} {dependency.version}')}"
                        )
                    if (found.name, found.version) not in added:
                        added.add((found.name, found.version))
                        name = re.sub(r"^[._]|[^\w.+-]", "-", f"{found.name}-{found.version}")
                        folder = self._writer.free_name(f"{under}charts/{name}")
                        await self._add(subchart, folder, level + 1)

    def _missing(
        self, chart: ChartSource, under: str, libraries: Collection[str]
    ) -> list[ChartDependency]:
        absent = [each for each in missing(self._built, under) if each.name not in libraries]
        return locked_versions(chart.artifact, chart.folder, absent) if absent else []

    @asynccontextmanager
    async def _open(
        self, parent: ChartSource, wanted: ChartDependency
    ) -> AsyncIterator[ChartSource]:
        if wanted.is_local:
            path = wanted.repository.removeprefix("file://")
            if path.startswith("/"):
                raise invalid("its file:// path leaves the artifact: make it relative")
            yield await in_thread(self._find_at, parent.artifact, path, parent.folder)
        else:
            query = _dependency_query(self._query, wanted)
            revision = self._pins.get(wanted.key) or await self._repositories.newest(query)
            if revision.partition("@")[0] != wanted.version:
                self._chosen[wanted.key] = revision
            async with self._repositories.open(query, revision) as artifact:
                yield await in_thread(self._writer.find_only, artifact, packaged=True)


def _dependency_query(parent: Query, wanted: ChartDependency) -> Query:
    """The query for a dependency. The source's credentials go only to the source's own server."""
    if "://" not in wanted.repository:
        raise invalid("it is not in charts/, and its repository is not a URL: give one")
    url = parse_url(wanted.repository, "http", "https", "oci")
    source_server = _server(parent)
    insecure = url.scheme == "oci" and (source_server.scheme, source_server.host) == (
        "http",
        url.host,
    )
    spec = HelmRepositorySpec(url=str(url), insecure=insecure, timeout=parent.spec.timeout)
    if same_origin(_server(replace(parent, spec=spec)), source_server):
        credentials = replace(parent.credentials, verify={})
    else:
        credentials = for_other_host(parent.credentials)
    return Query(parent.name, spec, credentials, wanted.name, wanted.version or "*")


def _server(query: Query) -> URL:
    spec = query.spec
    address = f"oci://{spec.endpoint}" if isinstance(spec, BucketSpec) else spec.url
    scheme = "http" if getattr(spec, "insecure", False) else "https"
    return URL(re.sub("^oci:", f"{scheme}:", address))
