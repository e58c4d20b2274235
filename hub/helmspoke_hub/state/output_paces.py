"""Which outputs the hub last took from each producer. gate/output_pace.py decides when it does.

They are kept only in memory. A new hub takes whatever is reported.
"""

from dataclasses import dataclass, field

from helmspoke_core.api.kinds import Key
from helmspoke_core.assignment import Stamp
from helmspoke_core.report import Report
from helmspoke_hub.state.tracker import Input, Tracker

Outputs = dict[str, dict[str, str]]
"""As in `Findings.outputs`."""

_PACE = Input[Key]("the pace of a producer's outputs")


@dataclass(frozen=True, slots=True)
class Deployment:
    """What a producer runs. Outputs that come with another one are never kept waiting."""

    stamp: Stamp
    source_revisions: tuple[str, ...]
    helm_revision: int

    @classmethod
    def of(cls, report: Report) -> "Deployment":
        observed = report.findings.observed
        revisions = tuple(source.revision for source in observed.sources or ())
        return cls(report.stamp, revisions, observed.history[0].version if observed.history else 0)


@dataclass(frozen=True, slots=True)
class OutputPace:
    """The outputs that a producer's copies should have, and how long newer ones may wait."""

    deployment: Deployment
    outputs: Outputs = field(repr=False)
    taken_at: float
    patience: float = 0
    """For how many seconds after `taken_at` newer outputs may wait."""
    newer_wait: bool = False


class OutputPaces:
    """Stores the `OutputPace` of each producer."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._paces: dict[Key, OutputPace] = {}

    def get(self, producer: Key) -> OutputPace | None:
        """The reader is woken only when newer outputs begin or cease to wait."""
        self._tracker.read(_PACE, producer)
        return self._paces.get(producer)

    def put(self, producer: Key, pace: OutputPace | None) -> bool:
        """Returns whether newer outputs begin or cease to wait, which outdates the decision."""
        old = self._paces.pop(producer, None)
        if pace:
            self._paces[producer] = pace
        if differs := bool(old and old.newer_wait) != bool(pace and pace.newer_wait):
            self._tracker.changed(_PACE, producer)
        return differs
