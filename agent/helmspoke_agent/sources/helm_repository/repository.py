"""The source kind `HelmRepository`, over HTTP. Its index lists each chart version's archive."""

import difflib
import json
import os
import sys
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from yarl import URL

from helmspoke_agent.sources.disk import archives
from helmspoke_agent.sources.disk.artifact import ArtifactWriter
from helmspoke_agent.sources.disk.cache import EntryNotes
from helmspoke_agent.sources.errors import invalid, printable, short_list, unavailable
from helmspoke_agent.sources.helm_repository import split_index
from helmspoke_agent.sources.limits import SourceLimits
from helmspoke_agent.sources.network import http
from helmspoke_agent.sources.network.credentials import for_other_host, read_login
from helmspoke_agent.sources.network.urls import display_url, parse_url, same_origin
from helmspoke_agent.sources.oci.repository import OCIHelmRepository
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.remote import (
    DIGEST,
    ArtifactLayout,
    RemoteContext,
    deadline,
    highest_in_range,
    split_revision,
)
from helmspoke_agent.sources.threads import in_thread
from helmspoke_core import process
from helmspoke_core.api.sources import HelmRepositorySpec
from helmspoke_core.faults import Fault

_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


@dataclass(frozen=True, slots=True)
class _Index:
    """The last index that a repository served: its cache key, and headers to revalidate it."""

    key: str
    conditions: dict[str, str]


@dataclass(frozen=True, slots=True)
class _Version:
    version: str
    digest: str
    url: str


