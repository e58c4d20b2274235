"""Prevents a chart's `values.schema.json` from making Helm read the agent's files.

Helm follows a schema's reference to any file or URL, and from a fetched schema on to any file. So
Helm is never given a schema that refers to another document. The agent fetches those documents
itself, and gives Helm copies in which each reference points to another copy, or to a file that
doesn't exist.
"""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urldefrag, urljoin, urlsplit

from helmspoke_agent.sources.errors import printable
from helmspoke_core.api.base import Json
from helmspoke_core.digests import digest
from helmspoke_core.faults import Fault
from helmspoke_core.unpacking import check_size

Fetch = Callable[[str], Awaitable[bytes]]

MAX_SIZE = 32 * 2**20
"""The limit, in bytes, on one chart's schemas and the documents that they refer to."""
_MAX_DOCUMENTS = 200
_FILE = "values.schema.json"
_BASE = f"file:///{_FILE}"
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef", "$schema")
# Helm has these built in.
_META_SCHEMA = re.compile(
    r"https?://json-schema\.org/(draft-0[467]/|draft/(2019-09|2020-12)/)?schema(#.*)?"
)


@lru_cache(maxsize=256)
def is_self_contained(chart: Path, chart_digest: str) -> bool:
    """Whether the chart's schemas refer to no other document. This blocks.

    `chart_digest` is only part of the cache key.
    """
    try:
        schemas = (_parse(_read(file)) for file in _schema_files(chart))
        return not any(any(_references(schema, _BASE)) for schema in schemas)
    except (ValueError, RecursionError):
        return False


class SchemaCopies:
    """Safe copies of a chart's schemas, and of the documents that they refer to.

    The copies of the documents are written to `folder`.
    """

    def __init__(self, folder: Path, fetch: Fetch | None) -> None:
        """If `fetch` is None, references to URLs are refused."""
        self.chart_schemas: dict[Path, bytes] = {}
        """The copy of each of the chart's own schemas, by its path within the chart."""
        self._folder = folder
        self._fetch = fetch
        self._bytes_left = MAX_SIZE
        self._wanted: dict[Path, str] = {}
        self._problems: dict[str, str] = {}

    async def make(self, chart: Path) -> None:
        for file in await asyncio.to_thread(list, _schema_files(chart)):
            path, content = file.relative_to(chart), await asyncio.to_thread(_read, file)
            self.chart_schemas[path] = await asyncio.to_thread(
                self._copy, content, _BASE, str(path)
            )
        done: set[Path] = set()
        while pending := [(file, url) for file, url in self._wanted.items() if file not in done]:
            for file, url in pending:
                done.add(file)
                try:
                    content = await self._download(url, len(done))
                except _Refused as refusal:
                    self._problems[file.name] = f"refers to {_display_url(url)}, which {refusal}"
                else:
                    file.write_bytes(await asyncio.to_thread(self._copy, content, url, url))

    def explain(self, error: str) -> str | None:
        """The cause of Helm's `error`, if Helm needed a document that could not be copied."""
        found = (problem for name, problem in self._problems.items() if name in error)
        return next((f"The chart's {_FILE} {problem}" for problem in found), None)

    async def _download(self, url: str, number: int) -> bytes:
        if not url.lower().startswith(("http://", "https://")):
            raise _Refused("is a file outside the schema: put those definitions in the schema")
        if self._fetch is None:
            raise _Refused(
                "the agent doesn't fetch (--refuse-remote-schemas): put those definitions in the "
                "schema, or set disableSchemaValidation"
            )
        if number > _MAX_DOCUMENTS or self._bytes_left < 0:
            raise _Refused(f"is beyond {_MAX_DOCUMENTS} documents or {MAX_SIZE >> 20} MiB in all")
        try:
            return await self._fetch(url)
        except Fault as fault:
            raise _Refused(f"can't be fetched: {fault.message}") from None

    def _copy(self, content: bytes, base: str, name: str) -> bytes:
        """A copy of one schema, with its references rewritten.

        A part of the schema that has an `$id` and is referred to is also written to its own file.
        """
        self._bytes_left -= len(content)
        try:
            schema = _parse(content)
            parts = {url: node for node, url, named in _nodes(schema, base) if named}
            parts = {base: schema} | parts
            used = set()
            for node, keyword, url in list(_references(schema, base)):
                address, fragment = urldefrag(url)
                file = self._file(name, address) if address in parts else self._file(address)
                node[keyword] = file.as_uri() + (f"#{fragment}" if fragment else "")
                if address in parts:
                    used.add(address)
                elif len(self._wanted) <= _MAX_DOCUMENTS:
                    self._wanted[file] = address
            for address in used:
                self._write_part(self._file(name, address), parts[address], schema)
            return json.dumps(schema).encode()
        except (ValueError, RecursionError):
            file = self._file(name, "unreadable")
            self._problems[file.name] = (
                f"is not valid JSON, or is too large, at {_display_url(name)}"
            )
            return json.dumps({"$ref": file.as_uri()}).encode()

    def _write_part(self, file: Path, part: Json, whole: Any) -> None:
        draft = (
            {"$schema": whole["$schema"]} if isinstance(whole, dict) and "$schema" in whole else {}
        )
        self._bytes_left -= len(content := json.dumps(draft | part).encode())
        if self._bytes_left < 0:
            raise ValueError
        file.write_bytes(content)

    def _file(self, *names: str) -> Path:
        return self._folder / f"{digest(names)}.json"


