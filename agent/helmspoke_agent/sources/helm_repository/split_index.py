"""A program that splits a Helm repository's index into one small file for each chart.

It runs in its own process for two reasons. A large index takes seconds to parse, which would slow
the agent even in a thread. And a process returns all its memory when it exits.

The index is read as a stream of events, and aliases are never expanded. So neither a large index
nor a YAML bomb needs much memory. An index in JSON is read as YAML.
"""

import hashlib
import json
import re
import resource
import string
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import yaml

NAMES = "names.json"
FORMAT = 2
"""The version of the files that this program writes. Their cache key includes it."""
_KEPT = ("version", "digest", "created", "url")
_NULLS = {"", "~", "null", "Null", "NULL"}
_MERGE = "<<"
_KEY_EVENTS = (yaml.ScalarEvent, yaml.AliasEvent)
_ALIAS = re.compile(r"[\w-]*", re.ASCII)
_ESCAPE = re.compile(r"\\(u[dD][89a-fA-F][0-9a-fA-F]{2}|.)")
_NOT_FOR_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_PEEK = 1024
_DEEPEST = 64
_MAX_MEMORY = 256 * 2**20


def chart_file(chart: str) -> str:
    """The name of the file that lists a chart's versions."""
    return hashlib.sha256(chart.encode(errors="replace")).hexdigest()


class _Text:
    """The text of an index, with U+FFFD for what Helm reads but libyaml refuses.

    That is an emoji that JSON escapes as a surrogate pair, the escape `\\'`, and the control
    characters that JSON need not escape. They occur only in fields that the agent doesn't use.
    """

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._is_json = file.read(_PEEK).lstrip().startswith("{")
        file.seek(0)

    def read(self, size: int = -1) -> str:
        parts = [self._file.read(size)]
        # Don't stop inside an escape.
        while parts[-1] and parts[-1][-1] in f"\\u{string.hexdigits}":
            parts.append(self._file.read(1))
        text = _NOT_FOR_YAML.sub("\ufffd", _ESCAPE.sub(self._replace, "".join(parts)))
        return text.replace("\t", " ") if self._is_json else text  # YAML has fewer places for tabs.

    @staticmethod
    def _replace(escape: re.Match[str]) -> str:
        if escape[1] == "'":
            return "\ufffd'"  # The quote may be the end of a text in single quotes.
        return escape[0] if len(escape[1]) == 1 else "\ufffd"


