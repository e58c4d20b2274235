"""The agent's wait for the objects that Helm has applied. It leaves the history that Helm's would.

The steps are ordered so that the agent may stop after any of them:

1. The wait is stored in the owner record. Helm then applies the revision and marks it deployed.
2. If the objects are current at once, the action has succeeded. Otherwise the deadline is stored.
3. The revision becomes pending again, and the one before it deployed. The agent waits.
4. A success is written to Helm's history first. If the agent stops, it waits again.
   A failure is written to the owner record first. If the agent stops, it breaks the lock.
"""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.health.expressions import check_for
from helmspoke_agent.lifecycle import who_waits
from helmspoke_agent.lifecycle.actions.record_result import (
    FAILED,
    clean_up_after_install,
    owner_after_helm,
    with_result,
)
from helmspoke_agent.lifecycle.context import (
    ActingContext,
    CancelLevel,
    HoldContext,
    InputsContext,
    Superseded,
    wait_options,
)
from helmspoke_agent.lifecycle.observe import Observation, observation_from
from helmspoke_agent.lifecycle.run_helm import (
    HelmError,
    fault_for,
    hides_details,
    record_what_was_not_ready,
)
from helmspoke_agent.ownership.pending_wait import PendingWait, Verb, replaced_by
from helmspoke_agent.ownership.record import OwnerRecord, read_owner, write_owner
from helmspoke_agent.ownership.revision_labels import awaited
from helmspoke_core.api.base import seconds
from helmspoke_core.digests import canonical
from helmspoke_core.faults import Fault
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.manifests import read_documents
from helmspoke_helm.storage.history import History
from helmspoke_helm.storage.record import Record

log = logging.getLogger(__name__)

_CUT_SHORT = "context canceled"
"""Helm's error when it is stopped during a wait."""
_ZERO_TIMEOUT_SECONDS = 30
"""How long Helm waits if its timeout is 0."""
_MAX_SECONDS = 2**32


@dataclass(frozen=True, slots=True)
class Waiting:
    """A revision that is pending until its objects are current. It refers to no Helm record."""

    owner: OwnerRecord
    wait: PendingWait
    seconds_left: float


def plan(
    context: ActingContext, observation: Observation, verb: Verb, what: str, *, helm_waits: bool
) -> PendingWait | None:
    """The wait to store before Helm makes the next revision, or None if the agent needs none."""
    spec, history, owner = context.spec, observation.history, observation.owner
    options = who_waits.options_of(spec, verb)
    if owner is None or options.disable_wait or (helm_waits and not spec.health_check_exprs):
        return None
    return PendingWait(
        verb=verb,
        revision=history[0].revision + 1 if history else 1,
        what=what,
        replaces=replaced_by(verb, history),
        seconds=min(seconds(options.timeout or spec.timeout), _MAX_SECONDS)
        or _ZERO_TIMEOUT_SECONDS,
        jobs=not options.disable_wait_for_jobs,
        only_expressions=helm_waits,
        wanted=_wanted(context, owner),
        inputs_digest=observation.state.attempts.inputs_digest,
        force_at=context.controls.force_at,
        requested_at=context.controls.requested_at,
    )


def with_hint(
    context: ActingContext, error: HelmError | None, cause: str | None
) -> HelmError | None:
    """Add to the error of Helm's own wait, which had this cause, that it knows no expression."""
    if not (error and cause and context.spec.health_check_exprs and "not ready" in error.text):
        return error
    hint = f"Helm waited by its own rules, and not by healthCheckExprs, because {cause}"
    return replace(error, text=f"{error.text}. {hint}")


async def resume(context: ActingContext, owner: OwnerRecord) -> Waiting | Observation | None:
    """Go on with a wait that an earlier reconciliation has stored, perhaps before a restart."""
    history = await context.target.history()
    if (wait := awaited(history, owner)) is None:
        return None
    log.info("resuming the wait for revision %d", wait.revision)
    context.report_progress(f"Running {wait.what}")
    return await begin(context, owner, wait, history, rendered=False)


async def begin(
    context: ActingContext,
    owner: OwnerRecord,
    wait: PendingWait,
    history: History,
    *,
    rendered: bool,
) -> Waiting | Observation | None:
    """End the action if the objects are current. Otherwise make its revision pending.

    `rendered` says that Helm has just rendered the revision, which is then sealed. The caller must
    pass a `Waiting` to `finish`. Any other result is as for `deploy`.
    """
    target = context.target
    history = await _with_replaced(target, wait, history)
    judged = await _part_to_judge(context, wait, history[0])
    if await context.health.wait(judged, jobs=wait.jobs, seconds=0) is None:
        return await _succeed(context, owner, wait, history, rendered=rendered)
    now, pending = datetime.now(UTC), wait.during(history)
    deadline = wait.deadline or now + timedelta(seconds=wait.seconds)
    wait = wait.copy_with(deadline=deadline)
    updated = await owner_after_helm(context, owner, pending, rendered_latest=rendered)
    owner = await write_owner(target, owner, updated.copy_with(wait=wait))
    await _store(target, history, pending)
    left = min(max((deadline - now).total_seconds(), 0), wait.seconds)
    return Waiting(owner, wait, left)


