"""The health of one release: the wait of its actions, and its `Healthy` condition between them."""

import asyncio
import contextlib
import logging
import math
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from helmspoke_agent.cluster.kind_watches import KindWatches
from helmspoke_agent.cluster.target import Target
from helmspoke_agent.health import waiting as waits
from helmspoke_agent.health.condition import Assessment, Damper, Level, assess
from helmspoke_agent.health.expected import live_revisions, objects_to_judge
from helmspoke_agent.health.expressions import Judge
from helmspoke_agent.health.tracker import Tracker
from helmspoke_agent.health.verdict import describe
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_core import logs
from helmspoke_core.api import base
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.api.status import HEALTHY, Condition
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.queue import WorkQueue
from helmspoke_core.report import Workloads
from helmspoke_helm.manifests import ObjectRef
from helmspoke_helm.storage.record import Record

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.5
_REFRESH_BURST = 20
"""So many refreshes may follow each other at once. After that, one runs each `_REFRESH_SECONDS`."""
_FIRST_READ_SECONDS = 2
"""How long a report is held back, so that `Ready` and `Healthy` reach the hub in one write."""
_LONGEST_READ_SECONDS = 60
"""How long a wait may outlast its time, so that each object is read once."""

_ACTING = Condition.of(HEALTHY, None, Reason.PROGRESSING, "An action is changing the objects")
_READING = Condition.of(HEALTHY, None, Reason.PROGRESSING, "The objects have not been read yet")
_FORMS: dict[Level, tuple[bool | None, Reason, str]] = {
    Level.CURRENT: (True, Reason.WORKLOADS_READY, "Every object is current"),
    Level.IN_PROGRESS: (None, Reason.PROGRESSING, "Waiting for {}"),
    Level.DEGRADED: (False, Reason.DEGRADED, "Not healthy: {}"),
    Level.FORBIDDEN: (
        None,
        Reason.ACCESS_DENIED,
        "The release's account may not read {}. Grant it that right in the target cluster",
    ),
    Level.UNREADABLE: (None, Reason.RECONCILE_ERROR, "The agent can't read {}"),
}


class HealthEngine:
    """What the health of all releases shares: the watches, and a queue for reading objects."""

    def __init__(self, watches: KindWatches) -> None:
        self.watches = watches
        self.queue = WorkQueue("health", ReleaseHealth.refresh)


