"""Keeps one release subscribed to its sources, and to the objects that it reads in the cluster."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.controller import resolution
from helmspoke_agent.controller.current_assignment import CurrentAssignment
from helmspoke_agent.controller.download_backoff import DownloadBackoff
from helmspoke_agent.controller.due_polls import DuePolls
from helmspoke_agent.controller.saved_assignment import SavedAssignment
from helmspoke_agent.controller.services import Services
from helmspoke_agent.inputs.poller import Poll, rest_after
from helmspoke_agent.inputs.resolve import Inputs
from helmspoke_agent.inputs.source_refs import UsedSource
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.status import INPUTS_STALE, Condition, SourceStatus
from helmspoke_core.assignment import Stamp
from helmspoke_core.faults import Fault, UserError


class SourceFollower:
    """The polls and watches of one release, and what they have found.

    It subscribes to an input before that input is read. So no change is missed, and a release
    whose inputs can't be resolved is still woken when one of them is fixed.
    """

    def __init__(
        self,
        key: Key,
        services: Services,
        current: CurrentAssignment,
        secrets: Secrets,
        polled: Callable[[], None],
    ) -> None:
        """`polled` is called after a poll that a request of the hub still waited for."""
        self._key = key
        self._services = services
        self._current = current
        self._secrets = secrets
        self._polls: list[tuple[UsedSource, Poll]] = []
        self._subscribed_for: Stamp | None = None
        """The assignment that `_polls` are of. None while they are being replaced."""
        self._choose_after = time.monotonic()
        """A source's first revision must come from a poll that began after this time."""
        self._downloads = DownloadBackoff()
        self._due_polls = DuePolls(services.poller, polled)
        if current.latest and current.latest.edited:
            self._due_polls.note_edit()

    @property
    def finished_poll_request(self) -> int:
        """The number of the hub's last poll request that has been carried out."""
        return self._due_polls.answered_request

    def assigned(
        self, before: SavedAssignment | None, after: SavedAssignment, poll_request: int
    ) -> None:
        """Note which polls an assignment from the hub calls for. `poll_request` is 0 for none."""
        is_edited = before is not None and before.stamp.generation != after.stamp.generation
        is_asked = before is not None and _user_asks(before, after)
        if before is None or before.desired_json != after.desired_json or is_edited or is_asked:
            self._choose_after = time.monotonic()
            self._downloads.reset()
        if is_edited or self._resumes_source(before, after):
            self._due_polls.note_edit()
        if is_asked:
            self._due_polls.note_users_request()
        if self._due_polls.note_hubs_request(poll_request):
            # A reconciliation may be running, and may wait for a long time.
            self._services.poller.poll_now(self._key)

    def answer_hub(self) -> bool:
        """Have the hub's poll requests answered by the polls alone, which read no cluster.

        Returns False if it takes a reconciliation, which must first subscribe to the sources.
        """
        latest = self._current.latest
        if latest is None or latest.ending or latest.stamp != self._subscribed_for:
            return False
        self._due_polls.settle_hubs_requests(
            [poll for use, poll in self._polls if _is_polled(use, latest)]
        )
        return True

    async def catch_up(self, assignment: SavedAssignment) -> Target:
        """Subscribe, wait for the polls that were asked for, and give each source a revision."""
        due = self._due_polls.due
        target = await self._subscribe(assignment)
        followed = [(use, poll) for use, poll in self._polls if _is_polled(use, assignment)]
        await self._due_polls.make(due, followed)
        await self._choose_first_revisions()
        return target

    @asynccontextmanager
    async def resolve(self, assignment: SavedAssignment, target: Target) -> AsyncIterator[Inputs]:
        """The inputs, from the sources that were last subscribed to."""
        queries = [(use, poll.query) for use, poll in self._polls]
        async with AsyncExitStack() as stack:
            with self._downloads.attempt(assignment, self._polls):
                inputs = await stack.enter_async_context(
                    resolution.resolve_inputs(assignment, queries, self._services.sources, target)
                )
            yield inputs

    async def inputs_differ(self, assignment: SavedAssignment, in_use: Inputs) -> bool:
        """Follow `assignment` from now on, and say whether Helm would render something else."""
        target = await self._subscribe(assignment)
        await self._choose_first_revisions()
        async with self.resolve(self._current.latest or assignment, target) as inputs:
            return inputs.identity != in_use.identity

    def unsubscribe(self) -> None:
        self._services.poller.subscribe(self._key, [])
        self._services.watches.subscribe(self._key, [])
        self._polls, self._subscribed_for = [], None

    def statuses(self) -> tuple[SourceStatus, ...]:
        """The revision in use of each source, and any newer one that a poll has found."""
        if (assignment := self._current.latest) is None:
            return ()
        return tuple(
            _status(assignment, use, poll, revision)
            for use, poll in self._polls
            if (revision := assignment.revision_of(use))
        )

    def stale_inputs(self, assignment: SavedAssignment) -> Condition | None:
        """`InputsStale`, if a source that the release follows can't be asked for a newer revision.

        For a pinned source, `statuses` has the error: no newer revision would be used.
        """
        for use, poll in self._polls:
            revision = assignment.revision_of(use)
            if poll.fault and revision and _is_polled(use, assignment) and not use.pin:
                message = f"{poll.fault.message.rstrip('.')}. The release stays at {revision}"
                return Condition.of(INPUTS_STALE, True, poll.fault.reason, message)
        return None

    def watch(self, assignment: SavedAssignment) -> Target:
        """Subscribe only to the objects in the cluster. This waits for nothing."""
        services = self._services
        try:
            target = resolution.target_of(assignment, services.cluster)
        except Fault:
            self.unsubscribe()
            raise
        watched = resolution.objects_to_watch(assignment, target)
        services.watches.subscribe(self._key, watched, target.kube)
        return target

    async def _subscribe(self, assignment: SavedAssignment) -> Target:
        self._subscribed_for = None
        services, target = self._services, self.watch(assignment)
        try:
            queries = await resolution.read_queries(assignment, target, self._secrets)
        except UserError:
            # The release may have lost the right to the credentials that its polls still use.
            services.poller.pause(self._key)
            raise
        polls = services.poller.subscribe(
            self._key,
            [(q, use.interval if _is_polled(use, assignment) else None) for use, q in queries],
        )
        self._polls = [(use, poll) for (use, _), poll in zip(queries, polls, strict=True)]
        self._subscribed_for = assignment.stamp
        return target

    def _resumes_source(self, before: SavedAssignment | None, after: SavedAssignment) -> bool:
        """Whether a suspended source has changed. The hub's earlier requests did not poll it."""
        if before is None or before.desired_json == after.desired_json:
            return False
        suspended = (use.source for use, _ in self._polls if use.source.parsed.suspend)
        return any(source not in after.desired.sources for source in suspended)

    async def _choose_first_revisions(self) -> None:
        """The agent chooses the first revision of a source itself. The hub admits later ones."""
        for use, poll in self._polls:
            if (latest := self._current.latest) is None or latest.revision_of(use):
                continue
            since = time.monotonic() if _is_due_again(use, poll, latest) else self._choose_after
            await self._services.poller.refresh(poll, since)
            if poll.fault:
                raise poll.fault.with_traceback(None)
            assert poll.newest is not None
            self._current.remember_first_revision(use.selector, poll.newest)


