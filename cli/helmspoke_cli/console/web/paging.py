"""Cuts a long list into pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from aiohttp import web

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    """One page of a list. The macro `pager` shows its links."""

    items: Sequence[T]
    number: int
    last: int
    start: int
    """The position of the first item in the whole list, from 1."""
    total: int
    parameter: str


def page_of(
    request: web.Request, items: Sequence[T], size: int = 50, parameter: str = "page"
) -> Page[T]:
    """The page that the query asks for, or else the nearest one: a live list may have shrunk."""
    asked, last = request.query.get(parameter, "")[:9], max(-(-len(items) // size), 1)
    number = min(max(int(asked), 1), last) if asked.isdecimal() else 1
    skipped = (number - 1) * size
    return Page(items[skipped : skipped + size], number, last, skipped + 1, len(items), parameter)
