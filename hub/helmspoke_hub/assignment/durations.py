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

_PATHS = [field.split(".") for field in DURATION_FIELDS]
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
    for path in _PATHS:
        document = _converted(document, path)
    return document


def _converted(value: Any, path: Sequence[str]) -> Any:
    if not path:
        return in_hours(value) if isinstance(value, str) else value
    if isinstance(value, list):
        return [_converted(item, path) for item in value]
    if not isinstance(value, dict) or path[0] not in value:
        return value
    return value | {path[0]: _converted(value[path[0]], path[1:])}
