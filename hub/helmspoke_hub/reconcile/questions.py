"""The loop for questions: objects that a user creates, and that the hub answers once and deletes.

Unlike a release, a question is not cached: only its name is kept. The hub works without the
question's CRD, or the right to it, and begins to answer when it has both.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key, Kind, Meta
from helmspoke_core.backoff import backoff
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.kube.watch import follow
from helmspoke_core.queue import WorkQueue
from helmspoke_hub.state.rate_limit import TokenBucket

log = logging.getLogger(__name__)

Answer = Callable[[Json], Awaitable[Json | None]]
"""Turns a question into its status. None leaves the status as it is.

It is cancelled when the question is deleted.
"""

_REQUESTS_AT_ONCE = 2
"""Questions take no more of the hub's request slots than this, so that they delay no release."""
_PER_SECOND = 1
_BURST = 10
_GRACE_SECONDS = 30
_ATTEMPTS = 10
"""After so many errors a question is left unanswered, so that it does not keep its turn."""


@dataclass(frozen=True, slots=True)
class Turns:
    """How many questions are answered at once."""

    per_namespace: int = 1
    overall: int | None = None
    """Half of these are kept for namespaces that have no question being answered."""

    def has_room(self, in_namespace: int, in_all: int) -> bool:
        """Whether one more may begin, when so many are being answered."""
        if in_namespace >= self.per_namespace:
            return False
        return self.overall is None or in_all < self.overall // (2 if in_namespace else 1)


_ONE_AT_A_TIME = Turns()


def seconds_left(body: Json, lifetime: float, now: float) -> float:
    """How long to keep a question that was created unseen, such as before the hub started.

    It gets a few seconds in any case, because the API server's clock may differ from the hub's.
    """
    created = datetime.fromisoformat(body["metadata"]["creationTimestamp"]).timestamp()
    return min(max(created + lifetime - now, _GRACE_SECONDS), lifetime)


@dataclass(slots=True)
class _Question:
    uid: str
    expires: float
    """By the event loop's clock."""
    task: asyncio.Task[None] | None = None
    """It answers the question. None while the question is queued."""
    told_to_wait: bool = False


@dataclass(slots=True)
class _Namespace:
    questions: dict[str, _Question] = field(default_factory=dict)
    """By name, in the order in which the hub saw them."""
    rate: TokenBucket = field(
        default_factory=lambda: TokenBucket(per_second=_PER_SECOND, burst=_BURST)
    )
    answering: int = 0


