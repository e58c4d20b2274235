"""What is said about one problem. It is worked out only for the problems on the page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.pages.overview.problems import Problem, is_about_clusters
from helmspoke_cli.console.pages.why import Step, steps_of
from helmspoke_cli.operate.views import facts, formatting
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER, Ref
from helmspoke_core.api.status import HEALTHY, INPUTS_STALE
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.causes import Cause, cause_of, failed_source
from helmspoke_core.fleet.diagnosis import Retry, next_retry, remedy
from helmspoke_core.fleet.objects import command_argument
from helmspoke_core.reasons import reason_info

MOST_NAMED = 4
MOST_MESSAGES = 3
LONGEST_MESSAGE = 400
_MOST_COMPARED = 20
_SET = HELM_RELEASE_SET.name
_NOUNS = {
    HELM_RELEASE.name: "release",
    _SET: "set",
    TARGET_CLUSTER.name: "cluster",
}


class Some(NamedTuple):
    """Some objects: how many there are of each kind, and the first few."""

    counts: str
    named: Sequence[Ref]
    more: int
    is_mixed: bool
    """They are of several kinds."""


class Message(NamedTuple):
    """The start of a message, and one object that has it."""

    text: str
    of: Ref


@dataclass(frozen=True, slots=True)
class Card:
    """One problem, as the page shows it."""

    id: str
    tone: Tone
    state: str
    label: str
    """The kind of `subject`, such as `Set`. With no `subject`, it is the whole title."""
    subject: Ref | None
    place: str
    flags: Sequence[str]
    since: str | None
    attempt: int | None
    messages: Sequence[Message]
    """Those that differ by more than a cluster, a Pod or a number."""
    causes: Some | None
    """None if the title names the only one."""
    held: Some | None
    remedy: Sequence[Step]
    remedy_for: Ref | None
    """Of several causes, the one that the remedy's command names."""
    retry: str
    retry_at: str | None


def card_of(problem: Problem, now: datetime) -> Card:
    first, symptom = problem.first, problem.symptom
    causes, held = _sides(problem)
    label, subject, place = _title(problem, causes)
    held = [ref for ref in held if ref != subject] if subject and subject.kind == _SET else held
    is_only = list(causes) == [first.ref] == [subject]
    is_retried = symptom.condition is first.cause and first.kind.namespaced and not first.unread
    steps = steps_of(_remedy(problem))
    names_first = any(first.meta.key.name in step.command.split() for step in steps)
    return Card(
        id=problem.id,
        tone=symptom.tone,
        state=INPUTS_STALE if symptom.condition.type == INPUTS_STALE else symptom.reason,
        label=label,
        subject=subject,
        place=place,
        flags=formatting.flags(first) if is_only else (),
        since=min(filter(None, _starts(problem)), default=None),
        attempt=first.attempts.attempt if is_only and first.attempts else None,
        messages=list(islice(_messages(problem), MOST_MESSAGES)),
        causes=None if list(causes) == [subject] else _some(causes),
        held=_some(held) if held else None,
        remedy=steps,
        remedy_for=first.ref if names_first and len(causes) > 1 else None,
        retry=facts.retry(first, now) if is_retried else "",
        retry_at=first.status["nextRetry"] if next_retry(first) is Retry.SCHEDULED else None,
    )


def _sides(problem: Problem) -> tuple[Sequence[Ref], Sequence[Ref]]:
    """The causes, and what they hold up.

    For a user who may not read clusters, a chain ends at a release. Its spec names the cluster.
    """
    held = [each.ref for each in problem.held]
    if not is_about_clusters(problem):
        return list(problem.symptoms), held
    clusters = {
        each.cluster_ref if each.cluster else each.ref: None
        for each in problem.causes
        if each.kind != HELM_RELEASE_SET
    }
    if not clusters:
        return list(problem.symptoms), held
    return list(clusters), [*(each.ref for each in problem.causes if each.kind.namespaced), *held]


def _title(problem: Problem, causes: Sequence[Ref]) -> tuple[str, Ref | None, str]:
    first = problem.first
    if source := failed_source(problem.symptom.condition):
        return source.kind, source, ""
    if len(causes) == 1:
        (only,) = causes
        label = "" if only.kind == HELM_RELEASE.name else _NOUNS[only.kind].capitalize()
        return label, only, formatting.place(first) if only == first.ref else ""
    parent = None if is_about_clusters(problem) else first.parent
    if parent and all(each.parent == parent for each in problem.causes):
        return "Set", parent, f"on {_count(len(causes), 'cluster')}"
    return _some(causes).counts, None, ""


def _some(refs: Sequence[Ref]) -> Some:
    """Sets are named first, because each stands for many releases."""
    kinds = Counter(ref.kind for ref in refs)
    counts = " and ".join(_count(kinds[kind], noun) for kind, noun in _NOUNS.items() if kinds[kind])
    sets = [ref for ref in refs if ref.kind == _SET][: MOST_NAMED // 2]
    named = list(dict.fromkeys([*sets, *refs[:MOST_NAMED]]))[:MOST_NAMED]
    return Some(counts, named, len(refs) - len(named), len(kinds) > 1)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _starts(problem: Problem) -> Iterator[str | None]:
    for cause, symptom in zip(problem.causes, problem.symptoms.values(), strict=True):
        is_main = symptom.condition is cause.cause
        yield facts.since(cause) if is_main else symptom.condition.last_transition_time


def _messages(problem: Problem) -> Iterator[Message]:
    """Only the first few texts that differ at all are compared by their words."""
    texts = {"": (problem.first, problem.symptom.condition.message)}
    is_alike = is_about_clusters(problem) or problem.symptom.reason == Reason.DEPENDENCY_CYCLE
    if not (is_alike or problem.first.unread):
        for cause, symptom in zip(problem.causes, problem.symptoms.values(), strict=True):
            text = symptom.condition.message
            texts.setdefault(text[:LONGEST_MESSAGE].replace(cause.cluster, ""), (cause, text))
            if len(texts) > _MOST_COMPARED:
                break
    told: list[Cause] = []
    for item, text in texts.values():
        words = cause_of("", "", text[:LONGEST_MESSAGE], [item.cluster, item.meta.key.name])
        if not any(map(words.is_same, told)):
            told.append(words)
            yield Message(formatting.brief(text, LONGEST_MESSAGE), item.ref)


def _remedy(problem: Problem) -> str:
    first, condition = problem.first, problem.symptom.condition
    if condition.type == INPUTS_STALE:
        it = command_argument(first.parent or first.ref)
        return f"Fix what the message names. To poll at once: helmspoke reconcile {it}"
    if condition.type == HEALTHY:
        return reason_info(Reason.DEGRADED).advice.format(it=command_argument(first.ref))
    return remedy(first) or ""