class _Reader:
    """Reads the charts of an index from parser events, one chart at a time."""

    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self._events = events
        self._anchors: dict[str | None, Any] = {}

    def charts(self) -> Iterator[tuple[str, list[dict[str, Any]]]]:
        """Each chart's name and versions."""
        events = self._events
        top = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
        found = False
        for key, value in self._pairs(top):
            if key.lower() != "entries":
                self._build(value)
                continue
            found = True
            if isinstance(value, yaml.ScalarEvent):
                continue
            for name, versions in self._pairs(value):
                yield name, [kept for entry in self._items(versions) if (kept := _keep(entry))]
        if not found:
            raise ValueError("it has no entries")

    def _pairs(self, start: yaml.Event | None) -> Iterator[tuple[str, yaml.Event]]:
        """A mapping's keys, each with the first event of a value that the caller must consume."""
        if not isinstance(start, yaml.MappingStartEvent):
            raise ValueError("it has no entries")
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, _KEY_EVENTS):
                raise ValueError("a key is not text")
            key = self._build(event)
            yield key if isinstance(key, str) else "", next(self._events)

    def _items(self, start: yaml.Event) -> Iterator[Any]:
        """A sequence's items. They stay in memory only if an alias may refer to the sequence."""
        if isinstance(start, yaml.SequenceStartEvent) and not start.anchor:
            yield from self._build_items(1)
        elif isinstance(value := self._build(start), list):
            yield from value

    def _build_items(self, depth: int) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            yield self._build(event, depth)

    def _build(self, event: Any, depth: int = 0) -> Any:
        """The value that starts with this event. Every scalar but null stays text."""
        if isinstance(event, yaml.ScalarEvent):
            value: Any = None if event.value in _NULLS and event.implicit[0] else event.value
        elif isinstance(event, yaml.AliasEvent):
            return self._anchors.get(event.anchor)
        elif depth > _DEEPEST:
            raise ValueError("it is nested too deeply")
        elif isinstance(event, yaml.SequenceStartEvent):
            value = list(self._build_items(depth + 1))
        else:
            value = self._build_mapping(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _build_mapping(self, start: yaml.Event, depth: int) -> dict[str, Any]:
        """Its keys are in lower case, because Go matches the names of fields in any case."""
        own = {key.lower(): self._build(value, depth) for key, value in self._pairs(start)}
        if _MERGE not in own:
            return own
        bases, merged = own.pop(_MERGE), dict[str, Any]()
        for base in reversed(bases if isinstance(bases, list) else [bases]):
            merged |= base if isinstance(base, dict) else {}
        return merged | own


def _keep(entry: Any) -> dict[str, Any] | None:
    """The fields that the agent needs from one chart version, or None if it is not usable."""
    if not isinstance(entry, dict):
        return None
    urls = entry.get("urls")
    fields = {**entry, "url": urls[0] if isinstance(urls, list) and urls else ""}
    kept = {key: text if isinstance(text := fields.get(key), str) else "" for key in _KEPT}
    return {**kept, "valid": _is_valid(entry)} if kept["version"] and kept["url"] else None


def _is_valid(entry: dict[str, Any]) -> bool:
    """Whether Helm accepts an entry's metadata. It skips any other entry with a warning."""
    name = entry.get("name")
    if not isinstance(name, str) or name in ("", ".", "..") or "/" in name:
        return False
    if entry.get("type") not in (None, "", "application", "library"):
        return False
    maintainers, dependencies = (
        value if isinstance(value := entry.get(key), list) else []
        for key in ("maintainers", "dependencies")
    )
    if not all(isinstance(each, dict) for each in maintainers + dependencies):
        return False
    aliases = (dependency.get("alias") or "" for dependency in dependencies)
    return all(isinstance(alias, str) and _ALIAS.fullmatch(alias) for alias in aliases)


def _by_precedence(versions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The most recently published first, which decides between builds of one version, as in Flux.

    Entries with exactly the same version keep their order, because Helm takes the first.
    """
    created = {version["version"]: version["created"] for version in reversed(versions)}
    return sorted(versions, key=lambda version: created[version["version"]], reverse=True)


def split(index: Path, folder: Path, max_charts: int) -> None:
    names: list[str] = []
    budget = 4 * index.stat().st_size + 2**20
    with index.open("rb") as start:
        encoding = json.detect_encoding(start.read(4))
    with index.open(encoding=encoding, errors="replace") as file:
        for name, versions in _Reader(yaml.parse(_Text(file), yaml.CBaseLoader)).charts():
            names.append(name)
            budget -= sum(len(version[key]) + 1 for version in versions for key in _KEPT)
            if budget < 0:
                raise ValueError("its aliases expand too far")
            if len(names) > max_charts:
                raise ValueError("it has more charts than --max-artifact-files allows")
            (folder / chart_file(name)).write_text(json.dumps(_by_precedence(versions)))
    (folder / NAMES).write_text(json.dumps(sorted(names)))


if __name__ == "__main__":
    with suppress(ValueError):  # A lower limit is already set, or the system has none.
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY, _MAX_MEMORY))
    try:
        split(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
    except yaml.MarkedYAMLError as error:
        sys.exit(f"bad YAML on line {error.problem_mark.line + 1 if error.problem_mark else 1}")
    except yaml.YAMLError:
        sys.exit("it is not text")
    except MemoryError:
        sys.exit("one of its entries takes too much memory")
    except (ValueError, OSError) as error:
        sys.exit(str(error))
