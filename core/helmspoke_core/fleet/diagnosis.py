"""What blocks an object, when it is retried, and what to do about it.

`suspects` and `suspects_children` say which other objects to read, and `blocker` then picks one of
them. `reader.blocker_chain` repeats those steps until it reaches the root cause.
"""

from collections.abc import Sequence
from enum import Enum, auto

from helmspoke_core.api.kinds import (
    CUSTOM_KINDS,
    HELM_RELEASE,
    HELM_RELEASE_SET,
    TARGET_CLUSTER,
    Ref,
)
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.gates import OF_A_HOLD, gate_of, hold_of
from helmspoke_core.fleet.health import asks_more_than_ready, needs_health_of
from helmspoke_core.fleet.objects import HubObject, command_argument
from helmspoke_core.reasons import reason_info

_CAUSED_BY_ACTIVE_CHILDREN = (
    Reason.PROGRESSING,
    Reason.ROLLOUT_FAILED,
    Reason.DEPENDENCY_NOT_READY,
    Reason.ROLLING_BACK,
    Reason.ROLLBACK_STOPPED,
    Reason.APPROVAL_REQUIRED,
)
_CAUSED_BY_INACTIVE_CHILDREN = (Reason.WAVE_BLOCKED, Reason.CLUSTER_OFFLINE)
"""Only with these reasons does a set wait for a child that is offline or suspended."""


def suspects(subject: HubObject) -> list[Ref]:
    """The objects that may block `subject`, most likely first. A set's children are not listed.

    For a release that is Ready, the suspect is its set. A dependent waits for such a release only
    if its set has a change that has not reached it yet.
    """
    reason, awaited = subject.ready.reason, [subject.waiting_for] if subject.waiting_for else []
    if subject.ready.holds:
        return [subject.parent] if subject.parent else []
    if reason == Reason.DEPENDENTS_REMAIN:
        return awaited
    if reason == Reason.DEPENDENCY_NOT_READY:
        return list(dict.fromkeys([*awaited, *subject.dependencies]))
    if reason == Reason.CLUSTER_OFFLINE and subject.kind == HELM_RELEASE:
        return [subject.cluster_ref]
    return []


def prime_suspect(subject: HubObject) -> Ref | None:
    """The suspect that `blocker` picks if it is not Ready, unless that is an unread cluster."""
    reason = subject.ready.reason
    if reason == Reason.DEPENDENCY_NOT_READY:
        return subject.waiting_for
    is_offline = reason == Reason.CLUSTER_OFFLINE and subject.kind == HELM_RELEASE
    return subject.cluster_ref if is_offline else None


def suspects_children(subject: HubObject) -> bool:
    """Whether `subject` is a set whose state may be caused by one of its children."""
    if subject.kind != HELM_RELEASE_SET or subject.unread:
        return False
    if subject.ready.holds or subject.meta.deleting:
        return True
    # A failure that has no set revision is the set's own: it could not write that child.
    of_children = (f["reason"] for f in subject.status.get("failures", ()) if f.get("revision"))
    causes = (*_CAUSED_BY_ACTIVE_CHILDREN, *_CAUSED_BY_INACTIVE_CHILDREN, *of_children)
    return subject.ready.reason in causes


def blocker(
    subject: HubObject, suspected: Sequence[HubObject], children: Sequence[HubObject] = ()
) -> HubObject | None:
    """The suspect or child that blocks `subject`, or None if the cause is in `subject` itself."""
    if subject.ready.reason == Reason.DEPENDENTS_REMAIN:
        suspected = [dependent for dependent in suspected if dependent.meta.deleting]
    # If the cluster can't be read, the release's own message says more than a placeholder would.
    informative = [each for each in suspected if not (each.unread and each.kind == TARGET_CLUSTER)]
    awaited = subject.waiting_for
    blocking = [each for each in informative if each.ref == awaited or not each.counts_as_ready]
    if failed := [failure["cluster"] for failure in subject.blocking_failures]:
        children = [child for child in children if child.cluster in failed]
    worst_first = sorted(
        (child for child in children if not child.cause.holds and _waits_for(subject, child)),
        key=lambda child: (
            child.cause.reason != subject.ready.reason,
            not _is_updated(subject, child),
            not child.troubled,
        ),
    )
    if failed:
        by_cluster = {child.cluster: child for child in worst_first}
        worst_first = [by_cluster[cluster] for cluster in failed if cluster in by_cluster]
    unready = (
        each
        for each in (*blocking, *worst_first)
        if not each.ready.holds or blocks_by_health(subject, each)
    )
    # These can block although they are Ready: a set that still lacks an offline cluster, and a
    # child that is on an earlier set revision.
    in_sets = (
        e
        for e in suspected
        if e.ref == awaited and (_may_be_behind(subject, e) or suspects_children(e))
    )
    return next(unready, None) or next(in_sets, None)


def _may_be_behind(dependent: HubObject, dependency: HubObject) -> bool:
    return dependency.parent is not None and not asks_more_than_ready(dependent, dependency)


