"""Marks the parts of an object that a plan may not show. These functions are pure.

The rule: a value is shown only if a *witness* has it too, at the same place. A witness is another
render of the chart, which has seen no secret and has drawn other random numbers. So it doesn't
matter how a chart transforms a secret.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Final

ABSENT: Final[Any] = object()
"""Stands for a field that an object doesn't have."""


class Why(StrEnum):
    """Why a value is not shown. The text takes its place."""

    SENSITIVE = "(sensitive)"
    VOLATILE = "(differs on every render)"
    ASSIGNED = "(chosen by the cluster)"


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Hidden:
    """A scalar that may not be shown. It compares as its value does."""

    value: Any
    why: Why = Why.SENSITIVE
    public_lines: frozenset[str] = frozenset()
    """The lines of a text that may be shown."""

    def __eq__(self, other: object) -> bool:
        return bool(self.value == revealed(other))

    def __hash__(self) -> int:
        return hash(self.value)


class HiddenKey(str):
    """A map's key, or an object's name, that may not be shown."""

    __slots__ = ()


def revealed(value: Any) -> Any:
    return value.value if isinstance(value, Hidden) else value


def shown(name: str) -> str:
    return Why.SENSITIVE.value if isinstance(name, HiddenKey) else name


def hide_all(value: Any, why: Why = Why.SENSITIVE) -> Any:
    """`value` with every scalar hidden, and every key as it is."""
    if isinstance(value, dict):
        return {key: hide_all(item, why) for key, item in value.items()}
    if isinstance(value, list):
        return [hide_all(item, why) for item in value]
    return Hidden(revealed(value), why)


def hidden_values(tree: Any) -> Iterator[Any]:
    """Every scalar and key of `tree` that is hidden."""
    for node in _scalars(tree):
        if isinstance(node, Hidden | HiddenKey):
            yield revealed(node)


def conceal(
    value: Any, rendered: Any, witness: Any, why: Why, is_public_key: Callable[[str], bool]
) -> Any:
    """`value` with everything hidden in which `rendered` differs from its witness.

    `value` is what the API server has made of `rendered`: it has defaults, and other spellings.
    """
    if rendered == witness:
        return value
    suspects = set(_scalars(rendered)).difference(_scalars(witness))
    return _Concealer(why, is_public_key, suspects).conceal(value, rendered, witness)


@dataclass(frozen=True, slots=True, repr=False)
class _Concealer:
    why: Why
    is_public_key: Callable[[str], bool]
    suspects: set[Any]
    """The scalars that the witness lacks. The API server copies some fields into others."""

    def conceal(self, value: Any, rendered: Any, witness: Any) -> Any:
        if isinstance(value, dict):
            return dict(self._entry(key, item, rendered, witness) for key, item in value.items())
        if isinstance(value, list):
            return [self._item(value, index, rendered, witness) for index in range(len(value))]
        if rendered == witness and not (rendered is ABSENT and value in self.suspects):
            return value
        lines = frozenset(witness.split("\n") if isinstance(witness, str) else ())
        if isinstance(value, Hidden):
            return Hidden(value.value, value.why, value.public_lines & lines)
        return Hidden(value, self.why, lines)

    def _entry(self, key: str, item: Any, rendered: Any, witness: Any) -> tuple[str, Any]:
        own, other = _field(rendered, key), _field(witness, key)
        if own is ABSENT and (rendered is ABSENT or isinstance(rendered, dict)):
            other, is_public = ABSENT, key not in self.suspects
        else:
            own, is_public = item if own is ABSENT else own, other is not ABSENT
        is_public = is_public or self.is_public_key(key)
        return key if is_public else HiddenKey(key), self.conceal(item, own, other)

    def _item(self, items: list[Any], index: int, rendered: Any, witness: Any) -> Any:
        item = items[index]
        if rendered == witness:
            return self.conceal(item, ABSENT, ABSENT) if rendered is ABSENT else item
        if (at := _position(items, index, rendered)) is None:
            added_by_others = _name(item) is not None and isinstance(rendered, list)
            return self.conceal(item, ABSENT if added_by_others else item, ABSENT)
        other = _position(rendered, at, witness)
        return self.conceal(item, rendered[at], ABSENT if other is None else witness[other])


def _field(node: Any, key: str) -> Any:
    return node.get(key, ABSENT) if isinstance(node, dict) else ABSENT


def _name(item: Any) -> Any:
    return item.get("name") if isinstance(item, dict) else None


def _position(items: list[Any], index: int, others: Any) -> int | None:
    """Where the counterpart of `items[index]` is in another version of the list."""
    if not isinstance(others, list):
        return None
    item, name = items[index], _name(items[index])
    if index < len(others) and _name(others[index]) == name and len(others) == len(items):
        return index
    if item in others:
        return others.index(item)
    named = (at for at, other in enumerate(others) if name is not None and _name(other) == name)
    return next(named, index if len(others) == len(items) else None)


def _scalars(tree: Any) -> Iterator[Any]:
    pending = [tree]
    while pending:
        if isinstance(node := pending.pop(), dict):
            pending += [*node, *node.values()]
        elif isinstance(node, list):
            pending += node
        else:
            yield node