async def finish(context: ActingContext, waiting: Waiting) -> Observation | None:
    """Wait, and record the result. Raises `Superseded` if the wait was cut short."""
    target, owner, wait = context.target, waiting.owner, waiting.wait
    report = partial(_report, context, wait.what)
    judging = asyncio.create_task(
        context.health.wait(None, jobs=wait.jobs, seconds=waiting.seconds_left, waiting=report)
    )
    cancelling = asyncio.create_task(_until_out_of_date(context, owner, wait))
    try:
        done, _ = await asyncio.wait([judging, cancelling], return_when=asyncio.FIRST_COMPLETED)
    finally:
        judging.cancel()
        cancelling.cancel()
        await asyncio.wait([judging, cancelling])
    if judging not in done:
        cancelling.result()
        log.info("cutting the wait short: the release has changed")
        await _fail(context, owner, wait, None)
        raise Superseded
    if error := judging.result():
        await _fail(context, owner, wait, error)
        return None
    history = await target.history()
    if awaited(history, owner) is None:  # Someone else has run Helm in the meantime.
        await _fail(context, owner, wait, None)
        return None
    history = await _with_replaced(target, wait, history)
    return await _succeed(context, owner, wait, history, rendered=False)


async def give_up(target: Target) -> None:
    """Mark a revision as failed if its wait is stored, and nobody is going to resume it."""
    owner = await read_owner(target)
    if not (owner and owner.wait and owner.installation == target.cluster.installation):
        return
    history = await target.history()
    if owner.hub_key == target.hub_key and (wait := awaited(history, owner)):
        history = await _with_replaced(target, wait, history)
        latest, *earlier = wait.during(history)
        await _store(target, history[1:], earlier)
        await target.storage().put(target.release.namespace, wait.failed(latest, _CUT_SHORT))


async def _succeed(
    context: ActingContext,
    owner: OwnerRecord,
    wait: PendingWait,
    history: History,
    *,
    rendered: bool,
) -> Observation | None:
    deployed = wait.after_success(history)
    await _store(context.target, history[::-1], deployed[::-1])
    updated = owner.copy_with(wait=None)
    updated = await owner_after_helm(context, updated, deployed, rendered_latest=rendered)
    owner = await write_owner(context.target, owner, _with_result(context, updated, wait, None))
    if wait.verb == "install" and wait.revision > 1:
        await clean_up_after_install(context, owner, deployed)
    elif wait.deadline is None and isinstance(context, InputsContext):
        # The history is still as it was read.
        return await observation_from(context, owner, owner.place, deployed)
    return None


async def _fail(
    context: ActingContext, owner: OwnerRecord, wait: PendingWait, error: str | None
) -> None:
    """End the wait with a failed revision. With no `error`, the failure is not counted."""
    target, updated, fault = context.target, owner.copy_with(wait=None), None
    if error:
        fault = await fault_for(context, FAILED[wait.verb], f"{wait.what} failed", HelmError(error))
        updated = _with_result(context, updated, wait, fault)
    try:
        owner = await write_owner(target, owner, updated)
    except KubeError as refusal:
        if refusal.status != 404:
            raise
        fault = None  # With no owner record, nothing else would break the lock.
    history = await target.history()
    for record in history:
        if (record.revision, record.status) == (wait.revision, wait.status):
            failed = wait.failed(record, error or _CUT_SHORT)
            await target.storage().put(target.release.namespace, failed)
            owner = await record_what_was_not_ready(context, owner, fault)
            if fault and wait.verb == "install" and wait.revision > 1:
                await clean_up_after_install(context, owner, history)


def _with_result(
    context: ActingContext, owner: OwnerRecord, wait: PendingWait, fault: Fault | None
) -> OwnerRecord:
    return with_result(
        context.spec,
        owner.copy_with(attempts=owner.attempts.of_inputs(wait.inputs_digest)),
        wait.verb,
        wait.what,
        wait.revision,
        fault,
        context.controls.copy_with(force_at=wait.force_at, requested_at=wait.requested_at),
    )


async def _until_out_of_date(context: ActingContext, owner: OwnerRecord, wait: PendingWait) -> None:
    """Return once the wait is to be cut short. That may have become due before it was resumed."""
    controls, level = context.controls, None
    forced = controls.force_at not in (None, wait.force_at)
    if (forced or wait.wanted != _wanted(context, owner)) and not controls.suspend:
        return
    while level is None or level is CancelLevel.UNLESS_STARTED:
        level = await context.cancellation.wait(level)


def _wanted(context: ActingContext, owner: OwnerRecord) -> str:
    if isinstance(context, HoldContext):  # It wants the same until the next request.
        return owner.digest(canonical(["hold", context.hold.token]))
    assert isinstance(context, InputsContext)
    return owner.digest(context.inputs.identity + canonical(wait_options(context.spec)))


async def _part_to_judge(context: ActingContext, wait: PendingWait, record: Record) -> Record:
    """After Helm's own wait, only the objects that an expression is about are left to judge."""
    if not wait.only_expressions:
        return record
    checks = context.spec.health_check_exprs
    [documents] = await read_documents([record.manifest], record.key.namespace)
    kept = (
        document.text
        for document in documents
        if any(check_for(checks, ref.api_version, ref.kind) for ref in document.objects)
    )
    return record.with_content("---".join(kept), [])


async def _with_replaced(target: Target, wait: PendingWait, history: History) -> History:
    """`history`, with the replaced revisions that are too old to have been read with it."""
    unread = [entry for entry in history.unread if entry.revision in dict(wait.replaces)]
    return history.with_records([r async for r in target.history_reader().within_budget(unread)])


async def _store(target: Target, stored: Sequence[Record], wanted: Sequence[Record]) -> None:
    """Write the records whose status differs, in the given order."""
    for old, new in zip(stored, wanted, strict=True):
        if old.status != new.status:
            await target.storage().put(target.release.namespace, new)


async def _report(context: ActingContext, what: str, unready: str) -> None:
    if not hides_details(context):
        context.report_progress(
            f"Running {what}: waiting for {await context.secrets.quote(unready)}"
        )