def blocks_by_health(subject: HubObject, other: HubObject) -> bool:
    """Whether `other` is Ready, and blocks `subject` because it is degraded."""
    if not (other.ready.holds and other.degraded):
        return False
    if other.parent == subject.ref:
        return any(failure["cluster"] == other.cluster for failure in subject.blocking_failures)
    is_awaited = subject.ready.reason == Reason.DEPENDENCY_NOT_READY
    return is_awaited and other.ref == subject.waiting_for and needs_health_of(subject, other.ref)


def _waits_for(release_set: HubObject, child: HubObject) -> bool:
    """Whether the set waits for this child. For a Ready set: whether its dependents do."""
    reason, status = release_set.ready.reason, release_set.status
    if release_set.meta.deleting or reason == Reason.APPROVAL_REQUIRED:
        return child.ready.reason == reason
    if child.cluster in status.get("orphans", ()):
        return False
    if release_set.ready.holds:
        return not (child.counts_as_ready and _is_updated(release_set, child))
    if reason in OF_A_HOLD:  # A child that still has the revision which was left is no obstacle.
        is_obstacle = child.troubled if reason == Reason.ROLLBACK_STOPPED else True
        return is_obstacle and _is_updated(release_set, child) and not _is_inactive(child)
    if reason != Reason.WAVE_BLOCKED:
        return _is_inactive(child) == (reason in _CAUSED_BY_INACTIVE_CHILDREN)
    if status.get("silent"):
        return child.cluster in status["silent"]
    # A child doesn't say which wave it is in. An inactive child is certainly in the blocked wave
    # only if no other wave has an inactive one.
    others = (wave for wave in status.get("waves", ()) if wave["name"] != status.get("wave"))
    return _is_inactive(child) and not any(w.get("offline") or w.get("suspended") for w in others)


def _is_updated(release_set: HubObject, child: HubObject) -> bool:
    return child.spec.get("setRevision") == release_set.status.get("revision")


def _is_inactive(child: HubObject) -> bool:
    return child.ready.reason in (Reason.CLUSTER_OFFLINE, Reason.SUSPENDED)


class Retry(Enum):
    """When an object is next tried again."""

    NOT_NEEDED = auto()
    """It has not failed: it is Ready, waiting, suspended, paused or held. Or a retry runs."""
    NEVER = auto()
    """It is stalled."""
    SCHEDULED = auto()
    """At the time in `status.nextRetry`."""
    WITHIN_A_MINUTE = auto()
    ON_CHANGE = auto()
    """As soon as the cause changes."""


def next_retry(cause: HubObject) -> Retry:
    if cause.stalled:
        return Retry.NEVER
    if not cause.failing or cause.ready.reason in (Reason.SUSPENDED, Reason.PAUSED):
        return Retry.NOT_NEEDED
    if cause.status.get("nextRetry"):
        return Retry.SCHEDULED
    if cause.ready.reason in OF_A_HOLD:
        return Retry.NOT_NEEDED
    if reason_info(cause.ready.reason).retried_within_a_minute:
        return Retry.WITHIN_A_MINUTE
    return Retry.ON_CHANGE


def remedy(cause: HubObject) -> str | None:
    """What to do about the object at the end of a chain of blockers. None if all is well."""
    if cause.cause.holds:
        return None
    if advice := _remedy_from_status(cause):
        return advice
    to_edit = cause.parent or cause.ref  # A set would undo an edit to its child.
    kind, key = CUSTOM_KINDS[to_edit.kind], to_edit.key
    scope = f"-n {key.namespace} " if key.namespace else ""
    reason, adopt = (cause.stalled or cause.cause).reason, '{"spec":{"adopt":true}}'
    if cause.kind == HELM_RELEASE_SET and reason == Reason.SUSPENDED:
        reason = Reason.TEMPLATE_ERROR  # The template has `suspend`, which `resume` can't undo.
    return reason_info(reason).advice.format(
        adopt=f'{{"spec":{{"template":{adopt}}}}}' if kind == HELM_RELEASE_SET else adopt,
        it=command_argument(cause.ref),
        name=key.name,
        cluster=cause.cluster,
        resource=f"{scope}{kind.plural}.{kind.group} {key.name}",
        suspended=command_argument(cause.ref if cause.suspended else cause.cluster_ref),
    )


def _remedy_from_status(cause: HubObject) -> str | None:
    """The remedy, where the reason alone doesn't determine it."""
    if cause.namesake:
        return f"Set kind: {cause.namesake.kind} in the entry that names {cause.meta.key.name}"
    if (gate := gate_of(cause)) and gate.approve:
        return f"See the plan, and approve it: {gate.approve}"
    if cause.ready.reason == Reason.APPROVAL_REQUIRED and cause.parent and not cause.orphaned:
        it = command_argument(cause.parent)
        return f"See the objects on every cluster that waits, and approve: helmspoke approve {it}"
    if cause.ready.reason == Reason.ROLLED_BACK and (hold := hold_of(cause)) and hold.automatic:
        return (
            "Fix the spec or the source: any change ends the hold. To try the failed revision "
            f"again: helmspoke reconcile {command_argument(cause.ref)}"
        )
    return None
