"""Fits an assignment to its agent: a field that the agent doesn't know is left out."""

from helmspoke_core import capabilities
from helmspoke_core.api.base import Json
from helmspoke_core.capabilities import Capability, NewField
from helmspoke_core.faults import Fault, Reason
from helmspoke_hub.assignment.durations import without_days
from helmspoke_hub.state.view import HubView


class AgentFit:
    """Removes from one assignment's documents what its agent can't take, and remembers what."""

    def __init__(self, view: HubView, cluster: str) -> None:
        self._view = view
        self._cluster = cluster
        self._left_out: list[NewField] = []

    def fit(self, document: Json) -> Json:
        """`document` without the unknown fields. Its keys are `spec`, `sources` or `controls`."""
        document = without_days(document)
        if not (used := capabilities.fields_used(document)):
            return document
        known = self._view.agent(self._cluster).capabilities
        unknown = [field for field in used if field.capability not in known]
        self._left_out += unknown
        return capabilities.without(document, unknown)

    def has(self, capability: Capability) -> bool:
        return capability in self._view.agent(self._cluster).capabilities

    def require(self, capability: Capability, feature: str) -> None:
        """Refuse an agent that knows a field, but not the value that `feature` describes."""
        if not self.has(capability):
            self._left_out.append(NewField(feature, capability, required=True))

    @property
    def fault(self) -> Fault | None:
        """Why the release must not be deployed, if it requires a field that was left out."""
        if not (fields := self._paths(required=True)):
            return None
        return Fault(
            Reason.AGENT_TOO_OLD,
            f"The agent of {self._cluster} is too old for {fields}. What is installed keeps "
            "running: upgrade the agent, or remove that field",
        )

    @property
    def warning(self) -> str | None:
        """What the release goes without, if a field that it doesn't require was left out."""
        if not (fields := self._paths(required=False)):
            return None
        return (
            f"The agent of {self._cluster} is too old for {fields}, so the release is deployed "
            "without it: upgrade the agent"
        )

    def _paths(self, *, required: bool) -> str:
        return ", ".join(field.path for field in self._left_out if field.required == required)
