"""Puts the state of a release into conditions and history. Pure.

Everything here comes from stored records, so an agent that restarts reports just the same.
"""

import json
from datetime import datetime
from typing import assert_never

from helmspoke_agent.lifecycle.context import Job
from helmspoke_agent.lifecycle.decide import Action, Rest, RetryAt, Step
from helmspoke_agent.lifecycle.observe import Sight
from helmspoke_agent.ownership.inventory import is_going
from helmspoke_agent.ownership.record import Owner, Result
from helmspoke_core.api import status as api
from helmspoke_core.api.base import Json, timestamp
from helmspoke_core.api.status import Condition, Observed, Snapshot, TestRun
from helmspoke_core.digests import canonical
from helmspoke_core.faults import Reason
from helmspoke_helm.storage.record import Record, parse_time

_HISTORY_SHOWN = 5
_OBJECTS_NAMED = 5
_TESTS_LISTED = 100


def conditions(job: Job, sight: Sight, rest: Rest | RetryAt) -> list[Condition]:
    attempts, test = sight.observed.attempts, sight.observed.test
    released = _released(sight, rest)
    found = [released] if released else []
    if job.spec.test.enable and test:
        found.append(_condition(api.TEST_SUCCESS, test))
    if attempts.remediation and rest is not Rest.IN_SYNC:
        found.append(_condition(api.REMEDIATED, attempts.remediation))
    match rest:
        case Rest.IN_SYNC:
            tested = job.spec.test.enable and test and not job.spec.test.ignore_failures
            verdict = found[-1] if tested else found[0]
            return [verdict.model_copy(update={"type": api.READY}), *found]
        case RetryAt():
            return [_failing(sight), *found]
        case Rest.RETRIES_EXCEEDED | Rest.NO_ROLLBACK_TARGET:
            return [_failing(sight), Condition.of(api.STALLED, True, *_stall(sight, rest)), *found]
        case (
            Rest.CONFLICT
            | Rest.ADOPTION_REQUIRED
            | Rest.LOCKED
            | Rest.HISTORY_LOST
            | Rest.SUSPENDED
        ):
            return [Condition.of(api.READY, False, *_obstacle(job, sight, rest)), *found]
        case _:
            assert_never(rest)


def conditions_during(sight: Sight, action: Action) -> list[Condition]:
    """While Helm runs, the last failure stays in view, and an earlier revision's test doesn't."""
    found = [released] if (released := _released(sight, action)) else []
    if action is Step.TEST:
        message = f"Revision {sight.history[0].revision} is being tested"
        found.append(Condition.of(api.TEST_SUCCESS, None, Reason.AWAITING_TESTS, message))
    return found


def observed(job: Job, sight: Sight, rest: Action) -> Observed:
    owner, attempts = sight.owner, sight.observed.attempts
    if owner is None or rest is Rest.CONFLICT:
        return Observed()
    return Observed(
        history=tuple(_snapshot(record, owner) for record in sight.history[:_HISTORY_SHOWN])
        or None,
        storage_driver=sight.place.driver,
        last_attempted_generation=job.generation,
        last_attempted_revision_digest=job.inputs.chart.digest,
        last_attempted_revision=job.inputs.chart.version,
        last_attempted_config_digest=_config_digest(owner, job.inputs.values.tree),
        last_attempted_release_action=attempts.action,
        failures=attempts.failures or None,
        install_failures=attempts.install_failures or None,
        upgrade_failures=attempts.upgrade_failures or None,
        next_retry=timestamp(rest.time) if isinstance(rest, RetryAt) else None,
        last_handled_force_at=owner.forced_at,
    )


def _released(sight: Sight, rest: Action) -> Condition | None:
    failure, latest = sight.observed.attempts.failure, sight.observed.latest
    if latest and latest.status == "deployed" and latest.matches and rest is not Rest.CONFLICT:
        record = sight.history[0]
        installed = _action(record) == "install"
        return Condition.of(
            api.RELEASED,
            True,
            Reason.INSTALL_SUCCEEDED if installed else Reason.UPGRADE_SUCCEEDED,
            f"Helm {'install' if installed else 'upgrade'} of {record.key} with chart "
            f"{record.chart.get('name')}@{record.chart.get('version')} succeeded "
            f"(revision {record.revision})",
        )
    if failure and failure.reason != Reason.TEST_FAILED:
        return _condition(api.RELEASED, failure)
    return None


def _failing(sight: Sight) -> Condition:
    failure, remediation = sight.observed.attempts.failure, sight.observed.attempts.remediation
    if failure is None:  # It was deployed after earlier failures, and then cut short.
        return Condition.of(api.READY, False, Reason.PROGRESSING_WITH_RETRY, "Waiting to retry")
    if remediation:
        message = f"{failure.message}. {remediation.message}"
        return Condition.of(api.READY, False, remediation.reason, message)
    return Condition.of(api.READY, False, failure.reason, failure.message)


