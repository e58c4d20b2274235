"""Sends the requests of plans to agents, within limits, and validates the responses."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from weakref import WeakValueDictionary

from helmspoke_core.api.plan import ReleaseChange
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.planning import (
    MAX_CHANGE_BYTES,
    MAX_RESPONSE_BYTES,
    PlanRequest,
    PlanResponse,
    cut_to,
    unknown,
)
from helmspoke_hub import access
from helmspoke_hub.plans.overlay import Overlay
from helmspoke_hub.server.validation import output_flaws
from helmspoke_hub.state.objects import Release

Send = Callable[[str, bytes, int], Awaitable[bytes]]
"""Takes a cluster, a request and the limit on the response. Returns that, or raises `Fault`."""

REQUESTS_PER_AGENT = 3
"""One fewer than the channel takes, so that `why --live` works while plans run."""
REQUESTS_PER_TENANT = 2
"""For a confined namespace, on one agent. So a template that loops leaves a slot for others."""
MAX_BYTES_IN_FLIGHT = 32 * 2**20
"""For one plan: its open requests, each with the largest response that it may get."""
ASKING_SECONDS = 20 * 60
"""After this time a plan sends no more requests, so that it gives way to other plans."""

_RESPONSE_WITHOUT_OUTPUTS = MAX_CHANGE_BYTES + 2**14


class AgentSlots:
    """The slots for requests on each agent, which all plans share.

    A namespace has only a few requests in an agent's queue. So the namespaces take turns.
    """

    def __init__(self) -> None:
        self._slots: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()

    @contextlib.asynccontextmanager
    async def take(self, cluster: str, namespace: str, *, confined: bool) -> AsyncIterator[None]:
        share = REQUESTS_PER_TENANT if confined else REQUESTS_PER_AGENT
        of_namespace = self._slots.setdefault((cluster, namespace), asyncio.Semaphore(share))
        of_agent = self._slots.setdefault(cluster, asyncio.Semaphore(REQUESTS_PER_AGENT))
        async with of_namespace, of_agent:
            yield


class Asker:
    """Asks the agents for one plan."""

    def __init__(self, overlay: Overlay, slots: AgentSlots, send: Send) -> None:
        self._overlay = overlay
        self._slots = slots
        self._send = send
        self._ends = asyncio.get_running_loop().time() + ASKING_SECONDS
        self._per_cluster: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(REQUESTS_PER_AGENT)
        )
        self._building = asyncio.Lock()
        self._in_flight = 0
        self._landed = asyncio.Event()

    async def ask(
        self, release: Release, build: Callable[[], PlanRequest | ReleaseChange]
    ) -> PlanResponse:
        """The outcome for a release. `build` is called late, because a request can be large."""
        cluster, namespace = release.spec.cluster, release.key.namespace
        most = MAX_RESPONSE_BYTES if release.spec.produces else _RESPONSE_WITHOUT_OUTPUTS
        confined = access.is_confined(namespace, self._overlay.view.cluster(cluster))
        async with self._per_cluster[cluster]:
            async with self._building:
                if isinstance(request := await self._overlay.read(build), ReleaseChange):
                    return PlanResponse(change=request)
                body = request.model_dump_json(exclude_defaults=True).encode()
                while self._in_flight + len(body) + most > MAX_BYTES_IN_FLIGHT and self._in_flight:
                    self._landed.clear()
                    await self._landed.wait()
                self._in_flight += len(body) + most
            try:
                async with self._slots.take(cluster, namespace, confined=confined):
                    self._check_time()
                    response = await self._send(cluster, body, most)
                await self._overlay.pace()
                return response_in(response, cluster)
            except Fault as fault:
                return PlanResponse(change=unknown(fault))
            finally:
                self._in_flight -= len(body) + most
                self._landed.set()

    def _check_time(self) -> None:
        if asyncio.get_running_loop().time() > self._ends:
            message = f"The plan has run for {ASKING_SECONDS // 60} minutes: plan less at once"
            raise Fault(Reason.NOT_PLANNED, message)


def response_in(body: bytes, cluster: str) -> PlanResponse:
    """An agent's response, which is untrusted. Raises `Fault` if it is invalid."""
    with contextlib.suppress(ValueError):
        response = PlanResponse.model_validate_json(body)
        if not any(output_flaws(response.outputs)):
            return response.copy_with(change=cut_to(response.change, MAX_CHANGE_BYTES))
    message = f"The agent of {cluster} sent an invalid plan: check its log and its version"
    raise Fault(Reason.RECONCILE_ERROR, message)
