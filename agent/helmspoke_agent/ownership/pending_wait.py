"""The agent's wait for the objects of a Helm revision, in the owner record's format.

Helm runs with `--wait=hookOnly`, so it marks a revision as deployed once it has applied it. Until
the agent's wait ends, the revision is not done, whatever Helm's record says.
"""

from collections.abc import Sequence
from typing import Literal

from pydantic import AwareDatetime, Field

from helmspoke_core.api.base import OpenModel
from helmspoke_helm.storage.history import History
from helmspoke_helm.storage.record import Record

Verb = Literal["install", "upgrade", "rollback"]

MAX_REPLACED = 10
_DESCRIPTIONS = {
    "install": ("Initial install underway", "Install complete"),
    "upgrade": ("Preparing upgrade", "Upgrade complete"),
}
"""Helm's descriptions of a revision during and after its wait. A rollback has one for both."""


class PendingWait(OpenModel):
    """A wait that has not ended. It is stored before Helm starts, so that no crash can skip it."""

    verb: Verb
    revision: int
    what: str
    """The action, as messages name it."""
    replaces: tuple[tuple[int, str], ...] = Field((), max_length=MAX_REPLACED)
    """The revisions that Helm marks as superseded on success, each with its status until then."""
    seconds: float = Field(ge=0, le=2**33)
    jobs: bool
    only_expressions: bool = False
    """Helm waits by itself. What is left is the objects that `healthCheckExprs` are about."""
    wanted: str
    """A keyed digest of the inputs and the wait's options. If they change, it is cut short."""
    inputs_digest: str
    """The `Attempts` that the result counts for."""
    force_at: str | None = None
    requested_at: str | None = None
    deadline: AwareDatetime | None = None
    """None until the agent has seen that Helm applied the whole revision."""

    @property
    def status(self) -> str:
        """The status of the revision during the wait."""
        return f"pending-{self.verb}"

    def is_for(self, record: Record) -> bool:
        """Whether `record`, which the agent made, is applied and is still to be waited for.

        A pending revision with no deadline is not: Helm was stopped before it had finished.
        """
        applied = ("deployed", self.status) if self.deadline else ("deployed",)
        return record.revision == self.revision and record.status in applied

    def during(self, history: History) -> History:
        """The history as Helm has it while it waits. The newest record must be this wait's."""
        latest, before = history[0], dict(self.replaces)
        description = _DESCRIPTIONS.get(self.verb, (latest.description,))[0]
        earlier = (
            record.with_status(before.get(record.revision, record.status))
            if record.status == "superseded"
            else record
            for record in history[1:]
        )
        return history.with_records([latest.with_status(self.status, description), *earlier])

    def after_success(self, history: History) -> History:
        latest, before = history[0], dict(self.replaces)
        description = _DESCRIPTIONS.get(self.verb, (latest.description,))[-1]
        earlier = (
            record.with_status("superseded") if record.revision in before else record
            for record in history[1:]
        )
        return history.with_records([latest.with_status("deployed", description), *earlier])

    def failed(self, record: Record, error: str) -> Record:
        """The revision as Helm leaves it when its wait fails."""
        subject = "Upgrade" if self.verb == "upgrade" else "Release"
        return record.as_failed(f'{subject} "{record.key.name}" failed: {error}')


def replaced_by(verb: Verb, history: Sequence[Record]) -> tuple[tuple[int, str], ...]:
    """The value of `PendingWait.replaces` for an action on `history`."""
    deployed = [record for record in history if record.status == "deployed"]
    replaced = {"install": [], "upgrade": (deployed or history)[:1], "rollback": deployed}[verb]
    return tuple((record.revision, record.status) for record in replaced[:MAX_REPLACED])
