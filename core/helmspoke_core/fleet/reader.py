"""Follows references from object to object: to the root cause of a wait, and to dependencies."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from helmspoke_core.api.kinds import HELM_RELEASE_SET, Ref
from helmspoke_core.fleet import diagnosis
from helmspoke_core.fleet.health import degraded_children
from helmspoke_core.fleet.objects import HubObject


class ObjectReader(Protocol):
    """One user's access to the hub's objects, whether from the API server or from a cache."""

    async def look_up(self, refs: Collection[Ref]) -> Sequence[HubObject]:
        """An object for each reference, in order.

        A reference can lead into another tenant's namespace. For an object that the user may not
        read, return `HubObject.forbidden`, and for one that doesn't exist, `HubObject.absent`.
        """

    async def children_of(self, release_set: HubObject) -> Sequence[HubObject]:
        """The releases whose `parent` is this set."""


async def blocker_chain(reader: ObjectReader, subject: HubObject) -> list[HubObject]:
    """`subject`, the object that blocks it, and so on. The last one is the root cause."""
    if subject.ready.holds:
        return [subject, *(await degraded_in(reader, subject))[:1]]
    links, last = {subject.ref: subject}, subject
    while True:
        suspected = await reader.look_up(diagnosis.suspects(last))
        children = await reader.children_of(last) if diagnosis.suspects_children(last) else []
        blocker = diagnosis.blocker(last, suspected, children)
        if blocker is None or blocker.ref in links:
            break
        if diagnosis.blocks_by_health(last, blocker):
            return [*links.values(), *await blocker_chain(reader, blocker)]
        last = links[blocker.ref] = blocker
    chain = list(links.values())
    while chain[-1].ready.holds:  # A Ready object is shown only if it leads to one that isn't.
        chain.pop()
    return chain


async def degraded_in(reader: ObjectReader, subject: HubObject) -> list[HubObject]:
    """A set's degraded children. Any other kind has none."""
    if subject.kind != HELM_RELEASE_SET or not subject.degraded:
        return []
    return degraded_children(subject, await reader.children_of(subject))


async def with_dependencies(reader: ObjectReader, objects: Iterable[HubObject]) -> list[HubObject]:
    """`objects` and all that they depend on, directly or not, in any namespace."""
    added: Sequence[HubObject] = list(objects)
    known = {each.ref: each for each in added}
    while wanted := {ref for each in added for ref in each.dependencies if ref not in known}:
        added = await reader.look_up(wanted)
        known |= {each.ref: each for each in added}
    return list(known.values())