def _user_asks(before: SavedAssignment, after: SavedAssignment) -> bool:
    resumed = before.rollback_requests.hold is not None and after.rollback_requests.hold is None
    return resumed or before.controls.requested_at != after.controls.requested_at


def _is_polled(use: UsedSource, assignment: SavedAssignment) -> bool:
    return not (assignment.controls.suspend or use.source.parsed.suspend or assignment.ending)


def _is_due_again(use: UsedSource, poll: Poll, assignment: SavedAssignment) -> bool:
    """Whether to retry a failed poll of a suspended source. The poller itself retries any other."""
    if poll.fault is None or _is_polled(use, assignment):
        return False
    return time.monotonic() >= poll.asked_at + rest_after(poll.fault, use.interval)


def _status(
    assignment: SavedAssignment, use: UsedSource, poll: Poll, revision: str
) -> SourceStatus:
    polled = _is_polled(use, assignment)
    return SourceStatus(
        kind=use.source.kind,
        name=use.source.name,
        namespace=use.source.namespace,
        revision=revision,
        newest=poll.newest if polled and poll.newest != revision else None,
        selector=use.selector,
        pinned=bool(use.pin) or None,
        error=poll.fault.message if polled and use.pin and poll.fault else None,
        dependencies=assignment.dependencies_at(revision) or None,
    )
