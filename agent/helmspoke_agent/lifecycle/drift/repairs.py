"""Counts the repairs of each field, so that the agent doesn't fight another writer. It is pure."""

from datetime import datetime, timedelta

from helmspoke_agent.ownership.record import MOST_REPAIRED_FIELDS, OwnerRecord, RepairedField
from helmspoke_core.digests import canonical
from helmspoke_helm.manifests import ObjectRef

MOST_REPAIRS = 3
"""A field that comes back after so many repairs in a row is left."""
_HAS_HELD = timedelta(minutes=10)
"""A repair that a check finds intact after so long was not undone by a controller."""
_LEFT_FOR = timedelta(days=1)
"""The other writer may have been a person, so a field is not left for ever."""


class RepairLog:
    """The recent repairs of one release, during one check. The empty path is a missing object."""

    def __init__(self, owner: OwnerRecord, basis: object, now: datetime) -> None:
        """With another `basis`, no earlier repair counts."""
        self._owner, self._basis, self._now = owner, basis, now
        self._earlier = {each.digest: each for each in owner.repaired}
        self._current: dict[str, RepairedField] = {}

    def gives_up(self, ref: ObjectRef, path: str) -> bool:
        """Whether a field that has drifted is to be left at this check."""
        earlier = self._earlier.get(self._digest(ref, path))
        if earlier is None or earlier.times < MOST_REPAIRS:
            return False
        if not self._is_within(earlier, _LEFT_FOR):
            return False
        self._current[earlier.digest] = earlier
        return True

    def note_repair(self, ref: ObjectRef, path: str) -> None:
        digest = self._digest(ref, path)
        earlier = self._earlier.get(digest)
        times = earlier.times if earlier else 0
        self._current[digest] = RepairedField(digest=digest, times=times + 1, at=self._now)

    def to_store(self) -> tuple[RepairedField, ...]:
        """What the next check needs. If that is too much, the most often repaired fields."""
        recent = {key: f for key, f in self._earlier.items() if self._is_within(f, _HAS_HELD)}
        fields = sorted((recent | self._current).values(), key=lambda f: (-f.times, f.digest))
        return tuple(fields[:MOST_REPAIRED_FIELDS])

    def _is_within(self, field: RepairedField, span: timedelta) -> bool:
        """A time far in the future is from a wrong clock, or from an edit of the owner record."""
        return abs(self._now - field.at) < span

    def _digest(self, ref: ObjectRef, path: str) -> str:
        return self._owner.digest(canonical([self._basis, *ref, path]))[:16]
