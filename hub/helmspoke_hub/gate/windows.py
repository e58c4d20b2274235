"""Keeps a child's new spec from its agent while the windows of its wave are closed.

A set writes a child only in a window. But the agent may be offline by then, or a dependency may
keep the child waiting, so the window is checked again when the spec would be sent.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from helmspoke_core.api.kinds import HELM_RELEASE, Ref
from helmspoke_core.api.window import Window
from helmspoke_core.faults import Fault
from helmspoke_core.windows import state_of
from helmspoke_hub.gate.release_state import ReleaseState, was_ready
from helmspoke_hub.state.objects import Release
from helmspoke_hub.state.view import HubView
from helmspoke_hub.writes.conditions import timestamp_of

# A timer doesn't count the time that a machine sleeps, nor follow a clock that is corrected.
_LONGEST_SLEEP = 600


class Closed(NamedTuple):
    """The windows of a wave, while none of them is open."""

    wave: str
    opens: float | None
    """The Unix time at which the next one opens. None if one of them can't be used."""
    fault: Fault | None = None

    @property
    def description(self) -> str:
        if self.opens is None:
            return f"the window of wave {self.wave}, which can't be used"
        return f"the window of wave {self.wave}, which opens at {timestamp_of(self.opens)}"

    def wake_at(self, now: float) -> float:
        return min(self.opens or math.inf, now + _LONGEST_SLEEP)


def closed(wave: str, windows: Sequence[Window], now: float) -> Closed | None:
    """None if the wave has no windows, or one is open."""
    if not windows:
        return None
    try:
        state = state_of(windows, now)
    except Fault as fault:
        return Closed(wave, None, Fault(fault.reason, f"Wave {wave}: {fault.message}"))
    return None if state.is_open else Closed(wave, state.until)


def has_unsent_spec(view: HubView, release: Release, state: ReleaseState) -> bool:
    """Whether the agent has yet to get a change of the release's spec.

    A change of an input is none. Nor is a restored object, which the agent holds by itself.
    """
    if state.delivered or was_ready(view, release, state.assignment):
        return False
    stamp, meta = state.agent_stamp, release.meta
    return stamp is None or (stamp.uid == meta.uid and stamp.generation < meta.generation)


def closed_for(view: HubView, release: Release, state: ReleaseState, now: float) -> Closed | None:
    """The windows that a child's new spec waits for."""
    set_key = view.set_of(Ref(HELM_RELEASE.name, release.key))
    if set_key is None or not has_unsent_spec(view, release, state):
        return None
    parent, cluster = view.release_set(set_key), view.cluster(release.spec.cluster)
    if parent is None or cluster is None or isinstance(parent.parsed, str):
        return None
    waves, index = parent.spec.rollout.waves, parent.spec.rollout.wave_of(cluster.meta.labels)
    return closed(waves[index].name, waves[index].windows, now) if index < len(waves) else None