class QuestionController:
    """Answers the questions of one kind, and deletes each when its lifetime has passed.

    Each namespace has only a few of its questions answered at once, and at a limited rate. So a
    tenant who asks too much delays only their own questions.
    """

    def __init__(
        self,
        kube: Kube,
        kind: Kind,
        answer: Answer,
        *,
        lifetime_seconds: float,
        namespaces: tuple[str, ...] = (),
        turns: Turns = _ONE_AT_A_TIME,
        while_queued: Callable[[Json], Json | None] | None = None,
    ) -> None:
        """`namespaces` are those to watch. Empty means all.

        `while_queued` gives the status for a question that has to wait for its turn.
        """
        self._kube = kube.rationed(asyncio.Semaphore(_REQUESTS_AT_ONCE))
        self._kind = kind
        self._answer = answer
        self._lifetime = lifetime_seconds
        self._watched = namespaces or ("",)
        self._turns = turns
        self._while_queued = while_queued
        self._namespaces: dict[str, _Namespace] = {}
        self._answering = 0
        self._waiting: dict[str, None] = {}
        """The namespaces that wait for a turn. The one that had its last turn earliest is first."""
        self._warned = False
        self._queue = WorkQueue(kind.name, self._work)
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        async with self._tasks as tasks:
            tasks.create_task(self._queue.run())
            for namespace in self._watched:
                following = follow(
                    self._kube,
                    self._kind,
                    namespace,
                    relist=partial(self._relist, namespace),
                    changed=self._changed,
                    metadata_only=True,
                    on_error=self._watch_failed,
                )
                tasks.create_task(following)

    async def _relist(self, namespace: str) -> str:
        listed = set()
        async for page in self._kube.pages(self._kind, namespace, metadata_only=True):
            for body in page["items"]:
                listed.add(Key.of(body))
                self._remember(Meta.of(body), seconds_left(body, self._lifetime, time.time()))
        known = [Key(n, name) for n, each in self._namespaces.items() for name in each.questions]
        for key in known:
            if key not in listed and namespace in ("", key.namespace):
                self._forget(key)
        self._warned = False
        return str(page["metadata"]["resourceVersion"])

    def _watch_failed(self, error: KubeError, earlier_failures: int) -> None:
        """Warn once of a refusal. The hub's other watches already log an outage."""
        if error.status in (403, 404) and not self._warned:
            self._warned = True
            log.warning(
                "no %s is answered until the hub's CRDs and RBAC are upgraded: %s",
                self._kind.name,
                error,
            )

    def _changed(self, body: Json, deleted: bool) -> None:
        if deleted:
            self._forget(Key.of(body))
        else:
            self._remember(Meta.of(body), self._lifetime)

    def _remember(self, meta: Meta, seconds: float) -> None:
        namespace, name = meta.key
        questions = self._namespaces.setdefault(namespace, _Namespace()).questions
        if name not in questions or questions[name].uid != meta.uid:
            self._forget(meta.key)
            questions[name] = _Question(meta.uid, asyncio.get_running_loop().time() + seconds)

    def _forget(self, key: Key) -> None:
        state = self._namespaces.get(key.namespace)
        if state and (question := state.questions.pop(key.name, None)) and question.task:
            question.task.cancel()
        self._queue.add(key.namespace)

    async def _work(self, namespace: str) -> float | None:
        """Take one step for a namespace, and return the seconds until its next one."""
        if (state := self._namespaces.get(namespace)) is None:
            return None
        now = asyncio.get_running_loop().time()
        queued = [(name, each) for name, each in state.questions.items() if not each.task]
        if not queued:
            self._waiting.pop(namespace, None)
        if not state.questions:
            # Keep the rate limit until it has recovered, or deleting each question would reset it.
            if state.answering or not state.rate.is_full:
                return _BURST / _PER_SECOND
            del self._namespaces[namespace]
            return None
        name, oldest = min(state.questions.items(), key=lambda item: item[1].expires)
        if oldest.expires <= now:
            self._forget(Key(namespace, name))
            await self._collect(Key(namespace, name), oldest, state)
            return 0
        if queued and self._turns.has_room(state.answering, self._answering):
            if not state.rate.take():
                return 1 / _PER_SECOND
            self._begin(Key(namespace, queued[0][0]), queued[0][1], state)
            return 0
        if queued:
            self._waiting[namespace] = None
        untold = next((item for item in queued if not item[1].told_to_wait), None)
        if untold and self._while_queued:
            if not state.rate.take():
                return 1 / _PER_SECOND
            untold[1].told_to_wait = True
            if body := await self._unanswered(Key(namespace, untold[0])):
                await self._store(body, self._while_queued(body))
            return 0
        return oldest.expires - now

    def _begin(self, key: Key, question: _Question, state: _Namespace) -> None:
        def ended(_: object) -> None:
            state.answering -= 1
            self._answering -= 1
            for namespace in self._waiting:
                self._queue.add(namespace)

        self._waiting.pop(key.namespace, None)
        state.answering += 1
        self._answering += 1
        question.task = self._tasks.create_task(self._handle(key))
        question.task.add_done_callback(ended)

    async def _collect(self, key: Key, question: _Question, state: _Namespace) -> None:
        try:
            await self._kube.delete(self._kind, key, uid=question.uid)
        except KubeError as error:
            if error.status != 409:  # A 409 means that another object has the name by now.
                question.expires = asyncio.get_running_loop().time() + self._lifetime
                state.questions.setdefault(key.name, question)
                raise

    async def _handle(self, key: Key) -> None:
        for failures in range(_ATTEMPTS):
            try:
                if body := await self._unanswered(key):
                    await self._store(body, await self._answer(body))
                return
            except Exception as error:
                expected = isinstance(error, UserError)
                log.warning("%s %s: %s", self._kind.name, key, error, exc_info=not expected)
            await asyncio.sleep(backoff(failures, first=0.1, cap=10))

    async def _unanswered(self, key: Key) -> Json | None:
        body = await self._kube.get(self._kind, key)
        return None if body is None or body.get("status", {}).get("conditions") else body

    async def _store(self, body: Json, status: Json | None) -> None:
        try:
            if status:
                await self._kube.set_status(self._kind, Meta.of(body), status)
        except KubeError as error:
            if error.status != 404:  # The user has given up.
                raise
