"""What is wrong with one object, or waits for a person there. It only reads the view.

Progress is no problem, and neither is a wait for a window, a soak or another object. A suspended
object has none, except for its rollback.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from helmspoke_core.api.deletions import name_objects
from helmspoke_core.api.kinds import (
    HELM_RELEASE,
    HELM_RELEASE_SET,
    TARGET_CLUSTER,
    Ref,
)
from helmspoke_core.api.status import DRIFTED, INPUTS_STALE, Condition
from helmspoke_core.faults import Reason
from helmspoke_core.fleet import diagnosis
from helmspoke_core.fleet.causes import (
    ABOUT_SHARED_THINGS,
    Cause,
    cause_of,
    failed_source,
    missing_chart,
)
from helmspoke_core.fleet.gates import deletion_of, gate_of, hold_of
from helmspoke_core.fleet.objects import HubObject, command_argument
from helmspoke_core.reasons import Category, reason_info
from helmspoke_core.wire import HEARTBEATS
from helmspoke_hub import access
from helmspoke_hub.alerts.model import Problem, Topic, problem_in
from helmspoke_hub.alerts.objects import (
    hub_object,
    is_suspended,
    unix_time,
)
from helmspoke_hub.state.tracker import Derived
from helmspoke_hub.state.view import HubView

_SOURCE_SECONDS = 5
"""An agent repeats a failed poll after a second or two, and that may succeed."""
_BLOCKED_WAVE_SECONDS = 30

_PROBLEMS = Derived[Ref, tuple[Problem, ...]]("an object's problems")
_DELIBERATE = (Reason.SUSPENDED, Reason.PAUSED, Reason.ROLLED_BACK)
_REMEDIATIONS: dict[str, str] = {
    Reason.ROLLBACK_SUCCEEDED: "failed and was rolled back",
    Reason.ROLLBACK_FAILED: "failed and could not be rolled back",
    Reason.UNINSTALL_SUCCEEDED: "failed and was uninstalled",
}


def problems_of(view: HubView, ref: Ref) -> tuple[Problem, ...]:
    return view.cached(_PROBLEMS, ref, lambda: tuple(_problems(view, hub_object(view, ref))))


def _app_of(subject: HubObject) -> str:
    """A set, or a name that the releases of one application have on all clusters."""
    if subject.parent or subject.kind != HELM_RELEASE:
        return str(subject.parent or subject.ref)
    namespace, name = subject.meta.key
    name = subject.spec.get("releaseName", name)
    without_cluster = re.sub(rf"\b{re.escape(subject.cluster)}\b", "*", name)
    return f"{namespace}/{without_cluster}"


def stale_source(subject: HubObject) -> Condition | None:
    """`InputsStale`, if it is about a source. For a producer, it repeats the producer's reason."""
    stale = subject.condition(INPUTS_STALE)
    is_of_source = stale and stale.holds and not stale.message.startswith(f"{HELM_RELEASE.name} ")
    return stale if is_of_source else None


def drift_in(subject: HubObject) -> Condition | None:
    drift = subject.condition(DRIFTED)
    return drift if drift and reason_info(drift.reason).category is Category.FAILING else None


def _problems(view: HubView, subject: HubObject) -> Iterator[Problem]:
    if subject.unread:
        return
    if rollback := _rollback(subject):
        yield rollback
    if is_suspended(view, subject):
        return
    if subject.kind == TARGET_CLUSTER:
        if subject.ready.reason == Reason.CLUSTER_OFFLINE:
            yield _offline(view, subject)
        return
    failure = _failure(view, subject)
    stale = _stale(view, subject) if not failure or failure.topic != Topic.SOURCE else None
    found = (failure or _degraded(subject), stale, _awaits_person(subject), _drift(subject))
    yield from filter(None, found)


