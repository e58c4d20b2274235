"""What one reconciliation finds out about a set and its members, before it chooses a revision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from helmspoke_core.api.release_set import SetStatus
from helmspoke_hub.set_revisions import secret
from helmspoke_hub.set_revisions.model import SetRevision
from helmspoke_hub.sets.gates.state import GateState
from helmspoke_hub.sets.history.ledger import Ledger, ledger_of
from helmspoke_hub.sets.members import AssessedMember, MemberAssessor
from helmspoke_hub.sets.memory import NO_MEMORY, SetMemory
from helmspoke_hub.sets.restore_hold import SetRestoreHold
from helmspoke_hub.sets.rollout.child_state import ChildState, child_state_of
from helmspoke_hub.sets.template.selection import Member, members_of
from helmspoke_hub.state.objects import Release, ReleaseSet
from helmspoke_hub.state.view import HubView


@dataclass(frozen=True, slots=True)
class Survey:
    """A set, its members and its gates, at the Unix time `now`."""

    view: HubView
    parent: ReleaseSet
    status: SetStatus
    ledger: Ledger
    """As it is stored."""
    members: Sequence[Member]
    children: Mapping[str, ChildState]
    orphans: Mapping[str, Release]
    memory: SetMemory
    restore: SetRestoreHold
    gates: GateState
    now: float

    @classmethod
    def of(cls, view: HubView, parent: ReleaseSet, memory: SetMemory, now: float) -> Self:
        view.subscribe_to(parent)
        status, members = SetStatus.model_validate(parent.status), members_of(view, parent)
        children = {each.name: child_state_of(view, parent.key, each.name) for each in members}
        orphans = {
            cluster: release
            for cluster, key in view.children(parent.key).items()
            if cluster not in children and (release := view.release(key))
        }
        memory = {
            name: each for name, each in memory.items() if name in children or name in orphans
        }
        restore = SetRestoreHold.of(parent, status.held_at, children.values())
        gates = GateState.of(view, parent, now)
        ledger = ledger_of(view, parent.key, status)
        return cls(
            view, parent, status, ledger, members, children, orphans, memory, restore, gates, now
        )

    def revision(self, revision_id: str | None) -> SetRevision | None:
        return secret.load(self.view, self.parent.key.namespace, revision_id)

    def assess(
        self, target: SetRevision | None, last_good: SetRevision | None, *, going_back: bool = False
    ) -> tuple[MemberAssessor, list[AssessedMember]]:
        assessor = MemberAssessor(
            self.view,
            self.parent,
            target,
            last_good,
            self.now,
            restoring=bool(self.restore.held_at),
            going_back=going_back,
        )
        return assessor, [
            assessor.assess(
                member, self.children[member.name], self.memory.get(member.name, NO_MEMORY)
            )
            for member in self.members
        ]
