"""The small pieces that every view uses."""

from datetime import datetime

from helmspoke_cli.operate.items import Item
from helmspoke_cli.output import Span
from helmspoke_core.api.kinds import HELM_RELEASE_SET

_UNITS = (("d", 86400), ("h", 3600), ("m", 60))
_MARKS = {"green": "✓", "red": "✗", "yellow": "…"}


def length(seconds: float) -> str:
    """In the largest unit of which there are two."""
    unit, size = next((u for u in _UNITS if seconds >= 2 * u[1]), ("s", 1))
    return f"{int(max(seconds, 0) // size)}{unit}"


def age(timestamp: str | None, now: datetime) -> str:
    return length((now - datetime.fromisoformat(timestamp)).total_seconds()) if timestamp else ""


def colour(item: Item) -> str:
    return "green" if item.ready.holds else "red" if item.failing else "yellow"


def mark(item: Item) -> Span:
    return Span(_MARKS[colour(item)], colour(item))


def state(item: Item) -> str:
    """Ready, or the reason why not."""
    return item.ready.type if item.ready.holds else item.ready.reason


def flags(item: Item) -> list[str]:
    return [item.stopped] * item.suspended + ["deleting"] * item.meta.deleting


def place(item: Item) -> str:
    if item.kind == HELM_RELEASE_SET and not item.unread:
        return f"on {count(item.status.get('clusters', 0), 'cluster')}"
    return f"on {item.cluster}" if item.cluster else ""


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def brief(message: str, width: int = 120) -> str:
    line = " ".join(message.split())
    return line if len(line) <= width else f"{line[: width - 3]}..."