def _offline(view: HubView, cluster: HubObject) -> Problem:
    """Agents that are cut off together fall silent up to one heartbeat apart."""
    problem = problem_in(cluster, Topic.OFFLINE, "is offline", cluster.ready, Cause("offline"))
    silence = view.settings.offline_after.total_seconds()
    return replace(
        problem,
        cluster=cluster.meta.key.name,
        since=problem.since - silence,
        patience=problem.patience + silence / HEARTBEATS,
    )


def _failure(view: HubView, subject: HubObject) -> Problem | None:
    condition, app = subject.cause, _app_of(subject)
    if subject.ready.holds or not subject.troubled or condition.reason in _DELIBERATE:
        return None
    if diagnosis.suspects_children(subject):
        vague = Cause(app, app, vague=True)
        problem = problem_in(subject, Topic.FAILURE, "has stopped", condition, vague)
        return replace(problem, fallback=True)
    if of_source := _of_source(view, subject, condition):
        return of_source
    attempts, local = subject.attempts, _local_texts(view, subject)
    if condition.reason in ABOUT_SHARED_THINGS:
        scope = f"{subject.meta.key.namespace} {condition.reason}"
        numbers = condition.reason != Reason.RECONCILE_ERROR
        cause = cause_of(scope, app, condition.message, local, numbers=numbers)
    else:
        cause = cause_of(app, app, (attempts or condition).message, local)
    happened = _REMEDIATIONS.get(condition.reason, "failed")
    problem = problem_in(subject, Topic.FAILURE, happened, condition, cause)
    if attempts is None:
        return problem
    return replace(
        problem,
        reason=attempts.reason,
        since=unix_time(attempts.since),
        streak=f"{attempts.since} {subject.meta.generation}",
        busy=subject.ready.reason == Reason.PROGRESSING,
        remediation=condition.reason if condition.reason in _REMEDIATIONS else "",
    )


def _local_texts(view: HubView, release: HubObject) -> list[str]:
    """What a message may have from the release's cluster, and so differs on another one."""
    cluster = view.cluster(release.cluster) if release.cluster else None
    if cluster is None:
        return []
    variables = getattr(cluster.parsed, "vars", {})
    return [release.cluster, *cluster.meta.labels.values(), *variables.values()]


def _of_source(view: HubView, subject: HubObject, condition: Condition) -> Problem | None:
    """The problem of the source that the condition names. Its text varies, and doesn't count."""
    if (source := failed_source(condition)) is None:
        return None
    namespace, stored = subject.meta.key.namespace, view.get(*source)
    if not (access.may_read(stored.meta, namespace) if stored else source.key[0] == namespace):
        return None
    cause, happened = Cause(str(source)), "can't be read" if stored else "does not exist"
    if condition.reason == Reason.ARTIFACT_FAILED:
        local, happened = _local_texts(view, subject), "has content that can't be used"
        cause = cause_of(f"{source} content", _app_of(subject), condition.message, local)
    elif chart := missing_chart(condition):
        cause, happened = Cause(f"{source} {chart}"), "lacks a chart"
    return replace(
        problem_in(subject, Topic.SOURCE, happened, condition, cause),
        subject=source,
        patience=_SOURCE_SECONDS if condition.reason == Reason.SOURCE_NOT_READY else 2,
    )


def _stale(view: HubView, subject: HubObject) -> Problem | None:
    problem = _of_source(view, subject, stale) if (stale := stale_source(subject)) else None
    if problem is None:
        return None
    argument = command_argument(subject.parent or subject.ref)
    remedy = f"Fix what the message names. To poll at once: helmspoke reconcile {argument}"
    return replace(problem, blocks=False, remedy=remedy)


