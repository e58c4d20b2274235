"""One pass over a live set, from one instant of the caches and with no I/O."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, islice, takewhile

from helmspoke_core.api import names
from helmspoke_core.api.base import Json, seconds
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, Ref
from helmspoke_core.api.release_set import SetStatus
from helmspoke_core.digests import digest
from helmspoke_hub.gate.poll_barrier import Looks
from helmspoke_hub.set_revisions import store
from helmspoke_hub.set_revisions.model import Revision
from helmspoke_hub.sets import status as summary
from helmspoke_hub.sets.members import Entry, Roll
from helmspoke_hub.sets.next_revision import defer as pace
from helmspoke_hub.sets.next_revision.decide import Newest, newest
from helmspoke_hub.sets.progress import Memory
from helmspoke_hub.sets.rollout import waves as planner
from helmspoke_hub.sets.rollout.child_state import Child, child_of
from helmspoke_hub.sets.rollout.waves import Health, Phase, Plan, Policy, Progress
from helmspoke_hub.sets.template.child_spec import Write, write_for
from helmspoke_hub.sets.template.selection import Seat, seats_of
from helmspoke_hub.state.cache import Release, ReleaseSet, World
from helmspoke_hub.state.set_facts import Posting

# Then the set looks again, so that a pause or a failure stops even a large wave.
_STEPS_PER_PASS = 200
# No event tells that a cluster has begun to hang.
_RECHECK_DEFERRED_SECONDS = 15


@dataclass(frozen=True, slots=True)
class Step:
    cluster: str
    child: Release | None
    write: Write
    basis: object = None


@dataclass(frozen=True, slots=True)
class Survey:
    unsaved: Revision | None
    """The newest revision, if it has no Secret yet. Then nothing else is to be done."""
    steps: list[Step]
    status: Json
    posting: Posting
    in_use: frozenset[str]
    wake_at: float | None


def survey(world: World, looks: Looks, parent: ReleaseSet, memory: Memory, now: float) -> Survey:
    world.release_set(parent.key)
    namespace, old = parent.key.namespace, SetStatus.model_validate(parent.status)
    seats = seats_of(world, parent.key)
    children = {seat.name: child_of(world, parent.key, seat.name) for seat in seats}
    orphans = {c: key for c, key in world.children(parent.key).items() if c not in children}
    memory.keep_only(children.keys() | orphans.keys())

    theirs = [child.revision for child in children.values()]
    ids = dict.fromkeys([old.revision, old.last_good_revision, *theirs])
    known = {name: found for name in ids if (found := store.load(world, namespace, name))}
    current, good = known.get(old.revision), known.get(old.last_good_revision)
    defer = pace.may_finish(parent.meta, old, children.values(), memory.longest_at_work(now))
    earlier = list(known.values())
    wanted = newest(world, looks, parent, children, seats, current, earlier, defer_pins=defer)
    target = wanted.revision
    if good is None and (proven := known.get(proven_revision(seats, children))):
        # The newest has to pass its waves, as ever.
        good = None if target and target.contents.continues(proven.contents) else proven

    held_at = old.held_at or (_state(parent) if any(c.held for c in children.values()) else None)
    roll = Roll(world, parent, memory, target, good, held_at is not None, now)
    entries = [roll.entry(seat, children[seat.name]) for seat in seats]
    hold = _Hold(held_at, held_at == _state(parent), any(c.held for c in children.values()))
    progress = _progress(parent, old, current, target, good)
    plan = planner.plan(
        _policy(parent),
        [hold.restrain(entry) for entry in entries],
        progress.toward(progress.revision) if hold.stops_rollout else progress,
        now,
        halted=parent.spec.paused or wanted.pending is not None or hold.stops_rollout,
        departed=[roll.departed(name, child_of(world, parent.key, name)) for name in orphans],
    )
    entries = [entry.with_standing_failure(plan.progress) for entry in entries]

    left = {cluster: release for cluster, key in orphans.items() if (release := world.release(key))}
    facts = summary.Facts(parent, wanted, entries, plan, sorted(left), hold.stops_rollout)
    in_use = [plan.progress.revision, plan.progress.good, *theirs]
    in_use += [getattr(release.parsed, "set_revision", None) for release in left.values()]
    steps = chain(_steps(roll, entries, plan), _controls_for_orphans(parent, left, memory, now))
    wake_at = plan.wake_at
    if wanted.deferred:
        world.status(parent)  # The verdict that this pass writes may end the wait.
        wake_at = min(wake_at or math.inf, now + _RECHECK_DEFERRED_SECONDS)
    return Survey(
        None if target is None or store.load(world, namespace, target.id) else target,
        list(islice(steps, _STEPS_PER_PASS)),
        summary.compose(facts, hold.after(plan, entries)),
        _posting(parent, wanted, entries, plan, children),
        frozenset(filter(None, in_use)),
        wake_at,
    )


def proven_revision(seats: Sequence[Seat], children: Mapping[str, Child]) -> str | None:
    """Stands in for a last good revision that was lost with status: what the last wave runs."""
    last = [children[seat.name] for seat in reversed(seats) if seat.wave == seats[-1].wave]
    for revision, count in Counter(child.revision for child in last).most_common():
        healths = {child.health for child in children.values() if child.revision == revision}
        if 2 * count >= len(last) and Health.READY in healths and Health.FAILED not in healths:
            return revision
    return None


@dataclass(frozen=True, slots=True)
class _Hold:
    """An edit to a child ends its agent's hold. So after a restore, the set waits to be told."""

    since: str | None
    """The state of the set when a held child was first seen."""
    untouched: bool
    in_sight: bool

    @property
    def stops_rollout(self) -> bool:
        return self.untouched and self.in_sight

    def restrain(self, entry: Entry) -> planner.Member:
        unseen = self.untouched and entry.member.away and entry.child.release
        return replace(entry.member, waiting=True) if unseen else entry.member

    def after(self, plan: Plan, entries: Sequence[Entry]) -> str | None:
        unseen = self.untouched and any(e.member.away or not e.member.heard for e in entries)
        over = plan.phase is Phase.DONE and not (self.in_sight or unseen)
        return None if over else self.since


