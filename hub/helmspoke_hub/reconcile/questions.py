"""The loop for questions: objects that a user creates, and that the hub answers once and deletes.

Unlike a release, a question is not cached: only its name is kept. The hub works without the
question's CRD, or the right to it, and begins to answer when it has both.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key, Kind, Meta
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.kube.watch import follow
from helmspoke_core.queue import WorkQueue
from helmspoke_hub.state.rate_limit import TokenBucket

log = logging.getLogger(__name__)

Answer = Callable[[Json], Awaitable[Json | None]]
"""Turns a question into its status. None leaves it for another installation to answer."""

_REQUESTS_AT_ONCE = 2
"""Questions take no more of the hub's request slots than this, so that they delay no release."""
_PER_SECOND = 1
_BURST = 10


@dataclass(slots=True)
class _Question:
    uid: str
    expires: float
    """By the event loop's clock, and from when the hub first saw it. So clock skew is harmless."""
    handled: bool = False


@dataclass(slots=True)
class _Namespace:
    questions: dict[str, _Question] = field(default_factory=dict)
    """By name, oldest first."""
    rate: TokenBucket = field(
        default_factory=lambda: TokenBucket(per_second=_PER_SECOND, burst=_BURST)
    )


class QuestionController:
    """Answers the questions of one kind, and deletes each when its lifetime has passed.

    Each namespace has its questions answered one at a time and at a limited rate. So a tenant who
    asks too much delays only their own questions.
    """

    def __init__(
        self,
        kube: Kube,
        kind: Kind,
        answer: Answer,
        *,
        lifetime_seconds: float,
        namespaces: tuple[str, ...] = (),
    ) -> None:
        """`namespaces` are those to watch. Empty means all."""
        self._kube = kube.rationed(asyncio.Semaphore(_REQUESTS_AT_ONCE))
        self._kind = kind
        self._answer = answer
        self._lifetime = lifetime_seconds
        self._watched = namespaces or ("",)
        self._namespaces: dict[str, _Namespace] = {}
        self._warned = False
        self._queue = WorkQueue(kind.name, self._work)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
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
        """An object that was deleted unseen is forgotten when its lifetime has passed."""
        async for page in self._kube.pages(self._kind, namespace, metadata_only=True):
            for body in page["items"]:
                self._changed(body, False)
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
        meta = Meta.of(body)
        namespace, name = meta.key
        questions = self._namespaces.setdefault(namespace, _Namespace()).questions
        if deleted or name not in questions or questions[name].uid != meta.uid:
            questions.pop(name, None)
            if not deleted:
                expires = asyncio.get_running_loop().time() + self._lifetime
                questions[name] = _Question(meta.uid, expires)
            self._queue.add(namespace)

    async def _work(self, namespace: str) -> float | None:
        """Take one step for a namespace, and return the seconds until its next one."""
        if (state := self._namespaces.get(namespace)) is None:
            return None
        now = asyncio.get_running_loop().time()
        if not state.questions:
            # Keep the rate limit until it has recovered, or deleting each question would reset it.
            if not state.rate.is_full:
                return _BURST / _PER_SECOND
            del self._namespaces[namespace]
            return None
        name, oldest = next(iter(state.questions.items()))
        if oldest.expires <= now:
            del state.questions[name]
            await self._collect(Key(namespace, name), oldest, state)
            return 0
        waiting = ((name, each) for name, each in state.questions.items() if not each.handled)
        if (first := next(waiting, None)) is None:
            return oldest.expires - now
        if not state.rate.take():
            return 1 / _PER_SECOND
        await self._handle(Key(namespace, first[0]))
        first[1].handled = True
        return 0

    async def _collect(self, key: Key, question: _Question, state: _Namespace) -> None:
        try:
            await self._kube.delete(self._kind, key, uid=question.uid)
        except KubeError as error:
            if error.status != 409:  # A 409 means that another object has the name by now.
                question.expires = asyncio.get_running_loop().time() + self._lifetime
                state.questions.setdefault(key.name, question)
                raise

    async def _handle(self, key: Key) -> None:
        body = await self._kube.get(self._kind, key)
        if body is None or body.get("status", {}).get("conditions"):
            return
        if status := await self._answer(body):
            try:
                await self._kube.set_status(self._kind, Meta.of(body), status)
            except KubeError as error:
                if error.status != 404:  # The user has given up.
                    raise
