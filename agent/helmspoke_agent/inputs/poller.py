"""Polls each source once, however many releases use it."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple, dataclass, field, replace

from helmspoke_agent.redaction.secrets import without_text
from helmspoke_agent.sources.errors import Refused, Unavailable
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.store import Sources
from helmspoke_core.api.kinds import Key
from helmspoke_core.assignment import address_of
from helmspoke_core.backoff import backoff
from helmspoke_core.digests import digest
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.data import encode
from helmspoke_core.queue import WorkQueue

log = logging.getLogger(__name__)

_SAME_TICK_SECONDS = 0.01
"""A timer may fire just before its tick. That tick must not bring a second poll."""


@dataclass(eq=False)
class Poll:
    """One query that is being polled, and its last answer. Releases with equal queries share it."""

    id: str
    query: Query
    newest: str | None = None
    fault: Fault | None = None
    failures: int = 0
    asked_at: float = 0.0
    """When the last finished poll began."""
    running_since: float = 0.0
    """When the running poll began. 0: none is running."""
    wanted_since: float = 0.0
    """Someone wants the answer to a poll that began after this time."""
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    after_next_answer: set[Callable[[], None]] = field(default_factory=set)
    """Each is called once, also if the answer is the same as the last one."""
    intervals: dict[Key, float | None] = field(default_factory=dict)
    """How often each release wants it polled. None: only on request."""
    refused_downloads: dict[tuple[str, str], float] = field(default_factory=dict)
    """When each download that failed may be tried again, by source revision and message."""

    def __str__(self) -> str:
        return self.query.name


class Poller:
    """Asks the sources for their newest revisions, at the intervals that releases subscribe to."""

    def __init__(self, sources: Sources, changed: Callable[[Key], None]) -> None:
        """`changed` is called for each release whose source gives a different answer."""
        self._sources = sources
        self._changed = changed
        self._polls: dict[str, Poll] = {}
        self._polls_by_release: dict[Key, set[Poll]] = {}
        self._running: set[Poll] = set()
        self._offset = random.uniform(0, 3600)
        self.queue = WorkQueue("polling", self._poll)

    def __iter__(self) -> Iterator[Poll]:
        return iter(self._polls.values())

    def subscribe(self, key: Key, wanted: Iterable[tuple[Query, float | None]]) -> list[Poll]:
        """Replace a release's subscriptions. Returns the poll of each query, in order."""
        polls = []
        for query, interval in wanted:
            identity = _identity(query)
            poll = self._polls.setdefault(identity, Poll(identity, query))
            before = _interval(poll)
            poll.intervals[key] = interval
            if interval is not None and (before is None or interval < before):
                self._enqueue(poll, time.monotonic() - 1)
            polls.append(poll)
        for poll in self._polls_by_release.pop(key, set()).difference(polls):
            del poll.intervals[key]
            if not poll.intervals:
                del self._polls[poll.id]
        if polls:
            self._polls_by_release[key] = set(polls)
        return polls

    def pause(self, key: Key) -> None:
        """Stop polling for a release, until it subscribes again."""
        for poll in self._polls_by_release.get(key, ()):
            poll.intervals[key] = None

    def poll_now(self, key: Key) -> None:
        """Start a poll of each source that a release follows, even while the release is busy."""
        for poll in self._polls_by_release.get(key, ()):
            if poll.intervals[key] is not None:
                self._enqueue(poll, time.monotonic())

    async def refresh(self, poll: Poll, since: float) -> None:
        """Wait for the answer to a poll that began after `since`."""
        while poll.asked_at < since:
            self.request(poll, since)
            await poll.answered.wait()

    def request(self, poll: Poll, since: float) -> None:
        """Start a poll, unless one that begins after `since` has run or is already wanted."""
        if max(poll.asked_at, poll.wanted_since) < since:
            self._enqueue(poll, since)

    def _enqueue(self, poll: Poll, since: float) -> None:
        poll.wanted_since = max(poll.wanted_since, since)
        if poll.running_since < since:
            self.queue.add(poll)

    async def _poll(self, poll: Poll) -> float | None:
        if not poll.intervals or (_interval(poll) is None and poll.wanted_since <= poll.asked_at):
            return None
        # When many releases arrive together, each wants a fresh answer. So the more releases share
        # a poll, the longer it waits between two runs, and one answer serves several of them.
        spacing = min(len(poll.intervals) / 50, 1)
        if (early := poll.asked_at + spacing - time.monotonic()) > 0:
            return early
        if earlier := self._earlier_poll_of_index(poll):
            await earlier.answered.wait()
            return 0
        before = (poll.newest, poll.fault and poll.fault.message)
        poll.running_since = time.monotonic()
        self._running.add(poll)
        try:
            poll.newest, poll.fault, poll.failures = await self._sources.newest(poll.query), None, 0
        except Exception as error:
            if not isinstance(error, Fault):
                log.error("polling %s failed unexpectedly: %s", poll, without_text(error))
                error = Fault(Reason.SOURCE_NOT_READY, f"{poll} can't be read: see the agent's log")
            poll.fault, poll.failures = with_next_try(error), poll.failures + 1
        self._running.remove(poll)
        poll.asked_at, poll.running_since = poll.running_since, 0.0
        answered, poll.answered = poll.answered, asyncio.Event()
        answered.set()
        callbacks, poll.after_next_answer = poll.after_next_answer, set()
        for callback in callbacks:
            callback()
        if before != (poll.newest, poll.fault and poll.fault.message):
            for key in poll.intervals:
                self._changed(key)
        return self._delay(poll)

    def _earlier_poll_of_index(self, poll: Poll) -> Poll | None:
        """A running poll whose download this one would share, although that is too old for it."""
        for other in self._running if poll.query.chart else ():
            if other.running_since < poll.wanted_since and _shares_index(other.query, poll.query):
                return other
        return None

    def _delay(self, poll: Poll) -> float | None:
        if (interval := _interval(poll)) is None:
            return None
        not_before = poll.fault.retry_after if isinstance(poll.fault, Unavailable) else 0
        if poll.fault is None or isinstance(poll.fault, Refused):
            return self._until_tick(interval, not_before)
        soon = min(self._until_tick(interval, 0), backoff(poll.failures, first=1, cap=60))
        return max(soon, not_before)

    def _until_tick(self, interval: float, not_before: float) -> float:
        """The seconds until the first regular poll that is more than `not_before` seconds away.

        Polls with the same interval run at the same moment. So the charts of one repository share
        one request for its index.
        """
        not_before = max(not_before, _SAME_TICK_SECONDS)
        return not_before + interval - (time.monotonic() + not_before + self._offset) % interval


def rest_after(fault: Fault, interval: float) -> float:
    """The seconds for which a source is left alone after a fault, unless a user asks for it."""
    if isinstance(fault, Refused):
        return max(fault.retry_after, interval)
    return fault.retry_after if isinstance(fault, Unavailable) else 0


def with_next_try(fault: Fault) -> Fault:
    """A fault to keep. If it is not retried within a minute, its message says how to retry."""
    if not isinstance(fault, Refused):
        return fault.with_traceback(None)
    hint = "It is asked again at its interval, after an edit, or by helmspoke reconcile"
    return replace(fault, message=f"{fault.message.rstrip('.')}. {hint}")


def _interval(poll: Poll) -> float | None:
    wanted = [max(interval, 1) for interval in poll.intervals.values() if interval is not None]
    return min(wanted, default=None)


def _shares_index(one: Query, other: Query) -> bool:
    address = address_of(one.spec)
    same = (address, one.credentials) == (address_of(other.spec), other.credentials)
    return same and address.startswith("http")


def _identity(query: Query) -> str:
    secrets = [encode(data) for data in astuple(query.credentials)]
    asked = [query.name, query.spec.as_set(), query.chart, query.version]
    return digest([*asked, secrets, query.identity_key])
