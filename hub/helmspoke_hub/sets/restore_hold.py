"""Stops a set's rollout after the hub was restored from a backup.

An agent that runs something newer than its restored release holds that release (HeldAfterRestore).
Any edit to the release ends the hold. So the set must not edit its children by itself: it waits
until someone edits the set, rolls it back, or asks it to reconcile.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from helmspoke_core.api import names
from helmspoke_core.digests import digest
from helmspoke_hub.sets.members import AssessedMember
from helmspoke_hub.sets.rollout.child_state import ChildState
from helmspoke_hub.sets.rollout.model import MemberState, RolloutPhase
from helmspoke_hub.state.objects import ReleaseSet


@dataclass(frozen=True, slots=True)
class SetRestoreHold:
    """Whether a set is held after a restore."""

    held_at: str | None
    """A digest of the set as it was when a held child was first seen. None if none was seen."""
    set_is_untouched: bool
    """The set still has that digest: nobody has edited it or made a request."""
    any_child_held: bool

    @classmethod
    def of(cls, parent: ReleaseSet, held_at: str | None, children: Iterable[ChildState]) -> Self:
        """`held_at` is the value in the set's status."""
        meta, any_held = parent.meta, any(child.held for child in children)
        parts = [meta.uid, meta.generation, meta.annotations.get(names.REQUESTED_AT)]
        if rollback := meta.annotations.get(names.ROLLBACK_AT):
            parts.append(rollback)
        current = digest(parts)[:12]
        held_at = held_at or (current if any_held else None)
        return cls(held_at, held_at == current, any_held)

    @property
    def stops_rollout(self) -> bool:
        return self.set_is_untouched and self.any_child_held

    def state_for_rollout(self, assessed: AssessedMember) -> MemberState:
        """An inactive member has to wait, because its agent may hold its child when it returns."""
        may_be_held = self.set_is_untouched and assessed.state.inactive and assessed.child.release
        return replace(assessed.state, waiting=True) if may_be_held else assessed.state

    def next_held_at(self, phase: RolloutPhase, members: Sequence[AssessedMember]) -> str | None:
        """The value for status. It is cleared when the rollout is done and no child may be held."""
        may_be_held = self.set_is_untouched and any(
            each.state.inactive or not each.state.reported for each in members
        )
        over = phase is RolloutPhase.DONE and not (self.any_child_held or may_be_held)
        return None if over else self.held_at
