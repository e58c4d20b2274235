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
        blocker = await _blocker_of(reader, last)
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


async def _blocker_of(reader: ObjectReader, subject: HubObject) -> HubObject | None:
    suspects = diagnosis.suspects(subject)
    children = await reader.children_of(subject) if diagnosis.suspects_children(subject) else []
    if not (suspects or children):
        return None
    return diagnosis.blocker(subject, await reader.look_up(suspects), children)


async def root_causes(reader: ObjectReader, subjects: Sequence[HubObject]) -> list[HubObject]:
    """The end of each subject's `blocker_chain`. A link that chains share is followed only once.

    Objects that wait for each other in a circle all get the same one of them.
    """
    walk = _Walk(reader)
    return [await walk.root_of(each) for each in subjects]


class _Walk:
    """Follows many chains of blockers, and remembers where each link leads."""

    def __init__(self, reader: ObjectReader) -> None:
        self._reader = reader
        self._ends: dict[Ref, HubObject | None] = {}
        """None: this link and all after it are Ready, or it is being followed now."""
        self._of_ready: dict[Ref, HubObject] = {}
        self._of_unready: dict[Ref | None, HubObject] = {}

    async def root_of(self, subject: HubObject) -> HubObject:
        if subject.ready.holds:
            if subject.ref not in self._of_ready:
                self._of_ready[subject.ref] = (await blocker_chain(self._reader, subject))[-1]
            return self._of_ready[subject.ref]
        # Most chains join a known one at their first step.
        if end := self._of_unready.get(diagnosis.prime_suspect(subject)):
            self._ends[subject.ref] = self._of_unready[subject.ref] = end
            return end
        path, last = [], subject
        while last.ref not in self._ends:
            path.append(last)
            self._ends[last.ref] = None
            blocker = await _blocker_of(self._reader, last)
            if blocker is None:
                end = await _with_namesake(self._reader, last) if last.unread else None
                break
            if diagnosis.blocks_by_health(last, blocker):
                end = await self.root_of(blocker)
                break
            last = blocker
        else:
            end = self._ends[last.ref]
        for link in reversed(path):
            if not link.ready.holds:
                end = self._of_unready[link.ref] = end or link
            self._ends[link.ref] = end
        return end or subject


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
