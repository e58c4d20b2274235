"""The gate: a release changes only when all that it depends on, transitively, is Ready."""

from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from helmspoke_core.api.kinds import Key, Ref
from helmspoke_core.api.status import INPUTS_STALE, READY, Condition, stored_condition
from helmspoke_core.faults import Fault, Reason
from helmspoke_hub.gate.release_state import standing_of, stored_ready, was_ready
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.cache import Release, ReleaseSet, World, dependencies_of

N = TypeVar("N", bound=Hashable)

_ON_ITS_WAY = (Reason.PROGRESSING, Reason.DEPENDENCY_NOT_READY)


@dataclass(frozen=True, slots=True)
class Ancestry(Generic[N]):
    """All that a node depends on, nearest first, and the shortest cycle through it if any."""

    ancestors: tuple[N, ...]
    cycle: tuple[N, ...]


@dataclass(frozen=True, slots=True)
class Blocker:
    ref: Ref
    why: str


def trace(start: N, edges: Callable[[N], Iterable[N]]) -> Ancestry[N]:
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


def ancestry_of(world: World, key: Key) -> Ancestry[Ref]:
    """A set stands for its children, and for what only some of them depend on."""
    return world.tracker.cached(("ancestry", key), lambda: _ancestry(world, key))


def _ancestry(world: World, key: Key) -> Ancestry[Ref]:
    start = Ref("HelmRelease", key)
    found = trace(start, lambda ref: edges(world, ref))
    for ref in () if found.cycle else found.ancestors:
        if ref.kind == "HelmReleaseSet" and world.board.needs(ref.key, start):
            return replace(found, cycle=(start, ref, start))
    return found


def cycle_fault(cycle: Iterable[Ref]) -> Fault:
    path = " -> ".join(str(ref.key if ref.kind == "HelmRelease" else ref) for ref in cycle)
    return Fault(Reason.DEPENDENCY_CYCLE, f"Dependencies form a cycle, {path}: remove one of them")


def is_among(world: World, release: Ref, refs: Collection[Ref]) -> bool:
    """By its own name, or as a child of a set."""
    parent = world.set_of(release)
    return release in refs or (parent is not None and Ref("HelmReleaseSet", parent) in refs)


def edges(world: World, ref: Ref) -> list[Ref]:
    if ref.kind == "HelmReleaseSet":
        return list(world.board.edges(ref.key))
    release = world.release(ref.key)
    if release is None or isinstance(release.parsed, str):
        return []
    return dependencies_of(release.parsed, ref.key.namespace)


def first_blocker(world: World, ancestors: Iterable[Ref]) -> Blocker | None:
    """The nearest dependency that isn't Ready for its current spec and inputs."""
    reasons = ((ref, _why_not_ready(world, ref)) for ref in ancestors)
    return next((Blocker(ref, why) for ref, why in reasons if why), None)


def _why_not_ready(world: World, ref: Ref) -> str | None:
    release = world.release(ref.key) if ref.kind == "HelmRelease" else None
    parent = world.release_set(ref.key) if ref.kind == "HelmReleaseSet" else None
    if (watched := world.settings.watch_namespaces) and ref.key.namespace not in watched:
        return "is outside the hub's --watch-namespaces"
    if (found := release or parent) is None:
        return "does not exist: create it, or remove the dependency"
    if found.meta.deleting:
        return "is being deleted"
    ready = is_ready(world, release) if release else parent and _is_all_ready(world, parent)
    return None if ready else f"is not Ready: see `{_why_command(ref.key)}`"


def _is_all_ready(world: World, parent: ReleaseSet) -> bool:
    """More than the set's Ready condition, which doesn't wait for clusters that are offline."""
    if world.is_ours(parent.meta):
        return world.board.is_ready(parent.key)
    status = world.status(parent)
    ready = stored_condition(status, READY)
    current = bool(ready and ready.holds and ready.observed_generation == parent.meta.generation)
    return current and status.get("updated") == status.get("clusters") and not status.get("offline")


def is_behind(world: World, ref: Ref) -> bool:
    """Whether `ref` is a child for which its set has a change in store."""
    parent = world.release_set(key) if (key := world.set_of(ref)) else None
    if parent is None or not world.is_ours(parent.meta):
        return False
    return world.board.is_behind(parent.key, parent.meta.generation, ref.key)


def _why_command(key: Key) -> str:
    return f"helmspoke why -n {key.namespace} {key.name}"


def is_ready(world: World, release: Release) -> bool:
    """An offline release counts if it was last Ready for the spec and inputs that it has now."""
    if not world.is_ours(release.meta):
        ready = stored_ready(world, release)
        offline = ready is not None and ready.reason == Reason.CLUSTER_OFFLINE
        return bool(ready and (ready.holds or (offline and "readyDigest" in release.status)))
    try:
        standing = standing_of(world, release.key)
    except Fault:
        return False
    if standing.presence is Presence.OFFLINE:
        return was_ready(world, release, standing.assignment)
    return standing.settled


def stale_inputs(world: World, producers: Iterable[Key]) -> Condition | None:
    """Why the copy of an output may no longer be what its release produces."""
    for key in producers:
        producer = world.release(key)
        if producer is None:
            message = f"HelmRelease {key} is gone; its last output is in use"
            return Condition.of(INPUTS_STALE, True, Reason.OUTPUTS_PENDING, message)
        ready = stored_condition(world.status(producer), READY)
        if ready and not ready.holds and ready.reason not in _ON_ITS_WAY:
            message = f"{producer} is {ready.reason}; its last output is in use"
            return Condition(type=INPUTS_STALE, status="True", reason=ready.reason, message=message)
    return None
