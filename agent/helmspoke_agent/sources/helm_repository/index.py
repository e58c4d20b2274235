"""A Helm repository's index: downloaded once for all its charts, and kept on disk by chart."""

import difflib
import gzip
import hashlib
import json
import os
import sys
import zlib
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

from yarl import URL

from helmspoke_agent.sources.disk.cache import EntryNotes
from helmspoke_agent.sources.errors import invalid, printable, short_list, unavailable
from helmspoke_agent.sources.helm_repository import split_index
from helmspoke_agent.sources.limits import MIB, SourceLimits
from helmspoke_agent.sources.network import http
from helmspoke_agent.sources.network.retries import parse_date
from helmspoke_agent.sources.network.urls import display_url
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.remote import DIGEST, RemoteContext, deadline
from helmspoke_agent.sources.threads import in_thread
from helmspoke_core import process

Get = Callable[[URL, dict[str, str]], AbstractAsyncContextManager[http.Response]]
"""Sends a request with these headers, and with the repository's credentials."""

_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True, slots=True)
class ChartVersion:
    """One entry of an index."""

    version: str
    digest: str
    """Empty if the index gives none."""
    url: str
    valid: bool
    """False if Helm skips the entry."""


@dataclass(frozen=True, slots=True)
class _Served:
    """The last index that a repository served: its cache key, and headers to revalidate it."""

    key: str
    conditions: dict[str, str]


class Index:
    """Lists the versions of a query's chart. Of equal versions, the one to use comes first."""

    def __init__(self, url: URL, query: Query, context: RemoteContext, get: Get) -> None:
        self._url = url
        self._query = query
        self._context = context
        self._get = get
        self._key = context.key(query, "index", split_index.FORMAT)

    async def poll(self) -> list[ChartVersion]:
        """The versions that the repository has now. Concurrent polls share one request."""
        with self._context.cache.protect(self._key):
            return await self._versions(
                await self._context.flights.share(self._key, self._download)
            )

    async def last_polled(self) -> list[ChartVersion]:
        """The versions that the last poll found. Empty if its index is no longer cached."""
        served = self._cached()
        return await self._versions(served) if served else []

    def forget(self) -> None:
        """Make the next poll download the whole index."""
        self._context.hints.pop(self._key, None)

    async def _versions(self, served: _Served) -> list[ChartVersion]:
        async def gone(_: Path) -> EntryNotes:
            raise unavailable("its index was removed from the agent's cache while in use")

        async with self._context.cache.open(served.key, gone) as entry:
            return await in_thread(_read, entry.content, self._query.chart, self._context.limits)

    def _cached(self) -> _Served | None:
        known: _Served | None = self._context.hints.get(self._key)
        return known if known and self._context.cache.has(known.key) else None

    async def _download(self) -> _Served:
        cache, limits = self._context.cache, self._context.limits
        known = self._cached()
        headers = {"Accept-Encoding": "gzip", **(known.conditions if known else {})}
        async with deadline(self._query), cache.scratch() as scratch:
            body, text = scratch / "body", scratch / "index"
            async with self._get(self._url, headers) as response:
                if response.status == 304 and known:
                    return known
                if response.status != 200:
                    raise http.status_fault(response)
                digest = await http.save_body(response, body, limits, "max_index_size")
            digest = await in_thread(self._decompress, body, text, digest)
            served = _Served(
                f"{self._key}.{digest.removeprefix('sha256:')}", _conditional_headers(response)
            )
            async with cache.open(served.key, lambda into: self._split(text, into)):
                self._context.remember(self._key, served)
        return served

    def _decompress(self, body: Path, text: Path, digest: str) -> str:
        """Move the index from `body`, which has `digest`, to `text`. Returns the digest of `text`.

        `Content-Encoding` can't be trusted: a bucket repeats what the uploader gave for all files,
        and Helm ignores it.
        """
        with body.open("rb") as file:
            if file.read(len(_GZIP_MAGIC)) != _GZIP_MAGIC:
                body.rename(text)
                return digest
        unpacked, what = hashlib.sha256(), f"the size of {display_url(self._url)}"
        try:
            with gzip.open(body) as packed, text.open("wb") as output:
                while chunk := packed.read(MIB):
                    self._context.limits.check("max_index_size", packed.tell(), what)
                    unpacked.update(chunk)
                    output.write(chunk)
        except (gzip.BadGzipFile, zlib.error, EOFError):
            raise unavailable(f"{display_url(self._url)} sent damaged gzip data") from None
        return f"sha256:{unpacked.hexdigest()}"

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


def _conditional_headers(response: http.Response) -> dict[str, str]:
    """The headers that make the next request for this index conditional.

    There are none if the index has only just been written. Servers derive both `ETag` and
    `Last-Modified` from a time in whole seconds, so the next index could get the same values.
    """
    now, written = (
        parse_date(response.headers.get(name, "")) for name in ("Date", "Last-Modified")
    )
    if now and written and now - written < 2:
        return {}
    values = {condition: response.headers.get(name, "") for name, condition in _VALIDATORS.items()}
    return {condition: text for condition, text in values.items() if text and text.isprintable()}


def _read(index: Path, chart: str, limits: SourceLimits) -> list[ChartVersion]:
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
        versions.append(ChartVersion(entry["version"], digest, entry["url"], entry["valid"]))
    return versions
