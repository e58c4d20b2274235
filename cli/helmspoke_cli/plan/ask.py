"""Asks the hub for a plan: one ReleasePlan in each namespace, all of which it deletes again."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

from helmspoke_cli.operate.questions import (
    ANSWER_SECONDS,
    NoNamespace,
    Questions,
    random_name,
    resource_of,
)
from helmspoke_cli.plan.gather import Request
from helmspoke_cli.plan.proposals import spec_of
from helmspoke_cli.plan.result import Plan, merge
from helmspoke_cli.plan.views.phrases import Naming
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, RELEASE_PLAN, Key, Meta
from helmspoke_core.api.names import RELEASE_LABEL
from helmspoke_core.api.plan import (
    MOST_NAMESPACES,
    PlanGroup,
    PlanProgress,
    PlanStatus,
    PlanSummary,
)
from helmspoke_core.api.status import READY, find
from helmspoke_core.faults import Reason, UserError
from helmspoke_core.kube.client import Kube, KubeError

T = TypeVar("T")

_MOST_ROUNDS = 5


async def ask(kube: Kube, request: Request, on_progress: Callable[[PlanProgress], None]) -> Plan:
    """The hub's answer. Raises `UserError` if there is none, or a refusal.

    If releases in further namespaces may be affected, it starts again with those of them in which
    the user may plan.
    """
    return await _Asking(kube, request, on_progress).plan()


class _Asking:
    def __init__(
        self, kube: Kube, request: Request, on_progress: Callable[[PlanProgress], None]
    ) -> None:
        self._kube, self._request, self._on_progress = kube, request, on_progress
        self._namespaces: list[str] = []
        """The plan's namespaces. The first one leads."""
        self._tried: set[str] = set()
        self._unasked: list[PlanStatus] = []
        """Stands in for the answers of the namespaces that don't exist yet."""
        self._notes = list(request.notes)

    async def plan(self) -> Plan:
        await self._choose_namespaces()
        answers: list[PlanStatus] | None = None if self._namespaces else []
        rounds = 0
        while answers is None:
            rounds += 1
            answers = await self._round(may_grow=rounds < _MOST_ROUNDS)
        return merge([*answers, *self._unasked], self._notes)

    async def _choose_namespaces(self) -> None:
        places = {ref.key.namespace for ref in self._request.proposals}
        needed = self._own_first(places - {""})
        if len(needed) > MOST_NAMESPACES:
            raise UserError(
                f"the plan has objects in {len(needed)} namespaces, and the limit is "
                f"{MOST_NAMESPACES}: give -f fewer files at once"
            )
        self._tried.update(needed)
        found = await _all(map(self._if_it_exists, needed)) if needed[1:] else needed
        # If none exists, creating the plan reports that as an error.
        self._namespaces = list(filter(None, found)) or needed
        self._unasked = [self._absent(each) for each in needed if each not in self._namespaces]
        if "" in places:
            await self._add_namespaces_with_sets()
            self._namespaces = self._namespaces or [self._request.namespace]

    def _own_first(self, namespaces: Iterable[str]) -> list[str]:
        return sorted(namespaces, key=lambda each: (each != self._request.namespace, each))

    async def _if_it_exists(self, namespace: str) -> str:
        try:
            await self._check_allowed(namespace)
        except NoNamespace:
            return ""
        return namespace

    def _absent(self, namespace: str) -> PlanStatus:
        kinds = (HELM_RELEASE.name, HELM_RELEASE_SET.name)
        refs = [r for r in self._request.proposals if r.key.namespace == namespace]
        releases = tuple(str(ref.key) for ref in refs if ref.kind in kinds)
        message = f"Namespace {namespace} does not exist on the hub: create it, and plan again"
        if not releases:
            return PlanStatus(notes=(message,))
        group = PlanGroup(
            action="unknown",
            reason=Reason.NOT_PLANNED,
            message=message,
            count=len(releases),
            releases=releases,
        )
        return PlanStatus(summary=PlanSummary(unknown=len(releases)), groups=(group,))

    async def _add_namespaces_with_sets(self) -> None:
        """A change to a TargetCluster may reach the sets of any namespace."""
        lead = "A TargetCluster may also change sets in other namespaces"
        try:
            sets = await self._kube.list(HELM_RELEASE_SET, metadata_only=True)
        except KubeError as error:
            if error.status not in (403, 404):
                raise
            self._notes.append(f"{lead}. You may not list those, so they may be missing here")
            return
        label = self._request.release_label
        metas = map(Meta.of, sets)
        wanted = {m.key.namespace for m in metas if m.labels.get(RELEASE_LABEL, "") == label}
        await self._grow(wanted)
        if refused := sorted(wanted - set(self._namespaces)):
            self._notes.append(f"{lead}, where you can't plan: {Naming().listed(refused)}")

    async def _grow(self, namespaces: Iterable[str]) -> bool:
        """Add those namespaces in which the user may plan. Returns whether there were any."""

        async def allowed(namespace: str) -> str:
            try:
                await self._check_allowed(namespace)
            except NoNamespace:
                return ""
            except KubeError as error:
                if error.status != 403:
                    raise
                return ""
            return namespace

        new = self._own_first(set(namespaces) - self._tried)
        self._tried.update(new)
        room = MOST_NAMESPACES - len(self._namespaces)
        added = list(filter(None, await _all(map(allowed, new))))[:room]
        self._namespaces += added
        return bool(added)

    async def _check_allowed(self, namespace: str) -> None:
        await self._questions().check_allowed(Key(namespace, random_name("plan")), {})

    async def _round(self, *, may_grow: bool) -> list[PlanStatus] | None:
        """Each namespace's answer, or None if the plan has gained namespaces."""
        name, namespaces = random_name("plan"), list(self._namespaces)
        leader, *others = (Key(namespace, name) for namespace in namespaces)
        label = self._request.release_label

        async def create(key: Key) -> None:
            spec = spec_of(self._request.proposals, key.namespace, namespaces)
            await questions.ask(key, spec, {RELEASE_LABEL: label} if label else None)

        async with self._questions() as questions:
            await _all(map(create, others))
            await create(leader)
            try:
                async with asyncio.timeout(ANSWER_SECONDS):
                    status = await questions.wait(leader, _was_seen)
            except TimeoutError:
                raise UserError(self._silence(leader)) from None
            while not (may_grow and await self._grow(status.other_namespaces)):
                final, progress = self._is_final(status), status.progress or PlanProgress()
                if progress.total or not final:
                    self._on_progress(progress)
                if final:
                    return [status, *await _all(questions.wait(k, self._is_final) for k in others)]
                status = await questions.poll(leader)
            return None

    def _is_final(self, status: PlanStatus) -> bool:
        ready = find(status.conditions, READY)
        if ready and ready.status == "False":
            refusal = f"the hub made no plan: {ready.reason}: {ready.message}"
            raise UserError("\n".join([refusal, *self._request.guesses.values()]))
        return bool(ready and ready.holds)

    def _silence(self, leader: Key) -> str:
        label = self._request.release_label
        which = f"the hub for the release label {label}" if label else "the hub"
        return (
            f"no hub answered the plan in {ANSWER_SECONDS}s. See that {which} runs, that it was "
            f"upgraded with its RBAC, and that it watches namespace {leader.namespace}, which "
            f"must have few other {resource_of(RELEASE_PLAN)}. With several installations, choose "
            "one with --release-label"
        )

    def _questions(self) -> Questions[PlanStatus]:
        return Questions(self._kube, RELEASE_PLAN, PlanStatus)


def _was_seen(status: PlanStatus) -> bool:
    return bool(status.progress or status.conditions)


async def _all(awaitables: Iterable[Awaitable[T]]) -> Sequence[T]:
    """Like `gather`, but after an error or a cancellation it waits until all of them have ended."""
    tasks = [asyncio.ensure_future(each) for each in awaitables]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
