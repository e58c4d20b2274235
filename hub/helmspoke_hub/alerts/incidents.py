"""Groups an Alert's problems into incidents, and says when each is told and when it is over.

It is pure, and knows nothing of Kubernetes. An incident goes through these steps:

1. A problem that has the cause of no open incident opens one. Others join it.
2. After some seconds it is told, once. Problems that come later join it in silence.
3. A member leaves when its problem is over, and has stayed away for a while.
4. When the last member has left, it is over.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from helmspoke_core.fleet.causes import digest_of
from helmspoke_hub.alerts.endings import Ending
from helmspoke_hub.alerts.journal import MOST_INCIDENTS, Incident, Journal, Member, shared_member
from helmspoke_hub.alerts.model import Problem, Topic

CLUSTERS_NAMED = 20

_QUIET_SECONDS = 2
"""An incident is told when it has not grown for this long,"""
_GATHER_SECONDS = 5
"""or at the latest after this long."""
_UNTOLD_SECONDS = 60
"""An incident is forgotten if its problems no longer show when it is this old, and still untold."""
_CALM_SECONDS: dict[Topic, float] = {
    **dict.fromkeys((Topic.DEGRADED, Topic.SOURCE, Topic.DRIFT), 10),
    **dict.fromkeys((Topic.APPROVAL, Topic.ROLLBACK), 1),
}
"""How long a problem must stay away, unless it has come back before."""
_USUAL_CALM_SECONDS = 5
_FLAPPING_SECONDS = 600
_SPREADING_SECONDS = 900
_OUTAGE_SECONDS = 60
_OUTAGE_CLUSTERS = 3
_MOST_CAUSES = 3
"""How many open incidents one application has, and how many causes one incident remembers."""
_FAILURES = (Topic.FAILURE, Topic.DEGRADED)
_ROLLBACKS = (Topic.ROLLBACK, Topic.AUTOMATIC_ROLLBACK)

EndingOf = Callable[[Incident, str, Member], Ending | None]


@dataclass(slots=True)
class Progress:
    """What one step of the incidents has come to."""

    journal: Journal
    to_tell: list[tuple[Incident, list[Problem]]] = field(default_factory=list)
    """Incidents that are new or have a new cause. The caller gives each its subject and title."""
    remediated: list[tuple[Incident, Problem]] = field(default_factory=list)
    over: list[Incident] = field(default_factory=list)
    no_room: int = 0
    """How many problems wait because too many incidents are open."""
    wake_at: float | None = None


def advance(
    journal: Journal,
    problems: Iterable[Problem],
    admits: Callable[[Problem], bool],
    ending_of: EndingOf,
    now: float,
    salt: str = "",
) -> Progress:
    """`admits` is asked only about new problems. `salt` keeps the ids of two Alerts apart."""
    return _Step(journal, now, salt).run(problems, admits, ending_of)


class _Step:
    """One call of `advance`. It changes its own copies of the incidents."""

    def __init__(self, journal: Journal, now: float, salt: str) -> None:
        self._now, self._salt = now, salt
        self._incidents = [incident.copy() for incident in journal.incidents]
        self._recovered = {k: at for k, at in journal.recovered.items() if self._is_recent(at)}
        self._present: dict[int, list[Problem]] = defaultdict(list)  # By `id` of the incident.
        self._related: dict[str, list[Incident]] = defaultdict(list)  # By scope, and by app.
        self._progress = Progress(journal)
        for incident in self._incidents:
            self._index(incident)

    def run(
        self, problems: Iterable[Problem], admits: Callable[[Problem], bool], ending_of: EndingOf
    ) -> Progress:
        homes = {
            (name, member.topic, member.streak): incident
            for incident in self._incidents
            for name, member in incident.members.items()
        }
        new = []
        for problem in problems:
            if home := homes.get((str(problem.member), problem.topic, problem.streak)):
                self._keep(home, problem)
            elif admits(problem):
                new.append(problem)
        for problem in sorted(new, key=lambda p: (p.cause.vague, p.since, p.member)):
            self._place(problem)
        for incident in self._incidents:
            self._follow_members(incident, ending_of)
        progress = self._progress
        progress.over = [each for each in self._incidents if each.subject and not each.members]
        self._incidents = [each for each in self._incidents if each.members]
        for incident in [each for each in self._incidents if each.subject is None]:
            self._tell_if_due(incident)
        for incident in self._incidents:
            self._tell_remediation(incident)
        if progress.no_room and len(self._incidents) < MOST_INCIDENTS:
            progress.wake_at = self._now
        incidents = tuple(self._incidents)
        progress.journal = replace(progress.journal, incidents=incidents, recovered=self._recovered)
        return progress

    def _index(self, incident: Incident) -> None:
        for name in {name for cause in incident.causes for name in (cause.scope, cause.app)} - {""}:
            self._related[name].append(incident)

    def _keep(self, incident: Incident, problem: Problem) -> None:
        """A problem that comes back must then stay away for twice as long as it did."""
        name = str(problem.member)
        known = incident.members.get(name)
        self._present[id(incident)].append(problem)
        if known and known.ended_at is None and known.streak == problem.streak:
            return
        calm = _CALM_SECONDS.get(problem.topic, _USUAL_CALM_SECONDS)
        ended_at = known.ended_at if known else self._recovered.get(f"{problem.topic} {name}")
        if ended_at is not None:
            calm = max(calm, min(2 * (self._now - ended_at), _FLAPPING_SECONDS))
        calm = max(calm, known.calm if known else 0)
        incident.members[name] = shared_member(problem.topic, problem.streak, calm, problem.hidden)

    def _place(self, problem: Problem) -> None:
        related = (*self._related[problem.cause.scope], *self._related[problem.cause.app])
        incident = next((each for each in related if self._explains(each, problem)), None)
        incident = incident or self._when_too_many_causes(problem) or self._open(problem)
        if incident is None:
            self._progress.no_room += 1
            return
        if incident.causes[0].vague and not problem.cause.vague:
            incident.causes, incident.topic = (problem.cause,), problem.topic
            self._related[problem.cause.scope].append(incident)
        incident.latest, incident.grown_at = max(incident.latest, problem.since), self._now
        self._keep(incident, problem)

    def _explains(self, incident: Incident, problem: Problem) -> bool:
        cause, first = problem.cause, incident.causes[0]
        if cause.vague or first.vague:
            are_failures = {incident.topic, problem.topic} <= {*_FAILURES, Topic.SOURCE}
            return are_failures and first.app == cause.app
        if not any(cause.is_same(each) for each in incident.causes):
            return False
        if incident.subject is None or str(problem.member) in incident.members:
            return problem.topic != Topic.APPROVAL or incident.subject is None
        # Without a text to compare, only the time says that two problems have one cause.
        match problem.topic:
            case Topic.OFFLINE:
                window = _OUTAGE_SECONDS if incident.cluster_count >= _OUTAGE_CLUSTERS else 0
                return incident.since <= problem.since <= incident.latest + window
            case Topic.DEGRADED | Topic.DRIFT:
                return problem.since <= incident.latest + _SPREADING_SECONDS
            case Topic.APPROVAL:  # Otherwise the approval has been given, and another is needed.
                return bool(self._present[id(incident)])
        return True

    def _when_too_many_causes(self, problem: Problem) -> Incident | None:
        """If an application fails with a different text on each cluster, the texts don't count."""
        app = problem.cause.app
        if not app or problem.topic not in (Topic.FAILURE, Topic.SOURCE):
            return None
        others = [
            each
            for each in {id(each): each for each in self._related[app]}.values()
            if (each.topic, each.causes[0].app) == (problem.topic, app)
            and self._present[id(each)]
            and problem.since <= each.latest + _SPREADING_SECONDS
        ]
        return others[-1] if len(others) >= _MOST_CAUSES else None

    def _open(self, problem: Problem) -> Incident | None:
        if len(self._incidents) >= MOST_INCIDENTS:
            return None
        since = problem.since if 0 < problem.since < self._now else self._now
        incident = Incident(
            "",
            problem.topic,
            problem.severity,
            (problem.cause,),
            since=since,
            latest=since,
            opened_at=self._now,
            grown_at=self._now,
        )
        self._incidents.append(incident)
        self._index(incident)
        return incident

    def _follow_members(self, incident: Incident, ending_of: EndingOf) -> None:
        present = self._present[id(incident)]
        clusters = {problem.cluster for problem in present} - {""}
        named = sorted(clusters.union(incident.clusters))
        incident.clusters = tuple(named[:CLUSTERS_NAMED])
        incident.cluster_count = max(incident.cluster_count, len(named))
        for name in sorted(incident.members.keys() - {str(each.member) for each in present}):
            member = incident.members[name]
            if (ending := ending_of(incident, name, member)) is None:
                if member.ended_at is not None:
                    incident.members[name] = member.away_since(None)
                continue
            ended_at = self._now if member.ended_at is None else member.ended_at
            is_resolved = ending is Ending.RESOLVED
            calm = member.calm if is_resolved else min(member.calm, _USUAL_CALM_SECONDS)
            if self._is_due(ended_at + calm):
                del incident.members[name]
                incident.endings.setdefault(ending, "" if member.hidden else name)
                can_flap = member.topic not in (Topic.APPROVAL, *_ROLLBACKS)
                if is_resolved and can_flap and incident.subject:
                    self._recovered[f"{member.topic} {name}"] = ended_at
            elif member.ended_at is None:
                incident.members[name] = member.away_since(ended_at)

    def _tell_if_due(self, incident: Incident) -> None:
        present = self._present[id(incident)]
        if not present and self._is_due(incident.opened_at + _UNTOLD_SECONDS):
            self._remove(incident)
        if not (present and self._is_due(_time_to_tell(incident, present))):
            return
        present = sorted(present, key=_most_telling)
        first, made = present[0], self._progress.journal.made
        incident.id = digest_of(self._salt, made, first.member, first.topic, first.since)
        incident.remediations = tuple(sorted({each.remediation for each in present} - {""}))
        self._continue_earlier(incident)
        self._progress.to_tell.append((incident, present))

    def _tell_remediation(self, incident: Incident) -> None:
        for problem in self._present[id(incident)] if incident.subject else ():
            if problem.remediation and problem.remediation not in incident.remediations:
                incident.remediations += (problem.remediation,)
                self._progress.remediated.append((incident, problem))

    def _continue_earlier(self, new: Incident) -> None:
        """Take the place of an incident whose members now have this problem instead.

        That one is not resolved, so it must not say so. Both end with one message.
        """
        for old in self._incidents:
            if old.subject and self._is_continued(old, new):
                new.id, new.members = old.id, old.members | new.members
                if old.topic in _FAILURES and new.topic in _FAILURES:
                    new.causes = (*new.causes, *old.causes)[:_MOST_CAUSES]
                self._remove(old)
                return

    def _is_continued(self, old: Incident, new: Incident) -> bool:
        if old.severity != new.severity:
            return False
        if new.topic == Topic.AUTOMATIC_ROLLBACK and old.topic in _FAILURES:
            return old.causes[0].app == new.causes[0].app
        kin = next((k for k in (_FAILURES, _ROLLBACKS) if new.topic in k), (new.topic,))
        remaining = {name for name, member in old.members.items() if member.ended_at is None}
        has_moved = bool(remaining) and remaining <= new.members.keys()
        return old.topic in kin and has_moved and not self._present[id(old)]

    def _remove(self, incident: Incident) -> None:
        self._incidents = [each for each in self._incidents if each is not incident]

    def _is_due(self, when: float) -> bool:
        """If it is not, the caller is woken then."""
        if when > self._now:
            self._progress.wake_at = min(when, self._progress.wake_at or when)
        return when <= self._now

    def _is_recent(self, when: float) -> bool:
        return self._now - when < _FLAPPING_SECONDS


def _time_to_tell(incident: Incident, present: Sequence[Problem]) -> float:
    """It waits a little for more clusters, and for a remediation's result."""
    patience = min(problem.patience for problem in present)
    latest = incident.opened_at + max(patience, _GATHER_SECONDS)
    if all(problem.busy for problem in present):
        return latest
    quiet = incident.grown_at + min(patience, _QUIET_SECONDS)
    return min(max(incident.opened_at + patience, quiet), latest)


def _most_telling(problem: Problem) -> tuple[object, ...]:
    vague = problem.hidden, problem.cause.vague, not problem.blocks, not problem.remediation
    return *vague, problem.since, problem.member
