"""Groups the fleet's symptoms by root cause, which is where `helmspoke why` ends."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from itertools import chain

from helmspoke_cli.console.fleet.glance import RANKS
from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.pages.overview.symptoms import Symptom, main_symptom, symptoms_of
from helmspoke_core.api.kinds import HELM_RELEASE, Ref
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.causes import digest_of
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.reader import ObjectReader, root_causes
from helmspoke_core.reasons import ClientReason

PATIENCE = timedelta(minutes=2)
"""A new object that still has no status after this long is a problem: no hub looks at it."""


@dataclass
class Problem:
    """One root cause, with the objects that have it and those that wait for them."""

    first: HubObject
    """The cause that stands for all: the first of those with the worst tone."""
    symptom: Symptom
    """That of `first`."""
    symptoms: dict[Ref, Symptom] = field(default_factory=dict)
    causes: list[HubObject] = field(default_factory=list)
    held: list[HubObject] = field(default_factory=list)

    @cached_property
    def id(self) -> str:
        """It stays the same while the problem lasts, whichever objects come and go."""
        return digest_of(self.symptom.reason, self.symptom.scope)[:16]


class _Problems:
    def __init__(self) -> None:
        self.found: dict[tuple[str, str], Problem] = {}

    def add(self, cause: HubObject, symptom: Symptom) -> Problem:
        if (problem := self.found.get(key := symptom[:2])) is None:
            problem = self.found[key] = Problem(cause, symptom)
        elif RANKS[symptom.tone] < RANKS[problem.symptom.tone]:
            problem.first, problem.symptom = cause, symptom
        if cause.ref not in problem.symptoms:
            problem.symptoms[cause.ref] = symptom
            problem.causes.append(cause)
        return problem


async def problems_of(
    reader: ObjectReader, objects: Iterable[HubObject], now: datetime
) -> list[Problem]:
    """The problems of these objects, the worst and widest first. A cause may be another object."""
    problems, waiting = _Problems(), []
    overdue = f"{now - PATIENCE:%Y-%m-%dT%H:%M:%SZ}"
    for item in objects:
        main, others, has_suspects = symptoms_of(item)
        for other in others:
            problems.add(item, other)
        if main and has_suspects:
            waiting.append((item, main))
        elif main and _is_alarming(item, main, overdue):
            problems.add(item, main)
    roots = await root_causes(reader, [item for item, _ in waiting])
    of_root: dict[int, Problem] = {}
    for (item, own), root in zip(waiting, roots, strict=True):
        if id(root) not in of_root:
            symptom = main_symptom(root, item.cluster) if root.unread else symptoms_of(root).main
            if symptom and (_is_alarming(root, symptom, overdue) or _is_stuck(own, symptom)):
                of_root[id(root)] = problems.add(root, symptom)
    for (item, own), root in zip(waiting, roots, strict=True):
        if root is not item and own.tone is not Tone.DEGRADED and id(root) in of_root:
            of_root[id(root)].held.append(item)
    return sorted(problems.found.values(), key=_rank)


def _is_alarming(item: HubObject, symptom: Symptom, overdue: str) -> bool:
    if symptom.reason != ClientReason.NOT_OBSERVED or not item.kind.namespaced:
        return symptom.alarming
    is_new = not item.status.get("conditions")
    return is_new and item.body["metadata"].get("creationTimestamp", overdue) < overdue


def _is_stuck(own: Symptom, of_root: Symptom) -> bool:
    """A wait for work in progress ends by itself. One for a suspended release, say, does not."""
    return own.alarming and (own.tone, of_root.tone) != (Tone.WAITING, Tone.PROGRESSING)


def _rank(problem: Problem) -> tuple[int, int, str, str]:
    symptom = problem.symptom
    width = len(problem.causes) + len(problem.held)
    return RANKS[symptom.tone], -width, symptom.scope, symptom.reason


def is_about_clusters(problem: Problem) -> bool:
    return problem.symptom.reason == Reason.CLUSTER_OFFLINE or not problem.first.kind.namespaced


def releases_affected(problems: Sequence[Problem], namespace: str) -> int:
    """A cause in another namespace is not counted."""
    causes = (each for problem in problems for each in problem.causes if not each.unread)
    held = (each for problem in problems for each in problem.held)
    releases = (each for each in chain(causes, held) if each.kind is HELM_RELEASE)
    return len({id(e) for e in releases if not namespace or e.meta.key.namespace == namespace})
