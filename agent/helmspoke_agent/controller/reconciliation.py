"""One pass over one release: fix its revisions, resolve its inputs, reconcile it, and conclude."""

import asyncio
import contextlib
import logging
import random
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from helmspoke_agent.cluster import outputs
from helmspoke_agent.cluster.target import Cluster, Target
from helmspoke_agent.cluster.watches import RECORDS, ObjectWatches, RecordVersions, Watched
from helmspoke_agent.controller.assignment_store import AssignmentStore
from helmspoke_agent.controller.release_state import AssignedRelease, is_polled
from helmspoke_agent.controller.saved_assignment import ChartDependencies, Ending, SavedAssignment
from helmspoke_agent.inputs.poller import Poller
from helmspoke_agent.inputs.resolve import Inputs, SourceAtRevision, resolve
from helmspoke_agent.inputs.source_refs import query_for, secret_refs, source_uses
from helmspoke_agent.lifecycle.actions import uninstall as removal
from helmspoke_agent.lifecycle.context import ActionContext, CancelLevel, Superseded
from helmspoke_agent.lifecycle.loop import reconcile
from helmspoke_agent.ownership.seals import Sealer
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.store import Sources
from helmspoke_core.accounts import AgentAccount, NoAccount, parse_account
from helmspoke_core.api.base import seconds
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release import SourceKey
from helmspoke_core.api.status import Condition
from helmspoke_core.assignment import address_of
from helmspoke_core.faults import Fault, Reason, UserError
from helmspoke_core.report import Findings, Removed

log = logging.getLogger(__name__)

_ADMISSION_SECONDS = 10
_PREPARING_SECONDS = 3
"""For how long a release stays Ready while the agent waits for its inputs."""


@dataclass(frozen=True, slots=True)
class Services:
    """What every pass works with."""

    cluster: Cluster
    sources: Sources
    poller: Poller
    watches: ObjectWatches
    store: AssignmentStore
    publish: Callable[[Key], None]
    confirm: Callable[[Removed], None]

    async def flush(self, assigned: AssignedRelease) -> None:
        async with assigned.saving:
            if (saved := assigned.saved) and saved is not assigned.stored:
                await self.store.save(saved)
                assigned.stored = saved


