"""Prints lines, tables and documents.

Text from a cluster is untrusted and must not control a terminal or a CI job, so it is escaped here.
Views return `Line`s, which only name their colours. No other module writes an escape code.
"""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

import typer

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_ERASE_LINE = "\r\x1b[K"
_LEADING_COMMAND = re.compile(r"^( *)::", re.MULTILINE)
"""GitHub Actions obeys `::name`, after any indentation."""
_INLINE_COMMAND = re.compile(r"##(\w*)\[")
"""GitHub Actions, Azure Pipelines and TeamCity obey these anywhere in a line."""


class Format(StrEnum):
    """The values of `--output`."""

    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


class Span(NamedTuple):
    """A piece of text, with the name of its colour or style."""

    text: str
    style: str = ""


Cell = str | Span
Line = str | list[Cell]


def printable(text: str, *, keep_lines: bool = False) -> str:
    """The text with its control characters escaped."""
    spaced = text if keep_lines else text.replace("\n", " ")
    if not spaced.isprintable():
        spaced = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in spaced)
    return without_ci_commands(spaced) if keep_lines else spaced


def without_ci_commands(lines: str) -> str:
    """Whole lines, with a backslash in whatever a CI system would take for a command in its log."""
    return _INLINE_COMMAND.sub(r"##\1\\[", _LEADING_COMMAND.sub(r"\1\\::", lines))


def render(line: Line, *, colour: bool = False) -> str:
    spans = map(_span, [line] if isinstance(line, str) else line)
    joined = "".join(
        f"\x1b[{_CODES[style]}m{text}\x1b[0m" if colour and style and text else text
        for text, style in spans
    )
    return without_ci_commands(joined.rstrip())


def _span(cell: Cell) -> Span:
    text, style = (cell, "") if isinstance(cell, str) else cell
    return Span(printable(text), style)


def is_terminal(*, err: bool = False) -> bool:
    """Whether stdout, or stderr, is a terminal that understands escape codes."""
    return (sys.stderr if err else sys.stdout).isatty() and os.environ.get("TERM") != "dumb"


def print_lines(lines: Iterable[Line], *, err: bool = False) -> None:
    terminal = is_terminal(err=err)
    colour = not os.environ.get("NO_COLOR") and (terminal or bool(os.environ.get("FORCE_COLOR")))
    for line in lines:
        typer.echo(render(line, colour=colour), err=err, color=colour)


def show_status(text: str) -> None:
    """Replace the last line of the terminal on stderr. An empty text erases that line."""
    columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
    typer.echo(_ERASE_LINE + render(text)[: columns - 1], err=True, nl=False, color=True)


def document_text(document: object, form: Format) -> str:
    """A document as JSON or YAML. Both forms escape characters that are not printable."""
    if form is Format.JSON:
        return _INLINE_COMMAND.sub(r"#\\u0023\1[", json.dumps(document, indent=2)) + "\n"
    from helmspoke_cli.yaml_text import dump

    return dump(document)


def print_document(document: object, form: Format) -> None:
    typer.echo(document_text(document, form).encode(), nl=False)


class Columns:
    """Plain columns, as kubectl prints them, so that grep and awk work.

    It remembers the widths and never narrows a column, so that later rows of a watch line up.
    """

    def __init__(self) -> None:
        self._widths: dict[int, int] = {}

    def lines(self, rows: Iterable[Sequence[Cell]]) -> Iterator[Line]:
        table = [[span if span.text else Span("-") for span in map(_span, row)] for row in rows]
        for row in table:
            for index, span in enumerate(row):
                self._widths[index] = max(self._widths.get(index, 0), len(span.text))
        for row in table:
            gaps = (" " * (self._widths[i] - len(span.text) + 3) for i, span in enumerate(row))
            yield [part for pair in zip(row, gaps, strict=True) for part in pair]


def table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Iterator[Line]:
    return Columns().lines([header, *rows])


def print_table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    print_lines(table(header, rows))
