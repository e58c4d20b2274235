"""Before a release moves to a newer revision, its dependencies look at their sources again.

One commit may change both. Without this, whichever agent polled first would upgrade first.
"""

import itertools
import time
from collections.abc import Mapping, Sequence

from helmspoke_core.api.kinds import Key, Ref
from helmspoke_hub.gate.dependencies import Blocker, is_behind
from helmspoke_hub.gate.release_state import Standing, standing_of
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.cache import World


class Looks:
    """Requests to look are numbered upward, from the clock, so that a new hub's are higher."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._numbers = itertools.count(time.time_ns() // 1000)
        self._asked_by: dict[Key | Ref, tuple[Mapping[str, str], int]] = {}
        self._asked_of: dict[Key | Ref, int] = {}

    def awaited(
        self, key: Key | Ref, revisions: Mapping[str, str], ancestors: Sequence[Ref]
    ) -> Blocker | None:
        """Ask each dependency to look, once for these revisions. Returns one that hasn't yet."""
        if not revisions:
            self._asked_by.pop(key, None)
            return None
        if self._asked_by.get(key, (None,))[0] != revisions:
            self._asked_by[key] = (revisions, next(self._numbers))
        number = self._asked_by[key][1]
        late = [ref for ref in ancestors if not self._has_looked(ref, number)]
        if late:
            return Blocker(late[0], "is looking for newer revisions too")
        behind = next((ref for ref in ancestors if is_behind(self._world, ref)), None)
        return behind and Blocker(behind, "its set has yet to update")

    def due(self, key: Key, standing: Standing) -> int:
        """The request that a release's agent has yet to answer, or 0."""
        self._world.tracker.read(("look", key))
        number = self._asked_of.get(key, 0)
        return 0 if standing.findings and standing.findings.looked == number else number

    def forget(self, key: Key | Ref) -> None:
        self._asked_by.pop(key, None)
        self._asked_of.pop(key, None)

    def _has_looked(self, ref: Ref, number: int) -> bool:
        if ref.kind == "HelmReleaseSet":
            return self._set_has_looked(ref.key, number)
        parent = self._world.set_of(ref)
        itself = self._release_has_looked(ref, number)
        return (parent is None or self._set_has_looked(parent, number)) and itself

    def _set_has_looked(self, key: Key, number: int) -> bool:
        """A set looks through its scouts, and has looked once it has weighed their answers."""
        parent = self._world.release_set(key)
        if parent is None or not self._world.is_ours(parent.meta):
            return True
        for scout in self._world.board.scouts(key):
            self._release_has_looked(Ref("HelmRelease", scout), number)
        return self._world.board.looked(key) >= number

    def _release_has_looked(self, ref: Ref, number: int) -> bool:
        release = self._world.release(ref.key)
        if release is None or not self._world.is_ours(release.meta):
            return True
        standing = standing_of(self._world, ref.key)
        if standing.presence is Presence.OFFLINE or standing.assignment.suspended:
            return True
        if self._asked_of.get(ref.key, 0) < number:
            self._asked_of[ref.key] = number
            self._world.tracker.changed(("look", ref.key))
        looked = standing.findings.looked if standing.findings else 0
        return number <= looked <= self._asked_of[ref.key]
