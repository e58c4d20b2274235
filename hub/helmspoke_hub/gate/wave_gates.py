"""Keeps a child's new spec from its agent while a gate of its wave is closed.

A set writes a child only when its gates are open. But the agent may be offline by then, or a
dependency may keep the child waiting. So the gates are checked again when the spec would be sent.
"""

from typing import NamedTuple

from helmspoke_core.api.kinds import HELM_RELEASE, Key, Ref
from helmspoke_core.api.release_set import Wave
from helmspoke_core.api.status import READY, Condition
from helmspoke_core.faults import Reason
from helmspoke_hub.gate.release_state import ReleaseState, is_resuming, was_ready
from helmspoke_hub.gate.windows import closed
from helmspoke_hub.state.objects import Release
from helmspoke_hub.state.view import HubView


class AtGate(NamedTuple):
    """What a child's new spec waits for."""

    ready: Condition
    wake_in: float | None = None
    """The seconds after which the gate may be open, if no event will say so."""
    undecided: bool = False
    """The set has yet to say what is approved, so status need not show the wait."""


def has_unsent_spec(view: HubView, release: Release, state: ReleaseState) -> bool:
    """Whether the agent has yet to get a change of the release's spec, or the end of a hold.

    A change of an input is none. Nor is a restored object, which the agent holds by itself.
    """
    if state.delivered or was_ready(view, release, state.assignment):
        return False
    stamp, meta = state.agent_stamp, release.meta
    if stamp is None or is_resuming(release, state):
        return True
    return stamp.uid == meta.uid and stamp.generation < meta.generation


def set_of_unsent(view: HubView, release: Release, state: ReleaseState) -> Key | None:
    """The set of a child that has an unsent spec. A release at rest subscribes to nothing here."""
    is_unsent = has_unsent_spec(view, release, state)
    return view.set_of(Ref(HELM_RELEASE.name, release.key)) if is_unsent else None


def closed_gate(view: HubView, release: Release, state: ReleaseState, now: float) -> AtGate | None:
    set_key = set_of_unsent(view, release, state)
    if set_key is None or (wave := _wave_of(view, set_key, release)) is None:
        return None
    revision = release.spec.set_revision
    if wave.approval == "Manual" and not view.sets.clearance(set_key).covers(revision, wave.name):
        message = (
            f"Revision {revision} has no approval for wave {wave.name}: see "
            f"`helmspoke why set/{set_key.name} -n {set_key.namespace}`"
        )
        ready = Condition.of(READY, False, Reason.AWAITING_APPROVAL, message)
        return AtGate(ready, undecided=not view.sets.is_assessed(set_key))
    if (window := closed(wave.name, wave.windows, now)) and not _awaits_own_pin(release, state):
        message = f"A change waits for {window.description}"
        ready = Condition.of(READY, False, Reason.AWAITING_WINDOW, message)
        return AtGate(ready, window.wake_at(now) - now)
    return None


def _wave_of(view: HubView, set_key: Key, release: Release) -> Wave | None:
    parent, cluster = view.release_set(set_key), view.cluster(release.spec.cluster)
    if parent is None or cluster is None or isinstance(parent.parsed, str):
        return None
    waves, index = parent.spec.rollout.waves, parent.spec.rollout.wave_of(cluster.meta.labels)
    return waves[index] if index < len(waves) else None


def _awaits_own_pin(release: Release, state: ReleaseState) -> bool:
    """Whether the cluster has begun, and the set has since pinned what it resolved."""
    pinned = {(pin.kind, pin.name, pin.revision) for pin in release.spec.pins}
    sources = state.findings.observed.sources or () if state.findings else ()
    return any(not s.pinned and (s.kind, s.name, s.revision) in pinned for s in sources)
