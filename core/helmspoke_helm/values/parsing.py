"""Parses a values file as `helm -f` does, within size limits.

The tree is built directly from libyaml's events. So a file is refused as soon as it exceeds a
limit, and an alias is counted at its full size without being expanded.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from helmspoke_core.faults import Fault, Reason
from helmspoke_helm.values import documents, scalars
from helmspoke_helm.values.documents import MalformedValues
from helmspoke_helm.values.events import events
from helmspoke_helm.values.trees import Json, merge_into
from helmspoke_helm.values.writing import write_values

NOT_A_MAP = "values must be a map, such as 'key: value'"


@dataclass(frozen=True)
class ValuesLimits:
    """Limits on one values file. The content of an alias counts each time the alias is used."""

    max_size: int = 5 * 2**20
    """Bytes in the file, and characters in all its keys and values."""
    max_depth: int = 100
    """Maps and lists inside each other."""
    max_nodes: int = 500_000
    """Keys, scalars, maps and lists."""


@dataclass
class ValuesBudget:
    """A limit on several files together.

    Without it, many small files could expand to more than one large file is allowed to.
    """

    nodes: int
    characters: int
    excess: str
    """The text of the error, which follows the name of the file that exceeded the budget."""

    def spend(self, tree: object, where: str) -> None:
        """Count a parsed file, with each use of an alias. Raises a `Fault` if over budget."""
        pending = [tree]
        while pending:
            node = pending.pop()
            self.nodes -= 1
            if isinstance(node, dict):
                pending += (*node, *node.values())
            elif isinstance(node, list):
                pending += node
            elif isinstance(node, str | bytes):
                self.characters -= len(node)
        if min(self.nodes, self.characters) < 0:
            raise Fault(Reason.VALUES_ERROR, f"{where} {self.excess}")


class _OverLimit(Exception):
    def __init__(self, excess: str, flag: str) -> None:
        super().__init__(f"{excess}; reduce it, or raise the agent's {flag}")
        self.excess = excess


def parse_values(
    data: bytes,
    where: str,
    *,
    secret: bool = False,
    limits: ValuesLimits = ValuesLimits(),
    first_only: bool = False,
) -> Json:
    """The values in a file, with all its documents merged.

    `where` names the file in error messages. If the file is `secret`, they quote none of it.
    With `first_only`, later documents are ignored, as Helm ignores them in a `Chart.yaml`.
    """
    text = ""
    try:
        if len(data) > limits.max_size:
            raise _OverLimit(f"is larger than {limits.max_size} bytes", "--max-values-size")
        text = documents.decode(data)
        if first_only:
            return _Reader(limits).document(text, 1)
        return _read_yaml_or_json(text, limits)
    except MalformedValues as error:
        quote = f" ({error.quote[:80]!r})" if error.quote and not secret else ""
        hint = documents.hint(text, error.line)
        message = f"{where}, line {error.line}: {error.problem}{quote}{hint}"
    except _OverLimit as error:
        message = f"{where} {error}"
    except RecursionError:
        message = f"{where} is nested too deeply to be read; flatten it"
    # Raise outside the `except` blocks, so that the fault has no reference to an error that
    # contains the file's content.
    raise Fault(Reason.VALUES_ERROR, message)


def parse_document(document: str, first_line: int, limits: ValuesLimits) -> Json:
    """One document of a file of manifests. kubectl reads the same dialect of YAML as Helm.

    Raises `MalformedValues`, with the line in the file.
    """
    try:
        return _read_yaml_or_json(document, limits, first_line)
    except _OverLimit as error:
        raise MalformedValues(first_line, f"this document {error.excess}; reduce it") from None
    except RecursionError:
        raise MalformedValues(first_line, "this document is nested too deeply") from None


def _read_yaml_or_json(text: str, limits: ValuesLimits, first_line: int = 1) -> Json:
    """Parse as YAML, or else as JSON.

    Some JSON is not valid YAML, such as an emoji that is escaped as a surrogate pair.
    """
    try:
        return _Reader(limits).read(text, first_line)
    except MalformedValues as error:
        try:
            rewritten = write_values(json.loads(text))
        except ValueError:
            raise error from None
        return _Reader(limits).read(rewritten.decode(), first_line)


@dataclass
class _Anchor:
    """A node that has an anchor, and how much each alias of it counts against the limits."""

    value: Any = None
    nodes: int = 0
    characters: int = 0
    height: int = 0
    complete: bool = False


class _Reader:
    """Builds the values of one file from parser events, and counts them against the limits."""

    def __init__(self, limits: ValuesLimits) -> None:
        self._limits = limits
        self._nodes = 0
        self._characters = 0
        self._deepest = 0
        self._first_line = 1
        self._anchors: dict[str, _Anchor] = {}
        self._events: Iterator[yaml.Event] = iter(())

    def read(self, text: str, first_line: int) -> Json:
        values: Json = {}
        for line, document in documents.split(text):
            self._charge(nodes=1)
            if document:
                merge_into(values, self.document(document, first_line + line - 1))
        return values

    def document(self, document: str, first_line: int) -> Json:
        self._first_line, self._anchors = first_line, {}
        self._events = events(document, first_line)
        values: Json = {}
        for event in self._events:
            root = self._node(event, 0)
            if not isinstance(root, dict | None):
                raise self._malformed(event, NOT_A_MAP)
            values = root or {}
        return values

    def _node(self, event: yaml.Event, depth: int) -> Any:
        assert isinstance(event, yaml.NodeEvent)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.anchor is None:
            return self._content(event, depth)
        anchor = self._anchors[event.anchor] = _Anchor()
        nodes, characters, deepest = self._nodes, self._characters, self._deepest
        self._deepest = depth
        anchor.value = self._content(event, depth)
        anchor.nodes = self._nodes - nodes
        anchor.characters = self._characters - characters
        anchor.height = self._deepest - depth
        anchor.complete = True
        self._deepest = max(deepest, self._deepest)
        return anchor.value

    def _alias(self, event: yaml.AliasEvent, depth: int) -> Any:
        anchor = self._anchors.get(event.anchor or "")
        if anchor is None:
            problem = "an alias has no anchor in its document; quote a value that starts with '*'"
            raise self._malformed(event, problem, f"*{event.anchor}")
        if not anchor.complete:
            raise self._malformed(event, "an anchor contains itself", f"*{event.anchor}")
        self._charge(anchor.nodes, anchor.characters, depth + anchor.height)
        return anchor.value

    def _content(self, event: yaml.Event, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            self._charge(nodes=1, characters=len(event.value))
            return self._scalar(event)
        self._charge(nodes=1, depth=depth + 1)
        if isinstance(event, yaml.SequenceStartEvent):
            return [self._value(item, depth + 1) for item in self._children()]
        return self._map(depth + 1)

    def _scalar(self, event: yaml.ScalarEvent) -> scalars.Scalar:
        if event.tag is None:
            return event.value if event.style else scalars.resolve_plain(event.value)
        try:
            return scalars.resolve_tagged(event.value, event.tag)
        except ValueError as error:
            raise self._malformed(event, str(error), event.value) from None

    def _value(self, event: yaml.Event, depth: int) -> Any:
        value = self._node(event, depth)
        if isinstance(value, float) and not math.isfinite(value):
            raise self._malformed(event, "Helm takes no infinite or undefined number; quote it")
        return value

    def _map(self, depth: int) -> Json:
        """Read a map. If a key is set twice, directly or by a `<<` merge, the last value wins."""
        entries: Json = {}
        for event in self._children():
            key = self._node(event, depth)
            if key == "<<" and is_merge_key(event):
                entries.update(self._merged(next(self._events), depth))
                continue
            try:
                key = scalars.as_key(key)
            except ValueError as error:
                raise self._malformed(event, str(error)) from None
            entries[key] = self._value(next(self._events), depth)
        return entries

    def _merged(self, event: yaml.Event, depth: int) -> Json:
        """The entries that a `<<` key adds. If several maps set a key, the first wins."""
        value = self._node(event, depth)
        maps = value if isinstance(event, yaml.SequenceStartEvent) else [value]
        if not all(isinstance(entries, dict) for entries in maps):
            raise self._malformed(event, "'<<' takes a map or a list of maps")
        return {key: item for entries in reversed(maps) for key, item in entries.items()}

    def _children(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _charge(self, nodes: int, characters: int = 0, depth: int = 0) -> None:
        limits = self._limits
        self._nodes += nodes
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if self._nodes > limits.max_nodes:
            excess = f"holds more than {limits.max_nodes} keys and values, with aliases expanded"
            raise _OverLimit(excess, "--max-values-nodes")
        if self._characters > limits.max_size:
            excess = f"is larger than {limits.max_size} bytes, with aliases expanded"
            raise _OverLimit(excess, "--max-values-size")
        if depth > limits.max_depth:
            raise _OverLimit(f"is nested more than {limits.max_depth} deep", "--max-values-depth")

    def _malformed(self, event: yaml.Event, problem: str, quote: str = "") -> MalformedValues:
        offset = event.start_mark.line if event.start_mark else 0
        return MalformedValues(self._first_line + offset, problem, quote)


def is_merge_key(event: yaml.Event) -> bool:
    """A quoted `<<`, or an alias of one, is an ordinary key."""
    return isinstance(event, yaml.ScalarEvent) and (
        event.implicit[0] or event.tag == scalars.TAG_PREFIX + "merge"
    )
