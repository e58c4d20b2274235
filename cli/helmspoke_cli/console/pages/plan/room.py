"""Cuts lists of a chart's text to a number of bytes of HTML, whatever that text is."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from markupsafe import escape

from helmspoke_cli.output import printable

T = TypeVar("T")

LONGEST_TEXT = 1200


def clipped(text: str) -> str:
    """Text of a bounded length, in which control characters are escapes, as on a terminal."""
    lines = "\n".join(map(printable, text[: LONGEST_TEXT + 1].split("\n")))
    return lines if len(lines) <= LONGEST_TEXT else f"{lines[:LONGEST_TEXT]} … (cut)"


def html_bytes(texts: Iterable[str], markup: int) -> int:
    """The size of some texts in a page, if each has up to `markup` bytes of tags around it."""
    return sum(len(escape(text).encode()) + markup for text in texts)


def first_that_fit(items: Iterable[T], room: int, size_of: Callable[[T], int]) -> list[T]:
    kept = []
    for item in items:
        if (room := room - size_of(item)) < 0:
            break
        kept.append(item)
    return kept


def in_equal_shares(
    lists: Sequence[Sequence[T]], room: int, size_of: Callable[[T], int]
) -> list[list[T]]:
    """The start of each list. What a short one leaves of its share goes to the longer ones."""
    kept: list[list[T]] = [[] for _ in lists]
    for done, index in enumerate(sorted(range(len(lists)), key=lambda each: len(lists[each]))):
        kept[index] = first_that_fit(lists[index], room // (len(lists) - done), size_of)
        room -= sum(map(size_of, kept[index]))
    return kept
