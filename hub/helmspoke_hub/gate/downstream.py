"""Whether a change is under way among the releases that depend on a producer, however indirectly.

The answer only paces the producer's outputs. It opens no gate.
"""

from collections import deque
from collections.abc import Callable, Iterable

from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, Key, Ref
from helmspoke_core.api.status import READY, stored_condition
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.fleet.gates import OF_A_GATE
from helmspoke_hub import access
from helmspoke_hub.assignment.output_copies import copy_ref
from helmspoke_hub.gate import dependencies
from helmspoke_hub.gate.release_state import ReleaseState, has_hold, release_state_of, was_ready
from helmspoke_hub.gate.requirements import requirements_of
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.data_cache import NotLoaded
from helmspoke_hub.state.objects import Release, ReleaseSet, parent_of
from helmspoke_hub.state.tracker import Derived
from helmspoke_hub.state.view import HubView

_OF_A_MOVING_SET = (Reason.PROGRESSING, Reason.SOAKING, Reason.DEPENDENCY_NOT_READY)
_MOST_SEARCHED = 2000
"""A search can't be interrupted. So it ends after the nearest releases, and takes them for all."""
_BUSY_BELOW_SET = Derived[Key, bool]("busy below a set")


def is_busy_below(view: HubView, producer: Release) -> bool:
    """Whether a release below it deploys an output, or has a change that will pass the gate."""

    def below_set(key: Key) -> bool:  # Cached, because every child of a set may lead to it.
        start = [Ref(HELM_RELEASE_SET.name, key)]
        return view.cached(_BUSY_BELOW_SET, key, lambda: _search(view, start, None))

    copies = (copy_ref(producer.key, produced) for produced in producer.spec.produces)
    by_name = (Ref(copy.kind.name, copy.key) for copy in copies)
    return _search(view, [Ref(HELM_RELEASE.name, producer.key), *by_name], below_set)


def _search(view: HubView, start: Iterable[Ref], below_set: Callable[[Key], bool] | None) -> bool:
    """Search breadth-first. Without `below_set`, it goes on through sets too."""
    pending = deque(start)
    seen = set(pending)
    while pending and len(seen) < _MOST_SEARCHED:
        above = pending.popleft()
        if below_set and above.kind == HELM_RELEASE_SET.name:
            if below_set(above.key):
                return True
            continue
        for release in view.referrers(above):
            own = Ref(HELM_RELEASE.name, release.key)
            if len(seen) >= _MOST_SEARCHED:
                break
            if own in seen or _is_tenant_of_other(view, release, above):
                continue
            if _is_busy(view, release):
                return True
            parent = parent_of(release)
            found = {own, Ref(HELM_RELEASE_SET.name, parent)} if parent else {own}
            pending += found - seen
            seen |= found
    return False


def _is_tenant_of_other(view: HubView, release: Release, above: Ref) -> bool:
    """A tenant must not be able to delay the outputs of another namespace."""
    namespace = release.key.namespace
    if namespace == above.key.namespace:
        return False
    return access.is_confined(namespace, view.cluster(release.spec.cluster))


def _is_busy(view: HubView, release: Release) -> bool:
    try:
        if (state := _moving(view, release)) is None:
            return False
        if state.assignment.producers and not (state.has_change or _is_done(view, release, state)):
            return True
        if not (state.has_change or _set_will_update(view, release)):
            return False
        ancestors = dependencies.ancestry_of(view, release).ancestors
        return not any(_is_stuck(view, ref) for ref in ancestors)
    except NotLoaded:  # An input has just changed. Its reader fetches it, which wakes this search.
        return True


def _is_done(view: HubView, release: Release, state: ReleaseState) -> bool:
    """Status must show Ready too, for whoever waits for that outside this hub."""
    return state.ready and was_ready(view, release, state.assignment)


def _is_stuck(view: HubView, ref: Ref) -> bool:
    """Whether a dependency is not Ready, and time alone won't make it so."""
    if dependencies.first_blocker(view, [ref]) is None:
        return False
    if (found := view.get(*ref)) is None:
        return True
    if ref.kind == HELM_RELEASE.name:
        return _moving(view, found) is None
    return not _set_moves(view, found)


def _set_will_update(view: HubView, release: Release) -> bool:
    if not dependencies.is_behind(view, Ref(HELM_RELEASE.name, release.key)):
        return False
    parent = view.release_set(key) if (key := parent_of(release)) else None
    return parent is not None and _set_moves(view, parent)


def _set_moves(view: HubView, parent: ReleaseSet) -> bool:
    ready = stored_condition(view.status(parent), READY)
    return ready is None or ready.holds or ready.reason in _OF_A_MOVING_SET


def _moving(view: HubView, release: Release) -> ReleaseState | None:
    """The state of a release, or None if it may need a person before it is Ready again."""
    if release.meta.deleting or not view.is_ours(release.meta):
        return None
    try:
        state = release_state_of(view, release)
    except Fault:
        return None
    is_stopped = (
        state.presence is not Presence.ONLINE
        or state.assignment.suspended
        or state.assignment.fault
        or state.output_fault
        or has_hold(release, state)
        or dependencies.ancestry_of(view, release).cycle
        or (_is_kept_waiting(view, release) if state.has_change else _has_failed(state))
    )
    return None if is_stopped else state


def _has_failed(state: ReleaseState) -> bool:
    return bool(
        state.report_is_current and state.findings and state.findings.ready.status == "False"
    )


def _is_kept_waiting(view: HubView, release: Release) -> bool:
    """Whether its change waits for an approval, a window, `healthy` or `readyExpr`."""
    stored = stored_condition(view.status(release), READY)
    required = requirements_of(view, release)
    if required.fault or (stored and stored.reason in OF_A_GATE):
        return True
    blocker = required.blocker
    return bool(
        blocker and not blocker.undecided and blocker != dependencies.not_ready(blocker.ref)
    )
