"""What a set's status is made from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from helmspoke_core.api.release_set import Failure
from helmspoke_hub.gate.windows import Closed
from helmspoke_hub.sets.history.ledger import Ledger
from helmspoke_hub.sets.members import EARLIER_FAILURE, AssessedMember
from helmspoke_hub.sets.next_revision.decide import NewestRevision
from helmspoke_hub.sets.progress import wave_names
from helmspoke_hub.sets.rollout.model import RolloutDecision, RolloutPhase, RolloutProgress
from helmspoke_hub.state.objects import ReleaseSet


@dataclass(frozen=True, slots=True)
class StatusInputs:
    """Everything that a set's status is made from."""

    parent: ReleaseSet
    newest: NewestRevision
    assessed: Sequence[AssessedMember]
    rollout: RolloutDecision
    orphans: Sequence[str]
    held: bool
    """The rollout is stopped after a restore."""
    ledger: Ledger = field(default_factory=Ledger)
    closed: Mapping[int, Closed] = field(default_factory=dict)
    """The waves whose windows are closed, by index."""

    @property
    def progress(self) -> RolloutProgress:
        return self.rollout.progress

    @property
    def wave(self) -> str | None:
        """The name of the wave in progress."""
        done = self.rollout.phase is RolloutPhase.DONE
        return None if done else wave_names(self.parent.spec)[self.progress.waves_done]

    @property
    def silent(self) -> list[AssessedMember]:
        return [each for each in self.assessed if self.progress.waits_for_silent(each.state)]

    def is_updated(self, each: AssessedMember) -> bool:
        return each.state.revision is not None and each.state.has(self.progress.revision)

    @property
    def next_window(self) -> Closed | None:
        """The first to open of the windows that clusters wait for."""
        waiting = set(self.rollout.awaiting_window)
        waves = {each.member.wave for each in self.assessed if each.member.name in waiting}
        if self.rollout.phase is RolloutPhase.AWAITING_WINDOW:
            waves.add(self.progress.waves_done)
        closed = (self.closed[wave] for wave in sorted(waves))
        return min(closed, key=lambda each: each.opens or math.inf, default=None)

    @property
    def cause_of_stop(self) -> str:
        """The failure that has stopped the rollout or the rollback."""
        excused, revision = self.progress.failing_before, self.progress.revision
        failing = [e for e in self.assessed if e.member.name not in excused and e.failure]
        counted = [e for e in failing if e.state.has(revision)]
        if not (counted or self.progress.failed):
            counted = failing
        if counted and counted[0].failure:
            return describe(counted[0].failure)
        return f"{min(self.progress.failed, default='A cluster')}: {EARLIER_FAILURE}"


def describe(cause: Failure) -> str:
    return f"{cause.cluster}: {cause.reason}: {cause.message}"
