"""One look at a release's live objects, Pods and Events, as `helmspoke why --live` takes it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, NamedTuple, TypeVar

from helmspoke_cli.console.fleet.glance import RANKS
from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.operate.inspection import NotInspected, inspect
from helmspoke_core.api.base import Json
from helmspoke_core.api.inspection import (
    InspectedEvent,
    InspectedObject,
    InspectedPod,
    InspectionResult,
)
from helmspoke_core.capabilities import Capability
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import Kube

T = TypeVar("T")

_OPEN_ROWS = 3
"""How many rows a table shows at first. It shows more if more need attention."""
_MOST_OPEN_ROWS = 15
_OBJECT_TONES = {
    "Current": Tone.READY,
    "InProgress": Tone.PROGRESSING,
    "Terminating": Tone.PROGRESSING,
    "Failed": Tone.FAILED,
    "NotFound": Tone.FAILED,
}


class Obstacle(NamedTuple):
    """Why there is no snapshot, and what to do next."""

    tone: Tone
    title: str
    advice: str
    of_cluster: bool = False
    """The cluster's page says more."""


@dataclass(frozen=True, slots=True)
class Table(Generic[T]):
    """Rows with their tones, the worst first."""

    shown: Sequence[tuple[Tone, T]]
    folded: Sequence[tuple[Tone, T]]
    """Those that are shown only on request."""

    def __len__(self) -> int:
        return len(self.shown) + len(self.folded)


@dataclass(frozen=True, slots=True)
class LiveSnapshot:
    """What the agent found, and when."""

    taken: str
    revision: int | None
    objects: Table[InspectedObject]
    pods: Table[InspectedPod]
    events: Table[InspectedEvent]
    notes: Sequence[str]
    has_namespaces: bool
    """The objects are in several namespaces."""


def version_of(release: HubObject) -> str:
    """What a snapshot describes. The browser takes another when this changes."""
    latest: Json = next(iter(release.status.get("history", ())), {})
    health = release.health and release.health.status
    parts = (release.state, health, latest.get("version"), latest.get("status"))
    return " ".join(map(str, (release.meta.uid, release.meta.deleting, *parts)))


def obstacle_to(release: HubObject, cluster: HubObject) -> Obstacle | None:
    """Why the agent is not worth asking, if status already tells."""
    name, reason = release.cluster, release.ready.reason
    if reason == Reason.CLUSTER_OFFLINE:
        advice = "What is installed keeps running. Its objects show here once the agent is back."
        return Obstacle(Tone.OFFLINE, f"The agent of {name} is offline", advice, of_cluster=True)
    is_busy = reason == Reason.PROGRESSING or release.meta.deleting
    if not (release.status.get("history") or is_busy):
        advice = "Its objects, Pods and Events show here once Helm begins to install it."
        return Obstacle(Tone.UNKNOWN, "Nothing is installed yet", advice)
    agents = [agent for agent in cluster.status.get("agents", ()) if agent.get("version")]
    if agents and not any(Capability.INSPECT in each.get("capabilities", ()) for each in agents):
        advice = "Upgrade the agent to see live objects here. Until then, use kubectl there."
        return Obstacle(Tone.UNKNOWN, f"The agent of {name} is too old", advice, of_cluster=True)
    return None


async def take(kube: Kube, release: HubObject) -> LiveSnapshot | Obstacle:
    """Ask the agent, with the rights of `kube`."""
    try:
        return arranged(await inspect(kube, release), datetime.now(UTC))
    except NotInspected as error:
        if not error.forbidden:
            return Obstacle(Tone.UNKNOWN, "There is no snapshot", error.cause)
        advice = (
            "Ask an administrator of the hub for the rights to create, get and delete "
            f"ReleaseInspections in namespace {release.meta.key.namespace}. "
            "The ClusterRole helmspoke-editor has them."
        )
        return Obstacle(Tone.UNKNOWN, "You may not see live objects", advice)


def arranged(result: InspectionResult, now: datetime) -> LiveSnapshot:
    newest_first = sorted(result.events, key=lambda event: event.last_seen, reverse=True)
    return LiveSnapshot(
        taken=f"{now:%Y-%m-%dT%H:%M:%SZ}",
        revision=result.revision,
        objects=_table(result.objects, lambda each: _OBJECT_TONES.get(each.health, Tone.UNKNOWN)),
        pods=_table(result.pods, _tone_of_pod),
        events=_table(newest_first, _tone_of_event),
        notes=result.notes,
        has_namespaces=len({each.namespace for each in result.objects} - {""}) > 1,
    )


def _tone_of_pod(pod: InspectedPod) -> Tone:
    if pod.phase == "Failed":
        return Tone.FAILED
    if pod.phase == "Succeeded" or (pod.ready == pod.containers and not pod.message):
        return Tone.READY
    return Tone.DEGRADED if pod.message else Tone.PROGRESSING


def _tone_of_event(event: InspectedEvent) -> Tone:
    return Tone.DEGRADED if event.type == "Warning" else Tone.READY


def _table(items: Iterable[T], tone_of: Callable[[T], Tone]) -> Table[T]:
    rows = sorted(((tone_of(each), each) for each in items), key=lambda row: RANKS[row[0]])
    troubled = sum(tone != Tone.READY for tone, _ in rows)
    shown = min(max(troubled, _OPEN_ROWS), _MOST_OPEN_ROWS)
    if len(rows) <= shown + 1:  # A fold would save no room.
        shown = len(rows)
    return Table(rows[:shown], rows[shown:])
