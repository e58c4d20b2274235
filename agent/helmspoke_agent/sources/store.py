"""The one door to sources: what is newest, and the files or the chart of a revision.

Every cache key covers the source and all its credentials, verification keys included. So an entry
is served only to callers who would have fetched, and verified, just the same.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self, assert_never

from helmspoke_agent.sources.charts.build import ChartBuilder, Repositories
from helmspoke_agent.sources.charts.folder import ValuesFiles
from helmspoke_agent.sources.disk.artifact import Artifact, ArtifactWriter
from helmspoke_agent.sources.disk.cache import Cache, Notes
from helmspoke_agent.sources.errors import about, printable, unavailable
from helmspoke_agent.sources.git.repository import GitRepository
from helmspoke_agent.sources.helm_repository.repository import HelmRepository
from helmspoke_agent.sources.limits import SourceLimits
from helmspoke_agent.sources.network import credentials as access
from helmspoke_agent.sources.network import http as web
from helmspoke_agent.sources.oci.repository import OCIHelmRepository, OCIRepository
from helmspoke_agent.sources.query import Chart, Credentials, Query
from helmspoke_agent.sources.remote import Context, Remote, deadline
from helmspoke_agent.sources.threads import load
from helmspoke_core.api.sources import (
    BucketSpec,
    GitRepositorySpec,
    HelmRepositorySpec,
    OCIRepositorySpec,
)
from helmspoke_core.faults import Fault, UserError
from helmspoke_helm.values import ValuesLimits

_DOCUMENT_SECONDS = 15
_LIMITS = SourceLimits()
_VALUES_LIMITS = ValuesLimits()


@dataclass(frozen=True, slots=True)
class Files:
    """The files of one revision."""

    _artifact: Artifact
    _subject: str

    def read(self, path: str) -> bytes:
        """A file's bytes. It raises `Missing` only if the file is known not to exist."""
        with _reported(self._subject):
            return self._artifact.read(path)


class Sources:
    def __init__(
        self,
        cache_dir: Path,
        limits: SourceLimits = _LIMITS,
        values_limits: ValuesLimits = _VALUES_LIMITS,
    ) -> None:
        """`values_limits` are for a chart's `valuesFiles`."""
        self._values_limits = values_limits
        self._folder = cache_dir
        self._limits = limits
        self._cache = Cache(cache_dir, limits.source_cache_size)

    async def __aenter__(self) -> Self:
        try:
            await self._cache.start()
        except OSError as error:
            raise UserError(
                f"the source cache in {self._folder} can't be used: {error.strerror}. "
                "Give the agent a folder that it may write to."
            ) from None
        self._context = Context(self._limits, self._cache, web.new_session())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._context.flights.close()
        await self._cache.close()
        await self._context.session.close()

    async def newest(self, query: Query) -> str:
        """The revision that the query selects now. No content is fetched."""
        with _reported(query.name):
            return await self._cache.making_room(lambda: self._newest(query))

    async def document(self, address: str, most: int) -> bytes:
        """What an HTTP server has at an address, which is asked with no source's credentials."""
        url = access.parse_url(address, "http", "https")
        client = web.Web(self._context.session, Credentials(), _DOCUMENT_SECONDS)
        login = access.login({}, url)
        headers = {"Authorization": f"Basic {login.basic}"} if login else {}
        try:
            async with asyncio.timeout(_DOCUMENT_SECONDS), client.request(url, headers) as response:
                if response.status != 200:
                    raise web.refused(response)
                return await web.read(response, most)
        except TimeoutError:
            raise unavailable(f"it did not answer within {_DOCUMENT_SECONDS} s") from None

    @asynccontextmanager
    async def files(self, query: Query, revision: str) -> AsyncIterator[Files]:
        async with AsyncExitStack() as stack:
            with _reported(query.name):
                artifact = await stack.enter_async_context(self._artifact(query, revision))
            yield Files(artifact, f"{query.name} at {printable(revision)}")

    @asynccontextmanager
    async def chart(
        self,
        query: Query,
        revision: str,
        *,
        path: str = "",
        values_files: Sequence[str] = (),
        ignore_missing_values_files: bool = False,
        dependencies: Mapping[str, str] | None = None,
    ) -> AsyncIterator[Chart]:
        """A chart, whose folder is shared: leave it as it is. `path` is for Git and buckets."""
        defaults = ValuesFiles(
            tuple(values_files), ignore_missing_values_files, self._values_limits
        )

        pins = dict(dependencies or {})

        async def build(into: Path) -> Notes:
            async with (
                self._artifact(query, revision) as artifact,
                self._cache.scratch() as scratch,
            ):
                repositories = Repositories(self._newest, self._artifact)
                builder = ChartBuilder(query, into, scratch, artifact, repositories, pins)
                return await builder.build(path, defaults)

        recipe = (query.chart, revision, path, defaults.paths, defaults.ignore_missing)
        key = self._context.key(query, "chart", recipe, *([pins] if pins else []))
        async with AsyncExitStack() as stack:
            with _reported(query.name):
                entry = await stack.enter_async_context(self._cache.open(key, build))
            notes = dict(entry.notes)
            chosen = json.loads(notes.pop("dependencies", "{}"))
            yield Chart(entry.content, **notes, dependencies=chosen)

    async def _newest(self, query: Query) -> str:
        remote = await self._remote(query)
        async with deadline(query):
            return await remote.newest()

    @asynccontextmanager
    async def _artifact(self, query: Query, revision: str) -> AsyncIterator[Artifact]:
        async def fetch(into: Path) -> Notes:
            remote = await self._remote(query)
            async with deadline(query):
                layout = await remote.fetch(revision, ArtifactWriter(into, self._limits))
            return {"form": "package" if layout.packaged else "files", "prefix": layout.prefix}

        key = self._context.key(query, "artifact", query.chart, revision)
        async with self._cache.open(key, fetch) as entry:
            packaged = entry.notes["form"] == "package"
            yield Artifact(entry.content, self._limits, entry.notes["prefix"], packaged)

    async def _remote(self, query: Query) -> Remote:
        match spec := query.spec:
            case GitRepositorySpec():
                return GitRepository(spec, query, self._context)
            case OCIRepositorySpec():
                return OCIRepository(spec, query, self._context)
            case HelmRepositorySpec() if spec.type == "oci" or spec.url.startswith("oci://"):
                return OCIHelmRepository(spec, query, self._context)
            case HelmRepositorySpec():
                return HelmRepository(spec, query, self._context)
            case BucketSpec():
                await load("minio")
                from helmspoke_agent.sources.bucket import Bucket

                return Bucket(spec, query, self._context)
            case _:
                assert_never(spec)


@contextmanager
def _reported(subject: str) -> Iterator[None]:
    """Whatever can go wrong with a source, as a fault that names it."""
    with about(subject):
        try:
            yield
        except Fault:
            raise
        except UserError as error:
            raise unavailable(str(error)) from None
        except OSError as error:
            raise unavailable(f"the agent's disk or system failed: {error.strerror}") from None
