"""The reconcile loop that the controllers of releases, sets and clusters share.

A reconciliation has two steps. First it decides: a pure function reads the `HubView` and returns
what to do. Then the controller applies the result. The decision runs as a subscriber of the
tracker, so the object is reconciled again whenever something that the decision read changes.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Generic, TypeVar

from helmspoke_core import logs
from helmspoke_core.api.base import Model
from helmspoke_core.api.kinds import Key, Kind
from helmspoke_core.faults import Fault
from helmspoke_core.kube.cache import Resource
from helmspoke_core.queue import WorkQueue
from helmspoke_hub.state.data_cache import NotLoaded
from helmspoke_hub.state.hub_state import HubState
from helmspoke_hub.state.tracker import Subscriber
from helmspoke_hub.state.view import HubView
from helmspoke_hub.writes.writer import Outdated, ResourceWriter

Spec = TypeVar("Spec", bound=Model)
T = TypeVar("T")

RECHECK_SECONDS = 5
"""How soon to reconcile again when no watch may report the change that is awaited."""

_RETRY_OUTDATED_SECONDS = 0.2


class Controller(ABC, Generic[Spec]):
    """Reconciles the objects of one kind, each by one task at a time.

    A method that returns `float | None` returns the seconds after which to reconcile the object
    again. With None, it is reconciled again only when something changes.
    """

    def __init__(
        self,
        state: HubState,
        writer: ResourceWriter,
        kind: Kind,
        *,
        limit: int | None = None,
        repeats: int = 0,
    ) -> None:
        """`limit` and `repeats` are those of the `WorkQueue`."""
        self._state = state
        self._writer = writer
        self._kind = kind
        self._subscriber = Subscriber[Key](f"{kind.name} controller")
        self.queue = WorkQueue(kind.name, self._take_turn, limit=limit, repeats=repeats)
        state.objects.on_change(kind, self._object_changed)

    @abstractmethod
    async def _reconcile(self, resource: Resource[Spec]) -> float | None:
        """Decide with `_decide`, and apply the result."""

    @abstractmethod
    def _log_tags(self, resource: Resource[Spec]) -> Mapping[str, object]:
        """The fields to add to each line that is logged about the object."""

    def _decide(self, key: Key, decision: Callable[[HubView], T], seconds: float = math.inf) -> T:
        """Run a decision about an object, and subscribe the object to all that it reads."""
        compute, wake = partial(decision, self._state.view), partial(self._input_changed, key)
        return self._state.tracker.subscribe(self._subscriber, key, compute, wake, seconds)

    def _object_changed(self, key: Key) -> None:
        """Called when the object is created, deleted, or changed other than in status."""
        self.queue.add(key)

    def _input_changed(self, key: Key) -> None:
        """Called when something changes that the last decision about the object read."""
        self.queue.add(key)

    def _forget(self, key: Key) -> None:
        """Drop what is kept about an object that no longer exists."""
        self._state.tracker.unsubscribe(self._subscriber, key)

    async def _take_turn(self, key: Key) -> float | None:
        await self._state.agents.rush.give_way()
        return await self._work(key)

    async def _work(self, key: Key) -> float | None:
        resource = self._state.view.get(self._kind.name, key)
        if resource is None:
            self._forget(key)
            return None
        try:
            with logs.tagged(**self._log_tags(resource)):
                return await self._reconcile(resource)
        except NotLoaded as missing:
            self._state.data.request(missing.ref)
            return None
        except Outdated:
            return _RETRY_OUTDATED_SECONDS


class FinalizingController(Controller[Spec]):
    """A controller whose objects belong to one installation, and carry its finalizer."""

    async def _reconcile(self, resource: Resource[Spec]) -> float | None:
        if not self._state.view.is_ours(resource.meta):
            await self._hand_over(resource)
            return None
        try:
            if not resource.meta.deleting:
                return await self._reconcile_live(resource)
            if self._writer.has_finalizer(resource):
                return await self._reconcile_deletion(resource)
        except Fault as fault:
            await self._report_fault(resource, fault)
            return RECHECK_SECONDS
        return None

    @abstractmethod
    async def _reconcile_live(self, resource: Resource[Spec]) -> float | None:
        """Reconcile an object of this installation that is not being deleted."""

    @abstractmethod
    async def _reconcile_deletion(self, resource: Resource[Spec]) -> float | None:
        """Clean up after an object that is being deleted, and then remove the finalizer."""

    @abstractmethod
    async def _hand_over(self, resource: Resource[Spec]) -> None:
        """Stop managing an object whose label gives it to another installation."""

    @abstractmethod
    async def _report_fault(self, resource: Resource[Spec], fault: Fault) -> None:
        """Write into status the fault that stopped a reconciliation."""
