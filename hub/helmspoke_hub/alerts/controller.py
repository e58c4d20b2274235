"""The Alert controller: it keeps the findings current, and decides for each Alert in turn.

With no Alert it does nothing. With many, it takes a bounded share of the hub's time, so that
reconciliation comes first.
"""

import asyncio
import contextlib
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from prometheus_client import Metric

from helmspoke_core.api.kinds import ALERT, Key, Ref
from helmspoke_core.backoff import backoff
from helmspoke_core.kube.cache import Resource
from helmspoke_core.kube.client import KubeError
from helmspoke_core.queue import WorkQueue
from helmspoke_hub.alerts.findings import KINDS, Findings
from helmspoke_hub.alerts.journal import Journal
from helmspoke_hub.alerts.messages import Alert
from helmspoke_hub.alerts.metrics import of_alerts
from helmspoke_hub.alerts.plan import endings_ahead, plan_alert, provider_key
from helmspoke_hub.alerts.runner import RETRY, AlertRunner, Send
from helmspoke_hub.alerts.store import JournalStore
from helmspoke_hub.state.hub_state import HubState
from helmspoke_hub.state.packed import outline_of
from helmspoke_hub.state.tracker import Subscriber
from helmspoke_hub.writes.writer import ResourceWriter

log = logging.getLogger(__name__)

T = TypeVar("T")

_SLICE = Subscriber[int]("a slice of the work before a decision")
_DECISION = Subscriber[Key]("Alert controller")
_FINDINGS = Key("", "findings")
"""In the queue, it stands for a refresh of the findings."""
_BATCH_SECONDS = 0.1
_SLICE_SIZE = 50
_REST = 3
"""After each piece of work, the controller rests for this many times as long as the work took."""


