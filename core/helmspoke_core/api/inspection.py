"""ReleaseInspection: one look at a release's live objects, which its agent takes on request."""

from typing import Annotated, ClassVar

from pydantic import Field

from helmspoke_core.api.base import Model, Name, OpenModel, Rule, Timestamp
from helmspoke_core.api.status import Condition

MOST_OBJECTS = 100
MOST_PODS = 50
MOST_EVENTS = 50

Count = Annotated[int, Field(ge=0, le=2**31 - 1)]


class InspectionSpec(Model):
    """A request for a release's live objects, Pods and Events, as `helmspoke why --live` makes it.

    The hub answers it once, and deletes it after two minutes.
    """

    release: Name
    """The HelmRelease, in the same namespace."""

    rules: ClassVar[tuple[Rule, ...]] = (
        Rule("self == oldSelf", "an inspection is answered only once: create another"),
    )


class InspectedObject(OpenModel):
    """One object of the release, and its health."""

    kind: str
    """Its kind."""
    namespace: str = ""
    """Its namespace. Unset: its kind has none."""
    name: str
    """Its name."""
    hook: bool = False
    """Whether it is the Job or Pod of a hook."""
    health: str
    """`Current`, `InProgress`, `Terminating`, `Failed`, `NotFound`, `Forbidden` or `Unknown`."""
    message: str = ""
    """Why it is not current."""


class InspectedPod(OpenModel):
    """One Pod of one of the release's objects."""

    namespace: str
    """Its namespace."""
    name: str
    """Its name."""
    owner: str
    """The release's object that it belongs to, as `Kind/name`."""
    phase: str
    """Its phase, such as `Running`."""
    containers: Count
    """How many containers it has, without init containers."""
    ready: Count
    """How many of those are ready."""
    restarts: Count
    """How often its containers have restarted, with init containers."""
    created: Timestamp
    """When it was created."""
    message: str = ""
    """Why it is not ready."""


class InspectedEvent(OpenModel):
    """One Event about an object of the release, or about one of its ReplicaSets or Pods."""

    about: str
    """The object, as `Kind/name`."""
    type: str
    """`Normal` or `Warning`."""
    reason: str
    """What happened, for programs."""
    message: str = ""
    """What happened, for people."""
    count: Count
    """How often it happened."""
    last_seen: Timestamp
    """When it last happened."""


class InspectionResult(OpenModel):
    """What the agent found, with the rights of the release's account. All its text is redacted."""

    revision: Count | None = None
    """The newest Helm revision. Unset: nothing is installed, or an uninstall has begun."""
    objects: Annotated[tuple[InspectedObject, ...], Field(max_length=MOST_OBJECTS)] = ()
    """Up to 100 objects. Those that are not current come first."""
    pods: Annotated[tuple[InspectedPod, ...], Field(max_length=MOST_PODS)] = ()
    """Up to 50 Pods. Those that are not ready come first."""
    events: Annotated[tuple[InspectedEvent, ...], Field(max_length=MOST_EVENTS)] = ()
    """Up to 50 Events. Warnings come first, and then the newest."""
    notes: Annotated[tuple[str, ...], Field(max_length=16)] = ()
    """What was left out, and why."""


class InspectionStatus(OpenModel):
    """The answer to an inspection."""

    observed_generation: int = -1
    """The generation that the conditions describe. It is -1 until the hub has answered."""
    conditions: tuple[Condition, ...] = ()
    """`Ready` is True if there is a result. Otherwise it says why there is none."""
    result: InspectionResult | None = None
    """What the agent found."""
