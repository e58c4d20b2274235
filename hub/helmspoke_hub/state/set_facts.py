"""What each set's last reconciliation found, for the releases and sets that depend on the set.

Each fact is tracked by itself. So a thousand releases can wait for a set of a thousand clusters,
and none of them reads a child or is woken by one.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from helmspoke_core.api.kinds import Key, Ref
from helmspoke_hub.state.tracker import Input, ReadTracker, Tracker


class GoingBack(NamedTuple):
    """The rollback that holds a set."""

    revision: str
    now: bool
    automatic: bool


class Clearance(NamedTuple):
    """The set revisions that may be sent to the clusters of a wave that needs an approval."""

    good: frozenset[str] = frozenset()
    """They have passed every wave."""
    newest: frozenset[str] = frozenset()
    """The IDs of the one that is rolling out."""
    waves: frozenset[str] = frozenset()
    """The waves that have passed on it, or that have an approval of it."""

    def covers(self, revision: str | None, wave: str) -> bool:
        return revision in self.good or (revision in self.newest and wave in self.waves)


NOTHING_CLEARED = Clearance()


@dataclass(frozen=True, slots=True)
class SetFacts:
    """What the dependents of one set need to know about it."""

    generation: int = 0
    ready: bool = False
    """Every member is Ready on the newest set revision, and so is everything that it depends on."""
    pending: bool = False
    """Something has changed that is not a set revision yet."""
    dependencies: tuple[Ref, ...] = ()
    """The dependencies that all children share, and every set that any child depends on."""
    pollers: tuple[Key, ...] = ()
    """The children whose reports decide whether a source has a newer revision."""
    polled: float = 0
    """The last poll request that every poller had answered. Infinite if there is no poller."""
    needs: frozenset[Ref] = frozenset()
    """The children, and everything that they depend on."""
    behind: frozenset[Key] = frozenset()
    """The children that the rollout has not reached yet."""
    health_gap: str | None = None
    """Why the first child that is not Healthy isn't. It means something only if `ready` is true."""
    going_back: GoingBack | None = None
    clearance: Clearance = NOTHING_CLEARED
    hurrying: bool = False
    """A rollback with `--now` has children left to write."""


_NO_FACTS = SetFacts()

_GENERATION = Input[Key]("set generation")
_READY = Input[Key]("set ready")
_HEALTH_GAP = Input[Key]("set health gap")
_GOING_BACK = Input[Key]("set going back")
_CLEARANCE = Input[Key]("set clearance")
_HURRYING = Input[Key]("set hurrying")
_PENDING = Input[Key]("set pending")
_DEPENDENCIES = Input[Key]("set dependencies")
_POLLERS = Input[Key]("set pollers")
_POLLED = Input[Key]("set polled")
_NEEDS = Input[tuple[Key, Ref]]("set needs an object")
_BEHIND = Input[tuple[Key, Key]]("set has not reached a child")
_REPUBLISHED = Input[Key]("outdated set facts were published again")
_COLLECTED = Input[Key]("the output maps of a set have caught up")


class SetFactsView:
    """Reads the facts of any set. Each method subscribes only to the fact that it returns."""

    def __init__(
        self,
        tracker: ReadTracker,
        facts: Mapping[Key, SetFacts],
        outdated: Container[Key],
        collecting: Container[Key],
    ) -> None:
        self._collecting = collecting
        self._tracker = tracker
        self._facts = facts
        self._outdated = outdated

    def is_ready(self, key: Key) -> bool:
        """A set whose facts are outdated is not Ready until it has been reconciled again.

        Nor is one whose output maps are behind: a dependent would be deployed with the old ones.
        """
        ready = self._read(_READY, key).ready
        if ready and key in self._collecting:
            self._tracker.read(_COLLECTED, key)
            return False
        if ready and key in self._outdated:
            self._tracker.read(_REPUBLISHED, key)
            return False
        return ready

    def health_gap(self, key: Key) -> str | None:
        return self._read(_HEALTH_GAP, key).health_gap

    def going_back(self, key: Key) -> GoingBack | None:
        return self._read(_GOING_BACK, key).going_back

    def clearance(self, key: Key) -> Clearance:
        return self._read(_CLEARANCE, key).clearance

    def is_assessed(self, key: Key) -> bool:
        """Whether there are facts. A hub that has just started needs a while for a large set."""
        return self._read(_GENERATION, key) is not _NO_FACTS

    def is_hurrying(self, key: Key) -> bool:
        return self._read(_HURRYING, key).hurrying

    def dependencies(self, key: Key) -> tuple[Ref, ...]:
        return self._read(_DEPENDENCIES, key).dependencies

    def pollers(self, key: Key) -> tuple[Key, ...]:
        return self._read(_POLLERS, key).pollers

    def polled(self, key: Key) -> float:
        return self._read(_POLLED, key).polled

    def needs(self, key: Key, ref: Ref) -> bool:
        self._tracker.read(_NEEDS, (key, ref))
        return ref in self._facts.get(key, _NO_FACTS).needs

    def is_behind(self, key: Key, generation: int, child: Key) -> bool:
        """Whether this generation of the set may still have a change to make to `child`."""
        if self._read(_GENERATION, key).generation != generation:
            return True
        if (facts := self._read(_PENDING, key)).pending:
            return True
        self._tracker.read(_BEHIND, (key, child))
        return child in facts.behind

    def _read(self, topic: Input[Key], key: Key) -> SetFacts:
        self._tracker.read(topic, key)
        return self._facts.get(key, _NO_FACTS)


class SetFactsStore:
    """Stores the facts of each set. Only the controllers of sets write them."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._facts: dict[Key, SetFacts] = {}
        self._outdated: set[Key] = set()
        self._collecting: set[Key] = set()
        self.view = SetFactsView(tracker, self._facts, self._outdated, self._collecting)

    def mark_collecting(self, key: Key) -> None:
        """Record that the set's stored output maps may be behind. This wakes no reader."""
        self._collecting.add(key)

    def mark_collected(self, key: Key) -> None:
        self._collecting.discard(key)
        self._tracker.changed(_COLLECTED, key)

    def mark_outdated(self, key: Key) -> None:
        """Record that something the set read has changed. This wakes no reader."""
        self._outdated.add(key)

    def publish(self, key: Key, facts: SetFacts | None) -> None:
        """Replace or remove a set's facts, and wake the readers of those that differ."""
        old, new = self._facts.pop(key, _NO_FACTS), facts or _NO_FACTS
        if facts:
            self._facts[key] = facts
        was_outdated = key in self._outdated
        self._outdated.discard(key)
        for topic, differs in (
            (_REPUBLISHED, was_outdated),
            (_GENERATION, old.generation != new.generation),
            (_READY, old.ready != new.ready),
            (_HEALTH_GAP, old.health_gap != new.health_gap),
            (_GOING_BACK, old.going_back != new.going_back),
            (_CLEARANCE, old.clearance != new.clearance),
            (_HURRYING, old.hurrying != new.hurrying),
            (_PENDING, old.pending != new.pending),
            (_DEPENDENCIES, old.dependencies != new.dependencies),
            (_POLLERS, old.pollers != new.pollers),
            (_POLLED, old.polled != new.polled),
        ):
            if differs:
                self._tracker.changed(topic, key)
        for ref in old.needs ^ new.needs:
            self._tracker.changed(_NEEDS, (key, ref))
        for child in old.behind ^ new.behind:
            self._tracker.changed(_BEHIND, (key, child))
