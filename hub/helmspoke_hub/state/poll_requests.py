"""The poll requests that the hub has made. The poll barrier and Receivers make them.

A poll request asks an agent to poll one release's sources now. It is a number, which travels as
`Assign.look` and returns as `Findings.looked`. The numbers count up from the clock, so that those
of a new hub are higher than those of the last one.
"""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from helmspoke_core.api.kinds import HELM_RELEASE, Key, Ref
from helmspoke_hub.state.tracker import Input, ReadTracker, Tracker

_REQUEST = Input[Key]("poll request")


@dataclass(frozen=True, slots=True)
class PollRound:
    """The poll requests that one release or set makes before it takes newer source revisions."""

    requester: Ref
    revisions: Mapping[str, str] = field(default_factory=dict)
    """The newer source revisions, by selector. If there are none, the requester's round is over."""
    number: int = 0
    """It is given when the hub learns of `revisions`. Any request from this number on is later."""
    releases: tuple[Key, ...] = ()
    """The releases whose agents are asked to poll, unless they have had such a request."""
    for_others: tuple[Key, ...] = ()
    """The releases that are asked at the same time, for the rounds of their dependents."""


class PollRequestsView:
    """Reads the poll requests."""

    def __init__(
        self,
        tracker: ReadTracker,
        rounds: Mapping[Ref, PollRound],
        requests: Mapping[Key, int],
        next_number: Callable[[], int],
    ) -> None:
        self._tracker = tracker
        self._rounds = rounds
        self._requests = requests
        self._next_number = next_number

    def number_for(self, requester: Ref, revisions: Mapping[str, str]) -> int:
        """The number of the requester's round for these revisions, or else the next free number.

        This read is not tracked, because only the requester itself changes its round.
        """
        current = self._rounds.get(requester)
        return current.number if current and current.revisions == revisions else self._next_number()

    def round_of(self, requester: Ref) -> PollRound | None:
        """This read is not tracked, so nothing may wait for another requester's round."""
        return self._rounds.get(requester)

    def last_request(self, release: Key) -> int:
        """The highest request that was made of a release, or 0."""
        self._tracker.read(_REQUEST, release)
        return self._requests.get(release, 0)

    def was_requested(self, release: Key, number: int) -> bool:
        """Whether this hub has made a request of a release that is at least as high as `number`.

        This read is not tracked. Otherwise each new round would wake every release that waits for
        the same dependency. They are woken by its answer.
        """
        return number <= self._requests.get(release, 0)


class PollRequests:
    """Stores the current round of each requester, and the highest request to each release."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._rounds: dict[Ref, PollRound] = {}
        self._requests: dict[Key, int] = {}
        self._next_number = time.time_ns() // 1000
        self.view = PollRequestsView(
            tracker, self._rounds, self._requests, lambda: self._next_number
        )

    def request(self, polls: PollRound) -> None:
        """Make a round's requests, which wakes the releases that must send them.

        Call this right after the decision, with no `await` between. Otherwise another decision
        could be given the same number.

        A request carries the highest number so far. So its answer serves every round that has
        begun by now.
        """
        if not polls.revisions:
            self._rounds.pop(polls.requester, None)
            return
        self._rounds[polls.requester] = polls
        unasked = [key for key in polls.releases if not self.view.was_requested(key, polls.number)]
        self._make(max(polls.number, self._next_number - 1), (*unasked, *polls.for_others))

    def ask(self, releases: Iterable[Key]) -> None:
        """Make a new request of each release. An offline agent is sent it when it is back."""
        self._make(self._next_number, releases)

    def _make(self, number: int, releases: Iterable[Key]) -> None:
        self._next_number = max(self._next_number, number + 1)
        for release in releases:
            if self._requests.get(release, 0) < number:
                self._requests[release] = number
                self._tracker.changed(_REQUEST, release)

    def forget(self, ref: Ref) -> None:
        """Drop what is stored about a release or set that has been deleted."""
        self._rounds.pop(ref, None)
        if ref.kind == HELM_RELEASE.name:
            self._requests.pop(ref.key, None)
