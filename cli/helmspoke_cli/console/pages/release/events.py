"""The Events that the hub has recorded about a release."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import EVENT
from helmspoke_core.digests import digest
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import Kube, KubeError

MOST_READ = 1000
MOST_SHOWN = 30


@dataclass(frozen=True, slots=True)
class Event:
    """One Event, or several that say the same."""

    is_warning: bool
    reason: str
    message: str
    last_seen: str
    count: int


@dataclass(frozen=True, slots=True)
class Events:
    """A release's Events, the newest first."""

    newest: Sequence[Event] = ()
    has_more: bool = False
    forbidden: bool = False


def version_of(release: HubObject) -> str:
    """The hub records an Event when a condition changes. The browser then reads them again."""
    return digest([release.meta.uid, release.status.get("conditions", [])])


async def read(kube: Kube, release: HubObject) -> Events:
    """With the rights of `kube`. An earlier release of the same name has other Events."""
    fields, bodies = f"involvedObject.uid={release.meta.uid}", list[Json]()
    pages = kube.pages(EVENT, release.meta.key.namespace, fields=fields)
    try:
        async with contextlib.aclosing(pages):
            async for page in pages:
                bodies += page["items"]
                if len(bodies) >= MOST_READ:
                    break
    except KubeError as error:
        if error.status != 403:
            raise
        return Events(forbidden=True)
    found = merged(bodies)
    return Events(found[:MOST_SHOWN], len(found) > MOST_SHOWN or len(bodies) >= MOST_READ)


def merged(bodies: Iterable[Json]) -> list[Event]:
    """The newest first. Retries repeat an Event, so those that say the same become one."""
    found: dict[tuple[bool, str, str], Event] = {}
    for body in sorted(bodies, key=_order, reverse=True):
        said = body.get("type") == "Warning", body.get("reason", ""), body.get("message", "")
        newest = found.get(said) or Event(*said, _last_seen(body), 0)
        found[said] = replace(newest, count=newest.count + max(body.get("count") or 1, 1))
    return list(found.values())


def _last_seen(body: Json) -> str:
    return str(body.get("lastTimestamp") or body["metadata"]["creationTimestamp"])


def _order(body: Json) -> tuple[str, int, str]:
    """A time has only whole seconds. Within one, the later Event has the larger version."""
    version = body["metadata"].get("resourceVersion", "")
    return _last_seen(body), len(version), version
