"""What the lifecycle is given for one reconciliation, and how that reconciliation is cancelled."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Literal, NamedTuple, Protocol

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.health.release import ReleaseHealth
from helmspoke_agent.inputs.resolve import Inputs
from helmspoke_agent.manifests.chart import has_target_namespace
from helmspoke_agent.ownership.rollback_requests import Hold, RollbackRequests
from helmspoke_agent.ownership.seals import Sealer
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_core.api.base import Json
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.api.status import Condition, Snapshot
from helmspoke_core.assignment import Approvals, Controls
from helmspoke_core.report import Findings


class CancelLevel(IntEnum):
    """How far a Helm command that is no longer wanted may be cut short. Weakest first."""

    UNLESS_STARTED = auto()
    """A command that has begun to change the cluster finishes.

    The release was suspended, handed over or orphaned, or it has another account.
    """
    WHEN_WAITING = auto()
    """A wait for objects is cut short, but a hook finishes. The release has newer inputs, or
    another hold."""
    AT_ANY_WAIT = auto()
    """The wait for a hook is cut short too. The release was forced, or is to be uninstalled."""


def wait_options(spec: ReleaseSpec) -> Json:
    """The fields of the spec that say how a running action waits.

    Defaults are left out, so that a new version of the agent gives the same result.
    """
    fields = {"timeout", "install", "upgrade", "wait_strategy", "test", "health_check_exprs"}
    return spec.model_dump(mode="json", by_alias=True, include=fields, exclude_defaults=True)


class Superseded(Exception):
    """The reconciliation was given up because the release has changed. Another one follows."""


class CancelSignal(Protocol):
    """Tells the lifecycle that its reconciliation is out of date."""

    def raise_if_superseded(self) -> None:
        """Raise `Superseded` if the release has changed since the reconciliation began."""

    async def wait(self, above: CancelLevel | None) -> CancelLevel:
        """Return once the reconciliation is out of date, at a higher level than `above`."""


class CrdComparison(NamedTuple):
    """How one of the cluster's CRDs compares with the chart's."""

    version: tuple[str, int] | Literal["missing", "forbidden"]
    """The UID and generation of the CRD that was compared, or why there was none."""
    problem: str = ""


@dataclass(slots=True)
class KnownCrds:
    """What the last comparison of a chart's CRDs found. It outlasts a reconciliation."""

    basis: object = field(default=None, repr=False)
    """All that the comparison depended on, other than the cluster's CRDs."""
    comparisons: dict[str, CrdComparison] = field(default_factory=dict)
    condition: Condition | None = None


@dataclass(slots=True)
class KnownHistory:
    """What was last read of a release's Helm history. It outlasts a reconciliation."""

    basis: object = field(default=None, repr=False)
    """The older revisions and their versions at that time."""
    older: tuple[Snapshot, ...] = ()
    is_small: bool = False


@dataclass(frozen=True, kw_only=True)
class ReleaseContext:
    """What is needed to run Helm on a release. It is enough for an uninstall, which has no spec."""

    target: Target
    has_owned: bool
    """The owner record has named this release and this installation at some time."""
    secrets: Secrets
    sealer: Sealer
    cancellation: CancelSignal
    report_progress: Callable[[str], None]
    """Tells the hub at once what the release is doing."""
    hub_uid: str = ""
    """The UID of the HelmRelease."""
    approvals: Callable[[], Approvals] = dict
    """Returns the approvals that count at this moment."""


@dataclass(frozen=True, kw_only=True)
class SpecContext(ReleaseContext):
    """Also the spec and the controls, which need no source."""

    spec: ReleaseSpec
    controls: Controls
    generation: int


@dataclass(frozen=True, kw_only=True)
class InputsContext(SpecContext):
    """All that observing and rendering need: also the resolved inputs."""

    inputs: Inputs

    @property
    def creates_namespace(self) -> bool:
        """Whether an install creates the target namespace, by request or from the manifests."""
        if self.spec.install.create_namespace:
            return True
        values, namespace = self.inputs.values.tree, self.target.release.namespace
        return self.spec.manifests is not None and has_target_namespace(values, namespace)


@dataclass(frozen=True, kw_only=True)
class ActingContext(SpecContext):
    """What every action needs. A plan has no such context, and so can run no action."""

    known_history: KnownHistory
    health: ReleaseHealth
    rollback_requests: RollbackRequests
    note_findings: Callable[[Findings], None]
    """Takes what is known as an action begins. It is sent with the next progress report."""
    save_ownership: Callable[[], Awaitable[None]]
    """Saves `has_owned` and the sealer's key with the assignment, so that they outlive a crash."""
    inherit_requests: Callable[[RollbackRequests], None]
    """Takes the requests that an earlier agent took. Raises `Superseded` if they are news."""


@dataclass(frozen=True, kw_only=True)
class ActionContext(InputsContext, ActingContext):
    """The context of a release that follows its spec."""

    known_crds: KnownCrds
    will_read_outputs: Callable[[], None]
    """Says that the changes to the outputs until now need no other reconciliation."""


@dataclass(frozen=True, kw_only=True)
class HoldContext(ActingContext):
    """The context of a release that a rollback holds. It has no inputs."""

    hold: Hold