class HelmRepository:
    """The `Remote` for one chart of a Helm repository. A revision is `<version>@<digest>`.

    If the index gives no digest, the revision is only the version.
    """

    def __init__(self, spec: HelmRepositorySpec, query: Query, context: RemoteContext) -> None:
        if query.credentials.verify:
            raise unavailable("only charts in an OCI registry can be verified: remove verify")
        self._spec = spec
        self._query = query
        self._context = context
        url = parse_url(spec.url, "http", "https")
        self._login = read_login(query.credentials.auth, url)
        self._url = url.with_user(None).with_path(
            f"{url.raw_path.rstrip('/')}/index.yaml", encoded=True, keep_query=True
        )
        self._key = context.key(query, "index")

    async def newest(self) -> str:
        versions = await self._poll()
        names = [version.version for version in versions]
        chosen = await highest_in_range(names, self._query.version or "*")
        if chosen is None:
            raise self._no_version(f"in the range {self._query.version}", versions)
        digest = versions[names.index(chosen)].digest
        return f"{chosen}@{digest}" if digest else chosen

    async def fetch(self, revision: str, writer: ArtifactWriter) -> ArtifactLayout:
        version = await self._find(revision)
        if version.url.startswith("oci://"):
            return await self._fetch_from_registry(version, writer)
        # If the index gives a digest, the archive is verified, so plain HTTP is safe.
        url = http.resolve_link(self._url, version.url, allow_plain=bool(version.digest))
        if not url.query and not URL(version.url).absolute:
            url = url.with_query(self._url.query)
        async with self._context.cache.scratch() as scratch:
            async with self._get(url, {}) as response:
                if response.status != 200:
                    self._context.hints.pop(self._key, None)
                    raise http.status_fault(response, self._withheld(url))
                digest = await http.save_body(
                    response, scratch / "chart", writer.limits, "max_artifact_size"
                )
            if version.digest and digest != version.digest:
                raise invalid(
                    f"{display_url(url)} does not match the digest {version.digest} that the "
                    "index gives: rebuild the index"
                )
            await in_thread(archives.unpack, scratch / "chart", writer)
        return ArtifactLayout(packaged=True)

    async def _fetch_from_registry(
        self, version: _Version, writer: ArtifactWriter
    ) -> ArtifactLayout:
        """Fetch a chart that the index lists as `oci://host/path/chart:tag`.

        The digest in the index is then that of the chart's archive.
        """
        url = parse_url(version.url, "oci")
        chart, _, tag = url.name.partition(":")
        spec = HelmRepositorySpec(
            url=str(url.parent),
            timeout=self._spec.timeout,
            insecure=(self._url.scheme, self._url.host) == ("http", url.host),
        )
        credentials = self._query.credentials
        if not self._spec.pass_credentials:
            credentials = for_other_host(credentials)
        query = Query(self._query.name, spec, credentials, chart)
        registry = OCIHelmRepository(spec, query, self._context)
        return await registry.fetch(tag or version.version, writer, expected=version.digest)

    async def _find(self, revision: str) -> _Version:
        name, digest = split_revision(revision)

        def find(versions: list[_Version]) -> _Version | None:
            fitting = (v for v in versions if name in ("", v.version) and digest in ("", v.digest))
            return next(fitting, None)

        # The content of a digest never changes, so the index from the last poll is good enough.
        if digest and (known := self._cached_index()):
            with suppress(Fault):
                if found := find(await self._versions(known)):
                    return found
        versions = await self._poll()
        if found := find(versions):
            return found
        if any(version.version == name for version in versions):
            raise unavailable(
                f"{printable(revision)} is gone: that version was published again, with another "
                "digest"
            )
        raise self._no_version(revision, versions)

    async def _poll(self) -> list[_Version]:
        """Fetch the index and return the chart's versions. Concurrent polls share one request."""
        with self._context.cache.protect(self._key):
            index = await self._context.flights.share(self._key, self._download_index)
            return await self._versions(index)

    async def _versions(self, index: _Index) -> list[_Version]:
        async def gone(_: Path) -> EntryNotes:
            raise unavailable("its index was removed from the agent's cache while in use")

        async with self._context.cache.open(index.key, gone) as entry:
            return await in_thread(_read, entry.content, self._query.chart, self._context.limits)

    def _cached_index(self) -> _Index | None:
        known: _Index | None = self._context.hints.get(self._key)
        return known if known and self._context.cache.has(known.key) else None

    async def _download_index(self) -> _Index:
        cache, limits = self._context.cache, self._context.limits
        known = self._cached_index()
        headers = {"Accept-Encoding": "gzip", **(known.conditions if known else {})}
        async with deadline(self._query), cache.scratch() as scratch:
            async with self._get(self._url, headers) as response:
                if response.status == 304 and known:
                    return known
                if response.status != 200:
                    raise http.status_fault(response)
                digest = await http.save_body(response, scratch / "index", limits, "max_index_size")
            index = _Index(
                f"{self._key}.{digest.removeprefix('sha256:')}", _conditional_headers(response)
            )
            async with cache.open(index.key, lambda into: self._split(scratch / "index", into)):
                self._context.remember(self._key, index)
        return index

    async def _split(self, index: Path, into: Path) -> EntryNotes:
        max_charts = str(self._context.limits.max_artifact_files)
        finished = await process.run(
            [sys.executable, "-P", "-m", split_index.__name__, index, into, max_charts],
            timeout=None,
            env={"PYTHONPATH": os.environ.get("PYTHONPATH", "")},
        )
        if finished.code:
            raise invalid(
                f"{display_url(self._url)} is not a usable Helm repository index: "
                f"{printable(finished.stderr)}"
            )
        return {}

    def _get(self, url: URL, headers: dict[str, str]) -> AbstractAsyncContextManager[http.Response]:
        client = self._context.http_client(self._query)
        if not self._is_trusted(url):
            return client.for_other_host().request(url, headers)
        if self._login:
            headers = {**headers, "Authorization": f"Basic {self._login.basic}"}
        return client.request(url, headers)

    def _is_trusted(self, url: URL) -> bool:
        as_secure = url.scheme in ("https", self._url.scheme)
        return same_origin(url, self._url) or (self._spec.pass_credentials and as_secure)

    def _withheld(self, url: URL) -> str:
        """An explanation for an error message, if the credentials were not sent to `url`."""
        withheld = self._login and not self._is_trusted(url)
        why = "another host gets credentials only with passCredentials, and never less securely"
        return why if withheld else ""

    def _no_version(self, wanted: str, versions: list[_Version]) -> Fault:
        return unavailable(
            f"chart {printable(self._query.chart)} has no version {printable(wanted)}; "
            f"its versions: {short_list(version.version for version in versions)}"
        )


def _conditional_headers(response: http.Response) -> dict[str, str]:
    """The headers that make the next request for this index conditional.

    There are none if the index has only just been written. Servers derive both `ETag` and
    `Last-Modified` from a time in whole seconds, so the next index could get the same values.
    """
    now, written = http.header_time(response, "Date"), http.header_time(response, "Last-Modified")
    if now and written and now - written < 2:
        return {}
    values = {condition: response.headers.get(name, "") for name, condition in _VALIDATORS.items()}
    return {condition: text for condition, text in values.items() if text and text.isprintable()}


def _read(index: Path, chart: str, limits: SourceLimits) -> list[_Version]:
    """A chart's versions from a split index, the most recently published first."""
    file = index / split_index.chart_file(chart)
    if not file.exists():
        names = json.loads((index / split_index.NAMES).read_bytes())
        close = difflib.get_close_matches(chart, names)
        charts = short_list(dict.fromkeys(close + names))
        raise unavailable(f"there is no chart {printable(chart)}; charts: {charts}")
    limits.check("max_source_file_size", file.stat().st_size, "the chart's list of versions")
    versions = []
    for entry in json.loads(file.read_bytes()):
        digest = "sha256:" + entry["digest"].lower().removeprefix("sha256:")
        digest = digest if DIGEST.fullmatch(digest) else ""
        versions.append(_Version(entry["version"], digest, entry["url"]))
    return versions
