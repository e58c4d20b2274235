"""Compares two versions of an object, field by field. These functions are pure.

It compares the real values, and writes only what `hiding` has left visible.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from helmspoke_agent.plans.hiding import (
    ABSENT,
    Hidden,
    HiddenKey,
    Why,
    revealed,
)
from helmspoke_agent.plans.value_text import as_yaml, changed_lines, changed_scalar, edits
from helmspoke_core.api.base import Json
from helmspoke_core.api.plan import FieldChange
from helmspoke_core.planning import shortened

MOST_FIELDS = 300
"""The limit on the fields of one object that are written out."""
_LONGEST_STEP = 320
_ITEM_KEYS = ("name", "mountPath", "containerPort", "port", "key", "path", "host", "ip", "type")
"""The fields that name an item of a list. The first that tells all items apart is used."""
_PLAIN_KEY = re.compile(r"[\w-]+")
_NOISE = {
    "labels": re.compile(r"helm\.sh/chart|chart|app\.kubernetes\.io/version"),
    "annotations": re.compile(
        r"(?i)(.*[-._/])?(checksum|hash|sha256(sum)?)([-._/].*)?"
        r"|deprecated\.daemonset\.template\.generation"
    ),
}


@dataclass(slots=True)
class Difference:
    """How two versions of an object differ."""

    with_values: bool
    fields: list[FieldChange] = field(default_factory=list)
    folded: list[str] = field(default_factory=list)
    """The paths of the chart labels and checksums that differ."""
    cut: int = 0

    def __bool__(self) -> bool:
        return bool(self.fields or self.folded)

    def compare(self, path: str, before: Any, after: Any, parent: str = "") -> None:
        if isinstance(before, dict) and isinstance(after, dict):
            self._compare_maps(path, before, after, parent)
        elif isinstance(before, list) and isinstance(after, list):
            if key := item_key(before, after):
                self._compare_named(path, before, after, key)
            else:
                self._compare_unnamed(path, before, after)
        elif parent in _NOISE and all(isinstance(_or_empty(s), dict) for s in (before, after)):
            self._compare_maps(path, _or_empty(before), _or_empty(after), parent)
        elif not _is_same(before, after):
            self._add(path, before, after)

    def _compare_maps(self, path: str, before: Json, after: Json, parent: str) -> None:
        visible = {
            key for side in (before, after) for key in side if not isinstance(key, HiddenKey)
        }
        for key in after | before:
            old, new = before.get(key, ABSENT), after.get(key, ABSENT)
            below = _joined(path, key if key in visible else Why.SENSITIVE.value)
            if not _is_noise(parent, key):
                self.compare(below, old, new, key)
            elif old != new:
                self.folded.append(below)

    def _compare_named(self, path: str, before: list[Json], after: list[Json], key: str) -> None:
        old, new = ({item[key]: item for item in side} for side in (before, after))
        labels = {name: _label(key, old.get(name), new.get(name)) for name in new | old}
        for name, label in labels.items():
            self.compare(f"{path}[{label}]", old.get(name, ABSENT), new.get(name, ABSENT))
        orders = [[name for name in side if name in old and name in new] for side in (old, new)]
        if orders[0] != orders[1]:
            was, now = (f"[{', '.join(labels[name] for name in order)}]" for order in orders)
            texts = (
                (shortened(was, 1000), shortened(now, 1000)) if self.with_values else (None, None)
            )
            self.fields.append(
                FieldChange(
                    path=path, change="change", before=texts[0], after=texts[1], note="the order"
                )
            )

    def _compare_unnamed(self, path: str, before: list[Any], after: list[Any]) -> None:
        old, new = ([_identity(item) for item in side] for side in (before, after))
        for removed, added in edits(old, new):
            for at, now_at in zip(removed, added, strict=False):
                self.compare(f"{path}[{now_at}]", before[at], after[now_at])
            for at in removed[len(added) :]:
                self._add(f"{path}[{at}]", before[at], ABSENT)
            for at in added[len(removed) :]:
                self._add(f"{path}[{at}]", ABSENT, after[at])

    def _add(self, path: str, before: Any, after: Any) -> None:
        if len(self.fields) >= MOST_FIELDS:
            self.cut += 1
            return
        change = FieldChange(
            path=path,
            change="add" if before is ABSENT else "remove" if after is ABSENT else "change",
        )
        if isinstance(after, Hidden) and after.why is Why.VOLATILE:
            change = change.copy_with(note=after.why.strip("()"))
        self.fields.append(_with_values(change, before, after) if self.with_values else change)


def compare(before: Json, after: Json, *, with_values: bool) -> Difference:
    """The fields in which two objects differ. Without values, there are only their paths."""
    difference = Difference(with_values)
    difference.compare("", before, after)
    return difference


def item_key(*lists: Sequence[Any]) -> str | None:
    """The field that names the items of these versions of a list, if they have one."""
    for key in _ITEM_KEYS if any(lists) else ():
        names = [[revealed(i.get(key)) if isinstance(i, dict) else None for i in s] for s in lists]
        if all(isinstance(name, str | int) for side in names for name in side) and all(
            len(set(side)) == len(side) for side in names
        ):
            return key
    return None


def _with_values(change: FieldChange, before: Any, after: Any) -> FieldChange:
    if before is ABSENT:
        return change.copy_with(after=as_yaml(_without_noise(after)))
    if after is ABSENT:
        return change.copy_with(before=as_yaml(_without_noise(before)))
    texts = [text for side in (before, after) if isinstance(text := revealed(side), str)]
    if len(texts) == 2 and any("\n" in text for text in texts) and not _all_hidden(before, after):
        return change.copy_with(lines=changed_lines(before, after))
    if change.note:
        return change
    old, new = changed_scalar(before, after)
    return change.copy_with(before=old, after=new)


def _all_hidden(*sides: Any) -> bool:
    return all(isinstance(side, Hidden) and not side.public_lines for side in sides)


def _is_noise(parent: str, key: str) -> bool:
    return parent in _NOISE and _NOISE[parent].fullmatch(key[:_LONGEST_STEP]) is not None


def _without_noise(value: Any, parent: str = "") -> Any:
    """A checksum says nothing, and would put each cluster into a group of its own."""
    if isinstance(value, list):
        return [_without_noise(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {k: _without_noise(v, k) for k, v in value.items() if not _is_noise(parent, k)}
    return {key: item for key, item in kept.items() if item or key not in _NOISE}


def _is_same(before: Any, after: Any) -> bool:
    old, new = revealed(before), revealed(after)
    return bool(old == new) and isinstance(old, bool) == isinstance(new, bool)


def _or_empty(value: Any) -> Any:
    return {} if value is ABSENT else value


def _identity(item: Any) -> str:
    return json.dumps(item, sort_keys=True, default=revealed)


def _label(key: str, *versions: Json | None) -> str:
    names = [item[key] for item in versions if item]
    name = next((each for each in names if not isinstance(each, Hidden)), Why.SENSITIVE.value)
    return shortened(str(name) if key == "name" else f"{key}={name}", _LONGEST_STEP)


def _joined(path: str, key: str) -> str:
    key = shortened(key, _LONGEST_STEP)
    if _PLAIN_KEY.fullmatch(key) or key == Why.SENSITIVE:
        return f"{path}.{key}" if path else key
    return f"{path}[{json.dumps(key, ensure_ascii=False)}]"
