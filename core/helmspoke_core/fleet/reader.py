"""Follows references from object to object: to the root cause of a wait, and to dependencies."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, Ref
from helmspoke_core.fleet import diagnosis
from helmspoke_core.fleet.health import degraded_children
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.reasons import ClientReason

_OTHER_KIND = {HELM_RELEASE: HELM_RELEASE_SET, HELM_RELEASE_SET: HELM_RELEASE}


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
    if len(chain) > 1:
        chain[-1] = await _with_namesake(reader, chain[-1])
    return chain


async def _with_namesake(reader: ObjectReader, cause: HubObject) -> HubObject:
    """For a dependency that doesn't exist, look for one of its name that has the other kind."""
    if cause.ready.reason != ClientReason.NOT_FOUND or cause.kind not in _OTHER_KIND:
        return cause
    (other,) = await reader.look_up([Ref(_OTHER_KIND[cause.kind].name, cause.meta.key)])
    return cause if other.unread else HubObject.mistaken(cause.ref, other.ref)


@dataclass(frozen=True, slots=True)
class Surroundings:
    """A release's cluster and set. Either can keep a change from it while it is Ready."""

    cluster: HubObject | None = None
    parent: HubObject | None = None


async def surroundings_of(reader: ObjectReader, subject: HubObject) -> Surroundings:
    """Those of a release. Any other kind has none."""
    if subject.kind != HELM_RELEASE or subject.unread:
        return Surroundings()
    return Surroundings(
        *await reader.look_up([subject.cluster_ref, *filter(None, [subject.parent])])
    )


async def mark_orphans(reader: ObjectReader, objects: Sequence[HubObject]) -> list[HubObject]:
    """`objects`, with `orphaned` set on each child that its set no longer selects, or is gone."""
    known = {each.ref: each for each in objects}
    missing = {each.parent for each in objects if each.parent and each.parent not in known}
    known |= {each.ref: each for each in await reader.look_up(missing)}
    return [with_orphan_mark(each, each.parent and known[each.parent]) for each in objects]


def with_orphan_mark(child: HubObject, parent: HubObject | None) -> HubObject:
    if parent is None:
        return child
    is_gone = parent.ready.reason == ClientReason.NOT_FOUND
    is_orphan = is_gone or child.cluster in parent.status.get("orphans", ())
    return replace(child, orphaned=True) if is_orphan else child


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
