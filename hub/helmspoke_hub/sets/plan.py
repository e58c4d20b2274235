"""Plans one reconciliation of a set that is not being deleted. It only reads the view."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from helmspoke_core.api.base import Json, seconds
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, Ref
from helmspoke_core.api.release_set import SetStatus
from helmspoke_hub.set_revisions import secret
from helmspoke_hub.set_revisions.model import SetRevision
from helmspoke_hub.sets import status
from helmspoke_hub.sets.members import AssessedMember, MemberAssessor
from helmspoke_hub.sets.memory import NO_MEMORY, RetryKey, SetMemory, longest_busy
from helmspoke_hub.sets.next_revision.decide import NewestRevision, newest_revision
from helmspoke_hub.sets.next_revision.defer import may_finish
from helmspoke_hub.sets.progress import proven_revision, soak_overdue, stored_progress
from helmspoke_hub.sets.restore_hold import SetRestoreHold
from helmspoke_hub.sets.rollout.child_state import child_state_of
from helmspoke_hub.sets.rollout.model import RolloutDecision, RolloutPhase, RolloutPolicy
from helmspoke_hub.sets.rollout.waves import plan_rollout
from helmspoke_hub.sets.template.child_spec import ChildWrite, write_for
from helmspoke_hub.sets.template.selection import members_of
from helmspoke_hub.state.objects import Release, ReleaseSet
from helmspoke_hub.state.poll_requests import PollRound
from helmspoke_hub.state.set_facts import SetFacts
from helmspoke_hub.state.view import HubView

# After this many writes the set plans again, so that a pause or a failure stops even a large wave.
_MOST_UPDATES = 200
# No event tells the hub that a cluster has been busy for too long.
_RECHECK_DEFERRED_SECONDS = 15


@dataclass(frozen=True, slots=True)
class ChildUpdate:
    """A write to make, and the child that it was computed from."""

    cluster: str
    child: Release | None
    """None if the write creates the child."""
    write: ChildWrite
    retry_key: RetryKey | None = None


@dataclass(frozen=True, slots=True)
class SetDecision:
    """Everything that the controller should remember, request and write for one set."""

    memory: SetMemory
    polls: PollRound | None
    """The poll requests to make. None leaves the set's earlier requests as they are."""
    facts: SetFacts
    unsaved: SetRevision | None
    """The newest set revision, if it has no Secret yet. Nothing else is written until it has."""
    updates: list[ChildUpdate]
    status: Json
    revisions_in_use: frozenset[str]
    wake_at: float | None
    """The Unix time at which to plan again, even if nothing changes."""


def plan_set(view: HubView, parent: ReleaseSet, memory: SetMemory, now: float) -> SetDecision:
    """Decide what to do for a set. `now` is the Unix time.

    Raises `Fault` if the spec can't be read, and `NotLoaded` if an input is not in the cache.
    """
    view.subscribe_to(parent)
    namespace, old = parent.key.namespace, SetStatus.model_validate(parent.status)
    members = members_of(view, parent)
    children = {member.name: child_state_of(view, parent.key, member.name) for member in members}
    orphans = {
        cluster: release
        for cluster, key in view.children(parent.key).items()
        if cluster not in children and (release := view.release(key))
    }
    memory = {name: each for name, each in memory.items() if name in children or name in orphans}

    # Choose the set revision to roll out, and the last good one.
    child_revisions = [child.revision for child in children.values()]
    ids = dict.fromkeys([old.revision, old.last_good_revision, *child_revisions])
    known = {name: found for name in ids if (found := secret.load(view, namespace, name))}
    current, last_good = known.get(old.revision), known.get(old.last_good_revision)
    busy = max(longest_busy(memory, now), soak_overdue(parent.spec, old, now))
    defer = partial(may_finish, parent.meta, old, children.values(), busy)
    newest = newest_revision(
        view,
        parent,
        children,
        members,
        current,
        list(known.values()),
        defer_pins=defer(),
        defer_fan_ins=defer(unproven=True),
    )
    target = newest.revision
    if last_good is None and (proven := known.get(proven_revision(members, children))):
        # If the inferred revision is the newest, that must still pass its waves to become good.
        last_good = None if target and target.contents.continues(proven.contents) else proven

    # Decide which members move.
    hold = SetRestoreHold.of(parent, old.held_at, children.values())
    assessor = MemberAssessor(view, parent, target, last_good, now, restoring=bool(hold.held_at))
    assessed = [
        assessor.assess(m, children[m.name], memory.get(m.name, NO_MEMORY)) for m in members
    ]
    progress = stored_progress(parent.spec, old, current, target, last_good)
    rollout = plan_rollout(
        _policy(parent),
        [hold.state_for_rollout(each) for each in assessed],
        progress.restarted_for(progress.revision) if hold.stops_rollout else progress,
        now,
        halted=parent.spec.paused or newest.pending is not None or hold.stops_rollout,
        orphans=[assessor.orphan_state(c, child_state_of(view, parent.key, c)) for c in orphans],
    )
    assessed = [each.with_failure_in(rollout.progress) for each in assessed]

    # Turn that into what to remember and write.
    memory = {each.member.name: each.memory for each in assessed} | {
        name: memory.get(name, NO_MEMORY).without_old_rejection(None, now) for name in orphans
    }
    updates = chain(
        _member_updates(assessor, assessed, rollout), _orphan_updates(parent, orphans, memory)
    )
    inputs = status.StatusInputs(
        parent, newest, assessed, rollout, sorted(orphans), hold.stops_rollout
    )
    in_use = [rollout.progress.revision, rollout.progress.last_good, *child_revisions]
    in_use += [getattr(release.parsed, "set_revision", None) for release in orphans.values()]
    wake_at = rollout.wake_at
    if newest.deferred:
        view.subscribe_to_status(parent)  # `may_finish` reads the status that is written next.
        wake_at = min(wake_at or math.inf, now + _RECHECK_DEFERRED_SECONDS)
    return SetDecision(
        memory=memory,
        polls=newest.polls,
        facts=_facts(parent, newest, assessed, rollout),
        unsaved=None if target is None or secret.load(view, namespace, target.id) else target,
        updates=list(islice(updates, _MOST_UPDATES)),
        status=status.compose(inputs, hold.next_held_at(rollout.phase, assessed), now),
        revisions_in_use=frozenset(filter(None, in_use)),
        wake_at=wake_at,
    )


