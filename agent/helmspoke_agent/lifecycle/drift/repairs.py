"""Counts the repairs of each field, so that the agent doesn't fight another writer. It is pure."""

from datetime import datetime, timedelta

from helmspoke_agent.ownership.record import MOST_REPAIRED_FIELDS, OwnerRecord, RepairedField
from helmspoke_core.digests import canonical
from helmspoke_helm.manifests import ObjectRef

MOST_REPAIRS = 3
"""A field that comes back after so many repairs in quick succession is left."""
_QUICK = timedelta(hours=1)
_QUICK_INTERVALS = 2


class RepairLog:
    """The recent repairs of one release, during one check. The empty path is a missing object."""

    def __init__(
        self, owner: OwnerRecord, basis: object, now: datetime, interval: timedelta
    ) -> None:
        """With another `basis`, no earlier repair counts."""
        self._owner, self._basis, self._now = owner, basis, now
        self._quick = max(_QUICK, _QUICK_INTERVALS * interval)
        self._earlier = {each.digest: each for each in owner.repaired}
        self._current: dict[str, RepairedField] = {}

    def gives_up(self, ref: ObjectRef, path: str) -> bool:
        """Whether a field that has drifted is to be left. It is, for as long as it differs."""
        earlier = self._earlier.get(self._digest(ref, path))
        if earlier is None or earlier.times < MOST_REPAIRS:
            return False
        if not (earlier.is_left or self._is_recent(earlier)):
            return False
        self._current[earlier.digest] = earlier.copy_with(is_left=True)
        return True

    def note_repair(self, ref: ObjectRef, path: str) -> None:
        digest = self._digest(ref, path)
        earlier = self._earlier.get(digest)
        times = earlier.times if earlier and self._is_recent(earlier) else 0
        self._current[digest] = RepairedField(digest=digest, times=times + 1, at=self._now)

    def to_store(self) -> tuple[RepairedField, ...]:
        """What the next check needs. If that is too much, the most often repaired fields."""
        recent = {digest: each for digest, each in self._earlier.items() if self._is_recent(each)}
        fields = sorted((recent | self._current).values(), key=lambda f: (-f.times, f.digest))
        return tuple(fields[:MOST_REPAIRED_FIELDS])

    def _is_recent(self, field: RepairedField) -> bool:
        return self._now - field.at <= self._quick

    def _digest(self, ref: ObjectRef, path: str) -> str:
        return self._owner.digest(canonical([self._basis, *ref, path]))[:16]
