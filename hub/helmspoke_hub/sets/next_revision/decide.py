"""Decides whether what a set reads now becomes its newest revision, or has to wait."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from helmspoke_core.api.kinds import HELM_RELEASE_SET, Key, Ref
from helmspoke_core.faults import Fault, Reason
from helmspoke_hub import access
from helmspoke_hub.gate import dependencies
from helmspoke_hub.gate.dependencies import Blocker
from helmspoke_hub.gate.poll_barrier import Looks
from helmspoke_hub.set_revisions import store
from helmspoke_hub.set_revisions.model import Revision
from helmspoke_hub.sets.next_revision.capture import Capture, User, capture, with_dependencies
from helmspoke_hub.sets.rollout.child_state import Child, upstream_of
from helmspoke_hub.sets.template.render import Rendered, blueprint_of
from helmspoke_hub.sets.template.selection import Seat, rendered_for
from helmspoke_hub.state.cache import ReleaseSet, World


@dataclass(frozen=True, slots=True)
class Newest:
    revision: Revision | None
    pending: Fault | None = None
    """Why a change is not a revision yet. Meanwhile the last one goes no further."""
    waiting_for: Ref | None = None
    dependencies: tuple[Ref, ...] = ()
    """Those that every child has."""
    ancestors: tuple[Ref, ...] = ()
    scouts: tuple[Key, ...] = ()
    stale: str | None = None
    """Why a source may have a newer revision that nobody has seen."""
    deferred: bool = False
    """Newer pins wait for the rollout to finish."""


def newest(
    world: World,
    looks: Looks,
    parent: ReleaseSet,
    children: Mapping[str, Child],
    seats: Sequence[Seat],
    current: Revision | None,
    earlier: Sequence[Revision],
    *,
    defer_pins: bool,
) -> Newest:
    """`earlier` are the revisions whose pins still hold, if their sources are the same."""
    blueprint = blueprint_of(parent.meta, parent.spec)
    made = [(seat, rendered_for(world, parent, blueprint, seat.name)) for seat in seats]
    users = [
        User(
            seat.wave,
            rendered,
            child,
            child.online and not seat.suspends(child),
            access.is_confined(parent.key.namespace, seat.cluster),
        )
        for seat, rendered in made
        if isinstance(rendered, Rendered) and (child := children[seat.name])
    ]
    if not users:
        return Newest(current, next((f for _, f in made if isinstance(f, Fault)), None))

    own, common = Ref(HELM_RELEASE_SET.name, parent.key), users[0].rendered.common_dependencies
    ancestry = dependencies.trace(
        own, lambda r: common if r == own else dependencies.edges(world, r)
    )
    kept = Newest(current, dependencies=common, ancestors=ancestry.ancestors)
    if ancestry.cycle:
        return replace(kept, pending=dependencies.cycle_fault(ancestry.cycle))
    blocker = dependencies.first_blocker(world, ancestry.ancestors)
    try:
        found = capture(
            world, parent.key.namespace, blueprint, users, [r.contents for r in earlier]
        )
        kept = replace(kept, scouts=found.scouts, stale=found.error)
        if defer_pins and current and found.newer:
            otherwise = found.contents.pinned_as(current.contents)
            if otherwise.continues(current.contents):
                found = replace(found, contents=otherwise, newer={})
                kept = replace(kept, deferred=True)
        found = replace(found, contents=with_dependencies(found.contents, users, earlier))
        looking = looks.awaited(own, found.newer, _to_ask(world, parent.key, kept))
        if current and current.sealed and found.contents == current.contents:
            return kept
        if not (current and found.contents.continues(current.contents)):
            if parent.spec.paused:
                raise paused()
            # A revision that is taken while its dependencies change could mix their outputs.
            if wait := (blocker if current or _reads_outputs(found) else None) or looking:
                return _waiting(kept, wait)
        revision = Revision.of(found.contents, parent.key, world.digest_key)
        store.pack(revision)
    except Fault as fault:
        if blocker and fault.reason == Reason.DEPENDENCY_NOT_READY:
            return _waiting(kept, blocker)
        return replace(kept, pending=fault.with_traceback(None))
    return replace(kept, revision=revision)


def paused() -> Fault:
    return Fault(Reason.PAUSED, "A change is waiting, and the set is paused: set paused to false")


def _waiting(kept: Newest, blocker: Blocker) -> Newest:
    fault = Fault(Reason.DEPENDENCY_NOT_READY, f"Waiting for {blocker.ref}, which {blocker.why}")
    return replace(kept, pending=fault, waiting_for=blocker.ref)


def _reads_outputs(found: Capture) -> bool:
    return any(held.producers for held in found.contents.inputs.values())


def _to_ask(world: World, set_key: Key, kept: Newest) -> list[Ref]:
    """What must look at its own sources before the set takes a newer revision of one."""
    of_scouts = (ref for key in kept.scouts for ref in upstream_of(world, set_key, key).ancestors)
    refs = dict.fromkeys((*kept.ancestors, *of_scouts))
    return [ref for ref in refs if world.set_of(ref) != set_key]
