"""What `why` prints: lines for people, or a document for programs."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from helmspoke_cli.operate.views import facts, formatting, gates, tables
from helmspoke_cli.operate.views.formatting import field
from helmspoke_cli.output import Cell, Line, Span, table
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE
from helmspoke_core.api.status import MOST_ORIGIN_KEYS
from helmspoke_core.fleet.diagnosis import remedy
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.reader import Surroundings
from helmspoke_core.fleet.summaries import has_all_origins, value_origins


def explanation(
    chain: Sequence[HubObject],
    now: datetime,
    degraded: Sequence[HubObject] = (),
    around: Surroundings | None = None,
) -> Iterator[Line]:
    """The lines of `why`. `chain` runs from the object that was asked about to the root cause.

    If that object is a set, `degraded` has its degraded children. If it is a release, `around` has
    its cluster and its set.
    """
    subject, cause = chain[0], chain[-1]
    for depth, item in enumerate(chain):
        yield _link(item, depth, now)
    yield ""
    shown = cause.cause
    yield from field("Status" if shown.holds else "Cause", *shown.message.splitlines())
    yield from _fields(facts.setbacks(cause))
    for label, lines in gates.fields(cause, now):
        yield from field(label, *lines)
    if shown.holds and (changed := cause.last_change):
        yield from field("Changed", f"{changed}, {formatting.age(changed, now)} ago")
    elif since := facts.since(cause):
        yield from field("Since", f"{since}, {formatting.age(since, now)} ago")
    yield from _fields(facts.activity(cause))
    if cause is not subject and cause.degraded:
        yield from _fields(facts.health(cause, shown))
    yield from field("Next retry", facts.retry(cause, now))
    yield from field("Remedy", remedy(cause) or "")
    own = list(_fields(facts.withheld(subject, around or Surroundings())))
    own += _fields(facts.health(subject, shown))
    for label, lines in gates.fields(subject, now) if subject is not cause else ():
        own += field(label, *lines)
    if own := [*own, *_details(subject)]:
        if subject is not cause:
            yield from ("", f"{subject.ref}:")
        yield from own
    yield from tables.waves(subject, now)
    yield from tables.degraded(degraded, now)


def _link(item: HubObject, depth: int, now: datetime) -> Line:
    return [
        Span(f"{'   ' * (depth - 1)}└─ " if depth else "", "dim"),
        formatting.mark(item),
        Span(f" {item.ref}", "bold"),
        f" {formatting.place(item)}".rstrip() + ": ",
        *_state_and_age(item, now),
        "".join(f" ({flag})" for flag in formatting.flags(item)),
    ]


def _state_and_age(item: HubObject, now: datetime) -> list[Cell]:
    if item.cause.holds and item.last_change:
        return [
            formatting.state(item),
            f", last changed {formatting.age(item.last_change, now)} ago",
        ]
    if item.attempts is None:
        since = formatting.age(item.cause.last_transition_time, now)
        return [formatting.state(item), f" for {since}" if since else ""]
    attempts = Span(formatting.attempts(item.attempts, now), "red")
    # For example, a set is RolloutFailed, or a failed upgrade was followed by a rollback.
    same = item.state == item.attempts.reason
    return [attempts] if same else [formatting.state(item), " after ", attempts]


def _fields(found: Iterable[facts.Fact]) -> Iterator[Line]:
    for fact in found:
        yield from field(fact.label, *fact.lines, fact.advice)


def _details(item: HubObject) -> Iterator[Line]:
    status = item.status
    for latest in status.get("history", ())[:1] if item.kind == HELM_RELEASE else ():
        older = [_revision(item.deployed)] if item.deployed and item.deployed != latest else []
        name = f"{latest['namespace']}/{latest['name']}"
        yield from field("Helm", *(f"{name}, {each}" for each in (_revision(latest), *older)))
    yield from field("Sources", *map(_source, status.get("sources", ())))
    yield from field("Skipped", *status.get("skipped", ()))
    yield from field(
        "Outputs",
        *(
            f"{output['name']}, as {output['kind']} {output['copyName']}: {output['state']}"
            for output in status.get("outputs", ())
        ),
    )
    yield from _fields(facts.warnings(item))
    for agent in status.get("agents", ()):
        heard = "connected since" if agent["connected"] else "last heard at"
        yield from field("Agent", f"of {agent['installation']}, {heard} {agent.get('lastSeen')}")
        yield from field("Orphaned", *agent.get("orphaned", ()))


def _source(source: Json) -> str:
    text = f"{source['kind']} {source['namespace']}/{source['name']} at {source['revision']}"
    text += ", pinned" if source.get("pinned") else ""
    return text + (f"; the newest is {source['newest']}" if source.get("newest") else "")


def _revision(snapshot: Json) -> str:
    chart = f"{snapshot['chartName']}@{snapshot['chartVersion']}"
    return f"revision {snapshot['version']}, {snapshot['status']}, chart {chart}"


def _origins(release: HubObject) -> dict[str, str]:
    return {key: "; ".join(inputs) for key, inputs in value_origins(release).items()}


def values(release: HubObject) -> Iterator[Line]:
    """The extra lines of `why --values`."""
    yield ""
    if not (keys := _origins(release)):
        known = release.ready.holds
        yield "No input sets a key." if known else "No key is known until the inputs can be read."
        return
    if not release.ready.holds:
        yield "When its inputs were last read:"
    yield from table(["KEY", "SET BY"], keys.items())
    if has_all_origins(release):
        yield [Span("Any other key has the chart's default.", "dim")]
    else:
        yield [Span(f"Inputs may set more keys: status holds only {MOST_ORIGIN_KEYS}.", "dim")]


def document(
    chain: Sequence[HubObject], *, with_values: bool, degraded: Sequence[HubObject] = ()
) -> Json:
    subject, cause = chain[0], chain[-1]
    return {
        "ready": subject.ready.holds,
        "healthy": {"True": True, "False": False}.get(subject.health.status)
        if subject.health
        else None,
        "degradedClusters": [child.cluster for child in degraded],
        "chain": [summary(item) for item in chain],
        "stalled": cause.stalled is not None,
        "nextRetry": cause.status.get("nextRetry"),
        "remedy": remedy(cause),
        **({"values": _origins(subject)} if with_values else {}),
    }


def summary(item: HubObject) -> Json:
    return {
        "kind": item.kind.name,
        **item.meta.key._asdict(),
        "cluster": item.cluster or None,
        "status": item.ready.status,
        "reason": item.ready.reason,
        "message": item.ready.message,
        "since": item.ready.last_transition_time,
        "lastChange": item.last_change,
        **gates.document(item),
        "failing": item.attempts and item.attempts.as_json(),
        "health": item.health
        and {
            "status": item.health.status,
            "reason": item.health.reason,
            "message": item.health.message,
            "since": item.health.last_transition_time,
        },
    }
