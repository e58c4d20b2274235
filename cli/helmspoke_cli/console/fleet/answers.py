"""What the API server has said of one user's rights, and what to ask it next. It does no I/O."""

from collections.abc import Collection, Iterable
from enum import Enum, auto
from typing import NamedTuple

from helmspoke_cli.console.fleet.coverage import EVERYWHERE, Scope, scopes_in

FRESH_SECONDS = 5
"""How soon a question is asked again, unless there are very many."""
GRACE_SECONDS = 10
"""How long a right stands after it was due to be confirmed."""
OUTAGE_SECONDS = 300
"""The same during an outage, when the objects are marked as stale and no longer change."""

_GRANTS_PER_SECOND, _SLOWEST_GRANT_SECONDS = 25, 60
_DENIALS_PER_SECOND, _SLOWEST_DENIAL_SECONDS = 2, 300
_NAMED_SECONDS = 30
_MOST_NAMED = 40


class Lane(Enum):
    """A class of questions. Each is asked apart, so a long search delays no other."""

    URGENT = auto()
    """About all namespaces, and about those that the user has just named."""
    GRANTED = auto()
    SEARCH = auto()
    """About the other namespaces, in which the user has had no rights so far."""


class _Answer(NamedTuple):
    allowed: bool
    at: float


class Answers:
    """Whether one user may list each scope. Times are monotonic."""

    def __init__(self) -> None:
        self._answers: dict[Scope, _Answer] = {}
        self._named: dict[str, float] = {}
        self._questions: dict[Lane, set[Scope]] = {lane: set() for lane in Lane}

    def record(self, scope: Scope, allowed: bool, now: float) -> None:
        self._answers[scope] = _Answer(allowed, now)

    def forget(self) -> None:
        self._answers.clear()

    def name(self, namespace: str, now: float) -> bool:
        """Note that an address names this namespace. Returns whether that is new."""
        is_new = self._named.pop(namespace, None) is None
        self._named[namespace] = now
        if len(self._named) > _MOST_NAMED:
            del self._named[next(iter(self._named))]
        return is_new

    def plan(self, known: Iterable[Scope], now: float) -> None:
        """Choose the questions. A kind that is allowed everywhere needs none for a namespace.

        `known` are the scopes worth asking about. One right in a namespace adds its other kinds.
        """
        self._named = {each: at for each, at in self._named.items() if now - at < _NAMED_SECONDS}
        allowed = {scope for scope, answer in self._answers.items() if answer.allowed}
        denied_kinds = {kind for kind, _ in (EVERYWHERE & self._answers.keys()) - allowed}

        def needed(scopes: Iterable[Scope]) -> set[Scope]:
            return {scope for scope in scopes if scope[1] and scope[0] in denied_kinds}

        urgent = needed(scopes_in(self._named)) | EVERYWHERE
        granted = needed(scopes_in({namespace for _, namespace in needed(allowed)})) - urgent
        search = needed(known) - urgent - granted
        self._questions = {Lane.URGENT: urgent, Lane.GRANTED: granted, Lane.SEARCH: search}
        for scope in self._answers.keys() - urgent - granted - search:
            del self._answers[scope]

    def due(self, lane: Lane, now: float) -> list[Scope]:
        """The questions that were never asked, and then those whose answer is old."""
        oldest, answers = now - self._lifetime(lane), self._answers
        old = (s for s in self._questions[lane] if s in answers and answers[s].at <= oldest)
        return [*sorted(self._questions[lane] - answers.keys()), *old]

    def standing(self, now: float, grace: float) -> tuple[set[Scope], bool]:
        """The rights that are confirmed, and whether another has lapsed for want of an answer."""
        rights, has_lapsed = set(), False
        for lane, scopes in self._questions.items():
            oldest = now - self._lifetime(lane) - grace
            for scope in scopes:
                if (answer := self._answers.get(scope)) and answer.allowed:
                    if answer.at > oldest:
                        rights.add(scope)
                    else:
                        has_lapsed = True
        return rights, has_lapsed

    def has_all(self, lanes: Collection[Lane] = tuple(Lane)) -> bool:
        """Whether each question of these lanes has had an answer."""
        return all(self._questions[lane] <= self._answers.keys() for lane in lanes)

    def _lifetime(self, lane: Lane) -> float:
        count = len(self._questions[lane])
        if lane == Lane.GRANTED:
            return min(max(count / _GRANTS_PER_SECOND, FRESH_SECONDS), _SLOWEST_GRANT_SECONDS)
        if lane == Lane.SEARCH:
            return min(max(count / _DENIALS_PER_SECOND, FRESH_SECONDS), _SLOWEST_DENIAL_SECONDS)
        return FRESH_SECONDS
