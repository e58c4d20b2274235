"""Eases the gate for a child that a rollback returns to an earlier revision.

It waits for no approval, window, `healthy` or `readyExpr`. With `--now` it waits for no dependency.
"""

from collections.abc import Iterable
from enum import StrEnum, auto

from helmspoke_core.api.kinds import HELM_RELEASE, Ref
from helmspoke_core.api.status import READY, stored_condition
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.gates import OF_A_GATE
from helmspoke_hub.gate.release_state import ReleaseState
from helmspoke_hub.gate.wave_gates import set_of_unsent
from helmspoke_hub.state.objects import Release
from helmspoke_hub.state.view import HubView

WRITTEN_BY_ROLLBACK = "helmspoke.io/written-by-rollback"
"""A child's annotation, with a `Pace`. The hold may end before an offline cluster has gone back."""

_AT_REST = (*OF_A_GATE, Reason.PAUSED, Reason.SOAKING)


class Pace(StrEnum):
    """How a rollback moves its clusters."""

    WAVES = auto()
    NOW = auto()


def pace_of_rollback(view: HubView, release: Release, state: ReleaseState) -> Pace | None:
    """None unless a rollback has chosen this child's spec, and the agent has yet to get that."""
    if (set_key := set_of_unsent(view, release, state)) is None:
        return None
    revision, back = release.spec.set_revision, view.sets.going_back(set_key)
    mark = release.meta.annotations.get(WRITTEN_BY_ROLLBACK)
    is_marked = mark is not None and revision in view.sets.clearance(set_key).good
    # A revert may have written the child already, so that the rollback had no need to.
    is_asked = back and back.revision == revision and not back.automatic and state.agent_has_desired
    if not (is_marked or is_asked):
        return None
    return Pace.NOW if mark == Pace.NOW or (back and back.now) else Pace.WAVES


def status_gives_way(view: HubView, release: Release) -> bool:
    """Whether a child's status waits until `--now` has written the specs of all the others.

    Those writes compete for the API server. Meanwhile the older generation means "in progress".
    """
    if release.meta.annotations.get(WRITTEN_BY_ROLLBACK) != Pace.NOW:
        return False
    set_key = view.set_of(Ref(HELM_RELEASE.name, release.key))
    is_outdated = release.status.get("observedGeneration") != release.meta.generation
    return is_outdated and set_key is not None and view.sets.is_hurrying(set_key)


def awaited_among(view: HubView, ancestors: Iterable[Ref], pace: Pace | None) -> Iterable[Ref]:
    """The dependencies to wait for. A rollback skips those that may not be Ready for days."""
    if pace is None:
        return ancestors
    return [] if pace is Pace.NOW else [ref for ref in ancestors if not _is_at_rest(view, ref)]


def _is_at_rest(view: HubView, ref: Ref) -> bool:
    if (found := view.get(*ref)) is None:
        return False
    status = view.status(found)
    ready = stored_condition(status, READY)
    return "rollback" in status or (ready is not None and ready.reason in _AT_REST)
