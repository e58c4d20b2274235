"""What an agent tells its hub about one release."""

from dataclasses import dataclass

from pydantic import Field

from helmspoke_core.api.base import OpenModel
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.status import READY, Condition, Observed, find
from helmspoke_core.assignment import Stamp

MAX_OUTPUT_BYTES = 2**20
"""Of all the outputs of one release."""


class Findings(OpenModel):
    """Readiness and outputs travel together, so that neither is ever seen without the other."""

    conditions: tuple[Condition, ...] = ()
    observed: Observed = Field(default_factory=Observed)
    outputs: dict[str, dict[str, str]] = Field(default_factory=dict, repr=False)
    """The base64 data of each output, by name. All of them, or none."""
    looked: int = 0
    """The last request to poll the sources that is done."""

    @property
    def ready(self) -> Condition:
        return find(self.conditions, READY) or Condition.progressing("The agent is at work")

    @property
    def awaiting_admission(self) -> dict[str, str]:
        """The newer revisions that the release would move to, by selector."""
        sources = self.observed.sources or ()
        return {s.selector: s.newest for s in sources if s.newest and not s.pinned}


@dataclass(frozen=True, slots=True)
class Report:
    key: Key
    stamp: Stamp
    findings: Findings


@dataclass(frozen=True, slots=True)
class Removed:
    """Confirms an `Uninstall` or a `Forget`."""

    key: Key
    uid: str
