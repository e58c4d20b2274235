"""Finds a plan's subjects: every release that its proposals may affect. No agent is asked."""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from functools import partial

from helmspoke_core.api.kinds import (
    DATA_KINDS,
    HELM_RELEASE,
    HELM_RELEASE_SET,
    SECRET,
    SOURCE_KINDS,
    TARGET_CLUSTER,
    Key,
    Ref,
)
from helmspoke_core.api.names import RELEASE_LABEL
from helmspoke_core.api.plan import Danger, Proposal, ReleaseChange
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.planning import failing, unknown
from helmspoke_hub.plans import members, readers
from helmspoke_hub.plans.conflicts import conflicts_among
from helmspoke_hub.plans.members import Child
from helmspoke_hub.plans.overlay import Overlay, TooLarge
from helmspoke_hub.plans.proposals import Proposed, is_only_named
from helmspoke_hub.state.objects import Release, ReleaseSet, parent_of

MOST_SUBJECTS = 20_000


@dataclass(slots=True)
class Subject:
    """A release that the plan may have to list. It may also be another object that is refused."""

    key: Key
    cluster: str
    """Empty if it has none."""
    listed_in: str | None
    """The namespace whose plan lists it. None: only other namespaces affect it directly."""
    certain: bool = True
    """It is planned in any case. Otherwise only if an output that it reads would change."""
    settled: ReleaseChange | None = None
    """What would happen, if the hub knows that without the agent."""
    blocked: Fault | None = None
    """Why a change would never be deployed."""
    dangers: tuple[Danger, ...] = ()
    notes: tuple[str, ...] = ()
    gates: tuple[str, ...] = ()
    """Notes for the whole plan, if it would change. On the release they would split its group."""
    rolls_back: bool = False
    """Its set would roll it back, which a pause doesn't stop."""
    helm_revision: int | None = None
    """The Helm revision to roll it back to. That reads no input, and waits for no dependency."""


@dataclass(slots=True)
class Scope:
    """The subjects of a plan."""

    releases: dict[Key, Subject] = field(default_factory=dict)
    """Those that are releases of the overlay."""
    others: dict[Ref, Subject] = field(default_factory=dict)
    """The rest, such as a set without members. All are settled."""

    @property
    def namespaces(self) -> set[str]:
        return {key.namespace for key in self.releases}


async def scope_of(overlay: Overlay, proposed: Proposed) -> Scope:
    """Raises `Fault` or `TooLarge`. It writes the children of the sets it meets to the overlay."""
    return await _Search(overlay, proposed).run()


def _of_another_installation(label: str) -> ReleaseChange:
    how = f"with --release-label={label}" if label else "without --release-label"
    message = f"It belongs to another installation of the hub: plan it {how}"
    return unknown(Fault(Reason.NOT_PLANNED, message))


def _outside(namespace: str) -> ReleaseChange:
    message = (
        f"It reads something that would change, and its namespace is not in the plan: plan with "
        f"the right to create releaseplans in {namespace}"
    )
    return unknown(Fault(Reason.NOT_PLANNED, message))


def _cluster_of(release: Release | None) -> str:
    return getattr(release and release.parsed, "cluster", "")