class AlertController:
    """Runs the Alerts of this installation. `send` makes one attempt through a Provider."""

    def __init__(self, state: HubState, writer: ResourceWriter, send: Send) -> None:
        self.queue = WorkQueue(ALERT.name, self._work, limit=1)
        self._results = Counter[str]()
        self._state = state
        self._writer = writer
        self._send = send
        self._journals = JournalStore(state.kube, state.settings.namespace)
        self._findings = Findings(state.view, state.tracker, partial(self.queue.add, _FINDINGS))
        self._runners: dict[Key, AlertRunner] = {}
        self._lives: dict[Key, asyncio.Event] = {}
        """For each Alert that has a task: set when the Alert changes."""
        self._new: asyncio.Queue[Key] = asyncio.Queue()
        state.objects.on_change(ALERT, self._alert_changed)
        for kind in KINDS:
            state.objects.on_status(kind, self._status_changed)

    def metrics(self) -> Iterator[Metric]:
        journals = [runner.journal for runner in self._runners.values() if runner.journal]
        return of_alerts(journals, self._results)

    def provider_changed(self, key: Key) -> None:
        """Retry now what waits for this Provider."""
        for alert_key, runner in self._runners.items():
            alert = self._ours(alert_key)
            if alert and not isinstance(alert.parsed, str) and provider_key(alert) == key:
                runner.retry_now()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.queue.run())
            tasks.create_task(_with_retries(self._delete_abandoned))
            while True:
                tasks.create_task(self._live(await self._new.get()))

    def _ours(self, key: Key) -> Alert | None:
        alert = self._state.view.get(ALERT.name, key)
        return alert if alert and self._state.view.is_ours(alert.meta) else None

    def _alert_changed(self, key: Key) -> None:
        if key in self._lives:
            self._lives[key].set()
        elif self._ours(key):
            self._lives[key] = asyncio.Event()
            self._new.put_nowait(key)

    def _status_changed(self, resource: Resource[Any]) -> None:
        if self._runners:
            self._findings.note(Ref(resource.kind.name, resource.key), outline_of(resource))

    async def _live(self, key: Key) -> None:
        """Run an Alert until it is deleted. One that is created again begins with no journal."""
        changed = self._lives[key]
        while alert := self._ours(key):
            async with self._running(key):
                while (now := self._ours(key)) and now.meta.uid == alert.meta.uid:
                    await changed.wait()
                    changed.clear()
            await _with_retries(partial(self._journals.delete, key))
        del self._lives[key]

    @contextlib.asynccontextmanager
    async def _running(self, key: Key) -> AsyncIterator[None]:
        is_first, view = not self._runners, self._state.view
        runner = AlertRunner(key, view, self._journals, self._writer, self._send, self._results)
        self._runners[key] = runner
        if is_first:
            for resource in (each for kind in KINDS for each in view.all(kind)):
                self._status_changed(resource)
        task = asyncio.create_task(self._keep_running(key, runner))
        try:
            yield
        finally:
            task.cancel()
            del self._runners[key]
            self._state.tracker.unsubscribe(_DECISION, key)
            if not self._runners:
                self._findings.clear()
            await asyncio.wait([task])

    async def _keep_running(self, key: Key, runner: AlertRunner) -> None:
        """A bug that one Alert meets must not stop the hub."""
        while True:
            try:
                await runner.run(loaded=partial(self.queue.add, key))
            except Exception:
                log.exception("Alert %s has stopped, and starts again", key)
                await asyncio.sleep(RETRY["cap"])

    async def _work(self, key: Key) -> float | None:
        if key == _FINDINGS:
            await self._refresh_findings()
            return None
        if not ((runner := self._runners.get(key)) and runner.journal):
            return None
        async with self._prepared(runner.journal):
            return await self._decide(key)

    @contextlib.asynccontextmanager
    async def _prepared(self, journal: Journal) -> AsyncIterator[None]:
        """Compute the costly part of a decision in slices. The tracker caches it for the body."""
        tracker, count = self._state.tracker, 0
        try:
            async for calls in _slices(endings_ahead(self._state.view, self._findings, journal)):
                count += 1
                tracker.subscribe(_SLICE, count, partial(_call_all, calls), lambda: None)
            yield
        finally:
            for number in range(1, count + 1):
                tracker.unsubscribe(_SLICE, number)

    async def _decide(self, key: Key) -> float | None:
        runner, alert = self._runners.get(key), self._ours(key)
        if not (runner and runner.journal and alert):
            return None
        started, now = time.thread_time(), time.time()
        decide = partial(plan_alert, self._state.view, self._findings, alert, runner.journal, now)
        decision = self._state.tracker.subscribe(
            _DECISION, key, decide, partial(self.queue.add, key)
        )
        runner.take(alert, decision)
        await _rest(started)
        return None if decision.wake_at is None else max(decision.wake_at - time.time(), 0)

    async def _refresh_findings(self) -> None:
        await asyncio.sleep(_BATCH_SECONDS)
        async for refs in _slices(self._findings.take_outdated()):
            if not self._runners:
                return
            for ref in refs:
                self._findings.refresh(ref)

    async def _delete_abandoned(self) -> None:
        for key in await self._journals.abandoned():
            if key not in self._lives:
                await self._journals.delete(key)


async def _with_retries(delete: Callable[[], Awaitable[None]]) -> None:
    """If all attempts fail, the next hub deletes the journal."""
    for failures in range(10):
        with contextlib.suppress(KubeError):
            await delete()
            return
        await asyncio.sleep(backoff(failures, **RETRY))


async def _slices(items: Iterable[T]) -> AsyncIterator[list[T]]:
    """The items, a few at a time, with a rest after the work on each full slice."""
    remaining, started = iter(items), time.thread_time()
    while some := list(islice(remaining, _SLICE_SIZE)):
        yield some
        if len(some) == _SLICE_SIZE:
            await _rest(started)
            started = time.thread_time()


def _call_all(calls: Iterable[Callable[[], object]]) -> None:
    for call in calls:
        call()


async def _rest(started: float) -> None:
    await asyncio.sleep(_REST * (time.thread_time() - started))
