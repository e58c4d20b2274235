"""Calls the roll of a set's clusters: how each stands, and what to write for it."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from helmspoke_core.api import names
from helmspoke_core.api.base import timestamp
from helmspoke_core.api.release_set import Failure
from helmspoke_core.faults import Fault, Reason
from helmspoke_hub.set_revisions import store
from helmspoke_hub.set_revisions.model import Revision
from helmspoke_hub.sets.progress import Memory, failure
from helmspoke_hub.sets.rollout.child_state import Child, Upstream, child_key, upstream_of
from helmspoke_hub.sets.rollout.waves import Health, Member, Progress
from helmspoke_hub.sets.template.child_spec import Draft, Write, draft_of, is_stale, write_for
from helmspoke_hub.sets.template.render import Rendered, blueprint_of
from helmspoke_hub.sets.template.selection import Seat, rendered_for
from helmspoke_hub.state.cache import ReleaseSet, World

_NO_REVISION = "unknown"
STANDING_FAILURE = (
    "It failed on this revision, and has not been Ready on it since. To go on without that "
    "cluster, suspend its release"
)


@dataclass(frozen=True, slots=True)
class Entry:
    seat: Seat
    child: Child
    member: Member
    upstream: Upstream
    failure: Failure | None
    upkeep: Write | None
    """What keeps the child in step with its cluster and the set's controls, on its revision."""
    basis: object
    """Changes when a write that was refused is worth another try."""

    def with_standing_failure(self, progress: Progress) -> Self:
        """The rollout remembers a failure that the child may no longer show."""
        if self.failure or self.seat.name not in progress.failed:
            return self
        standing = failure(self.seat.name, Reason.ROLLOUT_FAILED, STANDING_FAILURE)
        return replace(self, failure=standing)


