"""The tables of `get`. Only the last column can contain spaces, so that awk can split a row."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from helmspoke_cli.operate.views import formatting
from helmspoke_cli.output import Cell, Columns, Line, Span, table
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER
from helmspoke_core.api.status import READY
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.summaries import group_by_state

Row = dict[str, Cell]

_COUNTS = ("updated", "ready", "failed", "offline", "suspended", "healthy", "degraded")
_EXAMPLES = 3
_DEGRADED_LISTED = 10


def row(item: HubObject, now: datetime, *, namespaces: bool = False) -> Row:
    """The cells of one object, by heading."""
    key = item.meta.key
    names: Row = {"NAMESPACE": key.namespace} if namespaces and key.namespace else {}
    names["NAME"] = key.name
    age = formatting.age(item.body["metadata"].get("creationTimestamp"), now)
    ready = item.ready
    colour = "green" if ready.holds else formatting.colour(item)
    message = "".join(f"({flag}) " for flag in formatting.flags(item)) + _message(item, now)
    verdict: Row = {
        "READY": Span(ready.status, colour),
        "REASON": Span(ready.reason if ready.holds else item.state, colour),
        "HEALTHY": _health(item),
    }
    if item.kind == HELM_RELEASE:
        return names | _release(item) | verdict | {"AGE": age, "STATUS": message}
    if item.kind == HELM_RELEASE_SET:
        return names | _set(item) | verdict | {"AGE": age, "STATUS": message}
    if item.kind == TARGET_CLUSTER:
        connected: Row = {"CONNECTED": Span(ready.status, colour)}
        return names | connected | _cluster(item) | {"AGE": age, "STATUS": message}
    source = {"KIND": item.kind.name, "SUSPENDED": str(item.suspended), "AGE": age}
    return names | source | {"ADDRESS": item.ready.message if item.unread else _address(item.spec)}


def _message(item: HubObject, now: datetime) -> str:
    message = formatting.brief(item.cause.message)
    return f"{formatting.attempts(item.attempts, now)}: {message}" if item.attempts else message


def _health(item: HubObject) -> Span:
    cell = formatting.status_cell(item.health)
    if item.kind != HELM_RELEASE_SET or item.health is None:
        return cell
    return cell._replace(text=f"{item.status['healthy']}/{item.status.get('clusters', 0)}")


def _release(item: HubObject) -> Row:
    latest = (item.status.get("history") or [{}])[0]
    chart = f"{latest['chartName']}@{latest['chartVersion']}" if latest else ""
    return {"CLUSTER": item.cluster, "CHART": chart, "REVISION": str(latest.get("version", ""))}


def _set(item: HubObject) -> Row:
    status = item.status
    return {
        "UPDATED": f"{status.get('updated', 0)}/{status.get('clusters', 0)}",
        "FAILED": str(status.get("failed", 0)),
        "OFFLINE": str(status.get("offline", 0)),
        "WAVE": status.get("wave", ""),
    }


def _cluster(item: HubObject) -> Row:
    agents = item.status.get("agents", [])
    return {
        "AGENT": ",".join(filter(None, (agent.get("version") for agent in agents))),
        "KUBERNETES": next((agent.get("kubernetesVersion", "") for agent in agents), ""),
        "ORPHANS": str(sum(agent.get("orphanedCount", 0) for agent in agents)),
    }


def _address(spec: Json) -> str:
    return str(spec.get("url") or f"{spec.get('endpoint')}/{spec.get('bucketName')}")


class Tables:
    """Prints rows under their headings, and a heading only when it differs from the last."""

    def __init__(self) -> None:
        self._columns: dict[tuple[str, ...], Columns] = defaultdict(Columns)
        self._heading: tuple[str, ...] = ()

    def lines(self, rows: Iterable[Row]) -> Iterator[Line]:
        groups: dict[tuple[str, ...], list[Sequence[Cell]]] = defaultdict(list)
        for each in rows:
            groups[tuple(each)].append(list(each.values()))
        for heading, cells in groups.items():
            if self._heading not in ((), heading):
                yield ""
            yield from self._columns[heading].lines(
                cells if heading == self._heading else [heading, *cells]
            )
            self._heading = heading


def waves(release_set: HubObject, now: datetime) -> Iterator[Line]:
    """The tables of a set's waves and failed clusters. For any other kind, there are no lines."""
    status = release_set.status if release_set.kind == HELM_RELEASE_SET else {}
    colours = {"Done": "green", "Pending": "dim"}
    rows: list[list[Cell]] = [
        [
            wave["name"],
            Span(
                wave["state"], "red" if wave.get("failed") else colours.get(wave["state"], "yellow")
            ),
            *(str(wave.get(name, 0)) for name in ("clusters", *_COUNTS)),
        ]
        for wave in status.get("waves", ())
    ]
    if rows:
        yield ""
        yield from table(["WAVE", "STATE", "CLUSTERS", *map(str.upper, _COUNTS)], rows)
    if failures := status.get("failures"):
        yield ""
        yield from table(
            ["CLUSTER", "REASON", "STATUS"],
            ([f["cluster"], Span(f["reason"], "red"), _failure(f, now)] for f in failures),
        )
    if orphans := status.get("orphans"):
        yield from ("", f"No longer selected, and still running: {', '.join(orphans)}")


def _failure(failure: Json, now: datetime) -> str:
    message = formatting.brief(failure.get("message", ""))
    if not (failure.get("attempt") and failure.get("since")):
        return message
    failing_for = formatting.age(failure["since"], now)
    return f"Attempt {failure['attempt']}, failing for {failing_for}: {message}"


def degraded(children: Sequence[HubObject], now: datetime) -> Iterator[Line]:
    """The table of a set's degraded children. If there are none, there are no lines."""
    rows: list[list[Cell]] = [
        [
            Span(child.cluster, "red"),
            child.meta.key.name,
            formatting.age(child.health.last_transition_time, now),
            formatting.brief(child.health.message),
        ]
        for child in children[:_DEGRADED_LISTED]
        if child.health
    ]
    if rows:
        yield ""
        yield from table(["DEGRADED", "RELEASE", "FOR", "STATUS"], rows)
    if others := children[_DEGRADED_LISTED:]:
        yield f"Also degraded: {', '.join(child.cluster for child in others)}"


def reasons(items: Iterable[HubObject], now: datetime, *, namespaces: bool) -> Iterator[Line]:
    """The table of `get --by-reason`."""
    rows: list[list[Cell]] = []
    for reason, group in group_by_state(items, with_degraded=True).items():
        since = min(filter(None, (_in_group_since(item, reason) for item in group)), default=None)
        colour = {READY: "green", Reason.DEGRADED: "red"}.get(reason, formatting.colour(group[0]))
        names = [str(item.meta.key) if namespaces else item.meta.key.name for item in group]
        more = f" and {len(names) - _EXAMPLES} more" if len(names) > _EXAMPLES else ""
        rows.append(
            [
                Span(reason, colour),
                str(len(group)),
                str(len({item.cluster for item in group} - {""}) or ""),
                formatting.age(since, now),
                ", ".join(names[:_EXAMPLES]) + more,
            ]
        )
    return table(["REASON", "COUNT", "CLUSTERS", "LONGEST", "NAMES"], rows)


def _in_group_since(item: HubObject, reason: str) -> str | None:
    if reason != item.state and item.health:
        return item.health.last_transition_time
    return item.attempts.since if item.attempts else item.ready.last_transition_time