class _Search:
    """Goes from the proposals to their readers, and on to the readers of those readers' outputs."""

    def __init__(self, overlay: Overlay, proposed: Proposed) -> None:
        self._overlay = overlay
        self._view = overlay.view
        self._proposed = proposed
        self._scope = Scope()
        self._children: dict[Key, dict[str, Child]] = {}
        self._written = 0
        self._templates: dict[Ref | str, list[ReleaseSet]] = defaultdict(list)
        self._pending: deque[Ref] = deque()
        self._followed: set[Ref] = set()
        self._sets = {
            each.key: each
            for each in self._view.all(HELM_RELEASE_SET)
            if each.key.namespace in proposed.namespaces
            and self._view.is_ours(each.meta)
            and not (each.meta.deleting or isinstance(each.parsed, str))
        }
        """The sets whose children the plan writes."""

    async def run(self) -> Scope:
        for parent in self._sets.values():
            await self._overlay.pace()
            for read in set(readers.template_reads(parent)):
                self._templates[read].append(parent)
        for ref, fault in self._proposed.invalid.items():
            self._add_refused(ref, fault)
        changed = self._proposed.changed
        for ref in (ref for ref in changed if ref.kind == HELM_RELEASE_SET.name):
            await self._add_set(ref.key)
        for ref, proposal in changed.items():
            if ref.kind == HELM_RELEASE.name:
                await self._add_proposed_release(ref.key, proposal)
            elif ref.kind == TARGET_CLUSTER.name:
                await self._add_cluster(ref.key.name, proposal)
            elif ref.kind in DATA_KINDS:
                await self._add_readers(ref, certain=True)
        await self._add_users_of_sources()
        while self._pending:
            await self._add_readers(self._pending.popleft(), certain=False)
        subjects = self._scope.releases
        unsettled = [key for key, subject in subjects.items() if not subject.settled]
        for key, fault in (await conflicts_among(self._overlay, unsettled)).items():
            subjects[key].settled = failing(fault)
        return self._scope

    def _add_refused(self, ref: Ref, fault: Fault) -> None:
        stored = self._view.release(ref.key) if ref.kind == HELM_RELEASE.name else None
        listed_in = ref.key.namespace or self._proposed.namespaces[0]
        cluster = ref.key.name if ref.kind == TARGET_CLUSTER.name else _cluster_of(stored)
        subject = Subject(ref.key, cluster, listed_in, settled=failing(fault))
        if stored:
            self._scope.releases[ref.key] = subject
        else:
            self._scope.others[ref] = subject

    async def _add_set(self, key: Key) -> None:
        parent = self._view.release_set(key)
        assert parent
        settled = None
        if not self._view.is_ours(parent.meta):
            settled = _of_another_installation(parent.meta.labels.get(RELEASE_LABEL, ""))
        elif isinstance(parent.parsed, str):
            message = f"{parent} has a spec that this hub cannot read: {parent.parsed}. Correct it"
            settled = failing(Fault(Reason.INVALID_SPEC, message))
        elif parent.meta.deleting:
            deleted = members.mark_children_deleted(self._overlay, parent)
            for child in deleted:
                await self._add(child.key, key.namespace)
            if not deleted:
                settled = ReleaseChange(action="none", notes=("The set has no release to delete",))
        else:
            children = await self._children_of(parent)
            for member in children.values():
                await self._add_child(parent, member)
            self._follow(Ref(HELM_RELEASE_SET.name, key))
            if not children:
                wave = self._proposed.changed[Ref(HELM_RELEASE_SET.name, key)].wave
                what = f"Wave {wave}" if wave else "The set"
                note = f"{what} selects no cluster: check its clusterSelector"
                settled = ReleaseChange(action="none", notes=(note,))
        if settled:
            subject = Subject(key, "", key.namespace, settled=settled)
            self._scope.others[Ref(HELM_RELEASE_SET.name, key)] = subject

    async def _add_proposed_release(self, key: Key, proposal: Proposal) -> None:
        subject = await self._add(key, key.namespace)
        if proposal.helm_revision:
            subject.helm_revision = proposal.helm_revision
            subject.blocked, subject.gates = None, ()
        release = self._view.release(key)
        parent = parent_of(release)
        member = self._children.get(parent, {}).get(subject.cluster) if parent else None
        if member and not member.leaves and not is_only_named(proposal):
            what = "would create it again" if proposal.delete else "undoes any edit to its spec"
            subject.notes += (f"It belongs to HelmReleaseSet {parent}, which {what}",)

    async def _add_cluster(self, name: str, proposal: Proposal) -> None:
        for parent in self._sets.values():
            is_changed = partial(members.is_changed_by_cluster, self._overlay, parent, name)
            if await self._overlay.read(is_changed):
                if child := (await self._children_of(parent)).get(name):
                    await self._add_child(parent, child)
                self._follow(Ref(HELM_RELEASE_SET.name, parent.key))
        old, new = (
            getattr(cluster and cluster.parsed, "suspend", False)
            for cluster in (self._overlay.stored.cluster(name), self._view.cluster(name))
        )
        if proposal.delete or (old and not new):
            for release in self._view.all(HELM_RELEASE):
                is_ours = release.key.namespace in self._proposed.namespaces
                if is_ours and _cluster_of(release) == name:
                    await self._add(release.key, release.key.namespace)

    async def _add_users_of_sources(self) -> None:
        """Add the releases whose source changes, or loses its Secret."""
        changed = self._proposed.changed
        sources = {ref for ref in changed if ref.kind in SOURCE_KINDS}
        lost = {ref for ref, each in changed.items() if ref.kind == SECRET.name and each.delete}
        if not sources and not lost:
            return
        unread = {ref for ref in sources if changed[ref].ref}
        for ref in sources:
            await self._write_templates_that_read(ref)
        for release in self._view.all(HELM_RELEASE):
            await self._overlay.pace()
            used = [ref for ref in readers.sources_of(release) if ref in sources]
            needed = readers.credentials_of(self._view, release) if lost else ()
            for ref in (*used, *(source for source, secret in needed if secret in lost)):
                await self._add_reader(release, ref, certain=True)
            unread.difference_update(used)
        self._proposed.notes += [(r.key.namespace, f"No release reads {r}") for r in sorted(unread)]

    async def _add_readers(self, ref: Ref, *, certain: bool) -> None:
        await self._overlay.pace()
        await self._write_templates_that_read(ref)
        for release in sorted(self._view.referrers(ref), key=lambda each: each.key):
            if ref in readers.inputs_of(release):
                await self._add_reader(release, ref, certain=certain)

    async def _write_templates_that_read(self, ref: Ref) -> None:
        for parent in (*self._templates.get(ref, ()), *self._templates.pop(ref.kind, ())):
            await self._children_of(parent)

    async def _add_reader(self, release: Release, ref: Ref, *, certain: bool) -> None:
        namespace, namespaces = release.key.namespace, self._proposed.namespaces
        may_read = partial(self._overlay.may_read, ref, namespace)
        if not release.meta.deleting and await self._overlay.read(may_read):
            listed_in = next((n for n in (namespace, ref.key.namespace) if n in namespaces), None)
            await self._add(release.key, listed_in, certain=certain)

    async def _children_of(self, parent: ReleaseSet) -> dict[str, Child]:
        if parent.key not in self._children:
            children = await members.write_children(self._overlay, parent, self._proposed)
            self._children[parent.key] = children
            self._written += len(children)
            self._check_size(self._written)
        return self._children[parent.key]

    async def _add_child(self, parent: ReleaseSet, child: Child) -> None:
        if self._view.children(parent.key).get(child.cluster) == child.key:
            await self._add(child.key, child.key.namespace)
        elif child.fault:
            settled = failing(child.fault)
            subject = Subject(child.key, child.cluster, child.key.namespace, settled=settled)
            self._scope.others[Ref(HELM_RELEASE.name, child.key)] = subject

    async def _add(self, key: Key, listed_in: str | None, *, certain: bool = True) -> Subject:
        await self._overlay.pace()
        if subject := self._scope.releases.get(key):
            subject.certain |= certain
            subject.listed_in = subject.listed_in or listed_in
            return subject
        set_key = parent_of(self._view.release(key))
        parent = self._sets.get(set_key) if set_key else None
        children = await self._children_of(parent) if parent else {}
        release = self._view.release(key)
        assert release
        subject = Subject(key, _cluster_of(release), listed_in, certain)
        if key.namespace not in self._proposed.namespaces:
            subject.settled = _outside(key.namespace)
        elif not self._view.is_ours(release.meta):
            subject.settled = _of_another_installation(release.meta.labels.get(RELEASE_LABEL, ""))
        elif parent and not release.meta.deleting and (child := children.get(subject.cluster)):
            _describe_child(subject, child, parent)
        self._scope.releases[key] = subject
        self._check_size(len(self._scope.releases))
        for version in filter(None, (release, self._overlay.stored.release(key))):
            if readers.copies_of_outputs(version):
                for ref in readers.ways_to_read(version):
                    self._follow(ref)
        return subject

    def _follow(self, ref: Ref) -> None:
        if ref not in self._followed:
            self._followed.add(ref)
            self._pending.append(ref)

    def _check_size(self, releases: int) -> None:
        if releases > MOST_SUBJECTS:
            raise TooLarge(
                f"The plan concerns more than {MOST_SUBJECTS:,} releases: plan less at once"
            )


def _describe_child(subject: Subject, child: Child, parent: ReleaseSet) -> None:
    subject.blocked, subject.gates = child.blocked, child.gates
    subject.rolls_back = child.rolls_back
    if child.fault:
        subject.settled = failing(child.fault)
    if child.joins:
        subject.dangers = (Danger(kind="Joins", message=f"The cluster would join {parent}"),)
    if child.leaves:
        message = f"The cluster would leave {parent}. Its release keeps running, with no updates"
        subject.settled = ReleaseChange(action="none")
        subject.dangers = (Danger(kind="Leaves", message=message),)
