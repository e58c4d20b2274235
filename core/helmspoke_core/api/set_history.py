"""The parts of a set's status that say where it has been: its history, and a rollback's hold."""

from typing import Literal

from helmspoke_core.api.base import OpenModel, Timestamp


class PinnedSource(OpenModel):
    """The revision of one source that a set revision pins."""

    kind: str
    """The source's kind."""
    name: str
    """Its name."""
    namespace: str
    """Its namespace."""
    revision: str
    """The commit, digest or chart version."""


class Approved(OpenModel):
    """The approval that opened one wave."""

    wave: str
    """The wave."""
    by: str
    """Who approved it."""
    at: Timestamp
    """When the hub took the approval."""


class HistoryEntry(OpenModel):
    """One rollout of a set revision, or one rollback to it."""

    number: int
    """It counts up from 1."""
    revision: str
    """The set revision."""
    former_ids: tuple[str, ...] | None = None
    """The IDs that it had before a pin was resolved. An approval of one of them counts."""
    action: Literal["Rollout", "Rollback"] = "Rollout"
    """How the set came to this revision."""
    by: str | None = None
    """For a rollback: who asked for it. Unset: `onFailure`, or nobody was named."""
    started: Timestamp
    """When it began."""
    finished: Timestamp | None = None
    """When it reached its result."""
    result: Literal["InProgress", "Succeeded", "Failed", "Superseded", "RolledBack"] = "InProgress"
    """`Superseded`: another revision replaced it half way. `RolledBack`: a rollback left it."""
    proven: bool = False
    """The revision has passed every wave, so a rollback can return to it."""
    message: str | None = None
    """Why it failed."""
    changes: tuple[str, ...] | None = None
    """How it differs from the entry before it. It names values, and never quotes them."""
    sources: tuple[PinnedSource, ...] | None = None
    """What it pins: the first 5."""
    live_inputs: tuple[str, ...] | None = None
    """The inputs that it reads and doesn't pin, which no rollback restores: the first 5."""
    approvals: tuple[Approved, ...] | None = None
    """The last approval of each wave."""

    @property
    def ids(self) -> tuple[str, ...]:
        return self.revision, *(self.former_ids or ())

    def is_named(self, revision: str | None) -> bool:
        return revision in self.ids


class RollbackHold(OpenModel):
    """A rollback. It holds the set on an earlier revision, whatever the spec says."""

    to: str
    """The set revision to return to."""
    left: str | None = None
    """The set revision that was the newest before."""
    automatic: bool = False
    """`onFailure` began it, so a change or a reconcile request ends it. Otherwise only `resume`."""
    now: bool = False
    """Every cluster moves at once."""
    by: str | None = None
    """Who asked for it."""
    at: Timestamp
    """When it began."""
    cause: str | None = None
    """The failure that `onFailure` answered."""
    after_request: str | None = None
    """The `helmspoke.io/requestedAt` of that moment, which doesn't end it."""
