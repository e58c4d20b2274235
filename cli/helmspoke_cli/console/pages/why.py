"""The `why` chain of a release, a set or a cluster, as `templates/parts/why.html` shows it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from helmspoke_cli.console.fleet.view import View
from helmspoke_cli.console.web.visit import Visit
from helmspoke_cli.operate.views import facts, formatting, gates
from helmspoke_cli.operate.views.facts import Fact
from helmspoke_core.api.kinds import HELM_RELEASE, TARGET_CLUSTER, Ref
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.diagnosis import Retry, next_retry, remedy
from helmspoke_core.fleet.gates import deletion_of, hold_of
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.reader import Surroundings, blocker_chain, surroundings_of
from helmspoke_core.reasons import ClientReason

MOST_LINKS = 12
"""A longer chain loses its middle."""

# In a remedy, a command comes first or after a colon, and ends with its sentence.
_COMMAND = re.compile(r"(?:^|(?<=:) )((?:helmspoke|kubectl) .*?)(?:\. (?=[A-Z])|$)")


class Step(NamedTuple):
    """A part of a remedy: some words, and the command that they lead to. Either may be empty."""

    words: str
    command: str = ""


@dataclass(frozen=True, slots=True)
class Note:
    """A labelled fact."""

    label: str
    lines: Sequence[str]
    steps: Sequence[Step] = ()
    about: Ref | None = None
    """Another object, which it links to."""
    deletion: Ref | None = None
    """The release whose deletion of these objects waits for an approval."""


@dataclass(frozen=True, slots=True)
class Link:
    """One object of the chain."""

    item: HubObject
    place: str
    since: str | None
    exists: bool
    """It may exist, so it has a page."""
    left_out: int = 0
    """How many links between the one before and this one are not shown."""


@dataclass(frozen=True, slots=True)
class Why:
    """What there is to explain about one object. It is false if there is nothing."""

    title: str
    links: Sequence[Link]
    """From the object to the root cause. There are none if it is Ready and not degraded."""
    of_cause: Sequence[Note]
    retry: str
    retry_at: str | None
    remedy: Sequence[Step]
    of_subject: Sequence[Note]
    """What else keeps changes from the object, or is wrong with it."""

    def __bool__(self) -> bool:
        return bool(self.links or self.of_subject)


async def why_of(visit: Visit, subject: HubObject) -> Why:
    """What `helmspoke why` says about `subject`, from the objects that this user may read."""
    chain = await blocker_chain(visit.view, subject)
    if chain[1:]:
        chain[-1] = _whole(visit.view, chain[-1])
    cause, around = chain[-1], await surroundings_of(visit.view, subject)
    is_well = cause.cause.holds
    own = list(_of_subject(subject, cause, around))
    if is_well or cause is not subject:
        own += _stops(subject)
    is_scheduled = next_retry(cause) is Retry.SCHEDULED
    return Why(
        title=_title(subject, is_well),
        links=() if is_well else _links(chain),
        of_cause=() if is_well else list(_of_cause(subject, cause)),
        retry="" if cause.unread or cause.kind == TARGET_CLUSTER else facts.retry(cause, visit.now),
        retry_at=cause.status["nextRetry"] if is_scheduled else None,
        remedy=steps_of(remedy(cause) or ""),
        of_subject=own,
    )


def steps_of(advice: str) -> list[Step]:
    """A remedy, with its commands set apart so that they can be copied.

    Never pass a message: a chart could then offer a command of its own.
    """
    parts = _COMMAND.split(advice)
    pairs = zip(parts[::2], [*parts[1::2], ""], strict=True)
    return [Step(words, command) for words, command in pairs if words or command]


def _whole(view: View, item: HubObject) -> HubObject:
    return item if item.unread else view.whole(item.ref)


def _title(subject: HubObject, is_well: bool) -> str:
    if is_well:
        return "It is Ready, but take note"
    if subject.kind == TARGET_CLUSTER:
        return "Why it is not connected"
    return "Why it is degraded" if subject.ready.holds else "Why it is not Ready"


def _links(chain: Sequence[HubObject]) -> list[Link]:
    half, left_out = MOST_LINKS // 2, max(len(chain) - MOST_LINKS, 0)
    return [
        Link(
            item,
            formatting.place(item),
            facts.since(item),
            exists=item.ready.reason != ClientReason.NOT_FOUND,
            left_out=left_out if index == half else 0,
        )
        for index, item in enumerate([*chain[:half], *chain[half + left_out :]])
    ]


def _of_cause(subject: HubObject, cause: HubObject) -> Iterator[Note]:
    yield from map(_note, facts.setbacks(cause))
    yield from _stops(cause)
    yield from map(_note, facts.activity(cause))
    if cause is not subject and cause.degraded:
        yield from map(_note, facts.health(cause, cause.cause))


def _of_subject(subject: HubObject, cause: HubObject, around: Surroundings) -> Iterator[Note]:
    found = list(facts.withheld(subject, around))
    parent = None if subject.orphaned else around.parent
    if parent and parent.suspended and parent.ready.reason != Reason.PAUSED:
        found.append(facts.suspension("Paused", parent))
    is_told = subject.ready.reason == Reason.SUSPENDED
    if subject.kind == HELM_RELEASE and subject.suspended and not is_told:
        found.insert(0, facts.suspension("Suspended", subject)._replace(about=None))
    if subject.degraded and not subject.ready.holds:
        found += facts.health(subject, cause.cause)
    return map(_note, [*found, *facts.warnings(subject)])


def _stops(item: HubObject) -> Iterator[Note]:
    """Its gate, its pending deletion and its hold."""
    hold, doomed = hold_of(item), deletion_of(item)
    for label, lines in gates.fields(item, None):
        if hold and lines[-1:] == [gates.how_to_end(item, hold)]:
            yield Note(label, lines[:-1], steps_of(lines[-1]))
        elif doomed and label == gates.DELETES:
            yield Note(label, lines, deletion=item.ref)
        else:
            yield Note(label, lines)


def _note(fact: Fact) -> Note:
    return Note(fact.label, fact.lines, steps_of(fact.advice), fact.about)
