"""The controller of all the agent's releases: orders come in, and reports go out."""

import asyncio
import logging
import time
from collections.abc import Iterator

from helmspoke_agent.cluster.kind_watches import KindWatches
from helmspoke_agent.cluster.target import Cluster
from helmspoke_agent.cluster.watches import ObjectWatches, RecordVersions
from helmspoke_agent.controller import inspect_request
from helmspoke_agent.controller.assigned_release import AssignedRelease
from helmspoke_agent.controller.assignment_store import AssignmentStore
from helmspoke_agent.controller.heap import HeapTrimmer
from helmspoke_agent.controller.own_secrets import SecretWriters
from helmspoke_agent.controller.plan_request import PlanResponder
from helmspoke_agent.controller.reporter import Listener
from helmspoke_agent.controller.saved_assignment import SavedAssignment
from helmspoke_agent.controller.services import Services
from helmspoke_agent.health.release import HealthEngine
from helmspoke_agent.inputs.poller import Poller
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_agent.sources.store import Sources
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.status import Condition
from helmspoke_core.assignment import Order, Stamp
from helmspoke_core.inspection import InspectRequest
from helmspoke_core.kube.client import Kube
from helmspoke_core.planning import PlanRequest
from helmspoke_core.queue import WorkQueue

log = logging.getLogger(__name__)


class ReleaseController:
    """Has every assigned release, routes orders and events to them, and queues their work.

    One release never has two reconciliations at once. Different releases run side by side.
    """

    def __init__(self, cluster: Cluster, sources: Sources, agent_kube: Kube) -> None:
        """`agent_kube` has the agent's rights. It is only for the agent's Secrets and watches."""
        self._releases: dict[Key, AssignedRelease] = {}
        self._listener: Listener | None = None
        self._draining = False
        self.queue = WorkQueue("release", self._reconcile)
        self._heap = HeapTrimmer(lambda: len(self.queue))
        kind_watches = KindWatches(agent_kube)
        self.services = Services(
            cluster,
            sources,
            Poller(sources, self._source_changed),
            kind_watches,
            ObjectWatches(kind_watches, self._wake, self._records_changed, self._output_changed),
            HealthEngine(kind_watches),
            AssignmentStore(agent_kube, cluster.settings.namespace),
            self._wake,
        )

    @property
    def is_connected(self) -> bool:
        """Whether reports reach the hub."""
        return self._listener is not None

    async def load(self) -> None:
        """Take up the assignments that were saved before the agent started."""
        async for stored in self.services.store.load():
            self._add(stored.key, stored)
            self.queue.add(stored.key)
        log.info("loaded %d saved assignments", len(self._releases))

    def stamps(self) -> dict[Key, Stamp]:
        """Which assignment the agent has for each release. The hub sends only what differs."""
        return {
            key: assignment.reported_stamp
            for key, release in self._releases.items()
            if (assignment := release.assignment.latest)
        }

    def ready_conditions(self) -> Iterator[Condition | None]:
        """The `Ready` condition of each release, or None if it has no report yet."""
        return (release.reporter.ready for release in self._releases.values())

    def secret_writers(self) -> SecretWriters:
        """For the Secret of each saved assignment, the function that writes it again."""
        return {
            self.services.store.secret_key(key): release.assignment.save_again
            for key, release in self._releases.items()
            if release.assignment.is_stored
        }

    def send_reports_to(self, listener: Listener | None) -> None:
        """Begin a session: send `listener` every report, and then each change. None ends it."""
        self._listener = listener
        for release in self._releases.values():
            release.assignment.session_changed()
            release.reporter.send_to(listener)

    def accept(self, order: Order) -> None:
        """Apply an order from the hub, and queue its release if that has work to do."""
        release = self._releases.get(order.key) or self._add(order.key, None)
        if release.accept(order):
            self._wake(order.key)

    async def inspect(self, body: bytes) -> bytes:
        """Answer the request `inspect`."""
        request = InspectRequest.model_validate_json(body)
        release = self._releases.get(request.key)
        assignment = release.assignment.latest if release else None
        secrets = release.secrets if release else Secrets()
        response = await inspect_request.respond(
            request, self.services.cluster, assignment, secrets
        )
        return response.model_dump_json().encode()

    async def plan(self, body: bytes) -> bytes:
        """Answer the request `plan`."""
        request, services = PlanRequest.model_validate_json(body), self.services
        release = self._releases.get(request.key)
        saved = release.assignment.latest if release else None
        response = await PlanResponder(request, services.cluster, services.sources, saved).respond()
        self._heap.soon()
        return response.model_dump_json(exclude_defaults=True).encode()

    async def drain(self, seconds: float) -> None:
        """Start nothing new, and give the running Helm commands some time to finish."""
        helm = self.services.cluster.helm
        self._draining = helm.draining = True
        deadline = time.monotonic() + seconds
        while helm.running and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        deadline = min(deadline, time.monotonic() + 2)  # For recording how the commands ended.
        while len(self.queue) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)

    def _add(self, key: Key, stored: SavedAssignment | None) -> AssignedRelease:
        releases = self._releases
        releases[key] = release = AssignedRelease(
            key, self.services, stored, self._listener, releases.pop, lambda: len(releases)
        )
        return release

    async def _reconcile(self, key: Key) -> float | None:
        release = self._releases.get(key)
        try:
            return await release.reconcile() if release and not self._draining else None
        finally:
            self._heap.soon()

    def _wake(self, key: Key) -> None:
        if release := self._releases.get(key):
            release.wake()
            self.queue.add(key)

    def _records_changed(self, key: Key, versions: RecordVersions) -> None:
        if (release := self._releases.get(key)) and release.note_record_change(versions):
            self.queue.add(key)

    def _output_changed(self, key: Key) -> None:
        if (release := self._releases.get(key)) and release.note_output_change():
            self.queue.add(key)

    def _source_changed(self, key: Key) -> None:
        """A newer source revision is only reported. The release uses it once the hub admits it."""
        if release := self._releases.get(key):
            release.reporter.publish()
            if release.is_failing:
                self._wake(key)