def _degraded(subject: HubObject) -> Problem | None:
    """While an action runs, its own result will tell. A set's children tell for the set."""
    health, app = subject.health, _app_of(subject)
    is_at_work = subject.ready.reason == Reason.PROGRESSING or subject.meta.deleting
    if subject.kind != HELM_RELEASE or is_at_work or not (health and subject.degraded):
        return None
    problem = problem_in(
        subject, Topic.DEGRADED, "is degraded", health, Cause(f"{app} health", app)
    )
    advice = reason_info(Reason.DEGRADED).advice.format(it=command_argument(subject.ref))
    return replace(problem, blocks=False, remedy=advice)


def _drift(subject: HubObject) -> Problem | None:
    if (drift := drift_in(subject)) is None:
        return None
    cause = Cause(f"{_app_of(subject)} {drift.reason}")
    return replace(
        problem_in(subject, Topic.DRIFT, "has drifted", drift, cause),
        severity="info" if drift.reason == Reason.DRIFT_DETECTED else "error",
        remedy=reason_info(drift.reason).remedy,
        blocks=False,
    )


def _awaits_person(subject: HubObject) -> Problem | None:
    ready, app, waits = subject.ready, _app_of(subject), "waits for an approval"
    if (gate := gate_of(subject)) and gate.approve:
        streak = f"{gate.revision} {gate.wave}"
        problem = problem_in(subject, Topic.APPROVAL, waits, ready, Cause(f"{app} {streak}"))
        return replace(
            problem,
            message=f"Wave {gate.wave} waits for an approval of revision {gate.revision}",
            remedy="See the plan, and approve it",
            command=gate.approve,
            severity="info",
            streak=streak,
            patience=1,
        )
    if ready.reason == Reason.APPROVAL_REQUIRED and (deletion := deletion_of(subject)):
        # One command approves all the children of a set, but only one release that has no set.
        request = f"{deletion.request} {deletion.approved}"
        change = subject.spec.get("setRevision") if subject.parent else request
        cause = Cause(f"{subject.parent or subject.ref} deletion {change}")
        return replace(
            problem_in(subject, Topic.APPROVAL, waits, ready, cause),
            message=f"The {deletion.action} would delete what is protected: "
            + name_objects(deletion.objects, deletion.unlisted),
            remedy="See the objects, and approve their deletion. Or undo the change",
            command=f"helmspoke approve {command_argument(subject.parent or subject.ref)}",
            severity="info",
            streak=request,
        )
    if subject.kind == HELM_RELEASE_SET and ready.reason == Reason.WAVE_BLOCKED:
        problem = problem_in(subject, Topic.FAILURE, "is blocked", ready, Cause(f"{app} wave"))
        return replace(problem, severity="info", patience=_BLOCKED_WAVE_SECONDS, fallback=True)
    return None


def _rollback(subject: HubObject) -> Problem | None:
    hold, ready = hold_of(subject), subject.ready
    if hold is None or hold.to is None or ready.reason == Reason.ROLLBACK_STOPPED:
        return None
    argument = command_argument(subject.ref)
    if hold.automatic:
        message = f"Revision {hold.left} failed on {hold.cause}" if hold.cause else "It failed"
        remedy = "Fix the spec or the source. Or reconcile, to try the failed revision again"
        command = f"helmspoke reconcile {argument}"
    else:
        message = f"{hold.by or 'Someone'} asked for it. It holds, whatever the spec says"
        remedy, command = "Fix the spec or the source, and then resume", hold.resume
    verb = "was" if ready.reason == Reason.ROLLED_BACK else "is being"
    streak = f"{hold.at} {hold.to}"
    return Problem(
        Topic.AUTOMATIC_ROLLBACK if hold.automatic else Topic.ROLLBACK,
        subject.ref,
        subject.ref,
        f"{verb} rolled back to revision {hold.to}",
        Reason.ROLLED_BACK.value,
        message,
        unix_time(hold.at),
        Cause(f"{subject.ref} rollback {streak}", _app_of(subject)),
        streak=streak,
        severity="error" if hold.automatic else "info",
        cluster=subject.cluster,
        remedy=remedy,
        command=command,
        patience=0,
    )
