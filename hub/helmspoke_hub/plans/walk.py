"""Plans each subject after the releases that it depends on or reads.

A set's children may read their own set, and two releases may read each other's copies. The nodes of
such a loop are planned in rounds, until what they read stays the same.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, Key, Ref
from helmspoke_core.api.plan import CHANGING_ACTIONS, PlanProgress, ReleaseChange
from helmspoke_core.api.references import dependencies_of
from helmspoke_core.api.status import counts_as_ready
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.planning import PlanResponse, failing, gravest_first, unknown
from helmspoke_hub.gate.dependencies import cycle_fault, trace
from helmspoke_hub.plans import in_target, readers
from helmspoke_hub.plans.agents import Asker
from helmspoke_hub.plans.order import visit_in_order
from helmspoke_hub.plans.outcomes import Outcome, OutcomeStore
from helmspoke_hub.plans.outputs import Outputs, digest_of_inputs
from helmspoke_hub.plans.overlay import Overlay
from helmspoke_hub.plans.proposals import Proposed
from helmspoke_hub.plans.requests import delays_of, request_for, rollback_request_for
from helmspoke_hub.plans.scope import Scope, Subject
from helmspoke_hub.sets.template.selection import members_of
from helmspoke_hub.state.objects import Release

MOST_ROUNDS = 3


@dataclass(frozen=True, slots=True)
class _Upstream:
    """What the dependents of a node need to know about it, and about all that it depends on."""

    unsettled: bool = False
    """One of them would change, or is not Ready. It may bring a namespace, a kind or an input."""
    delay: str | None = None
    """A note on the first of them that is not Ready, or would fail."""
    absent: str | None = None
    """Why a dependent would wait for ever."""

    @classmethod
    def of(cls, parts: Iterable["_Upstream"]) -> "_Upstream":
        unsettled, delay, absent = False, None, None
        for part in parts:
            unsettled |= part.unsettled
            delay, absent = delay or part.delay, absent or part.absent
        return cls(unsettled, delay, absent)


class Walk:
    """One plan's way through the graph of releases and sets."""

    def __init__(self, overlay: Overlay, proposed: Proposed, scope: Scope, asker: Asker) -> None:
        self._overlay = overlay
        self._view = overlay.view
        self._scope = scope
        self._asker = asker
        self._namespaces = proposed.namespaces
        self._outputs = Outputs(overlay, proposed)
        self._store = OutcomeStore()
        self._depends_on: dict[Ref, list[Ref]] = {}
        self._needs: dict[Ref, list[Ref]] = {}
        """Dependencies, and also the sets and the producers of the copies that a release reads."""
        self._read_sets: set[Ref] = set()
        self._upstream: dict[Ref, _Upstream] = {}
        self._planned_with: dict[Key, tuple[str, str | None]] = {}
        self._outcomes: dict[Key, Outcome] = {}
        self._to_list = {key for key, each in scope.releases.items() if each.certain}

    @property
    def progress(self) -> PlanProgress:
        settled = len(self._scope.others)
        done = len(self._to_list & self._outcomes.keys())
        return PlanProgress(done=done + settled, total=len(self._to_list) + settled)

    async def run(self) -> Mapping[str, list[Outcome]]:
        """The outcomes that each of the plan's namespaces lists."""
        await self._build_graph()
        await visit_in_order(self._needs, self._needs, self._visit_loop, self._overlay.pace)
        await self._amend_readers_in_targets()
        outcomes = [(self._scope.releases[key], each) for key, each in self._outcomes.items()]
        for other in self._scope.others.values():
            await self._overlay.pace()
            assert other.settled
            outcomes.append((other, self._store.keep(other.key, other.cluster, other.settled)))
        listed: dict[str, list[Outcome]] = {}
        for subject, outcome in outcomes:
            if subject.listed_in:
                listed.setdefault(subject.listed_in, []).append(outcome)
        return listed

    def gate_notes(self, namespace: str) -> list[str]:
        """The gates that the changes in a namespace would wait for. Call it after `run`."""
        changed = (key for key, each in self._outcomes.items() if each.action in CHANGING_ACTIONS)
        subjects = (self._scope.releases[key] for key in changed if key.namespace == namespace)
        return sorted({note for subject in subjects for note in subject.gates})

    async def _amend_readers_in_targets(self) -> None:
        found = in_target.readers_of_changes(
            self._overlay, [*self._outcomes.values()], self._namespaces
        )
        for key, (release, cause) in {r.key: (r, cause) async for r, cause in found}.items():
            cluster, earlier = release.spec.cluster, self._outcomes.get(key)
            subject = self._scope.releases.setdefault(key, Subject(key, cluster, key.namespace))
            if not subject.settled:
                change = in_target.amended(earlier.change() if earlier else None, cause)
                self._outcomes[key] = self._store.keep(key, cluster, change)

    async def _build_graph(self) -> None:
        producers: dict[Ref, Ref] = {}
        pending = [Ref(HELM_RELEASE.name, key) for key in reversed(self._scope.releases)]
        for ref in pending:
            await self._overlay.pace()
            copies = readers.copies_of_outputs(self._release(ref.key))
            producers |= dict.fromkeys(copies.values(), ref)
        while pending:
            await self._overlay.pace()
            if (ref := pending.pop()) in self._needs:
                continue
            is_subject = ref.kind == HELM_RELEASE.name and ref.key in self._scope.releases
            read = readers.inputs_of(self._release(ref.key)) if is_subject else []
            sets = [each for each in read if each.kind == HELM_RELEASE_SET.name]
            self._read_sets.update(sets)
            self._depends_on[ref] = self._dependencies(ref)
            by_name = [producers[each] for each in read if each in producers]
            self._needs[ref] = [*self._depends_on[ref], *sets, *by_name]
            pending += self._needs[ref]

    def _dependencies(self, ref: Ref) -> list[Ref]:
        """What must be Ready before a release changes, or for a set to be Ready."""
        found = self._view.get(*ref)
        if found is None or found.meta.deleting or isinstance(found.parsed, str):
            return []
        if ref.kind == HELM_RELEASE.name:
            return list(dependencies_of(found.parsed, ref.key.namespace))
        children, members = self._view.children(ref.key), members_of(self._view, found)
        return [Ref(HELM_RELEASE.name, children[m.name]) for m in members if m.name in children]

    async def _visit_loop(self, refs: list[Ref]) -> None:
        if len(refs) == 1 and refs[0] not in self._needs[refs[0]]:
            await self._visit(1, refs)
            return
        for ref in self._read_sets.intersection(refs):
            await self._outputs.collect_maps(ref.key)
        for number in range(1, MOST_ROUNDS + 2):  # The extra round asks no agent.
            before = [self._planned_with.get(ref.key) for ref in refs]
            visit = partial(self._visit, number)
            await visit_in_order(refs, self._depends_on, visit, self._overlay.pace)
            if before == [self._planned_with.get(ref.key) for ref in refs]:
                return

    async def _visit(self, round_number: int, refs: list[Ref]) -> None:
        """Visit one node, or the nodes of a cycle of dependencies."""
        in_cycle = len(refs) > 1 or refs[0] in self._depends_on[refs[0]]
        for ref in refs:
            await self._overlay.pace()
            needed = (self._upstream.get(each) for each in self._depends_on[ref])
            upstream = _Upstream.of(filter(None, needed))
            if ref in self._read_sets:
                await self._outputs.collect_maps(ref.key)
            elif ref.kind == HELM_RELEASE.name and (subject := self._scope.releases.get(ref.key)):
                if in_cycle and not subject.settled:
                    cycle = trace(ref, self._depends_on.__getitem__).cycle
                    subject.settled = failing(cycle_fault(cycle))
                await self._plan(subject, upstream, round_number)
            self._upstream[ref] = _Upstream.of([self._own_state(ref), upstream])

    async def _plan(self, subject: Subject, upstream: _Upstream, round_number: int) -> None:
        key, release = subject.key, self._release(subject.key)
        inputs = await self._overlay.read(partial(self._inputs, release))
        if key not in self._planned_with and not subject.certain:
            stored = partial(digest_of_inputs, self._overlay.stored, release)
            self._planned_with[key] = (await self._overlay.read(stored), None)
        if self._planned_with.get(key) == inputs:
            return
        self._planned_with[key] = inputs
        if subject.listed_in:
            self._to_list.add(key)
        earlier, unknown_input = self._outcomes.get(key), inputs[1]
        if earlier and earlier.action in CHANGING_ACTIONS and unknown_input:
            change = earlier.change()
            note = f"It may then change again, as it reads {unknown_input}"
            change = change.copy_with(notes=(*change.notes, note))
        else:
            response = await self._response(subject, release, upstream, round_number)
            if not release.meta.deleting:
                await self._outputs.publish(release, response)
            annotate = partial(self._annotated, subject, response.change, upstream)
            change = await self._overlay.read(annotate)
        self._outcomes[key] = self._store.keep(key, subject.cluster, change)

    def _inputs(self, release: Release) -> tuple[str, str | None]:
        """A digest of what a release reads, and the first input that can't be known."""
        if isinstance(release.parsed, str) or release.meta.deleting:
            return "", None
        return digest_of_inputs(self._view, release), self._outputs.unknown_input(release)

    async def _response(
        self, subject: Subject, release: Release, upstream: _Upstream, round_number: int
    ) -> PlanResponse:
        if subject.settled:
            return PlanResponse(change=subject.settled)
        if subject.helm_revision:
            ask = partial(rollback_request_for, self._view, release, subject.helm_revision)
            return await self._asker.ask(release, ask)
        if round_number > MOST_ROUNDS:
            message = (
                f"It reads outputs that depend on its own, and they still change after "
                f"{MOST_ROUNDS} rounds: see that they don't feed back into themselves"
            )
            return PlanResponse(change=unknown(Fault(Reason.NOT_PLANNED, message)))
        build = partial(
            request_for,
            self._overlay,
            self._outputs,
            release,
            after_dependencies=upstream.unsettled,
        )
        try:
            response = await self._asker.ask(release, build)
        except Fault as fault:
            return PlanResponse(change=failing(fault))
        change = response.change
        would_wait = change.action in CHANGING_ACTIONS or change.reason == Reason.NOT_PLANNED
        if upstream.absent and would_wait:
            return PlanResponse(change=failing(Fault(Reason.DEPENDENCY_NOT_READY, upstream.absent)))
        if subject.blocked and would_wait:
            return PlanResponse(change=failing(subject.blocked))
        return response

    def _annotated(
        self, subject: Subject, change: ReleaseChange, upstream: _Upstream
    ) -> ReleaseChange:
        """`change` with the dangers and the notes that only the hub knows."""
        notes = list(subject.notes)
        if change.action in CHANGING_ACTIONS and not subject.helm_revision:
            release = self._release(subject.key)
            notes += delays_of(self._view, release, by_set_rollback=subject.rolls_back)
            notes += [upstream.delay] if upstream.delay else []
        if not notes and not subject.dangers:
            return change
        dangers = gravest_first((*change.dangers, *subject.dangers))
        return change.copy_with(dangers=dangers, notes=(*notes, *change.notes))

    def _own_state(self, ref: Ref) -> _Upstream:
        found, stored = self._view.get(*ref), self._overlay.stored.get(*ref)
        if found is None or found.meta.deleting:
            watched = self._view.settings.watch_namespaces
            why = "would be deleted" if found else "does not exist"
            if watched and ref.key.namespace not in watched:
                why = "is outside the hub's --watch-namespaces"
            remedy = "keep it" if found else "add it"
            absent = f"It would wait for {ref}, which {why}: {remedy}, or remove the dependency"
            return _Upstream(unsettled=True, absent=absent)
        outcome = self._outcomes.get(ref.key) if ref.kind == HELM_RELEASE.name else None
        if outcome and outcome.action == "fail":
            return _Upstream(True, f"It waits until {ref} is Ready, and that would fail")
        if stored is None or (outcome and outcome.action in CHANGING_ACTIONS):
            return _Upstream(unsettled=True)
        if not counts_as_ready(stored.status, stored.meta.generation):
            return _Upstream(True, f"It waits until {ref} is Ready")
        return _Upstream(unsettled=bool(outcome and outcome.action == "unknown"))

    def _release(self, key: Key) -> Release:
        release = self._view.release(key)
        assert release, "every subject is in the overlay"
        return release