class Reconciliation:
    """Also the `Overseer` of the actions that it runs."""

    def __init__(
        self, services: Services, assigned: AssignedRelease, basis: SavedAssignment
    ) -> None:
        self.basis = basis
        """The assignment as it was when the pass began."""
        self.secrets = assigned.secrets
        self.sealer = Sealer(basis.seal_key)
        self._means = services
        self._assigned = assigned
        self._inputs: Inputs | None = None
        self._outdated = False
        assigned.woken.clear()
        assigned.records_seen = assigned.records_changed = RecordVersions()

    async def converge(self) -> float:
        """Returns the seconds until the next pass."""
        assigned, spec = self._assigned, self.basis.desired.spec
        self.secrets.spare(_public_names(self.basis))
        target = self._target(self.basis)
        self._means.watches.subscribe(assigned.key, _subjects(self.basis, target))
        async with contextlib.AsyncExitStack() as stack:
            async with self._preparing():
                await self._poll(target)
                if self._awaits_admission():
                    self.progress("Waiting for the hub to admit a newer revision")
                    return _ADMISSION_SECONDS
                basis = self.basis
                self._inputs = inputs = await stack.enter_async_context(
                    self._resolve(basis, target)
                )
            self._remember_dependencies(inputs)
            self.secrets.spare(
                [*_public_names(basis), f"{inputs.chart.name}@{inputs.chart.version}"]
            )
            context = ActionContext(
                target, spec, basis.controls, inputs, basis.stamp.generation, basis.has_owned, self
            )
            rested = await reconcile(context)
        self.note(rested.findings)
        assigned.records_seen = rested.seen
        interval = max(seconds(spec.interval), 1) * random.uniform(0.95, 1.05)
        return interval if rested.again_in is None else min(interval, rested.again_in)

    async def end(self, ending: Ending) -> bool:
        """Uninstall the release or let it go. Raises until that is done.

        False: an uninstall waits for the hub to ask again, as the release may be an orphan by now.
        """
        services, basis = self._means, self.basis
        self._unsubscribe()  # Or a failed uninstall would wake itself.
        if order := ending.removal:
            await services.flush(self._assigned)  # Or a restart would install it again.
            if not self._assigned.may_uninstall:
                return False
            # A hub of version 0.1 leaves out the agent's own, and orders no uninstall without one.
            account = parse_account(order.service_account or AgentAccount.on_wire)
            if not isinstance(account, NoAccount):
                self.secrets.spare([str(basis.key), str(order.helm_key)])
                target = services.cluster.target(basis.key, order.helm_key, account)
                await removal.remove(target, order, self, basis.has_owned)
        elif basis.desired_json:
            # A record that the agent has held is its own note, and may outlast the account.
            account = AgentAccount() if basis.has_owned else basis.account
            if not isinstance(account, NoAccount):
                release = basis.desired.spec.helm_key(basis.key)
                target = services.cluster.target(basis.key, release, account)
                await removal.disown(target, handover=ending.handover)
        return True

    def note(self, findings: Findings) -> None:
        assert self._inputs
        skipped, origins = self._inputs.skipped, self._inputs.origins
        facts = {"skipped": skipped or None, "values_origins": origins or None}
        observed = findings.observed.model_copy(update=facts)
        self._assigned.conclude(self.basis, findings.model_copy(update={"observed": observed}))

    def progress(self, message: str) -> None:
        self._assigned.unsettle(self.basis, Condition.progressing(message))
        self._means.publish(self._assigned.key)

    async def record_ownership(self) -> None:
        assigned = self._assigned
        if (saved := assigned.saved) and not (saved.has_owned and saved.seal_key):
            assigned.saved = saved.copy_with(has_owned=True, seal_key=self.sealer.key)
        await self._means.flush(assigned)

    def check_wanted(self) -> None:
        then, now = self.basis, self._assigned.saved
        if self._outdated or now is None:
            raise Superseded
        if (now.stamp, now.revisions, now.ending) != (then.stamp, then.revisions, then.ending):
            raise Superseded

    async def obsolete(self, beyond: CancelLevel | None) -> CancelLevel:
        woken = self._assigned.woken
        while True:
            await woken.wait()
            woken.clear()
            try:
                with contextlib.suppress(UserError):  # Inputs that can't be read cancel nothing.
                    await self._means.flush(self._assigned)
                    why = await self._why_obsolete()
                    if why and (beyond is None or why.value > beyond.value):
                        self._outdated = True
                        return why
            except asyncio.CancelledError:
                woken.set()
                raise

    async def _why_obsolete(self) -> CancelLevel | None:
        then, now = self.basis, self._assigned.saved
        if now and now.ending and not (then.ending or now.ending.removal):
            if not now.ending.handover:  # It is to keep running, and the hub need not wait.
                self._means.confirm(Removed(now.key, now.ending.uid))
            return CancelLevel.UNLESS_STARTED
        if now is None or now.ending != then.ending:
            return CancelLevel.AT_ANY_WAIT
        if now.ending or self._inputs is None:
            return None
        if now.controls.suspend or now.account != then.account:
            return CancelLevel.UNLESS_STARTED
        if now.controls.force_at not in (None, then.controls.force_at):
            return CancelLevel.AT_ANY_WAIT
        if _options(now) != _options(then):
            return CancelLevel.WHEN_WAITING
        target = self._target(now)
        self._means.watches.subscribe(now.key, _subjects(now, target))
        await self._subscribe(now, target)
        await self._resolve_new_selectors()
        async with self._resolve(self._assigned.saved or now, target) as inputs:
            return CancelLevel.WHEN_WAITING if inputs.identity != self._inputs.identity else None

    @contextlib.asynccontextmanager
    async def _preparing(self) -> AsyncIterator[None]:
        """A source that hangs must not hold up the edit that mends it, or a deletion."""
        scope = asyncio.timeout(None)
        doubt = asyncio.get_running_loop().call_later(_PREPARING_SECONDS, self._doubt_readiness)
        try:
            async with scope as self._assigned.preparing:
                yield
        except TimeoutError:
            if scope.expired():
                raise Superseded from None
            raise
        finally:
            self._assigned.preparing = None
            doubt.cancel()

    def _doubt_readiness(self) -> None:
        """An input may have changed, and a hub that has no report shows the last one it had."""
        outcome = self._assigned.outcome
        if outcome is None or outcome.findings.ready.holds:
            self.progress("Waiting for the chart and the values from their sources")

    def _resolve(
        self, saved: SavedAssignment, target: Target
    ) -> AbstractAsyncContextManager[Inputs]:
        fixed = self._fixed(saved)
        dependencies = saved.dependencies_at(_chart_revision(saved, fixed)) | saved.dependency_pins
        return resolve(saved.desired, fixed, dependencies, self._means.sources, target)

    def _remember_dependencies(self, inputs: Inputs) -> None:
        """Or an agent that has lost its cache would choose again, and upgrade the release."""
        revision = _chart_revision(self.basis, self._fixed(self.basis))
        saved, chosen = self._assigned.saved, dict(inputs.chart.dependencies)
        if saved and saved.dependencies_at(revision) != chosen:
            self._assigned.saved = saved.copy_with(
                dependencies=ChartDependencies(revision=revision, chosen=chosen)
            )

    def _awaits_admission(self) -> bool:
        """An edit often comes with a commit, and neither may be deployed without the other."""
        assigned = self._assigned
        if not self.basis.edited or self.basis.controls.suspend:
            return False
        if any(source.newest and not source.pinned for source in assigned.sources()):
            return True
        assigned.saved = self.basis = self.basis.copy_with(edited=False)
        return False

    async def _poll(self, target: Target) -> None:
        """Bring the sources up to date as far as was asked."""
        assigned = self._assigned
        since, look = assigned.poll_since, assigned.look
        await self._subscribe(self.basis, target)
        if since is not None:
            followed = [poll for use, poll in assigned.polls if is_polled(use, self.basis)]
            await asyncio.gather(*(self._means.poller.refresh(poll, since) for poll in followed))
            if assigned.poll_since == since:
                assigned.poll_since = None
        assigned.looked = look
        await self._resolve_new_selectors()
        now = assigned.saved
        if now is None or (now.stamp, now.ending) != (self.basis.stamp, None):
            raise Superseded
        self.basis = now

    async def _subscribe(self, saved: SavedAssignment, target: Target) -> None:
        uses = list(source_uses(saved.desired, saved.key.namespace).values())
        spec, poller = saved.desired.spec, self._means.poller
        try:
            queries = [await query_for(use, spec, saved.controls, target) for use in uses]
        except UserError:
            poller.pause(saved.key)  # The credentials of its polls may be its own no longer.
            raise
        await self.secrets.learn("credentials", _credentials(queries, target))
        intervals = (use.interval if is_polled(use, saved) else None for use in uses)
        polls = poller.subscribe(saved.key, zip(queries, intervals, strict=True))
        self._assigned.polls = list(zip(uses, polls, strict=True))

    def _unsubscribe(self) -> None:
        self._means.poller.subscribe(self.basis.key, [])
        self._means.watches.subscribe(self.basis.key, [])
        self._assigned.polls = []

    async def _resolve_new_selectors(self) -> None:
        """The first revision of a source is the agent's own choice. The hub admits later ones."""
        assigned = self._assigned
        for use, poll in assigned.polls:
            if use.pin or not assigned.saved or use.selector in assigned.saved.revisions:
                continue
            await self._means.poller.refresh(poll, assigned.assigned_at)
            if poll.fault:
                assigned.assigned_at = poll.asked_at + 1e-6  # The next pass asks anew.
                raise poll.fault.with_traceback(None)
            assert poll.newest is not None
            if saved := assigned.saved:
                revisions = {use.selector: poll.newest, **saved.revisions}
                assigned.saved = saved.copy_with(revisions=revisions)

    def _fixed(self, saved: SavedAssignment) -> dict[SourceKey, SourceAtRevision]:
        try:
            return {
                use.source.key: SourceAtRevision(
                    poll.query, use.pin or saved.revisions[use.selector]
                )
                for use, poll in self._assigned.polls
            }
        except KeyError:
            raise UserError("the release changed while its sources were resolved") from None

    def _target(self, saved: SavedAssignment) -> Target:
        if isinstance(account := saved.account, NoAccount):
            self._unsubscribe()
            raise Fault(
                Reason.ACCESS_DENIED,
                "The release has no account on this cluster, so nothing is read or changed: "
                "check the TargetCluster's spec.access",
            )
        return self._means.cluster.target(
            saved.key, saved.desired.spec.helm_key(saved.key), account
        )


