"""Sorts a list by the column that the address names, as `sort=name` or `sort=-name`."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, Self, TypeVar

from yarl import URL

from helmspoke_cli.console.web.addresses import changed

T = TypeVar("T")

SortKeys = Mapping[str, Callable[[T], Any]]
"""The key of each column that can sort. The first column is the default."""


@dataclass(frozen=True, slots=True)
class Order(Generic[T]):
    """The order of a list. The macro `head` shows it, and links to the others."""

    url: URL
    keys: SortKeys[T]
    column: str
    descending: bool = False
    notice: str = ""

    @classmethod
    def of(cls, url: URL, keys: SortKeys[T]) -> Self:
        default = next(iter(keys))
        asked = url.query.get("sort") or default
        if (column := asked.removeprefix("-")) in keys:
            return cls(url, keys, column, descending=column != asked)
        notice = f"There is no such order. This list sorts by {', '.join(keys)}."
        return cls(url, keys, default, notice=notice)

    def sorted(self, items: Iterable[T]) -> list[T]:
        """Equal items stay in the order that they have."""
        return sorted(items, key=self.keys[self.column], reverse=self.descending)

    def direction_of(self, column: str) -> str:
        """The value of `aria-sort`. It is empty for a column that doesn't sort the list now."""
        if column != self.column:
            return ""
        return "descending" if self.descending else "ascending"

    def address_for(self, column: str) -> str:
        """The same list, sorted by `column` or, if it already is, the other way round."""
        sort = f"-{column}" if self.direction_of(column) == "ascending" else column
        return changed(self.url, sort="" if sort == next(iter(self.keys)) else sort)


@lru_cache(maxsize=1024)
def by_number(version: str) -> str:
    """A key that puts 1.9 before 1.10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), version[:100])
