"""Lays out the changes to a release's objects as rows, by object and by field."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from helmspoke_cli.operate.views.formatting import count
from helmspoke_cli.output import Line, Span, render
from helmspoke_cli.plan.views.phrases import Naming
from helmspoke_core.api.plan import FieldChange, ObjectChange, ReleaseChange

_MARKS = {"create": "+", "add": "+", "update": "~", "change": "~", "delete": "-", "remove": "-"}
_STYLES = {"+": "green", "-": "red", "~": "yellow"}
_LONGEST_PAIR = 70
"""An old and a new value that are longer together are easier to compare on two lines."""
_COLLECTION = re.compile(r"""- |("(\\.|[^"\\])*"|'(''|[^'])*'|[^"'{\[].*?): """)
"""Matches one line of YAML that is a list's item or a map's entry."""
_TEXT_BLOCK = re.compile(r"[|>][-+0-9]*")


class Row(NamedTuple):
    """One line of a diff."""

    depth: int
    """0 for an object, 1 for a field, and 2 for a line of a field's value."""
    mark: str
    """`+`, `-`, `~` or a space."""
    spans: Sequence[Span]

    def line(self, indent: str = "") -> Line:
        mark = Span(self.mark, _STYLES.get(self.mark, ""))
        return [indent + "    " * self.depth, mark, " ", *self.spans]


def blocks(change: ReleaseChange, *, in_full: bool = False) -> list[list[Row]]:
    """The rows of each object. Those with only folded changes share a block, unless `in_full`."""
    quiet = [] if in_full else list(filter(_is_only_folded, change.objects))
    loud = [each for each in change.objects if in_full or not _is_only_folded(each)]
    found = [list(_object_rows(each, in_full)) for each in loud]
    if quiet:
        names = Naming().listed([_name(each) for each in quiet])
        text = f"Only chart labels and checksums change in {names}"
        found.append([Row(0, "~", [Span(text, "dim")])])
    if change.cut:
        found.append([_cut_row(0, change.cut, "object")])
    return found


def lines(change: ReleaseChange, indent: str = "", *, in_full: bool = False) -> Iterator[Line]:
    """The diff, with an empty line between two objects unless both take only one line."""
    previous: list[Row] = []
    for block in blocks(change, in_full=in_full):
        if previous and len(previous) + len(block) > 2:
            yield ""
        yield from (row.line(indent) for row in block)
        previous = block


def plain_text(change: ReleaseChange, *, in_full: bool = False) -> str:
    """The diff with no colour, and with control characters escaped."""
    return "".join(f"{render(line)}\n" for line in lines(change, in_full=in_full))


def _is_only_folded(change: ObjectChange) -> bool:
    return change.action == "update" and bool(change.folded) and not (change.fields or change.cut)


def _name(change: ObjectChange) -> str:
    return f"{change.kind} {'/'.join(filter(None, (change.namespace, change.name)))}"


def _object_rows(change: ObjectChange, in_full: bool) -> Iterator[Row]:
    outcome = Span(f" would be {change.action}d", "red" if change.action == "delete" else "")
    yield Row(0, _MARKS[change.action], [Span(_name(change), "bold"), outcome])
    for field in change.fields:
        yield from _field_rows(field)
    if in_full:
        yield from (Row(1, "~", [Span(path, "dim")]) for path in change.folded)
    elif change.folded:
        what = "chart label or checksum" if len(change.folded) == 1 else "chart labels or checksums"
        yield Row(1, " ", [Span(f"(and {len(change.folded)} {what})", "dim")])
    if change.cut:
        yield _cut_row(1, change.cut, "field")


def _cut_row(depth: int, number: int, noun: str) -> Row:
    text = f"... changes to {count(number, f'more {noun}')} are not shown: the diff is too large"
    return Row(depth, " ", [Span(text, "yellow")])


def _field_rows(field: FieldChange) -> Iterator[Row]:
    note = [Span(f"  # {field.note}", "dim")] if field.note else []

    def first(*spans: Span) -> Row:
        return Row(1, _MARKS[field.change], [*spans, *note])

    sides = {"-": field.before, "+": field.after}
    values = {
        m: text.removesuffix("\n").split("\n") for m, text in sides.items() if text is not None
    }
    if field.lines:
        yield first(Span(f"{field.path}:"))
        yield from map(_text_row, field.lines)
    elif not values:
        yield first(Span(field.path))
    elif _fit_on_one_line(list(values.values())):
        shown = [Span(value[0] or '""', _STYLES[mark]) for mark, value in values.items()]
        spans = [shown[0], Span(" -> "), shown[1]] if shown[1:] else shown
        same = len(shown) == 2 and shown[0].text == shown[1].text  # Both are hidden.
        yield first(Span(f"{field.path}: "), *([Span(shown[0].text, "yellow")] if same else spans))
    elif len(values) == 1 and _TEXT_BLOCK.fullmatch((only := next(iter(values.items())))[1][0]):
        mark, (indicator, *text) = only
        yield first(Span(f"{field.path}: {indicator}"))
        yield from (_value_row(mark, line.removeprefix("  ")) for line in text)
    else:
        yield first(Span(f"{field.path}:"))
        yield from (_value_row(mark, line) for mark, value in values.items() for line in value)


def _fit_on_one_line(values: list[list[str]]) -> bool:
    if any(len(value) > 1 or _COLLECTION.match(value[0]) for value in values):
        return False
    return len(values) == 1 or sum(len(value[0]) for value in values) <= _LONGEST_PAIR


def _text_row(line: str) -> Row:
    if line == "@":
        return Row(2, " ", [Span("...", "dim")])
    return _value_row(line[0], line[1:]) if line[:1] in ("+", "-", " ") else _value_row(" ", line)


def _value_row(mark: str, text: str) -> Row:
    return Row(2, mark, [Span(text, _STYLES.get(mark, ""))])
