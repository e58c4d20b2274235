"""The polls that one release owes, outside its intervals, and how long it waits for them."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from helmspoke_agent.inputs.poller import Poll, Poller
from helmspoke_agent.inputs.source_refs import UsedSource

_HUB_REQUEST_WAIT_SECONDS = 2
"""Less than the time after which a release that waits for its inputs stops being Ready."""


class _HubRequest(NamedTuple):
    number: int
    since: float


class Due(NamedTuple):
    """The reasons to poll. Each is met by polls that began after its time."""

    edited: float | None = None
    asked: float | None = None
    """A user has resumed the release, or asked for a reconciliation."""
    hub_requests: tuple[_HubRequest, ...] = ()
    """The oldest and the newest without an answer. So frequent requests still get answers."""


class DuePolls:
    """Notes the reasons to poll a release's sources, and has a reconciliation wait for them."""

    def __init__(self, poller: Poller, polled: Callable[[], None]) -> None:
        """`polled` is called after a poll that a request of the hub still waited for."""
        self._poller = poller
        self._polled = polled
        self._last_request = 0
        self.due = Due()
        self.answered_request = 0
        """The number of the hub's last poll request that has been carried out."""

    def note_edit(self) -> None:
        self.due = self.due._replace(edited=time.monotonic())

    def note_users_request(self) -> None:
        self.due = self.due._replace(asked=time.monotonic())

    def note_hubs_request(self, number: int) -> bool:
        """Returns whether the request is a new one. 0 is no request."""
        if number in (0, self._last_request):
            return False
        self._last_request, request = number, _HubRequest(number, time.monotonic())
        self.due = self.due._replace(hub_requests=(*self.due.hub_requests[:1], request))
        return True

    async def make(self, due: Due, followed: Sequence[tuple[UsedSource, Poll]]) -> None:
        """Poll the sources for the reasons in `due`. Reasons that were noted later stay due."""
        polls = [poll for _, poll in followed]
        if due.asked is not None:
            await self._refresh(polls, due.asked)
        if due.edited is not None:
            # An edit waits so that its report has no outdated source revision. A poll that has
            # found the pin, as when a set moves it after a push, has none to report.
            self._request(polls, due.edited)
            unsure = [poll for use, poll in followed if not use.pin or poll.newest != use.pin]
            await self._refresh(unsure, due.edited)
        if due.hub_requests:
            await self._answer(due.hub_requests, polls)
        self.due = self.due._replace(
            edited=None if self.due.edited == due.edited else self.due.edited,
            asked=None if self.due.asked == due.asked else self.due.asked,
        )

    async def _answer(self, requests: Sequence[_HubRequest], polls: Sequence[Poll]) -> None:
        """The release goes on without a slow source, as during a regular poll.

        Otherwise a webhook could make it not Ready, and delay its other changes.
        """
        since = requests[-1].since
        self._request(polls, since)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(since + _HUB_REQUEST_WAIT_SECONDS - time.monotonic()):
                await self._refresh(polls, since)
        # A request that came meanwhile may be for another assignment, with other polls.
        self._settle([each for each in self.due.hub_requests if each.since <= since], polls)

    def settle_hubs_requests(self, polls: Sequence[Poll]) -> None:
        """Answer the requests that `polls` have met, and start the polls that the others need."""
        self._settle(self.due.hub_requests, polls)

    def _settle(self, requests: Sequence[_HubRequest], polls: Sequence[Poll]) -> None:
        if not requests:
            return
        since = requests[-1].since
        self._request(polls, since)
        oldest_answer = min((poll.asked_at for poll in polls), default=since)
        if answered := [each for each in requests if each.since <= oldest_answer]:
            self.answered_request = answered[-1].number
            later = (each for each in self.due.hub_requests if each.since > answered[-1].since)
            self.due = self.due._replace(hub_requests=tuple(later))
        for poll in polls:
            if poll.asked_at < since:
                poll.after_next_answer.add(self._polled)

    def _request(self, polls: Sequence[Poll], since: float) -> None:
        for poll in polls:
            self._poller.request(poll, since)

    async def _refresh(self, polls: Sequence[Poll], since: float) -> None:
        await asyncio.gather(*(self._poller.refresh(poll, since) for poll in polls))
