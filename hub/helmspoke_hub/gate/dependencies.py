"""The gate: a release changes only when all that it depends on, transitively, is Ready."""

from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from helmspoke_core.api.kinds import Key, Ref
from helmspoke_core.api.references import dependencies_of
from helmspoke_core.api.status import (
    INPUTS_STALE,
    READY,
    Condition,
    counts_as_ready,
    current_condition,
    stored_condition,
)
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.fleet.objects import command_argument
from helmspoke_core.reasons import reason_info
from helmspoke_hub.gate.release_state import release_state_of, was_ready
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.objects import Release, ReleaseSet
from helmspoke_hub.state.tracker import Derived
from helmspoke_hub.state.view import HubView

N = TypeVar("N", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Ancestry(Generic[N]):
    """All that a node depends on, nearest first, and the shortest cycle through it if any."""

    ancestors: tuple[N, ...]
    cycle: tuple[N, ...]


@dataclass(frozen=True, slots=True)
class Blocker:
    """A dependency that makes a change wait."""

    ref: Ref
    why: str
    """Completes the sentence "Waiting for REF, which ..."."""
    undecided: bool = False
    """The hub will know in a moment whether it blocks, so status need not say so."""


_ANCESTRY = Derived[Key, Ancestry[Ref]]("ancestry")


def trace(start: N, edges: Callable[[N], Iterable[N]]) -> Ancestry[N]:
    """Search breadth-first from `start`. `edges` gives the direct dependencies of a node."""
    reached_from: dict[N, N] = {}
    pending = deque([start])
    while pending:
        node = pending.popleft()
        for dependency in edges(node):
            if dependency not in reached_from:
                reached_from[dependency] = node
                pending.append(dependency)
    cycle: list[N] = []
    if start in reached_from:
        cycle = [start, reached_from[start]]
        while cycle[-1] != start:
            cycle.append(reached_from[cycle[-1]])
    return Ancestry(tuple(node for node in reached_from if node != start), tuple(reversed(cycle)))


def ancestry_of(view: HubView, release: Release) -> Ancestry[Ref]:
    """Everything that a release depends on.

    A set is one node. It represents its children, and whatever only some of them depend on.
    """
    return view.cached(_ANCESTRY, release.key, lambda: _ancestry(view, release))


def _ancestry(view: HubView, release: Release) -> Ancestry[Ref]:
    view.subscribe_to(release)
    start = Ref("HelmRelease", release.key)
    found = ancestry_from(view, start, _declared_dependencies(release))
    for ref in () if found.cycle else found.ancestors:
        if ref.kind == "HelmReleaseSet" and view.sets.needs(ref.key, start):
            return replace(found, cycle=(start, ref, start))
    return found


def ancestry_from(view: HubView, start: Ref, direct: Iterable[Ref]) -> Ancestry[Ref]:
    """The ancestry of `start`, which need not be stored, given its direct dependencies."""
    return trace(start, lambda ref: direct if ref == start else _direct_dependencies(view, ref))


def cycle_fault(cycle: Iterable[Ref]) -> Fault:
    path = " -> ".join(str(ref.key if ref.kind == "HelmRelease" else ref) for ref in cycle)
    return Fault(Reason.DEPENDENCY_CYCLE, f"Dependencies form a cycle, {path}: remove one of them")


def is_among(view: HubView, release: Ref, refs: Collection[Ref]) -> bool:
    """Whether `refs` contains the release, or the set that it is a child of."""
    parent = view.set_of(release)
    return release in refs or (parent is not None and Ref("HelmReleaseSet", parent) in refs)


def _direct_dependencies(view: HubView, ref: Ref) -> Iterable[Ref]:
    if ref.kind == "HelmReleaseSet":
        return view.sets.dependencies(ref.key)
    return _declared_dependencies(view.release(ref.key))


def _declared_dependencies(release: Release | None) -> Iterable[Ref]:
    if release is None or isinstance(release.parsed, str):
        return ()
    return dependencies_of(release.parsed, release.key.namespace)


def first_blocker(view: HubView, ancestors: Iterable[Ref]) -> Blocker | None:
    """The nearest dependency that isn't Ready for its current spec and inputs."""
    reasons = ((ref, _why_not_ready(view, ref)) for ref in ancestors)
    return next((Blocker(ref, why) for ref, why in reasons if why), None)


def _why_not_ready(view: HubView, ref: Ref) -> str | None:
    release = view.release(ref.key) if ref.kind == "HelmRelease" else None
    parent = view.release_set(ref.key) if ref.kind == "HelmReleaseSet" else None
    if (watched := view.settings.watch_namespaces) and ref.key.namespace not in watched:
        return "is outside the hub's --watch-namespaces"
    if (found := release or parent) is None:
        other = "HelmReleaseSet" if ref.kind == "HelmRelease" else "HelmRelease"
        if view.get(other, ref.key):
            return f"does not exist, but a {other} has that name: set kind: {other} in its entry"
        return "does not exist: create it, or remove the dependency"
    if found.meta.deleting:
        return "is being deleted"
    ready = is_ready(view, release) if release else parent and _is_all_ready(view, parent)
    return None if ready else not_ready(ref).why


def not_ready(ref: Ref) -> Blocker:
    return Blocker(ref, f"is not Ready: see `{why_command(ref)}`")


def _is_all_ready(view: HubView, parent: ReleaseSet) -> bool:
    """Whether every member is Ready. The set's Ready condition ignores offline members."""
    if view.is_ours(parent.meta):
        return view.sets.is_ready(parent.key)
    status = view.status(parent)
    ready = current_condition(status, parent.meta.generation)
    everywhere = status.get("updated") == status.get("clusters") and not status.get("offline")
    return bool(ready and ready.holds) and everywhere


def is_behind(view: HubView, ref: Ref) -> bool:
    """Whether `ref` is a child that its set still has to update."""
    parent = view.release_set(key) if (key := view.set_of(ref)) else None
    if parent is None or not view.is_ours(parent.meta):
        return False
    return view.sets.is_behind(parent.key, parent.meta.generation, ref.key)


def why_command(ref: Ref) -> str:
    return f"helmspoke why {command_argument(ref)}"


def is_ready(view: HubView, release: Release) -> bool:
    """Whether a release is Ready for its current spec and inputs.

    If its cluster is offline, it counts as Ready if it was last seen Ready for the same ones.
    """
    if not view.is_ours(release.meta):
        return counts_as_ready(view.status(release), release.meta.generation)
    try:
        state = release_state_of(view, release)
    except Fault:
        return False
    if state.presence is Presence.OFFLINE:
        return was_ready(view, release, state.assignment)
    return state.ready


def stale_inputs(view: HubView, producers: Iterable[Key]) -> Condition | None:
    """The InputsStale condition, if the copy of a producer's output may be out of date."""
    for key in producers:
        producer = view.release(key)
        if producer is None:
            message = f"HelmRelease {key} is gone; its last output is in use"
            return Condition.of(INPUTS_STALE, True, Reason.OUTPUTS_PENDING, message)
        ready = stored_condition(view.status(producer), READY)
        if ready and not ready.holds and not reason_info(ready.reason).outputs_stay_current:
            message = f"{producer} is {ready.reason}; its last output is in use"
            return Condition(type=INPUTS_STALE, status="True", reason=ready.reason, message=message)
    return None
