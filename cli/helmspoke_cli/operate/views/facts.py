"""What `why` says about an object besides its state, for the terminal and the console alike."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from helmspoke_cli.operate.views import formatting, gates
from helmspoke_core.api.kinds import HELM_RELEASE, Ref
from helmspoke_core.api.status import (
    AGENT_OUTDATED,
    CRDS_OUTDATED,
    DRIFTED,
    INPUTS_STALE,
    Condition,
)
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.diagnosis import Retry, next_retry, remedy
from helmspoke_core.fleet.gates import gate_of
from helmspoke_core.fleet.objects import HubObject, command_argument
from helmspoke_core.fleet.reader import Surroundings

WARNINGS = {
    INPUTS_STALE: "Stale input",
    DRIFTED: "Drift",
    CRDS_OUTDATED: "CRDs",
    AGENT_OUTDATED: "Old agent",
}
"""The conditions that are bad if they are true, each with its label."""

_RETRY_TEXTS = {
    Retry.NOT_NEEDED: "",
    Retry.NEVER: "None: it is stalled",
    Retry.WITHIN_A_MINUTE: "Within a minute",
    Retry.ON_CHANGE: "As soon as the cause changes",
}


class Fact(NamedTuple):
    """Some lines with a label."""

    label: str
    lines: Sequence[str]
    """They may quote a message, and so a chart."""
    advice: str = ""
    """A last line, with a command. It quotes only names."""
    about: Ref | None = None
    """The other object that it tells of."""


def withheld(release: HubObject, around: Surroundings) -> Iterator[Fact]:
    """What keeps changes from a release, even if it is Ready: its cluster, or its set."""
    if (cluster := around.cluster) and cluster.suspended:
        yield suspension("Cluster", cluster)
    if (parent := around.parent) is None:
        return
    if release.orphaned:
        cause = "does not exist" if parent.unread else f"no longer selects {release.cluster}"
        line = f"{parent.ref} {cause}, so this release gets no changes"
        yield Fact("Set", [line], about=None if parent.unread else parent.ref)
        return
    newest, advice = parent.status.get("revision"), ""
    is_behind = newest not in (None, release.spec.get("setRevision"))
    lines = [f"Its revision {newest} has not reached this release"] * is_behind
    lines += [f"  {change}" for change in gates.changes_of(parent, newest)] * is_behind
    if parent.ready.reason == Reason.PAUSED:
        lines.append(parent.ready.message)
        advice = f"To go on: {remedy(parent)}"
    elif gate_of(parent):
        advice = gates.summary(parent) or ""
    elif gates.is_stopped(parent) or (is_behind and not parent.ready.holds):
        lines.append(gates.summary(parent) or formatting.brief(parent.ready.message))
    if lines or advice:
        yield Fact("Set", [f"{parent.ref} is {parent.state}", *lines], advice, parent.ref)


def suspension(label: str, item: HubObject) -> Fact:
    """That this object is suspended or paused, and how to resume it."""
    state = f"{item.meta.key.name} is {formatting.suspended_word(item)}"
    advice = f"{state}, so changes wait: helmspoke resume {command_argument(item.ref)}"
    return Fact(label, [], advice, item.ref)


def health(item: HubObject, shown: Condition) -> Iterator[Fact]:
    """The object's health, unless that is the cause which was already shown."""
    found = item.health
    if found and found is not shown and found.reason != Reason.CLUSTER_OFFLINE:
        words = {"True": "", "False": f"{found.reason}: ", "Unknown": "Unknown: "}
        prefix = words[found.status] if item.kind == HELM_RELEASE else ""
        yield Fact("Health", f"{prefix}{found.message}".splitlines())


def warnings(item: HubObject) -> Iterator[Fact]:
    for type_, label in WARNINGS.items():
        if (condition := item.condition(type_)) and condition.holds:
            yield Fact(label, condition.message.splitlines())


def setbacks(cause: HubObject) -> Iterator[Fact]:
    """Why it is stalled, unless its cause says the same."""
    if cause.stalled and cause.stalled.message != cause.cause.message:
        yield Fact("Stalled", [cause.stalled.message])


def activity(cause: HubObject) -> Iterator[Fact]:
    """What the retry that is running does."""
    if cause.attempts and cause.ready.reason == Reason.PROGRESSING:
        yield Fact("Now", cause.ready.message.splitlines())


def since(item: HubObject) -> str | None:
    """When its present state began. Retries don't restart that."""
    return item.attempts.since if item.attempts else item.cause.last_transition_time


def retry(cause: HubObject, now: datetime) -> str:
    """When it is tried again. That is empty if it has not failed."""
    if (when := next_retry(cause)) is not Retry.SCHEDULED:
        return _RETRY_TEXTS[when]
    due = cause.status["nextRetry"]
    left = (datetime.fromisoformat(due) - now).total_seconds()
    return f"{due}, in {formatting.duration(left)}" if left >= 1 else "Now"
