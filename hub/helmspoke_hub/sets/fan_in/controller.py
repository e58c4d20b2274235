"""The controller that stores each set's output maps, once they have stopped changing."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass

from helmspoke_core.api.kinds import HELM_RELEASE_SET, Key
from helmspoke_core.api.release_set import SetSpec
from helmspoke_core.faults import Fault
from helmspoke_hub.assignment.output_maps import OutputMaps
from helmspoke_hub.reconcile.controller import Controller
from helmspoke_hub.sets.fan_in.collect import collect
from helmspoke_hub.sets.fan_in.store import save_maps
from helmspoke_hub.state.hub_state import HubState
from helmspoke_hub.state.objects import ReleaseSet
from helmspoke_hub.writes.writer import ResourceWriter

QUIET_SECONDS = 3
"""Changed maps are stored when they have stayed the same for this long."""
LONGEST_SECONDS = 30
"""They are stored at the latest this long after the first change."""

_PAUSE_SECONDS = 0.25
"""The least time between two collections for a set, each of which reads all its members."""


@dataclass(frozen=True, slots=True)
class _Burst:
    """Changes that are not stored yet. The times are monotonic."""

    maps: OutputMaps
    began: float
    due: float


class FanInController(Controller[SetSpec]):
    """Keeps the Secret with each set's output maps up to date."""

    def __init__(self, state: HubState, writer: ResourceWriter) -> None:
        super().__init__(state, writer, HELM_RELEASE_SET)
        self.queue.name = "fan-in"
        self._bursts: dict[Key, _Burst] = {}

    def _log_tags(self, parent: ReleaseSet) -> Mapping[str, object]:
        return {"set": parent.key}

    def _object_changed(self, key: Key) -> None:
        self._input_changed(key)

    def _input_changed(self, key: Key) -> None:
        self._state.sets.mark_collecting(key)
        super()._input_changed(key)

    async def _work(self, key: Key) -> float | None:
        if key in self._bursts:
            await asyncio.sleep(_PAUSE_SECONDS)
        return await super()._work(key)

    async def _reconcile(self, parent: ReleaseSet) -> float | None:
        key = parent.key
        if parent.meta.deleting or not self._state.view.is_ours(parent.meta):
            self._forget(key)
            return None
        try:
            found = self._decide(key, lambda view: collect(view, parent))
        except Fault:  # The set or its child shows it. What is stored stays as it is.
            self._settled(key)
            return None
        if found.wanted == found.stored:
            self._settled(key)
            return None
        now, burst = time.monotonic(), self._bursts.get(key)
        if burst is None or burst.maps != found.wanted:
            began = burst.began if burst else now
            due = min(now + QUIET_SECONDS, began + LONGEST_SECONDS)
            burst = self._bursts[key] = _Burst(found.wanted, began, due)
        if now < burst.due and not found.urgent:
            return burst.due - now
        await save_maps(self._state, key, found.wanted)
        del self._bursts[key]
        return None

    def _settled(self, key: Key) -> None:
        self._bursts.pop(key, None)
        self._state.sets.mark_collected(key)

    def _forget(self, key: Key) -> None:
        super()._forget(key)
        self._settled(key)