def _stall(sight: Sight, rest: Rest) -> tuple[Reason, str]:
    remedy = "change the spec or its inputs, or annotate it with helmspoke.io/resetAt"
    if rest is Rest.NO_ROLLBACK_TARGET:
        return Reason.MISSING_ROLLBACK_TARGET, f"No earlier revision is good: {remedy}"
    attempts = sight.observed.attempts
    failed = f"Failed to {attempts.action} in {attempts.counted} attempt(s)"
    return Reason.RETRIES_EXCEEDED, f"{failed}: {remedy}"


def _obstacle(job: Job, sight: Sight, rest: Rest) -> tuple[Reason, str]:
    release, owner, latest = job.target.release, sight.owner, sight.observed.latest
    if rest is Rest.CONFLICT and owner:
        return Reason.RELEASE_CONFLICT, (
            f"Helm release {release} belongs to HelmRelease {owner.hub_key} of installation "
            f"{owner.installation}: use another releaseName, or delete that one with "
            "deletionPolicy: Orphan and set adopt: true here"
        )
    if rest is Rest.ADOPTION_REQUIRED and latest:
        effect = "differs from this spec, so adopting it would upgrade it"
        if latest.matches:
            effect = "has this chart and these values, so adopting it would not upgrade it"
        elif sight.rendered:
            effect = (
                "lists objects that neither this spec nor the cluster confirms, so adopting it "
                "would leave those out, and might upgrade it"
            )
        return Reason.ADOPTION_REQUIRED, (
            f"Helm release {release} exists (revision {latest.revision}, on {sight.place}) and "
            f"was not installed by Helmspoke. It {effect}. Set adopt: true to take it over"
        )
    if rest is Rest.LOCKED and latest:
        return Reason.PENDING_RELEASE, (
            f"Someone else's Helm command has left revision {latest.revision} {latest.status}. "
            "If it is no longer running, annotate the release with helmspoke.io/forceAt"
        )
    if rest is Rest.HISTORY_LOST:
        return _survivors(job, sight)
    return Reason.SUSPENDED, "The release or its cluster is suspended, with a change not applied"


def _survivors(job: Job, sight: Sight) -> tuple[Reason, str]:
    named = ", ".join(map(str, list(sight.survivors)[:_OBJECTS_NAMED]))
    if all(map(is_going, sight.survivors.values())):
        return Reason.PROGRESSING_WITH_RETRY, (
            f"Helm release {job.target.release} was uninstalled. Waiting for these to be gone, "
            f"which a finalizer may prevent: {named}"
        )
    return Reason.STATE_ERROR, (
        f"Helm has no history of {job.target.release} on {sight.place}, but its objects are live "
        f"({named}). Restore the history, or annotate with helmspoke.io/forceAt to install over "
        "them"
    )


def _condition(type_: str, result: Result) -> Condition:
    return Condition.of(type_, result.ok, result.reason, result.message)


def _action(record: Record) -> str:
    if record.description.startswith("Rollback"):
        return "rollback"
    first = record.time("first_deployed") == record.time("last_deployed")
    return "install" if first or record.revision == 1 else "upgrade"


def _snapshot(record: Record, owner: Owner) -> Snapshot:
    hooks = [hook for hook in record.hooks if "test" in hook.get("events", ())][:_TESTS_LISTED]
    runs = {hook.get("name", ""): hook.get("last_run", {}) for hook in hooks}
    tests = {
        name: TestRun(
            last_started=_time(parse_time(run.get("started_at"))),
            last_completed=_time(parse_time(run.get("completed_at"))),
            phase=run["phase"],
        )
        for name, run in runs.items()
        if run.get("phase")
    }
    return Snapshot(
        digest=owner.digest(f"{record.revision} {record.manifest}".encode()),
        name=record.key.name,
        namespace=record.key.namespace,
        version=record.revision,
        status=record.status,
        action=_action(record),
        chart_name=record.chart.get("name", ""),
        chart_version=record.chart.get("version", ""),
        app_version=record.chart.get("appVersion"),
        config_digest=_config_digest(owner, record.config),
        first_deployed=_time(record.time("first_deployed")),
        last_deployed=_time(record.time("last_deployed")),
        deleted=_time(record.time("deleted")),
        test_hooks=tests or None,
    )


def _config_digest(owner: Owner, values: Json) -> str:
    """Helm's record doesn't tell 1 from 1.0, so neither does this."""
    return owner.digest(canonical(json.loads(canonical(values), parse_int=float)))


def _time(when: datetime | None) -> str | None:
    return timestamp(when) if when else None