class _Refused(Exception):
    """A document is not fetched. The message completes the sentence "..., which"."""


def _schema_files(chart: Path) -> Iterator[Path]:
    if (chart / _FILE).is_file():
        yield chart / _FILE
    for subchart in sorted((chart / "charts").glob("*")):
        yield from _schema_files(subchart)


def _read(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(MAX_SIZE + 1)


def _parse(content: bytes) -> Any:
    check_size(content, MAX_SIZE)
    return json.loads(content.decode("utf-8-sig", "replace").strip() or "true")


def _nodes(schema: Any, base: str) -> Iterator[tuple[Json, str, bool]]:
    """Each map in a schema, the base URL of its references, and whether its `$id` sets that URL.

    Maps under `default` or `examples` count too, because a JSON pointer can use any map as a
    schema.
    """
    pending = [(schema, base)]
    while pending:
        node, base = pending.pop()
        if isinstance(node, dict):
            own = node.get("$id", node.get("id") if _is_draft_4(schema) else None)
            named = isinstance(own, str) and bool(urldefrag(own).url)
            base = urldefrag(urljoin(base, own)).url if named else base
            yield node, base, named
        if isinstance(node, dict | list):
            children = node.values() if isinstance(node, dict) else node
            pending += ((child, base) for child in children if isinstance(child, dict | list))


def _is_draft_4(schema: Any) -> bool:
    return isinstance(schema, dict) and "draft-04" in str(schema.get("$schema"))[:100]


def _references(schema: Any, base: str) -> Iterator[tuple[Json, str, str]]:
    """Each reference that may point to another document: its map, keyword and absolute URL."""
    for node, start, _ in _nodes(schema, base):
        for keyword in _REFERENCES:
            if isinstance(target := node.get(keyword), str) and _is_external(keyword, target):
                yield node, keyword, urljoin(start, target)


def _is_external(keyword: str, target: str) -> bool:
    """Whether a reference makes Helm load another document.

    A URN does not: Helm treats an unknown URN as a schema that allows anything.
    """
    within = keyword != "$schema" and (target[:1] in ("", "#") or target.startswith("urn:"))
    return not (within or _META_SCHEMA.fullmatch(target))


def _display_url(url: str) -> str:
    """A URL for a message, without the login and the query, which may contain credentials."""
    parts = urlsplit(url)
    return printable(parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl())
