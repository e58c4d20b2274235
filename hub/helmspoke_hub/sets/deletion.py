"""What follows the deletion of a set. The only place that deletes a child."""

import asyncio
from dataclasses import dataclass
from functools import partial

from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, Key, Meta, Ref
from helmspoke_core.api.names import SET
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.api.status import READY, Condition, stored_condition
from helmspoke_core.faults import Reason
from helmspoke_core.kube.cache import parse_resource
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_hub.gate import dependencies
from helmspoke_hub.sets import apply as writes
from helmspoke_hub.sets.template.child_spec import write_for
from helmspoke_hub.state.cache import Release, ReleaseSet, World, parent_of
from helmspoke_hub.state.set_facts import Posting


def is_orphaning(meta: Meta) -> bool:
    """As by `kubectl delete --cascade=orphan`. The garbage collector soon removes the sign."""
    return meta.deleting and "orphan" in meta.finalizers


@dataclass(frozen=True, slots=True)
class Remains:
    children: list[Release]
    dependent: Ref | None
    posting: Posting

    @property
    def ready(self) -> Condition:
        if self.dependent:
            message = (
                f"Deletion waits for {self.dependent}, which depends on this set: delete it, or "
                "remove the dependency"
            )
            return Condition.of(READY, False, Reason.DEPENDENTS_REMAIN, message)
        for child in self.children:
            said = stored_condition(child.status, READY)
            if said and not said.holds and said.reason != Reason.PROGRESSING:
                message = f"Deletion waits for {child}: {said.message}"
                return said.model_copy(update={"message": message})
        return Condition.progressing("Deleting the set's releases")


def remains_of(world: World, key: Key) -> Remains:
    """A dependent that is in a cycle with the set doesn't count: each would wait for the other."""
    world.release_set(key)
    children = list(filter(None, map(world.release, world.children(key).values())))
    needs = set()
    for child in children:
        world.status(child)
        needs.add(Ref(HELM_RELEASE.name, child.key))
        needs.update(dependencies.ancestry_of(world, child.key).ancestors)
    sets = sorted(ref for ref in needs if ref.kind == HELM_RELEASE_SET.name)
    dependents = map(
        partial(Ref, HELM_RELEASE.name), world.dependents(Ref(HELM_RELEASE_SET.name, key))
    )
    outside = (ref for ref in dependents if not dependencies.is_among(world, ref, needs))
    posting = Posting(edges=tuple(sets), needs=frozenset(needs))
    return Remains(children, next(outside, None), posting)


async def delete_children(world: World, parent: ReleaseSet, children: list[Release]) -> None:
    """Each first gets the set's last word on `deletionPolicy` and `suspend`."""
    turns = asyncio.Semaphore(writes.AT_ONCE)

    async def delete(child: Release) -> None:
        async with turns:
            try:
                if write := write_for(parent, child.key, child, None, requests=False):
                    await writes.send(world, child, write)
                if not child.meta.deleting:
                    await world.kube.delete(HELM_RELEASE, child.key, uid=child.meta.uid)
            except KubeError as error:
                if error.status not in (404, 409):
                    raise

    results = await asyncio.gather(*map(delete, children), return_exceptions=True)
    if error := next(filter(None, results), None):
        raise error


async def has_children(kube: Kube, key: Key) -> bool:
    """By a live list, as one that was just created may not be in the cache."""
    bodies = await kube.list(HELM_RELEASE, key.namespace, labels=f"{SET}={key.name}")
    return any(parent_of(parse_resource(HELM_RELEASE, ReleaseSpec, b)) == key for b in bodies)
