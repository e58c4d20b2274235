"""One pass over one release: what it works with, and how it speaks and listens meanwhile."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.inputs.resolve import Inputs
from helmspoke_agent.ownership.seals import Sealer
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.assignment import Controls
from helmspoke_core.report import Findings


class CancelLevel(Enum):
    """Why an action is no longer wanted, which says how far it may be cut short."""

    UNLESS_STARTED = auto()
    """Suspended, handed over, let go or given another account: a running action finishes."""
    WHEN_WAITING = auto()
    """Newer inputs: a wait for objects is cut short, but a hook finishes."""
    AT_ANY_WAIT = auto()
    """Forced, or deleted: the wait for a hook is cut short too."""


class Superseded(Exception):
    """The pass was given up, and another follows."""


class Overseer(Protocol):
    """The release's controller, as a pass sees it."""

    secrets: Secrets
    sealer: Sealer

    def note(self, findings: Findings) -> None:
        """What is known as an action begins. It is reported with the next progress."""

    def progress(self, message: str) -> None: ...

    def check_wanted(self) -> None:
        """Raise `Superseded` if the release has changed since the pass began."""

    async def obsolete(self, beyond: CancelLevel | None) -> CancelLevel:
        """Return once the pass is no longer wanted, for a stronger reason than `beyond`."""

    async def record_ownership(self) -> None:
        """Remember durably that this agent has held the owner record, and its key for seals."""


@dataclass(frozen=True, slots=True)
class ActionContext:
    target: Target
    spec: ReleaseSpec
    controls: Controls
    inputs: Inputs
    generation: int
    has_owned: bool
    overseer: Overseer
