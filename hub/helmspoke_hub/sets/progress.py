"""What the hub keeps of a set between passes. Losing it costs a retry, and never a wrong move."""

from collections.abc import Collection
from dataclasses import dataclass, field

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release_set import Failure, SetStatus
from helmspoke_core.faults import Reason
from helmspoke_hub.sets.rollout.child_state import Child
from helmspoke_hub.sets.rollout.waves import Health
from helmspoke_hub.sets.template.child_spec import Write

RETRY_SECONDS = 60

_LONGEST_MESSAGE = 400


def failure(cluster: str, reason: str, message: str, revision: str | None = None) -> Failure:
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[: _LONGEST_MESSAGE - 6]} [...]"
    return Failure(cluster=cluster, reason=reason, message=message, revision=revision)


@dataclass(frozen=True, slots=True)
class Rejection:
    """A write that the API server refused. It is tried again later, or when anything changes."""

    write: Write
    failure: Failure
    basis: object
    until: float


@dataclass
class Memory:
    rejections: dict[str, Rejection] = field(default_factory=dict)
    altered: dict[Key, tuple[Json, int]] = field(default_factory=dict)
    """Each spec that admission stored otherwise than it was sent, and the generation it got."""
    kept: frozenset[str] | None = None
    """The revisions that the last collection left."""
    next_pass: float = 0
    next_status: float = 0
    _failures: dict[str, tuple[str | None, Failure]] = field(default_factory=dict)
    _ready_on: dict[str, str | None] = field(default_factory=dict)
    """The desired part on which each cluster was last Ready."""
    _started: dict[str, bool] = field(default_factory=dict)
    _busy_since: dict[str, tuple[str, float]] = field(default_factory=dict)

    @classmethod
    def recalling(cls, status: SetStatus) -> "Memory":
        listed = (f for f in status.failures or () if f.reason != Reason.HELD_AFTER_RESTORE)
        return cls(
            _failures={f.cluster: (None, f) for f in listed if f.revision},
            _started=dict.fromkeys(status.silent or (), True),
        )

    def is_unchanged(self, cluster: str, child: Child, *, soaking: bool) -> bool:
        """Whether the child has been Ready on all that it should run now.

        A new hub goes by the child's status, or else by the soak, which began when it was Ready.
        """
        if child.health is Health.READY:
            self._ready_on[cluster] = child.desired
        elif child.moving_on:
            self._ready_on[cluster] = None
        recalled = child.ready_on or (child.desired if soaking else None)
        return self._ready_on.setdefault(cluster, recalled) == child.desired

    def has_started(self, cluster: str, child: Child) -> bool:
        """By the agent's last report, which the link drops when the agent goes."""
        if child.started is not None or child.release is None:
            self._started[cluster] = bool(child.started)
        return self._started.get(cluster, False)

    def note_work(self, cluster: str, child: Child, busy: bool, now: float) -> None:
        desired, since = self._busy_since.pop(cluster, (None, now))
        if busy:
            self._busy_since[cluster] = (child.desired, since if desired == child.desired else now)

    def longest_at_work(self, now: float) -> float:
        return max((now - since for _, since in self._busy_since.values()), default=0)

    def failure_of(self, cluster: str, child: Child) -> Failure | None:
        """A failure lasts through its retries. Or each retry would let the rollout go on."""
        desired, found = self._failures.pop(cluster, ("", None))
        if child.failure:
            found = failure(cluster, child.failure.reason, child.failure.message, child.revision)
        elif (
            found is None
            or child.health is not Health.BUSY
            or (
                desired != child.desired
                and (desired is not None or found.revision != child.revision)
            )
        ):
            return None
        if not child.held:
            self._failures[cluster] = (child.desired, found)
        return found

    def rejection_of(self, cluster: str, basis: object, now: float) -> Rejection | None:
        found = self.rejections.get(cluster)
        if found and (found.basis != basis or found.until <= now):
            del self.rejections[cluster]
            return None
        return found

    def keep_only(self, clusters: Collection[str]) -> None:
        records = (self._failures, self._ready_on, self._started, self._busy_since)
        for by_cluster in (self.rejections, *records):
            for cluster in [name for name in by_cluster if name not in clusters]:
                del by_cluster[cluster]
