"""A program that splits a Helm repository's index into one small file for each chart.

It runs in its own process for two reasons. A large index takes seconds to parse, which would slow
the agent even in a thread. And a process returns all its memory when it exits.

The index is read as a stream of events, and aliases are never expanded. So neither a large index
nor a YAML bomb needs much memory.
"""

import hashlib
import json
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

NAMES = "names.json"
_KEPT = ("version", "digest", "created", "url")
_DEEPEST = 64
_MAX_MEMORY = 256 * 2**20


def chart_file(chart: str) -> str:
    """The name of the file that lists a chart's versions."""
    return hashlib.sha256(chart.encode(errors="replace")).hexdigest()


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
            if key != "entries":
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
            if not isinstance(event, yaml.ScalarEvent):
                raise ValueError("a key is not text")
            yield event.value, next(self._events)

    def _items(self, start: yaml.Event, depth: int = 0) -> Iterator[Any]:
        if isinstance(start, yaml.SequenceStartEvent):
            while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
                yield self._build(event, depth + 1)
        elif isinstance(value := self._build(start), list):
            yield from value

    def _build(self, event: Any, depth: int = 0) -> Any:
        """The value that starts with this event. Every scalar stays text."""
        if isinstance(event, yaml.ScalarEvent):
            value: Any = event.value
        elif isinstance(event, yaml.AliasEvent):
            return self._anchors.get(event.anchor)
        elif depth > _DEEPEST:
            raise ValueError("it is nested too deeply")
        elif isinstance(event, yaml.SequenceStartEvent):
            value = list(self._items(event, depth))
        else:
            value = {key: self._build(start, depth + 1) for key, start in self._pairs(event)}
        if event.anchor:
            self._anchors[event.anchor] = value
        return value


def _keep(entry: Any) -> dict[str, str] | None:
    """The fields that the agent needs from one chart version, or None if it is not usable."""
    if not isinstance(entry, dict):
        return None
    urls = entry.get("urls")
    fields = {**entry, "url": urls[0] if isinstance(urls, list) and urls else ""}
    kept = {key: text if isinstance(text := fields.get(key), str) else "" for key in _KEPT}
    return kept if kept["version"] and kept["url"] else None


def split(index: Path, folder: Path, max_charts: int) -> None:
    names: list[str] = []
    budget = 4 * index.stat().st_size + 2**20
    with index.open("rb") as stream:
        for name, versions in _Reader(yaml.parse(stream, yaml.CBaseLoader)).charts():
            names.append(name)
            budget -= sum(len(text) + 1 for version in versions for text in version.values())
            if budget < 0:
                raise ValueError("its aliases expand too far")
            if len(names) > max_charts:
                raise ValueError("it has more charts than --max-artifact-files allows")
            versions.sort(key=lambda version: version["created"], reverse=True)
            (folder / chart_file(name)).write_text(json.dumps(versions))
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
