"""Writes the days in an assignment's durations as hours. Helm and older agents know no days."""

from collections.abc import Sequence
from typing import Any

from helmspoke_core.api.base import Json, seconds

DURATION_FIELDS = (
    "spec.interval",
    "spec.timeout",
    "spec.chart.spec.interval",
    "spec.health.grace",
    *(f"spec.{action}.strategy.retryInterval" for action in ("install", "upgrade")),
    *(f"spec.{a}.timeout" for a in ("install", "upgrade", "test", "rollback", "uninstall")),
    "sources.spec.interval",
    "sources.spec.timeout",
)
"""Every duration that an agent is sent. A path is written as in `capabilities.NewField`."""

_MOST_HOURS = 2_562_047
"""The longest duration that Helm can read: about 292 years."""


def in_hours(duration: str) -> str:
    """The same length without days: `1d30m` is `24h30m`. Any other duration stays as it is."""
    if "d" not in duration:
        return duration
    left, parts = round(min(seconds(duration), _MOST_HOURS * 3600) * 1000), []
    for unit, size in (("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)):
        count, left = divmod(left, size)
        parts += [f"{count}{unit}"] if count else []
    return "".join(parts) or "0s"


def without_days(document: Json) -> Json:
    """A copy of an assignment's document, with every duration `in_hours`."""
    converted: Json = _converted(document, _TREE)
    return converted


def _converted(value: Any, tree: Json) -> Any:
    if not tree:
        return in_hours(value) if isinstance(value, str) else value
    if isinstance(value, list):
        return [_converted(item, tree) for item in value]
    if not isinstance(value, dict):
        return value
    return value | {name: _converted(value[name], tree[name]) for name in tree if name in value}


def _tree_of(paths: Sequence[Sequence[str]]) -> Json:
    names = dict.fromkeys(path[0] for path in paths if path)
    return {name: _tree_of([path[1:] for path in paths if path[0] == name]) for name in names}


_TREE = _tree_of([field.split(".") for field in DURATION_FIELDS])