def _subjects(saved: SavedAssignment, target: Target) -> Iterator[Watched]:
    spec, release = saved.desired.spec, target.release
    yield Watched(RECORDS, release)
    for entry in spec.values_from:
        if not entry.on_hub:
            yield Watched(entry.kind, entry.key(release.namespace))
    for produced in spec.produces:
        yield Watched(produced.kind, outputs.key_of(produced, release))
    for use in source_uses(saved.desired, saved.key.namespace).values():
        for ref in secret_refs(use, spec).values():
            if ref.location == "Target":
                yield Watched("Secret", Key(release.namespace, ref.name))


def _options(saved: SavedAssignment) -> tuple[object, ...]:
    """What, beside the inputs, says how a running action waits."""
    spec = saved.desired.spec
    return spec.timeout, spec.install, spec.upgrade, spec.wait_strategy, spec.test


def _chart_revision(saved: SavedAssignment, fixed: dict[SourceKey, SourceAtRevision]) -> str:
    return fixed[saved.desired.spec.chart_source(saved.key.namespace)].revision


def _credentials(queries: list[Query], target: Target) -> list[object]:
    logins = (
        secret for query in queries for secret in (query.credentials.auth, query.credentials.proxy)
    )
    return [
        *(value for secret in logins for value in secret.values()),
        *target.cluster.drivers.secrets,
    ]


def _public_names(saved: SavedAssignment) -> list[str]:
    """What messages quote of the spec."""
    sources = saved.desired.sources
    names = [saved.key, saved.desired.spec.helm_key(saved.key), *(each.key for each in sources)]
    return [*map(str, names), *(address_of(each.parsed) for each in sources)]
