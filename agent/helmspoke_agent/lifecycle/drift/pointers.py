"""Compares, reads and edits JSON documents by JSON pointer. It is pure."""

from collections.abc import Iterator
from typing import Any

from helmspoke_core.api.base import Json


def differences(one: Any, other: Any, pointer: str = "") -> Iterator[str]:
    """The JSON pointers at which two documents differ."""
    if isinstance(one, dict) and isinstance(other, dict):
        for key in sorted(one.keys() | other.keys()):
            segment = key.replace("~", "~0").replace("/", "~1")
            yield from differences(one.get(key), other.get(key), f"{pointer}/{segment}")
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from differences(*pair, f"{pointer}/{index}")
    elif one != other:
        yield pointer


def is_within(pointer: str, ancestor: str) -> bool:
    return f"{pointer}/".startswith(f"{ancestor}/")


def value_at(document: Any, pointer: str) -> Any:
    """The value at a pointer, or None."""
    for segment in _segments(pointer):
        document = _child(document, segment)
    return document


def leaves_unset(wanted: Any, pointer: str) -> bool:
    """Whether `wanted` says nothing about a path. Setting a list counts for all that is in it."""
    for segment in _segments(pointer):
        if not isinstance(wanted, dict):
            return False
        if segment not in wanted:
            return True
        wanted = wanted[segment]
    return False


def keep_live_value(wanted: Json, live: Json, pointer: str) -> None:
    """Where `wanted` sets a path of `live`, make it agree with `live`."""
    *parents, last = _segments(pointer)
    in_wanted: Any = wanted
    in_live: Any = live
    for segment in parents:
        in_wanted = _child(in_wanted, _same_item(in_wanted, in_live, segment))
        in_live = _child(in_live, segment)
    value, last = _child(in_live, last), _same_item(in_wanted, in_live, last)
    if isinstance(in_wanted, dict) and last in in_wanted:
        if value is None:
            del in_wanted[last]
        else:
            in_wanted[last] = value
    elif value is not None and _child(in_wanted, last) is not None:
        in_wanted[int(last)] = value


def _segments(pointer: str) -> list[str]:
    return [each.replace("~1", "/").replace("~0", "~") for each in pointer.split("/")[1:]]


def _child(node: Any, segment: str) -> Any:
    if isinstance(node, list):
        return node[int(segment)] if segment.isdecimal() and int(segment) < len(node) else None
    return node.get(segment) if isinstance(node, dict) else None


def _same_item(wanted: Any, live: Any, segment: str) -> str:
    """The segment in `wanted` for one of `live`. An injected sidecar moves the other containers."""
    if not isinstance(wanted, list) or (name := _child(_child(live, segment), "name")) is None:
        return segment
    if _child(_child(wanted, segment), "name") == name:
        return segment
    moved = (index for index, item in enumerate(wanted) if _child(item, "name") == name)
    return str(next(moved, segment))
