"""What `why --live` adds: the tables of a release's objects, Pods and Events."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from helmspoke_cli.operate.views import formatting
from helmspoke_cli.output import Cell, Line, Span, table
from helmspoke_core.api.base import Json
from helmspoke_core.api.inspection import (
    InspectedEvent,
    InspectedObject,
    InspectedPod,
    InspectionResult,
)
from helmspoke_core.fleet.objects import HubObject

_COLOURS = {"Current": "green", "Failed": "red", "NotFound": "red"}


def lines(release: HubObject, result: InspectionResult, now: datetime) -> Iterator[Line]:
    """The tables, each only if it has a row. Namespaces are shown if there are several."""
    state = f"revision {result.revision}" if result.revision else "no Helm revision is installed"
    yield ""
    yield [Span(f"Live on {release.cluster}", "bold"), f": {release.ref}, {state}"]
    everywhere = len({each.namespace for each in result.objects} - {""}) > 1
    yield from _table(
        ["NAMESPACE"] * everywhere + ["OBJECT", "HEALTH", "STATUS"],
        [[*[each.namespace] * everywhere, *_object(each)] for each in result.objects],
    )
    yield from _table(
        ["NAMESPACE"] * everywhere
        + ["POD", "OWNER", "READY", "PHASE", "RESTARTS", "AGE", "STATUS"],
        [[*[each.namespace] * everywhere, *_pod(each, now)] for each in result.pods],
    )
    events = sorted(result.events, key=lambda event: event.last_seen)
    yield from _table(
        ["SEEN", "COUNT", "TYPE", "REASON", "OBJECT", "MESSAGE"],
        [_event(each, now) for each in events],
    )
    if result.notes:
        yield ""
    for note in result.notes:
        yield [Span(note, "dim")]


def document(release: HubObject, result: InspectionResult) -> Json:
    return {**release.meta.key._asdict(), "cluster": release.cluster, **result.as_json()}


def _table(header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Iterator[Line]:
    if rows:
        yield from ("", *table(header, rows))


def _object(found: InspectedObject) -> list[Cell]:
    health = Span(found.health, _COLOURS.get(found.health, "yellow"))
    return [f"{found.kind}/{found.name}", health, "(hook) " * found.hook + found.message]


def _pod(pod: InspectedPod, now: datetime) -> list[Cell]:
    ready = Span(f"{pod.ready}/{pod.containers}", "red" if pod.message else "green")
    age = formatting.age(pod.created, now)
    return [pod.name, pod.owner, ready, pod.phase, str(pod.restarts), age, pod.message]


def _event(event: InspectedEvent, now: datetime) -> list[Cell]:
    type_ = Span(event.type, "yellow" if event.type == "Warning" else "")
    seen = formatting.age(event.last_seen, now)
    return [seen, str(event.count), type_, event.reason, event.about, event.message]