def _policy(parent: ReleaseSet) -> RolloutPolicy:
    rollout = parent.spec.rollout
    soaks = (*(seconds(wave.soak) for wave in rollout.waves), 0)
    return RolloutPolicy(soaks, rollout.max_unavailable, rollout.max_failures)


def _member_updates(
    assessor: MemberAssessor, assessed: Sequence[AssessedMember], rollout: RolloutDecision
) -> Iterable[ChildUpdate]:
    for each in assessed:
        revision = rollout.moves.get(each.member.name)
        if write := assessor.move(each, revision) if revision else each.sync:
            retry_key = assessor.retry_key(each.member, each.child)
            yield ChildUpdate(each.member.name, each.child.release, write, retry_key)


def _orphan_updates(
    parent: ReleaseSet, orphans: Mapping[str, Release], memory: SetMemory
) -> Iterable[ChildUpdate]:
    """An orphan keeps its spec, but still gets the set's `suspend` and `deletionPolicy`."""
    for cluster, release in orphans.items():
        if isinstance(release.parsed, str) or release.meta.deleting:
            continue
        write = write_for(parent, release.key, release, None, requests=False)
        rejection = memory[cluster].rejection
        if write and not (rejection and rejection.write == write):
            yield ChildUpdate(cluster, release, write)


def _facts(
    parent: ReleaseSet,
    newest: NewestRevision,
    assessed: Sequence[AssessedMember],
    rollout: RolloutDecision,
) -> SetFacts:
    behind = frozenset(
        each.child.key
        for each in assessed
        if not each.state.has(rollout.progress.revision) or (each.sync and each.sync.changes_spec)
    )
    needs = frozenset(newest.ancestors).union(
        (Ref(HELM_RELEASE.name, each.child.key) for each in assessed),
        *(each.dependencies.ancestors for each in assessed),
    )
    sets = sorted(ref for ref in needs if ref.kind == HELM_RELEASE_SET.name)
    all_ready = bool(assessed) and all(
        each.child.counts_as_ready and not (each.state.unwritable or each.dependencies.blocker)
        for each in assessed
    )
    pollers, pending = set(newest.pollers), newest.pending is not None or newest.deferred
    answers = (each.child.polled for each in assessed if each.child.key in pollers)
    return SetFacts(
        generation=parent.meta.generation,
        ready=all_ready and not (behind or pending) and rollout.phase is RolloutPhase.DONE,
        pending=pending,
        dependencies=tuple(dict.fromkeys((*newest.dependencies, *sets))),
        pollers=newest.pollers,
        polled=min(answers, default=math.inf),
        needs=needs,
        behind=behind,
        health_gap=next(filter(None, (each.child.health_gap for each in assessed)), None),
    )
