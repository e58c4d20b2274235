"""What a user may read, as Kubernetes RBAC says: the kinds and namespaces that they may `list`."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field

from helmspoke_cli.console.fleet.answers import GRACE_SECONDS, OUTAGE_SECONDS, Answers, Lane
from helmspoke_cli.console.fleet.coverage import EVERYWHERE, Scope, includes, scopes_in
from helmspoke_cli.console.fleet.reviews import may
from helmspoke_cli.console.fleet.store import Store
from helmspoke_cli.console.user import User
from helmspoke_core.api.base import DNS_LABEL
from helmspoke_core.api.kinds import CUSTOM_KINDS, Kind
from helmspoke_core.kube.client import KubeError

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 3
"""How long a request waits for answers, before its page says that it is loading."""
_STEP_SECONDS = 0.02
_REUSE_SECONDS = 1
_RETRY_SECONDS = 1
_ASKED_AT_ONCE = 4
"""In each lane, for all users together."""
_MOST_USERS = 500
_LONGEST_NAMESPACE = 63

_UNANSWERED = (
    "The hub's API server does not say what you may read, so nothing is shown. "
    "The console keeps asking. Check that server, and the console's log."
)
_REFUSED = (
    "The hub's API server refuses to say what you may read, so nothing is shown. Renew the "
    "kubeconfig's credentials or, for a shared console, check that it may impersonate you."
)


@dataclass(frozen=True, slots=True)
class Rights:
    """The kinds that a user may read, each with a namespace. The empty one means all."""

    readable: frozenset[Scope]
    pending: bool = False
    """They are not known yet, or no longer. `readable` then has only those that are."""
    doubt: str | None = None
    """Why they can't be found out."""

    def may_read(self, kind: Kind, namespace: str = "") -> bool:
        return includes(self.readable, (kind.name, namespace))


EVERYTHING = Rights(EVERYWHERE)

RightsOf = Callable[[User, str], Awaitable[Rights]]
"""It also gets the namespace that the request names, which may be empty."""

Ask = Callable[[User, str, Kind, str], Awaitable[bool]]


@dataclass(slots=True)
class _Case:
    """All that is known and under way for one user."""

    answers: Answers = field(default_factory=Answers)
    rounds: dict[Lane, asyncio.Task[None]] = field(default_factory=dict)
    failure: KubeError | None = None
    was_complete: bool = False
    rights: Rights | None = None
    """The last result. It is reused for a moment, if its `basis` is the same."""
    basis: tuple[object, ...] = ()
    at: float = 0


