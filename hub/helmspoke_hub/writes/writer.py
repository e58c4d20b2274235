"""The hub's writes to custom resources: status, finalizers, and the Events that go with status.

It writes only what has changed, and only over the version that the decision was made on.
"""

import asyncio
import contextlib
import logging
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from helmspoke_core.api import status as api
from helmspoke_core.api.base import Json, timestamp
from helmspoke_core.api.kinds import EVENT, HELM_RELEASE_SET
from helmspoke_core.faults import Reason
from helmspoke_core.installation.finalizers import finalizer_of
from helmspoke_core.kube.cache import Resource
from helmspoke_core.kube.client import KubeError
from helmspoke_core.reasons import reason_info
from helmspoke_hub.state.hub_state import HubState

log = logging.getLogger(__name__)

# The conditions whose changes are Events, each with the status that is bad news.
_ANNOUNCED = {
    api.READY: "False",
    api.CONNECTED: "False",
    api.HEALTHY: "False",
    api.DRIFTED: "True",
    api.CRDS_OUTDATED: "True",
    api.INPUTS_STALE: "True",
    api.AGENT_OUTDATED: "True",
}


class Outdated(Exception):
    """The object was changed or deleted after the hub read it, so the decision is out of date."""


class Notice(NamedTuple):
    """What one Event says."""

    reason: str
    message: str
    warning: bool = False


class ResourceWriter:
    """Writes status and finalizers, and records Events. A conflict raises `Outdated`."""

    def __init__(self, state: HubState) -> None:
        self._state = state
        self._finalizer = finalizer_of(state.settings.name)
        self._events: asyncio.Queue[Json] = asyncio.Queue(maxsize=1000)
        # The steps of a rollout must not be lost among the Events of a thousand children.
        self._set_events: asyncio.Queue[Json] = asyncio.Queue(maxsize=1000)

    async def set_status(
        self, resource: Resource[Any], status: Json, steps: Iterable[Notice] = ()
    ) -> None:
        """Write status, and record `steps` and the conditions that have changed as Events."""
        if status == resource.status:
            return
        with _conflict_as_outdated():
            body = await self._state.kube.set_status(resource.kind, resource.meta, status)
        self._state.written(resource.kind, body)
        queue = self._set_events if resource.kind == HELM_RELEASE_SET else self._events
        for notice in (*steps, *map(_notice, _changed_conditions(resource.status, status))):
            log.info("%s: %s: %s", resource, notice.reason, notice.message)
            with contextlib.suppress(asyncio.QueueFull):  # It may be lost: status has it too.
                queue.put_nowait(self._event(resource, notice))

    def has_finalizer(self, resource: Resource[Any]) -> bool:
        """Whether this installation's finalizer is on the object."""
        return self._finalizer in resource.meta.finalizers

    async def set_finalizer(self, resource: Resource[Any], present: bool) -> None:
        if self.has_finalizer(resource) == present:
            return
        others = [name for name in resource.meta.finalizers if name != self._finalizer]
        metadata = {
            "finalizers": [*others, self._finalizer] if present else others,
            "resourceVersion": resource.meta.resource_version,
        }
        with _conflict_as_outdated():
            body = await self._state.kube.patch(resource.kind, resource.key, {"metadata": metadata})
        self._state.written(resource.kind, body)

    async def send_events(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for queue in (self._events, self._set_events):
                tasks.create_task(self._send(queue))

    async def _send(self, queue: asyncio.Queue[Json]) -> None:
        while True:
            event = await queue.get()
            try:
                await self._state.kube.create(EVENT, event)
            except KubeError as error:
                log.debug("an Event was not recorded: %s", error)

    def _event(self, resource: Resource[Any], notice: Notice) -> Json:
        kind, key, now = resource.kind, resource.key, timestamp()
        return {
            "metadata": {"generateName": f"{key.name}-", "namespace": key.namespace or "default"},
            "involvedObject": {
                "apiVersion": kind.api_version,
                "kind": kind.name,
                "uid": resource.meta.uid,
                **key._asdict(),
            },
            "type": "Warning" if notice.warning else "Normal",
            "reason": notice.reason,
            "message": notice.message[:1000],
            "source": {"component": self._state.settings.name},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }


def _notice(condition: Json) -> Notice:
    reason, bad = condition["reason"], condition["status"] == _ANNOUNCED[condition["type"]]
    return Notice(reason, condition["message"], bad and not reason_info(reason).normal_event)


def _changed_conditions(old: Json, new: Json) -> list[Json]:
    def identity(condition: Json) -> tuple[str, ...]:
        return tuple(condition.get(field, "") for field in ("type", "status", "reason", "message"))

    known = {identity(condition) for condition in old.get("conditions", ())}
    # `Healthy=True` is news only as a recovery. After an action, Ready has the Event.
    was_degraded = any(each[:2] == (api.HEALTHY, "False") for each in known)
    return [
        condition
        for condition in new.get("conditions", ())
        if condition["type"] in _ANNOUNCED
        and condition["status"] != "Unknown"
        and condition["reason"] != Reason.NO_DRIFT_DETECTED
        and (condition["reason"] != Reason.WORKLOADS_READY or was_degraded)
        and identity(condition) not in known
    ]


@contextlib.contextmanager
def _conflict_as_outdated() -> Iterator[None]:
    try:
        yield
    except KubeError as error:
        if error.status in (404, 409):
            raise Outdated from error
        raise
