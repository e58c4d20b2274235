"""The poll barrier: before a release takes a newer source revision, its dependencies poll too.

One commit may change both a release and its dependency. Without the barrier, whichever agent
polled first would upgrade first. Sets use the same barrier. This module only decides: the
controller passes the result to `PollRequests.request`.

A poll counts for a release if the hub asked for it after it had learnt of that release's newer
revisions. So a round begins as soon as they are reported, even behind a closed gate, and one
request to each link of a chain serves all the links below it.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from helmspoke_core.api.kinds import HELM_RELEASE, Key, Ref
from helmspoke_core.faults import Fault
from helmspoke_hub.gate.dependencies import Blocker, is_behind
from helmspoke_hub.gate.release_state import ReleaseState, release_state_of
from helmspoke_hub.gate.sync_order import NO_SYNC, SyncOrder
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.data_cache import NotLoaded
from helmspoke_hub.state.poll_requests import PollRound
from helmspoke_hub.state.view import HubView

_POLLING = "is looking for newer revisions too"


@dataclass(frozen=True, slots=True)
class PollBarrier:
    """The barrier in front of one release or set: what to request, and whom it still waits for."""

    polls: PollRound
    blocker: Blocker | None = None


def poll_barrier(
    view: HubView,
    requester: Ref,
    revisions: Mapping[str, str],
    ancestors: Sequence[Ref],
    sync: SyncOrder = NO_SYNC,
) -> PollBarrier:
    """Decide whether `requester` may take these newer source revisions.

    Each ancestor is asked to poll once for the same `revisions`, however often this is called.
    """
    ancestors = ancestors if revisions else ()
    if not (revisions := {**revisions, **sync.revisions}):
        return PollBarrier(PollRound(requester), sync.blocker)
    check = _RoundCheck(view, view.polls.number_for(requester, revisions))
    late = [ref for ref in ancestors if not check.has_polled(ref)]
    late_for_sync = [key for key in sync.to_poll if not check.release_has_polled(key)]
    to_ask = tuple(dict.fromkeys(check.to_ask))
    asks = not all(view.polls.was_requested(key, check.number) for key in to_ask)
    for_others = tuple(_to_ask_for_dependents(view, requester)) if asks else ()
    polls = PollRound(requester, revisions, check.number, to_ask, for_others)
    if late:
        return PollBarrier(polls, Blocker(late[0], _POLLING))
    if late_for_sync:
        first = Ref(HELM_RELEASE.name, late_for_sync[0])
        return PollBarrier(polls, Blocker(first, _POLLING, undecided=True))
    behind = next((ref for ref in ancestors if is_behind(view, ref)), None)
    return PollBarrier(
        polls, Blocker(behind, "its set has yet to update") if behind else sync.blocker
    )


def round_behind_gate(view: HubView, requester: Ref, revisions: Mapping[str, str]) -> PollRound:
    """The round of a release whose dependencies are not Ready. It has a number, and asks nobody."""
    if not revisions:
        return PollRound(requester)
    begun = view.polls.round_of(requester)
    if begun and revisions.items() <= begun.revisions.items():  # It may have a sync's too.
        return PollRound(requester, begun.revisions, begun.number)
    return PollRound(requester, revisions, view.polls.number_for(requester, revisions))


def _to_ask_for_dependents(view: HubView, requester: Ref) -> Iterator[Key]:
    """The releases from `requester` down that a dependent will ask once its gate opens.

    If they are asked together, the releases of one agent and source share one poll. This only saves
    polls: each dependent still checks all the answers that it needs.
    """
    seen, pending = {requester}, [requester]
    while pending:
        ref, newest = pending.pop(), 0
        for dependent in view.referrers(ref):
            if begun := view.polls.round_of(Ref(HELM_RELEASE.name, dependent.key)):
                newest = max(newest, begun.number)
                if begun.requester not in seen:
                    seen.add(begun.requester)
                    pending.append(begun.requester)
        if ref.kind != HELM_RELEASE.name or view.polls.was_requested(ref.key, newest):
            continue
        with contextlib.suppress(Fault, NotLoaded):
            # One with an edit to come is asked later, because the edit may change its sources.
            if (state := _pollable(view, ref.key)) and state.delivered:
                yield ref.key


def _pollable(view: HubView, key: Key) -> ReleaseState | None:
    """The state of a release, or None if its agent can't be asked to poll."""
    release = view.release(key)
    if release is None or not view.is_ours(release.meta):
        return None
    state = release_state_of(view, release)
    return None if state.presence is Presence.OFFLINE or state.assignment.suspended else state


def unanswered_poll(view: HubView, key: Key, state: ReleaseState) -> int:
    """The poll request that a release's agent has not answered yet, or 0."""
    number = view.polls.last_request(key)
    return 0 if state.findings and state.findings.looked == number else number


class _RoundCheck:
    """Checks who has answered request `number`, and lists the releases that must be asked."""

    def __init__(self, view: HubView, number: int) -> None:
        self._view = view
        self.number = number
        self.to_ask: list[Key] = []

    def has_polled(self, ref: Ref) -> bool:
        if ref.kind == "HelmReleaseSet":
            return self._set_has_polled(ref.key)
        parent = self._view.set_of(ref)
        itself = self.release_has_polled(ref.key)
        return (parent is None or self._set_has_polled(parent)) and itself

    def _set_has_polled(self, key: Key) -> bool:
        """A set has polled once its pollers have answered, and it has been reconciled since."""
        parent = self._view.release_set(key)
        if parent is None or not self._view.is_ours(parent.meta):
            return True
        self.to_ask += [
            poller for poller in self._view.sets.pollers(key) if _pollable(self._view, poller)
        ]
        return self._view.sets.polled(key) >= self.number

    def release_has_polled(self, key: Key) -> bool:
        if (state := _pollable(self._view, key)) is None:
            return True
        self.to_ask.append(key)
        answered = state.findings.looked if state.findings else 0
        # The answer to a later request counts too, but only if this hub made that request.
        later = answered > self.number and self._view.polls.was_requested(key, answered)
        return answered == self.number or later
