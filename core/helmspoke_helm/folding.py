"""Keeps a large text or tree compressed in memory, and gives a copy of it when it is needed.

A parsed manifest is about twenty times as large as its folded form.
"""

import marshal
import zlib
from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar, cast

K = TypeVar("K")
T = TypeVar("T")

LARGE = 128 * 1024
"""The size of a text, in bytes, from which it is worth folding what is read from it."""


class Folded(Generic[T]):
    """A value that is made of maps, lists and scalars. The form never leaves this process."""

    __slots__ = ("_data", "size")

    def __init__(self, value: T) -> None:
        data = marshal.dumps(value)  # type: ignore[arg-type]
        self._data = zlib.compress(data, 1)
        self.size = len(data)
        """About the size of the value as JSON, in bytes."""

    def unfold(self) -> T:
        return cast(T, marshal.loads(zlib.decompress(self._data)))


class FoldedValues(Mapping[K, T]):
    """A map whose values are folded. Each lookup gives a new copy, and iterating makes none."""

    def __init__(self) -> None:
        self._values: dict[K, Folded[T]] = {}

    def add(self, values: Mapping[K, T]) -> None:
        self._values.update((key, Folded(value)) for key, value in values.items())

    def size_of(self, key: K) -> int:
        return self._values[key].size

    def __getitem__(self, key: K) -> T:
        return self._values[key].unfold()

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[K]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
