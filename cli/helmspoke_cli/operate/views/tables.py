"""The tables of `get`. Only the last column can contain spaces, so that awk can split a row."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from helmspoke_cli.operate.views import formatting, gates
from helmspoke_cli.output import Cell, Columns, Line, Span, table
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER
from helmspoke_core.api.status import READY
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.diagnosis import remedy
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.summaries import group_by_state
from helmspoke_core.fleet.versions import chart_of

Row = dict[str, Cell]

_COUNTS = ("updated", "ready", "failed", "offline", "suspended", "healthy", "degraded")
_EXAMPLES = 3
_DEGRADED_LISTED = 10


def row(item: HubObject, now: datetime, *, namespaces: bool = False, wide: bool = False) -> Row:
    """The cells of one object, by heading. `wide` adds columns, and doesn't cut the message."""
    key = item.meta.key
    names: Row = {"NAMESPACE": key.namespace} if namespaces and key.namespace else {}
    names["NAME"] = key.name
    age = formatting.age(item.body["metadata"].get("creationTimestamp"), now)
    ready = item.ready
    colour = "green" if ready.holds else formatting.colour(item)
    message = "".join(f"({flag}) " for flag in formatting.flags(item)) + _message(item, now, wide)
    last: Row = (_more(item, now) if wide else {}) | {"AGE": age, "STATUS": message}
    verdict: Row = {
        "READY": Span(ready.status, colour),
        "REASON": Span(ready.reason if ready.holds else item.state, colour),
        "HEALTHY": _health(item),
    }
    if item.kind == HELM_RELEASE:
        return names | _release(item) | verdict | last
    if item.kind == HELM_RELEASE_SET:
        return names | _set(item) | verdict | last
    if item.kind == TARGET_CLUSTER:
        connected: Row = {"CONNECTED": Span(ready.status, colour)}
        return names | connected | _cluster(item) | last
    source: Row = {"KIND": item.kind.name, "SUSPENDED": str(item.suspended)}
    source |= (_more(item, now) if wide else {}) | {"AGE": age}
    return names | source | {"ADDRESS": item.ready.message if item.unread else _address(item.spec)}


def _more(item: HubObject, now: datetime) -> Row:
    """The columns that `-o wide` adds."""
    status, changed = item.status, formatting.age(item.last_change, now)
    if item.kind == HELM_RELEASE:
        helm = item.deployed or next(iter(status.get("history", ())), {})
        return {
            "HELM-RELEASE": f"{helm['namespace']}/{helm['name']}" if helm else "",
            "APP-VERSION": "_".join((item.deployed or {}).get("appVersion", "").split()),
            "SET": item.parent.key.name if item.parent else "",
            "CHANGED": changed,
        }
    if item.kind == HELM_RELEASE_SET:
        return {
            "REVISION": status.get("revision", ""),
            "LAST-GOOD": status.get("lastGoodRevision", ""),
            "ORPHANED": str(status.get("orphaned", 0)),
            "CHANGED": changed,
        }
    if item.kind == TARGET_CLUSTER:
        agents = status.get("agents", ())
        return {
            "HELM": next((agent.get("helmVersion", "") for agent in agents), ""),
            "LABELS": ",".join(map("=".join, sorted(item.meta.labels.items()))),
        }
    return {"INTERVAL": item.spec.get("interval", "")}


def _message(item: HubObject, now: datetime, wide: bool) -> str:
    if not wide and (stop := gates.summary(item)):
        return stop
    whole = " ".join(item.cause.message.split())
    message = whole if wide else formatting.brief(whole)
    return f"{formatting.attempts(item.attempts, now)}: {message}" if item.attempts else message


def _health(item: HubObject) -> Span:
    cell = formatting.status_cell(item.health)
    if item.kind != HELM_RELEASE_SET or item.health is None:
        return cell
    return cell._replace(text=f"{item.status['healthy']}/{item.status.get('clusters', 0)}")


def _release(item: HubObject) -> Row:
    revision = str((item.deployed or {}).get("version", ""))
    return {"CLUSTER": item.cluster, "CHART": _chart(item), "REVISION": revision}


def _chart(release: HubObject) -> str:
    """The chart that is deployed and, if another version is wanted, that one: `pg@1.1->1.2`."""
    if not (chart := chart_of(release)):
        return ""
    deployed = f"{chart.name}@{chart.deployed or 'none'}"
    return f"{deployed}->{chart.wanted}" if chart.wanted else deployed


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


def details(item: HubObject, now: datetime) -> Iterator[Line]:
    """What `get` adds for an object that is named: a set's waves, and a gate or a hold."""
    yield from waves(item, now)
    if fields := list(gates.fields(item, now)):
        yield ""
    for label, lines in fields:
        yield from formatting.field(label, *lines)
    if fields and gates.is_stopped(item):
        yield from formatting.field("Remedy", remedy(item) or "")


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
    if item.ready.holds and item.last_change:
        return item.last_change
    return item.attempts.since if item.attempts else item.ready.last_transition_time