class ReleaseHealth:
    """Follows one release's objects. Call `configure` at the start of each reconciliation."""

    def __init__(
        self, key: Key, engine: HealthEngine, secrets: Secrets, changed: Callable[[], None]
    ) -> None:
        """`changed` is called when `condition` or `workloads` may have changed by themselves."""
        self._key = key
        self._engine = engine
        self._secrets = secrets
        self._changed = changed
        self._new_tracker: Callable[[], Tracker] | None = None
        self._tracker: Tracker | None = None
        self._basis: object = None
        self._revisions: object = None
        self._attempt: object = None
        self._grace = 0.0
        self._disabled = self._hides_details = False
        self._damper = Damper()
        self._condition: Condition | None = None
        self._worded: Assessment | None = None  # What `_condition` was last made from.
        self._workloads = Workloads()
        self._refreshed = asyncio.Event()
        self._next_refresh = -math.inf
        self._settled = False  # Whether `follow` came after the last action or `stop`.
        self._is_read_due = False
        self.history_may_differ = False
        """Set this when someone else may have run Helm, and clear it before reading the history."""

    def __str__(self) -> str:
        return str(self._key)

    @property
    def condition(self) -> Condition | None:
        return None if self._disabled else self._condition

    @property
    def workloads(self) -> Workloads | None:
        return self._workloads if self.condition else None

    async def configure(self, target: Target, spec: ReleaseSpec, attempt: object) -> Fault | None:
        """Take the account and the spec. Returns what is wrong with its expressions, if anything.

        With another `attempt`, what has passed is forgotten, and `follow` reads every object again.
        An action usually comes first, which would make an earlier read useless.
        """
        self._grace, self._disabled = base.seconds(spec.health.grace), spec.health.disabled
        self._hides_details = target.cluster.settings.helm_errors == "reason-only"
        basis = (target.account, target.release, spec.health_check_exprs, self._disabled)
        if basis != self._basis:
            self.stop(self._condition and _READING)
            judge = Judge(spec.health_check_exprs, target.cluster.cel, self._key.namespace)
            try:
                await judge.validate()
            except Fault as fault:
                self.cannot_follow(fault)
                return fault
            wake = partial(self._engine.queue.add, self)
            self._basis = basis
            self._new_tracker = partial(Tracker, target, judge, self._engine.watches, wake)
        elif attempt != self._attempt and self._tracker:
            self._count_restarts_from_now()
            self._is_read_due = True
        self._attempt = attempt
        return None

    @property
    def needs_history(self) -> bool:
        """Whether the objects could be followed, but `follow` has yet to say which they are."""
        is_due = self.history_may_differ or self._is_read_due or not self._settled
        return is_due and self._new_tracker is not None and not self._disabled

    def interrupted_jobs(self) -> set[ObjectRef]:
        """The Jobs that were seen to be deleted before they had finished."""
        return {each.ref for each in self._tracker or () if each.job and each.job.was_interrupted}

    async def known_as_own(self) -> frozenset[ObjectRef]:
        """The objects that need no read to show that they exist and are still the release's.

        After an edit there are none. It may be the second half of moving an object to another
        release, and the watch may not have reported the first half yet.
        """
        if (tracker := self._tracker) is None or self._is_read_due:
            return frozenset()
        await self._until_read(tracker, _FIRST_READ_SECONDS)
        return tracker.known_as_own()

    def cannot_follow(self, fault: Fault) -> None:
        """Read nothing until the next `configure`, and show why."""
        self.stop(Condition.of(HEALTHY, None, fault.reason, fault.message))

    def stop(self, shown: Condition | None = None) -> None:
        """Read nothing until the next `configure`."""
        self._forget(shown)
        self._basis = self._new_tracker = None

    def action_began(self) -> None:
        """What was known of the objects no longer holds."""
        self._forget(_ACTING)

    async def follow(self, history: Sequence[Record]) -> None:
        """Report on the objects that this history has put in the cluster. No action is running."""
        revisions = [] if self._disabled or not self._new_tracker else live_revisions(history)
        if not revisions or revisions[0].status not in ("deployed", "failed", "superseded"):
            if self._new_tracker:
                self._forget(_ACTING if revisions else None)
        else:
            tracker = await self._track(revisions)
            if self._is_read_due:
                self._is_read_due = False
                for each in tracker:
                    each.forget_expired_job()
                tracker.read_all()
            if not self._settled:
                self._count_restarts_from_now()
                self._condition = _READING
            await self._until_read(tracker, _FIRST_READ_SECONDS)
            self._settled = True
            if await self._assess(tracker) < math.inf:
                self._engine.queue.add(self)
        self._settled = True

    async def wait(
        self,
        record: Record | None,
        *,
        jobs: bool,
        seconds: float,
        waiting: Callable[[str], Awaitable[None]] | None = None,
    ) -> str | None:
        """Wait for a revision's objects as Helm would. Returns the error, not redacted, or None.

        Without `record`, this waits for the objects of the last call. It takes the time for a first
        read even if `seconds` is 0. `waiting` is told what is not current, less and less often.
        """
        if self._settled:
            self.action_began()
        self._condition = _ACTING
        tracker = await self._track([record]) if record else self._tracker
        del record  # It can be large, and many releases can wait at once.
        assert tracker is not None
        now = asyncio.get_running_loop().time
        deadline, pause, told = now() + seconds, 1.0, ""
        tell_at, is_last_read = now() + pause, seconds == 0
        await self._until_read(tracker, _LONGEST_READ_SECONDS)
        while not_current := waits.awaited(tracker, jobs=jobs):
            if waits.is_over(not_current) or is_last_read:
                return waits.failure(not_current)
            if is_last_read := now() >= deadline:  # A kind may be polled, or its watch be late.
                tracker.read_all()
                await self._until_read(tracker, _LONGEST_READ_SECONDS)
                continue
            if now() >= tell_at:
                pause = min(pause * 1.5, 20)
                tell_at = now() + pause
                if waiting and (text := describe(not_current)) != told:
                    await waiting(told := text)
                continue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(min(deadline, tell_at)):
                    await self._refreshed.wait()
        return None

    async def refresh(self) -> float | None:
        """The queue's work. Returns the seconds until it is due again without an event."""
        now = asyncio.get_running_loop().time
        if self._tracker and self._tracker.has_work:
            earliest = now() - _REFRESH_BURST * _REFRESH_SECONDS
            self._next_refresh = max(self._next_refresh, earliest) + _REFRESH_SECONDS
            if self._tracker.has_read:
                await asyncio.sleep(self._next_refresh - now())
        if (tracker := self._tracker) is None:
            return None
        with logs.tagged(release=self._key), logs.redacted(self._secrets.redact):
            retry_in = await tracker.refresh()
            self._refreshed.set()
            self._refreshed.clear()
            before = (self._condition, self._workloads)
            due_in = await self._assess(tracker) - now()
            if before != (self._condition, self._workloads):
                self._changed()
        delay = min(due_in, math.inf if retry_in is None else retry_in)
        return None if delay == math.inf else max(delay, 0)

    async def _track(self, revisions: Sequence[Record]) -> Tracker:
        assert self._new_tracker is not None
        identity = [(record.revision, hash(record.manifest)) for record in revisions]
        if self._tracker is None or identity != self._revisions:
            expected = await objects_to_judge(revisions)
            self._tracker, self._revisions = self._tracker or self._new_tracker(), identity
            self._tracker.track(expected)
        return self._tracker

    async def _until_read(self, tracker: Tracker, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not tracker.has_read:
                    await self._refreshed.wait()

    def _forget(self, shown: Condition | None) -> None:
        if self._tracker:
            self._tracker.close()
            self._engine.queue.add(self)  # This ends the timer of a grace period.
        self._tracker, self._damper, self._settled = None, Damper(), False
        self._is_read_due = False
        self._condition, self._worded, self._workloads = shown, None, Workloads()

    def _count_restarts_from_now(self) -> None:
        for each in self._tracker or ():
            if each.pods:
                each.pods.count_restarts_from_now()
        self._workloads = self._workloads.copy_with(restarting="")

    async def _assess(self, tracker: Tracker) -> float:
        """Update the condition. Returns the time at which it may change with no event."""
        if not (self._settled and tracker is self._tracker):
            return math.inf
        if not tracker.has_read:
            self._workloads = self._workloads.copy_with(current=False)
            return math.inf
        now, damper = asyncio.get_running_loop().time(), self._damper
        owned = [each for each in tracker if each.owned]
        actual, due = assess(owned, self._grace, now)
        if actual.level is Level.DEGRADED or all(each.verdict for each in owned):
            due = min(due, damper.update(actual, now))
        shown = damper.shown
        restarting = ""
        for pods in (each.pods for each in owned if each.pods and each.pods.restarting_until > now):
            restarting = restarting or self._workloads.restarting
            restarting = restarting or await self._shareable(pods.restarting)
            due = min(due, pods.restarting_until)
        condition = await self._condition_of(shown) if shown and shown != self._worded else None
        if damper is self._damper and damper.shown is shown:
            self._condition, self._worded = condition or self._condition, shown
            current = actual.level is Level.CURRENT and actual == shown
            current = current and not any(each.error for each in owned)
            self._workloads = Workloads(current=current, restarting=restarting)
        return due

    async def _condition_of(self, assessment: Assessment) -> Condition:
        holds, reason, message = _FORMS[assessment.level]
        objects = assessment.objects and await self._shareable(assessment.objects)
        return Condition.of(HEALTHY, holds, reason, message.format(objects))

    async def _shareable(self, text: str) -> str:
        """A text about the objects, as the hub may see it."""
        quoted = await self._secrets.quote(text)
        if not self._hides_details:
            return quoted
        log.info("not healthy: %s", quoted)
        return "what the agent's log names"
