"""Finds the line of each field of a YAML document, and the text that a parser would drop."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import yaml

from helmspoke_helm.values import scalars
from helmspoke_helm.values.documents import MalformedValues
from helmspoke_helm.values.events import events
from helmspoke_helm.values.parsing import is_merge_key
from helmspoke_helm.values.paths import Path

# libyaml counts these as line ends too, and editors don't.
_OTHER_LINE_ENDS = re.compile("[\x85\u2028\u2029]")
_NOTHING = re.compile(r"\s*(\.\.\.\s*|%.*)?(#.*)?")


@dataclass(slots=True)
class Place:
    """The line on which a field or an item begins, and the places of what it contains."""

    line: int
    parts: "dict[str | int, Place]" = field(default_factory=dict)

    def find(self, path: Sequence[str | int]) -> "Place":
        """The place of a path. If it does not exist: that of its nearest parent that does."""
        place = self
        for step in path:
            if step not in place.parts:
                break
            place = place.parts[step]
        return place


@dataclass(frozen=True, slots=True)
class RepeatedKey:
    """A key that a map has twice. Only its last value is read."""

    path: Path
    line: int
    earlier_line: int


@dataclass(frozen=True, slots=True)
class Outline:
    """Where the parts of one document are."""

    root: Place
    repeated: Sequence[RepeatedKey] = ()
    ignored_line: int | None = None
    """The first line with text after the end of the document's map. No parser reads that text."""


def outline_of(document: str, first_line: int) -> Outline:
    """The outline of a document that `parse_document` has accepted, and so found within limits."""
    document = _OTHER_LINE_ENDS.sub(" ", document)
    walk = _Walk(events(document, first_line), first_line)
    try:
        root = walk.root()
    except MalformedValues:  # It is JSON that is not YAML, so only its first line is known.
        return Outline(Place(first_line))
    line, column = walk.end
    rest = document.split("\n")[line:]
    rest[:1] = [text[column:] for text in rest[:1]]
    ignored = (n for n, text in enumerate(rest, first_line + line) if not _NOTHING.fullmatch(text))
    return Outline(root, walk.repeated, next(ignored, None))


class _Walk:
    """Builds places from parser events."""

    def __init__(self, stream: Iterator[yaml.Event], first_line: int) -> None:
        self._events = stream
        self._first_line = first_line
        self._anchors: dict[str, Place] = {}
        self.repeated: list[RepeatedKey] = []
        self.end = (0, 0)
        """The line and column, both from 0, at which the last map or list ended."""

    def root(self) -> Place:
        event = next(self._events, None)
        return self._node(event, ()) if event else Place(self._first_line)

    def _node(self, event: yaml.Event, path: Path) -> Place:
        assert isinstance(event, yaml.NodeEvent) and event.start_mark
        place = Place(self._first_line + event.start_mark.line)
        if isinstance(event, yaml.AliasEvent):
            place.parts = self._anchors.get(event.anchor or "", place).parts
            return place
        if isinstance(event, yaml.SequenceStartEvent):
            for index, item in enumerate(self._children()):
                place.parts[index] = self._node(item, (*path, index))
        elif isinstance(event, yaml.MappingStartEvent):
            self._fill_map(place, path)
        if event.anchor:
            self._anchors[event.anchor] = place
        return place

    def _fill_map(self, place: Place, path: Path) -> None:
        written: dict[str, int] = {}
        for event in self._children():
            line, key = self._node(event, path).line, _key(event)
            value_event = next(self._events)
            value = self._node(value_event, (*path, key))
            if key == "<<" and is_merge_key(event):
                several = isinstance(value_event, yaml.SequenceStartEvent)
                for merged in reversed(value.parts.values()) if several else [value]:
                    place.parts |= merged.parts
                continue
            if key in written:
                self.repeated.append(RepeatedKey((*path, key), line, written[key]))
            written[key] = line
            place.parts[key] = Place(line, value.parts)

    def _children(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event
        assert event.end_mark
        self.end = event.end_mark.line, event.end_mark.column


def _key(event: yaml.Event) -> str:
    if not isinstance(event, yaml.ScalarEvent):
        return f"*{getattr(event, 'anchor', '')}"
    if event.style or event.tag:
        return event.value
    return scalars.as_key(scalars.resolve_plain(event.value))
