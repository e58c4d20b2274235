"""What the hub remembers about a set's members from one reconciliation to the next.

It is only in memory. If it is lost, a write may be retried early, but no cluster is moved wrongly.
The planner is given the memory and returns a new one, which the controller stores.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from helmspoke_core.api.base import Json
from helmspoke_core.api.release_set import Failure, SetStatus
from helmspoke_core.faults import Reason
from helmspoke_core.planning import shortened
from helmspoke_hub.sets.rollout.child_state import ChildState
from helmspoke_hub.sets.rollout.model import Health
from helmspoke_hub.sets.template.child_spec import ChildWrite

_LONGEST_MESSAGE = 400


def failure(cluster: str, reason: str, message: str, revision: str | None = None) -> Failure:
    """An entry for `status.failures`, with its message shortened."""
    message = shortened(message, _LONGEST_MESSAGE)
    return Failure(cluster=cluster, reason=reason, message=message, revision=revision)


def _dated(entry: Failure | None, child: ChildState) -> Failure | None:
    """The entry with the child's attempt, and with the time of its first failure."""
    if entry is None or child.failing is None:
        return entry
    return entry.copy_with(attempt=child.failing.attempt, since=child.failing.since)


class RetryKey(NamedTuple):
    """What a write to a child was made from. If any of it changes, a refused write is retried."""

    set_generation: int
    target_revision: str | None
    cluster_labels: Mapping[str, str]
    cluster_generation: int
    child_revision: str | None


@dataclass(frozen=True, slots=True)
class Rejection:
    """A write that the API server refused. It is retried at `until`, or when its key changes."""

    write: ChildWrite
    failure: Failure
    retry_key: RetryKey | None
    """None for the write to an orphan."""
    until: float


class AlteredSpec(NamedTuple):
    """A spec that an admission webhook changed, and the generation that the child then had.

    While the child has that generation, the set doesn't send the same spec again.
    """

    sent: Json
    generation: int


class MemberMemory(NamedTuple):
    """What is remembered about one member or orphan. Each digest is that of a desired part.

    It is a tuple because every reconciliation builds one for every member, and that is faster.
    """

    observed: bool = False
    """Whether this hub has observed the child at all."""
    failure: Failure | None = None
    failed_digest: str | None = None
    """What the child failed on. None if `failure` was read back from the set's status."""
    ready_digest: str | None = None
    """What the child was last Ready on."""
    started: bool = False
    """Whether the agent's last report was about the current desired part.

    The hub drops an agent's reports when it goes offline, so this has to be remembered.
    """
    busy_digest: str | None = None
    """What the child is applying in the current rollout, and `busy_since` when."""
    busy_since: float = 0
    rejection: Rejection | None = None
    altered: AlteredSpec | None = None

    def after_observing(
        self, cluster: str, child: ChildState, *, suspended: bool = False, soaking: bool = False
    ) -> "MemberMemory":
        """The memory, updated with the child's current state. A suspension freezes `failure`."""
        knows_start = child.started is not None or child.release is None
        return MemberMemory(
            observed=True,
            failure=self.failure if suspended else _dated(self._failure_of(cluster, child), child),
            failed_digest=self.failed_digest if suspended else child.desired,
            ready_digest=self._ready_digest_of(child, soaking),
            started=bool(child.started) if knows_start else self.started,
            busy_digest=self.busy_digest,
            busy_since=self.busy_since,
            rejection=self.rejection,
            altered=self.altered,
        )

    def busy_with(self, digest: str | None, now: float) -> "MemberMemory":
        """The memory, with what the child is applying now. None means that it is not busy."""
        if digest == self.busy_digest:
            return self
        return self._replace(busy_digest=digest, busy_since=now)

    def without_old_rejection(self, retry_key: RetryKey | None, now: float) -> "MemberMemory":
        """The memory, without its rejection if it is time to retry that write."""
        rejection = self.rejection
        if rejection and (rejection.retry_key != retry_key or rejection.until <= now):
            return self._replace(rejection=None)
        return self

    def is_unchanged(self, child: ChildState) -> bool:
        """Whether the child has been Ready on exactly what it should run now."""
        return self.ready_digest == child.desired

    def _failure_of(self, cluster: str, child: ChildState) -> Failure | None:
        """A failure lasts while the agent retries. Otherwise a retry would resume the rollout."""
        if child.failure:
            return failure(cluster, child.failure.reason, child.failure.message, child.revision)
        last = self.failure
        if not last or last.reason == Reason.HELD_AFTER_RESTORE or child.health is not Health.BUSY:
            return None
        if self.failed_digest is None:
            return last if last.revision == child.revision else None
        return last if self.failed_digest == child.desired else None

    def _ready_digest_of(self, child: ChildState, soaking: bool) -> str | None:
        if child.health is Health.READY:
            return child.desired
        if child.has_newer_source:
            return None
        if self.observed:
            return self.ready_digest
        # A new hub uses the child's status. Failing that, a soak shows that the child was Ready.
        return child.ready_digest or (child.desired if soaking else None)


SetMemory = Mapping[str, MemberMemory]
"""By the name of the cluster."""

NO_MEMORY = MemberMemory()


def memory_from(status: SetStatus) -> dict[str, MemberMemory]:
    """What a new hub can recover from a set's status."""
    of_actions = (f for f in status.failures or () if f.revision and f.reason != Reason.DEGRADED)
    memory = {f.cluster: MemberMemory(failure=f) for f in of_actions}
    for cluster in status.silent or ():
        memory[cluster] = memory.get(cluster, NO_MEMORY)._replace(started=True)
    return memory


def longest_busy(memory: SetMemory, now: float) -> float:
    """The longest time, in seconds, that any child has been applying its desired part."""
    busy = (each.busy_since for each in memory.values() if each.busy_digest is not None)
    return now - min(busy, default=now)
