"""Formats the small parts that all views share: durations, colours, marks and short phrases."""

from collections.abc import Iterator
from datetime import datetime

from helmspoke_cli.output import Line, Span
from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.api.status import Condition, Failing
from helmspoke_core.fleet.objects import HubObject

_LABEL_WIDTH = 12
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))
_STATUS_COLOURS = {"True": "green", "False": "red", "Unknown": "yellow"}
_MARKS = {"green": "✓", "red": "✗", "yellow": "…"}


def duration(seconds: float) -> str:
    """A duration in the largest unit that fits into it twice, such as `90s` or `2m`."""
    unit, size = next((u for u in _UNITS if seconds >= 2 * u[1]), ("s", 1))
    return f"{int(max(seconds, 0) // size)}{unit}"


def age(timestamp: str | None, now: datetime) -> str:
    return duration((now - datetime.fromisoformat(timestamp)).total_seconds()) if timestamp else ""


def colour(item: HubObject) -> str:
    return "green" if item.cause.holds else "red" if item.troubled else "yellow"


def status_cell(condition: Condition | None) -> Span:
    """`True`, `False` or `Unknown`, in its colour. It is empty if there is no such condition."""
    return Span(condition.status, _STATUS_COLOURS[condition.status]) if condition else Span("")


def state(item: HubObject) -> Span:
    """The object's `state`. For one that is Ready, it also says whether it is degraded."""
    but = f", but {item.cause.reason}" if item.ready.holds and item.degraded else ""
    return Span(item.state + but, colour(item))


def attempts(failing: Failing, now: datetime) -> str:
    """A phrase such as `InstallFailed, attempt 3, failing for 12m`."""
    return f"{failing.reason}, attempt {failing.attempt}, failing for {age(failing.since, now)}"


def mark(item: HubObject) -> Span:
    return Span(_MARKS[colour(item)], colour(item))


def suspended_word(item: HubObject) -> str:
    return "paused" if item.kind == HELM_RELEASE_SET else "suspended"


def flags(item: HubObject) -> list[str]:
    marks = {
        suspended_word(item): item.suspended,
        "cordoned": item.spec.get("cordoned"),
        "orphaned": item.orphaned,
        "deleting": item.meta.deleting,
    }
    return [word for word, applies in marks.items() if applies]


def field(label: str, *lines: str) -> Iterator[Line]:
    """Lines with a label before the first. Empty ones are left out."""
    for number, line in enumerate(filter(None, lines)):
        yield [Span(("" if number else label).ljust(_LABEL_WIDTH), "bold"), line]


def place(item: HubObject) -> str:
    """Where a release or a set runs, such as `on east` or `on 3 clusters`."""
    if item.kind == HELM_RELEASE_SET and not item.unread:
        return f"on {count(item.status.get('clusters', 0), 'cluster')}"
    return f"on {item.cluster}" if item.cluster else ""


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def brief(message: str, width: int = 120) -> str:
    """A message on one line, cut to `width`."""
    line = " ".join(message.split())
    return line if len(line) <= width else f"{line[: width - 3]}..."