class Reviewer:
    """Asks the API server for each user's rights, and again while that user has a page open.

    A right that it can't confirm lapses. It also tells the feed where users have rights.
    """

    def __init__(self, store: Store, ask: Ask = may) -> None:
        self._store, self._ask = store, ask
        self._cases: dict[tuple[str, tuple[str, ...]], _Case] = {}
        self._turns = {lane: asyncio.Semaphore(_ASKED_AT_ONCE) for lane in Lane}
        self._rounds: set[asyncio.Task[None]] = set()

    async def aclose(self) -> None:
        for task in self._rounds:
            task.cancel()
        await asyncio.gather(*self._rounds, return_exceptions=True)

    async def rights_of(self, user: User, namespace: str = "") -> Rights:
        """The rights, within what the store covers. It waits only if none are confirmed."""
        store, case, deadline = self._store, self._case_of(user), _now() + _PATIENCE_SECONDS
        if not _is_namespace(namespace) or store.coverage.excludes(namespace):
            namespace = ""
        elif case.answers.name(namespace, _now()):
            case.rights = None
        while True:
            rights = self._rights(case, user, namespace)
            is_hopeless = case.failure or (store.outage and store.loading) or _now() >= deadline
            if is_hopeless or not (rights.pending or store.loading):
                return rights
            await asyncio.sleep(_STEP_SECONDS)

    def _case_of(self, user: User) -> _Case:
        key = (user.name, user.groups)
        case = self._cases.pop(key) if key in self._cases else _Case()
        self._cases[key] = case  # The one that was used last comes last.
        if len(self._cases) > _MOST_USERS:
            del self._cases[next(iter(self._cases))]
        return case

    def _rights(self, case: _Case, user: User, namespace: str) -> Rights:
        store, coverage, now = self._store, self._store.coverage, _now()
        basis = (store.scopes, store.outage, coverage.listed, coverage.listing, coverage.hints)
        if not (case.rights and case.basis == basis and now - case.at < _REUSE_SECONDS):
            known = (s for s in store.scopes | coverage.hints if not coverage.excludes(s[1]))
            case.answers.plan(known, now)
            self._start_rounds(case, user)
            case.rights, case.basis, case.at = self._judge(case), basis, now
        rights = case.rights
        if namespace and not coverage.listed >= EVERYWHERE:
            granted, _ = case.answers.standing(now, GRACE_SECONDS)
            named = {scope for scope in scopes_in([namespace]) if includes(granted, scope)}
            for scope in named:
                coverage.want(scope, named=True)
            if named & coverage.listing:
                return Rights(rights.readable, pending=True)
        return rights

    def _judge(self, case: _Case) -> Rights:
        store, coverage, answers = self._store, self._store.coverage, case.answers
        # In some outages, such as with no leader, the API server can still say what is revoked.
        grace = OUTAGE_SECONDS if store.outage and case.failure else GRACE_SECONDS
        granted, has_lapsed = answers.standing(_now(), grace)
        if not coverage.listed >= EVERYWHERE:
            for scope in sorted(granted | coverage.hints | store.scopes):
                if includes(granted, scope):
                    coverage.want(scope)
        is_listing = any(includes(granted, scope) for scope in coverage.listing)
        case.was_complete |= answers.has_all() and not (is_listing or store.loading)
        pending = has_lapsed or not (case.was_complete and answers.has_all([Lane.URGENT]))
        readable = {scope for scope in granted if includes(coverage.listed, scope)}
        readable |= {scope for scope in coverage.listed if includes(granted, scope)}
        if not (pending and case.failure):
            return Rights(frozenset(readable), pending)
        return Rights(frozenset(), True, _REFUSED if _is_refusal(case.failure) else _UNANSWERED)

    def _start_rounds(self, case: _Case, user: User) -> None:
        for lane in Lane:
            is_running = lane in case.rounds and not case.rounds[lane].done()
            if not is_running and (due := case.answers.due(lane, _now())):
                task = case.rounds[lane] = asyncio.create_task(self._round(case, user, lane, due))
                self._rounds.add(task)
                task.add_done_callback(self._rounds.discard)

    async def _round(self, case: _Case, user: User, lane: Lane, due: list[Scope]) -> None:
        """Ask each question, until one gets no answer."""

        async def ask_some(questions: Iterator[Scope]) -> None:
            for scope in questions:
                async with self._turns[lane]:
                    asked_at = _now()
                    allowed = await self._ask(user, "list", CUSTOM_KINDS[scope[0]], scope[1])
                case.answers.record(scope, allowed, asked_at)

        questions, failure = iter(due), None
        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(_ASKED_AT_ONCE):
                    tasks.create_task(ask_some(questions))
        except* KubeError as errors:
            failure = next(each for each in errors.exceptions if isinstance(each, KubeError))
        if failure and not case.failure:
            log.warning("the rights of %r can't be checked: %s", user.name, failure)
        case.failure, case.rights = failure, None
        if failure:
            if _is_refusal(failure):
                case.answers.forget()
                case.was_complete = False
            await asyncio.sleep(_RETRY_SECONDS)


def _is_refusal(error: KubeError) -> bool:
    return error.status in (401, 403)


def _is_namespace(text: str) -> bool:
    return len(text) <= _LONGEST_NAMESPACE and re.fullmatch(DNS_LABEL, text) is not None


def _now() -> float:
    return asyncio.get_running_loop().time()