@dataclass
class Roll:
    """One pass's view, which is the same for every cluster."""

    world: World
    parent: ReleaseSet
    memory: Memory
    target: Revision | None
    good: Revision | None
    restoring: bool
    """Some agent has taken the set for a restored backup, and others that are away may too."""
    now: float
    _bases: dict[str | None, Revision | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        target, parent = self.target, self.parent
        live = blueprint_of(parent.meta, parent.spec)
        self._blueprint = target.contents.blueprint if target else live
        self._state = (parent.meta.generation, target and target.id)
        pins = target.contents.pins if target else {}
        self._unresolved = frozenset(name for name, pin in pins.items() if not pin.revision)

    def entry(self, seat: Seat, child: Child) -> Entry:
        name, release = seat.name, child.release
        cluster = seat.cluster.meta
        basis = (self._state, cluster.labels, cluster.generation, child.revision)
        rejection = self.memory.rejection_of(name, basis, self.now)
        rendered = rendered_for(self.world, self.parent, self._blueprint, name)
        bar = rejection and rejection.failure
        if isinstance(rendered, Fault):
            bar = failure(name, rendered.reason, rendered.message)

        revision = self._revision_of(child)
        stale = self._is_stale(name, child, revision)
        editable = child.heard and not child.held and (child.online or not self.restoring)
        upkeep = self._upkeep(name, child, None if rejection or stale else revision, editable)
        if rejection and upkeep == rejection.write:
            upkeep = None
        suspended = seat.suspends(child)
        failed = None if suspended else self.memory.failure_of(name, child)
        upstream = upstream_of(self.world, self.parent.key, child.key) if release else Upstream()
        uses = rendered.uses if isinstance(rendered, Rendered) and not upstream.blocker else ()
        has = revision.id if revision and not child.held else _NO_REVISION
        health, away = _health(child, failed, upkeep), suspended or not child.online
        soaking = "soakingSince" in self.parent.status
        unchanged = self.memory.is_unchanged(name, child, soaking=soaking)
        midway = self.memory.has_started(name, child) and health is Health.BUSY and not unchanged
        rolled_to = child.revision == self.parent.status.get("revision")
        self.memory.note_work(
            name, child, rolled_to and health is Health.BUSY and not away, self.now
        )
        member = Member(
            name,
            seat.wave,
            has if release else None,
            health,
            away=away,
            suspended=suspended,
            stale=stale,
            heard=child.heard,
            steady=unchanged and not (failed or suspended or child.lost),
            silent=midway and not (child.online or suspended),
            barred=bool(bar or (release and not child.readable)),
            waiting=bool(upstream.behind) or child.deleting,
            can_fall_back=not (release or rejection) and bool(self._draft(name, self.good)),
            unresolved=self._unresolved.intersection(uses),
        )
        return Entry(seat, child, member, upstream, bar or failed, upkeep, basis)

    def departed(self, cluster: str, child: Child) -> Member:
        """A cluster that is no longer selected, and whose child runs on."""
        revision = self._revision_of(child)
        return Member(
            cluster,
            wave=0,
            revision=revision.id if revision else None,
            health=child.health,
            away=not child.online,
            suspended=child.release is not None and getattr(child.release.parsed, "suspend", False),
            heard=child.heard,
        )

    def move(self, entry: Entry, revision: str) -> Write | None:
        child = entry.child
        basis = self.target if self.target and self.target.id == revision else self.good
        draft = self._draft(entry.seat.name, basis)
        assert draft, "the planner moves only those that can be written"
        # A hold ends on a request, as the spec may be the one that the child has already.
        request = {names.REQUESTED_AT: timestamp()} if child.held else {}
        return write_for(self.parent, child.key, child.release, draft, also=request)

    def _revision_of(self, child: Child) -> Revision | None:
        """The child's revision, or the newest if that would change nothing for it."""
        pinned = self.target.contents.dependencies if self.target else {}
        if any(pinned.get(name, own) != own for name, own in child.dependencies.items()):
            return store.load(self.world, child.key.namespace, child.revision)
        if child.revision not in self._bases:
            own = store.load(self.world, child.key.namespace, child.revision)
            if (target := self.target) and (
                target.id == child.revision or (own and target.contents.continues(own.contents))
            ):
                own = target
            self._bases[child.revision] = own
        return self._bases[child.revision]

    def _is_stale(self, cluster: str, child: Child, revision: Revision | None) -> bool:
        if not (child.release and child.readable and revision):
            return False
        rendered = rendered_for(self.world, self.parent, revision.contents.blueprint, cluster)
        if isinstance(rendered, Fault):
            return False

        def compare() -> bool:
            release = self.world.release(child.key)
            return release is not None and is_stale(release, rendered)

        return self.world.tracker.cached(("stale", child.key, rendered.digest), compare)

    def _upkeep(
        self, cluster: str, child: Child, revision: Revision | None, editable: bool
    ) -> Write | None:
        if child.deleting or not child.readable:
            return None
        revision = revision if editable else None
        node = ("upkeep", self.parent.key, cluster, revision and revision.id, editable)
        write = self.world.tracker.cached(node, partial(self._compare, cluster, revision, editable))
        assert child.release
        generation = child.release.meta.generation
        if write and self.memory.altered.get(child.key) == (write.spec, generation):
            write = self._compare(cluster, None, editable)
            return write and replace(write, changes_spec=False)
        return write

    def _compare(self, cluster: str, revision: Revision | None, requests: bool) -> Write | None:
        self.world.release_set(self.parent.key)  # Its controls are read.
        key = child_key(self.parent.key, cluster)
        draft = self._draft(cluster, revision)
        return write_for(self.parent, key, self.world.release(key), draft, requests=requests)

    def _draft(self, cluster: str, revision: Revision | None) -> Draft | None:
        if revision is None:
            return None
        rendered = rendered_for(self.world, self.parent, revision.contents.blueprint, cluster)
        if isinstance(rendered, Fault):
            return None
        return draft_of(rendered, revision, self.parent.key.namespace)


def _health(child: Child, failed: Failure | None, upkeep: Write | None) -> Health:
    if child.release is None:
        return Health.ABSENT
    if failed:
        return Health.FAILED
    changing = upkeep is not None and upkeep.changes_spec
    return Health.READY if child.health is Health.READY and not changing else Health.BUSY
