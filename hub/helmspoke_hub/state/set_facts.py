"""What each set's last pass found, for the releases and sets that depend on it.

Each fact is tracked by itself. So a thousand releases can wait for a set of a thousand clusters,
and none of them reads a child or is woken by one.
"""

from dataclasses import dataclass, field, fields

from helmspoke_core.api.kinds import Key, Ref
from helmspoke_hub.state.tracker import Tracker


@dataclass(frozen=True, slots=True)
class Posting:
    generation: int = 0
    ready: bool = False
    """Every cluster is Ready for the newest revision, and so is all that it depends on."""
    pending: bool = False
    """Something has changed that is not yet a revision."""
    edges: tuple[Ref, ...] = ()
    """The dependencies that all children share, and every set that any of them needs."""
    scouts: tuple[Key, ...] = ()
    """The children that report newer revisions of sources."""
    looked: float = 0
    """The last request to look that every scout had answered."""
    needs: frozenset[Ref] = field(default=frozenset(), metadata={"by_member": True})
    """The children, and all that they depend on."""
    behind: frozenset[Key] = field(default=frozenset(), metadata={"by_member": True})
    """The children that the rollout has yet to reach."""


_NOTHING = Posting()


class Board:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._postings: dict[Key, Posting] = {}
        self._doubted: dict[Key, bool] = {}  # Whether anyone was turned away meanwhile.

    def is_ready(self, key: Key) -> bool:
        ready = self._read(key, "ready").ready
        if ready and key in self._doubted:
            self._doubted[key] = True
            return False
        return ready

    def edges(self, key: Key) -> tuple[Ref, ...]:
        return self._read(key, "edges").edges

    def scouts(self, key: Key) -> tuple[Key, ...]:
        return self._read(key, "scouts").scouts

    def looked(self, key: Key) -> float:
        return self._read(key, "looked").looked

    def needs(self, key: Key, ref: Ref) -> bool:
        return ref in self._read(key, ("needs", ref)).needs

    def is_behind(self, key: Key, generation: int, child: Key) -> bool:
        """Whether the set, in this generation, has a change in store for a child."""
        return (
            self._read(key, "generation").generation != generation
            or self._read(key, "pending").pending
            or child in self._read(key, ("behind", child)).behind
        )

    def doubt(self, key: Key) -> None:
        """Something that the set read has changed: it is not Ready until its next pass."""
        self._doubted.setdefault(key, False)

    def post(self, key: Key, posting: Posting | None) -> None:
        old, new = self._postings.pop(key, _NOTHING), posting or _NOTHING
        if posting:
            self._postings[key] = posting
        changed: list[object] = ["ready"] if self._doubted.pop(key, False) else []
        for fact in fields(Posting):
            before, after = getattr(old, fact.name), getattr(new, fact.name)
            if fact.metadata:
                changed += [(fact.name, member) for member in before ^ after]
            elif before != after:
                changed.append(fact.name)
        for each in changed:
            self._tracker.changed(("board", key, each))

    def _read(self, key: Key, fact: object) -> Posting:
        self._tracker.read(("board", key, fact))
        return self._postings.get(key, _NOTHING)
