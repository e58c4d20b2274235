"""The controller of ReleasePlans: it runs each plan, and writes its progress and its result."""

import asyncio
import contextlib
import logging
import time
import traceback
from collections.abc import Sequence
from functools import partial

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import RELEASE_PLAN, Meta
from helmspoke_core.api.plan import PlanProgress, PlanStatus
from helmspoke_core.api.status import READY, Condition
from helmspoke_core.backoff import backoff
from helmspoke_core.capabilities import Capability
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.installation.enrolment import enrolment_of
from helmspoke_core.kube.client import JSON_PATCH, KubeError
from helmspoke_core.planning import DEADLINE_SECONDS, shortened
from helmspoke_core.service import background
from helmspoke_hub.plans.agents import AgentSlots, Asker
from helmspoke_hub.plans.linked import Plan, followers_of, follows_another, plan_in
from helmspoke_hub.plans.overlay import Overlay, TooLarge
from helmspoke_hub.plans.planner import Planner
from helmspoke_hub.reconcile.questions import QuestionController, Turns
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.hub_state import HubState
from helmspoke_hub.writes.conditions import as_stored

log = logging.getLogger(__name__)

QUEUED = "The plan waits for its turn, because the hub is busy with other plans"

_LIFETIME_SECONDS = 3600
_TURNS = Turns(per_namespace=3, overall=12)
_REQUESTS_AT_ONCE = 2
_PROGRESS_SECONDS = 1
_RECONNECT_SECONDS = 3
"""How long a plan waits for an agent whose session has just ended."""
_LONGEST_MESSAGE = 2000


def plan_controller(state: HubState) -> QuestionController:
    plans = _Plans(state)
    return QuestionController(
        state.kube,
        RELEASE_PLAN,
        plans.answer,
        lifetime_seconds=_LIFETIME_SECONDS,
        namespaces=state.settings.watch_namespaces,
        turns=_TURNS,
        while_queued=plans.while_queued,
    )


class _Plans:
    """Answers the plans of one installation."""

    def __init__(self, state: HubState) -> None:
        self._state = state
        self._kube = state.kube.rationed(asyncio.Semaphore(_REQUESTS_AT_ONCE))
        self._slots = AgentSlots()

    def while_queued(self, body: Json) -> Json | None:
        if not self._is_to_answer(body) or "progress" in body.get("status", {}):
            return None
        return _as_stored(PlanStatus(progress=PlanProgress(), notes=(QUEUED,)))

    async def answer(self, body: Json) -> None:
        """Write the result, or why there is none. The leader is last: see `followers_of`."""
        if not self._is_to_answer(body):
            return
        metas, stored = [Meta.of(body)], body.get("status", {})
        try:
            leader = plan_in(body)
            resumed = bool(stored.get("progress"))
            followers = await followers_of(self._kube, self._state.view, leader, resumed=resumed)
            metas += [plan.meta for plan in followers]
            statuses = await self._run([leader, *followers])
            ready = Condition.of(READY, True, Reason.PLAN_SUCCEEDED, "The plan is complete")
            for meta in reversed(metas):
                await self._finish(meta, statuses[meta.key.namespace], ready)
        except Exception as error:
            ready = Condition.not_ready(_as_fault(error, metas[0]))
            for meta in reversed(metas):
                await self._finish(meta, PlanStatus(), ready)

    def _is_to_answer(self, body: Json) -> bool:
        return self._state.view.is_ours(Meta.of(body)) and not follows_another(body)

    async def _run(self, plans: Sequence[Plan]) -> dict[str, PlanStatus]:
        overlay = Overlay(self._state.view, self._state.objects, self._kube.get)
        asker = Asker(overlay, self._slots, partial(self._send, {}))
        proposals = {plan.meta.key.namespace: plan.spec.objects for plan in plans}
        planner = await Planner.of(overlay, proposals, asker)
        await self._write(plans[0].meta, _as_stored(planner.interim))
        async with background() as start:
            start(self._report_progress(plans[0].meta, planner))
            return await planner.run({plan.meta.key.namespace: plan.room for plan in plans})

    async def _report_progress(self, meta: Meta, planner: Planner) -> None:
        written = planner.interim
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            if (status := planner.interim) != written:
                with contextlib.suppress(KubeError):
                    await self._write(meta, _as_stored(status))
                    written = status

    async def _send(self, waits: dict[str, float], name: str, body: bytes, most: int) -> bytes:
        """`waits` has the time at which the plan stops waiting for each agent to reconnect."""
        cluster = self._state.view.cluster(name)
        if not (cluster and enrolment_of(cluster.meta, self._state.settings.name)):
            message = f"No agent has enrolled: install one with `helmspoke cluster token {name}`"
            raise Fault(Reason.NOT_ENROLLED, message)
        while (agent := self._state.agents[name]).session is None:
            ends = waits.setdefault(name, time.monotonic() + _RECONNECT_SECONDS)
            presence = agent.presence  # It is unknown for a while after the hub has started.
            if presence is Presence.OFFLINE or (
                presence is Presence.ONLINE and time.monotonic() > ends
            ):
                message = f"The agent of {name} is not connected: check its log, and plan again"
                raise Fault(Reason.CLUSTER_OFFLINE, message)
            await asyncio.sleep(0.2)
        return await agent.request(Capability.PLAN, body, seconds=DEADLINE_SECONDS, max_bytes=most)

    async def _finish(self, meta: Meta, status: PlanStatus, ready: Condition) -> None:
        ready = ready.copy_with(message=shortened(ready.message, _LONGEST_MESSAGE))
        conditions = as_stored([ready], meta.generation, {}, time.time())
        head = {"observedGeneration": meta.generation, "conditions": conditions}
        await self._write(meta, _as_stored(status) | head)

    async def _write(self, meta: Meta, status: Json) -> None:
        """Replace a plan's status, unless the plan is gone. It waits out an outage.

        Progress is written only while there is no result, because a slow request may come late.
        """
        operations: list[Json] = [{"op": "test", "path": "/metadata/uid", "value": meta.uid}]
        if "conditions" not in status:
            operations.append({"op": "test", "path": "/status/observedGeneration", "value": -1})
        operations.append({"op": "add", "path": "/status", "value": status})
        path, failures = f"{RELEASE_PLAN.path(*meta.key)}/status", 0
        while True:
            try:
                await self._kube.request("PATCH", path, operations, content_type=JSON_PATCH)
                return
            except KubeError as error:
                if error.status not in (0, 429, 502, 503, 504):
                    now = await self._kube.get_meta(RELEASE_PLAN, meta.key)
                    if now and now.uid == meta.uid:
                        raise
                    return
            await asyncio.sleep(backoff(failures := failures + 1, first=0.2, cap=10))


def _as_stored(status: PlanStatus) -> Json:
    """A status without its defaults, except the one that says that there is no result yet."""
    return {"observedGeneration": -1} | status.model_dump(mode="json", exclude_defaults=True)


def _as_fault(error: BaseException, plan: Meta) -> Fault:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, Fault):
        return error
    if isinstance(error, TooLarge):
        return Fault(Reason.PLAN_REFUSED, str(error))
    if isinstance(error, KubeError):
        message = f"A request of the hub to its API server failed: {error}. Plan again"
        return Fault(Reason.RECONCILE_ERROR, message)
    # The error's own text could quote a Secret.
    where = "".join(traceback.format_tb(error.__traceback__))
    log.error("ReleasePlan %s failed with %s:\n%s", plan.key, type(error).__name__, where)
    message = f"The hub failed with {type(error).__name__}: see its log, and report this as a bug"
    return Fault(Reason.RECONCILE_ERROR, message)