def _state(parent: ReleaseSet) -> str:
    meta = parent.meta
    return digest([meta.uid, meta.generation, meta.annotations.get(names.REQUESTED_AT)])[:12]


def _policy(parent: ReleaseSet) -> Policy:
    rollout = parent.spec.rollout
    soaks = (*(seconds(wave.soak) for wave in rollout.waves), 0)
    return Policy(soaks, rollout.max_unavailable, rollout.max_failures)


def _progress(
    parent: ReleaseSet,
    old: SetStatus,
    current: Revision | None,
    target: Revision | None,
    good: Revision | None,
) -> Progress:
    """As status has it, unless a newer revision starts over."""
    fresh = Progress(target.id if target else None, good.id if good else None)
    if target is None or not (
        target.id == old.revision or (current and target.contents.continues(current.contents))
    ):
        return fresh
    waves = summary.wave_names(parent.spec)
    done = {wave.name for wave in old.waves if wave.state == "Done"}
    passed = len(list(takewhile(done.__contains__, waves)))
    since = old.soaking_since if old.wave in waves[passed : passed + 1] else None
    soaking_since = datetime.fromisoformat(since).timestamp() if since else None
    failed, excused = frozenset(old.failed_on_revision or ()), frozenset(old.failing_before or ())
    return replace(
        fresh, passed=passed, soaking_since=soaking_since, failed=failed, excused=excused
    )


def _steps(roll: Roll, entries: Sequence[Entry], plan: Plan) -> Iterable[Step]:
    for entry in entries:
        revision = plan.moves.get(entry.seat.name)
        if write := roll.move(entry, revision) if revision else entry.upkeep:
            yield Step(entry.seat.name, entry.child.release, write, entry.basis)


def _controls_for_orphans(
    parent: ReleaseSet, orphans: Mapping[str, Release], memory: Memory, now: float
) -> Iterable[Step]:
    for cluster, release in orphans.items():
        if isinstance(release.parsed, str) or release.meta.deleting:
            continue
        write = write_for(parent, release.key, release, None, requests=False)
        rejection = memory.rejection_of(cluster, None, now)
        if write and not (rejection and rejection.write == write):
            yield Step(cluster, release, write)


def _posting(
    parent: ReleaseSet,
    wanted: Newest,
    entries: Sequence[Entry],
    plan: Plan,
    children: Mapping[str, Child],
) -> Posting:
    behind = frozenset(
        entry.child.key
        for entry in entries
        if not entry.member.has(plan.progress.revision)
        or (entry.upkeep and entry.upkeep.changes_spec)
    )
    needs = frozenset(wanted.ancestors).union(
        (Ref(HELM_RELEASE.name, entry.child.key) for entry in entries),
        *(entry.upstream.ancestors for entry in entries),
    )
    sets = sorted(ref for ref in needs if ref.kind == HELM_RELEASE_SET.name)
    all_ready = all(
        e.child.counts_as_ready and not (e.member.barred or e.upstream.blocker) for e in entries
    )
    scouts, pending = set(wanted.scouts), wanted.pending is not None or wanted.deferred
    return Posting(
        generation=parent.meta.generation,
        ready=bool(entries and all_ready and not (behind or pending)) and plan.phase is Phase.DONE,
        pending=pending,
        edges=tuple(dict.fromkeys((*wanted.dependencies, *sets))),
        scouts=wanted.scouts,
        looked=min((c.looked for c in children.values() if c.key in scouts), default=math.inf),
        needs=needs,
        behind=behind,
    )
