"""Makes one plan, from its proposals to its results. It writes nothing."""

from collections.abc import Mapping, Sequence
from typing import Self

from helmspoke_core.api.plan import MOST_NAMESPACES, PlanStatus, Proposal
from helmspoke_core.planning import stored_bytes
from helmspoke_hub.plans.agents import Asker
from helmspoke_hub.plans.grouping import groups_of
from helmspoke_hub.plans.overlay import Overlay
from helmspoke_hub.plans.proposals import Proposed, apply_proposals
from helmspoke_hub.plans.scope import Scope, scope_of
from helmspoke_hub.plans.sizing import result_within
from helmspoke_hub.plans.walk import Walk

_MOST_NOTES = 20
_CONDITION_BYTES = 1000


class Planner:
    """A plan whose scope is known, and whose agents have yet to be asked."""

    def __init__(self, overlay: Overlay, proposed: Proposed, scope: Scope, asker: Asker) -> None:
        self._overlay = overlay
        self._proposed = proposed
        self._walk = Walk(overlay, proposed, scope, asker)
        others = sorted(scope.namespaces.difference(proposed.namespaces))
        self._other_namespaces = tuple(others[:MOST_NAMESPACES])

    @classmethod
    async def of(
        cls, overlay: Overlay, proposals: Mapping[str, Sequence[Proposal]], asker: Asker
    ) -> Self:
        """`proposals` are by namespace, with the leader first. Raises `Fault` or `TooLarge`."""
        proposed = await apply_proposals(overlay, proposals)
        return cls(overlay, proposed, await scope_of(overlay, proposed), asker)

    @property
    def interim(self) -> PlanStatus:
        """The leader's status until there is a result."""
        return PlanStatus(progress=self._walk.progress, other_namespaces=self._other_namespaces)

    async def run(self, rooms: Mapping[str, int]) -> dict[str, PlanStatus]:
        """Each namespace's status, without its condition. `rooms` has the bytes for each."""
        outcomes, pace, statuses = await self._walk.run(), self._overlay.pace, {}
        for namespace, room in rooms.items():
            notes = [note for n, note in self._proposed.notes if n == namespace]
            notes = [*notes, *self._walk.gate_notes(namespace)][:_MOST_NOTES]
            leads = namespace == self._proposed.namespaces[0]
            head = self.interim if leads else PlanStatus()
            left = room - stored_bytes([head.as_json(), notes]) - _CONDITION_BYTES
            groups = await groups_of(outcomes.get(namespace, ()), pace)
            result = await result_within(groups, left, pace)
            statuses[namespace] = head.copy_with(
                summary=result.summary, groups=result.groups, notes=(*notes, *result.notes)
            )
        return statuses
