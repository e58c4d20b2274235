"""Adds the outputs that have `fields` to a release's findings, and notices when they change."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field

from helmspoke_agent.cluster import field_outputs, outputs
from helmspoke_agent.cluster.kind_watches import KindWatches, Subject
from helmspoke_agent.cluster.target import Target
from helmspoke_agent.redaction.secrets import Secrets
from helmspoke_core.api.base import Json
from helmspoke_core.api.release import Produced, ReleaseSpec
from helmspoke_core.api.status import READY, STALLED, Condition
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.data import decode
from helmspoke_core.report import Findings

RECHECK_SECONDS = 5
"""How often to look for what no event announces: a kind that is now served, or a new right."""
PAUSE_SECONDS = 1
"""The least time between two readings, however often the objects change."""


@dataclass(frozen=True, slots=True)
class _Reading:
    """The data of every output that has fields, or else why one of them has none."""

    data: dict[str, dict[str, bytes]] = field(default_factory=dict, repr=False)
    problem: Condition | None = None
    watched: bool = True
    """Whether an event will announce the next change."""


class OutputFollower:
    """Follows the objects of one release's `fields`, from one reconciliation to the next.

    Most changes to an object leave its fields as they are. So an event only has them evaluated
    again, and the release is woken only if the result differs.
    """

    def __init__(self, watches: KindWatches, wake: Callable[[], None]) -> None:
        self._watches = watches
        self._wake = wake
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def complete(
        self, findings: Findings, target: Target, spec: ReleaseSpec, secrets: Secrets
    ) -> Findings:
        """Add the outputs to findings that are Ready or RolledBack, and follow them until `stop`.

        A field that contains one of `secrets` is not exported.
        """
        wanted = [produced for produced in spec.produces if produced.fields]
        if not (wanted and findings.has_outputs):
            return findings
        reading = await self._read(target, wanted, secrets)
        self._task = asyncio.create_task(self._follow(reading, target, wanted, secrets))
        if not (problem := reading.problem):
            copied = {name: decode(data) for name, data in findings.outputs.items()}
            try:
                return findings.copy_with(outputs=outputs.for_report(copied | reading.data))
            except Fault as fault:
                problem = Condition.not_ready(fault)
        if not findings.ready.holds:
            # The spec's fields may be meant for a later revision than the held one.
            return findings
        others = [each for each in findings.conditions if each.type != READY]
        if problem.reason == Reason.INVALID_CEL_EXPRESSION:
            others.append(problem.copy_with(type=STALLED, status="True"))
        return findings.copy_with(conditions=(problem, *others), outputs={})

    def stop(self) -> None:
        """Stop following. The release may be about to get another spec or account."""
        if self._task:
            self._task.cancel()
            self._task = None
        self._watches.subscribe(self._on_event, ())

    def _on_event(self, subject: Subject, metadata: Json | None) -> None:
        self._changed.set()

    async def _read(self, target: Target, wanted: list[Produced], secrets: Secrets) -> _Reading:
        self._changed.clear()
        watched = False
        try:
            kinds = [(each, await field_outputs.kind_of(target, each)) for each in wanted]
            subjects = [Subject.of(kind, outputs.key_of(p, target.release)) for p, kind in kinds]
            self._watches.subscribe(self._on_event, subjects, target.kube)
            watched = True
            return _Reading(
                {p.name: await field_outputs.read(target, p, kind, secrets) for p, kind in kinds}
            )
        except Fault as fault:
            watched &= fault.reason not in (Reason.ACCESS_DENIED, Reason.RECONCILE_ERROR)
            return _Reading(problem=Condition.not_ready(fault), watched=watched)

    async def _follow(
        self, last: _Reading, target: Target, wanted: list[Produced], secrets: Secrets
    ) -> None:
        with contextlib.suppress(Exception):  # The reconciliation meets it again, and reports it.
            while True:
                await asyncio.sleep(PAUSE_SECONDS)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(None if last.watched else RECHECK_SECONDS):
                        await self._changed.wait()
                if await self._read(target, wanted, secrets) != last:
                    break
        self._wake()
