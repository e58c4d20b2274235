"""The hub's writes to custom resources: status, finalizers, and the Events that go with status.

It writes only what has changed, and only over the version that the decision was made on.
"""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from typing import Any

from helmspoke_core.api import status as api
from helmspoke_core.api.base import Json, timestamp
from helmspoke_core.api.kinds import EVENT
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


class ResourceWriter:
    """Writes status and finalizers, and records Events. A conflict raises `Outdated`."""

    def __init__(self, state: HubState) -> None:
        self._state = state
        self._finalizer = finalizer_of(state.settings.name)
        self._events: asyncio.Queue[Json] = asyncio.Queue(maxsize=1000)

    async def set_status(self, resource: Resource[Any], status: Json) -> None:
        if status == resource.status:
            return
        with _conflict_as_outdated():
            body = await self._state.kube.set_status(resource.kind, resource.meta, status)
        self._state.written(resource.kind, body)
        for condition in _changed_conditions(resource.status, status):
            log.info("%s: %s: %s", resource, condition["reason"], condition["message"])
            with contextlib.suppress(asyncio.QueueFull):  # It may be lost: status has it too.
                self._events.put_nowait(self._event(resource, condition))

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
        while True:
            event = await self._events.get()
            try:
                await self._state.kube.create(EVENT, event)
            except KubeError as error:
                log.debug("an Event was not recorded: %s", error)

    def _event(self, resource: Resource[Any], condition: Json) -> Json:
        kind, key, now = resource.kind, resource.key, timestamp()
        bad = condition["status"] == _ANNOUNCED[condition["type"]]
        return {
            "metadata": {"generateName": f"{key.name}-", "namespace": key.namespace or "default"},
            "involvedObject": {
                "apiVersion": kind.api_version,
                "kind": kind.name,
                "uid": resource.meta.uid,
                **key._asdict(),
            },
            "type": "Warning"
            if bad and not reason_info(condition["reason"]).normal_event
            else "Normal",
            "reason": condition["reason"],
            "message": condition["message"][:1000],
            "source": {"component": self._state.settings.name},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }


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
