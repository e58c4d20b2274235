"""Checks all of a release's objects for drift, and words the `Drifted` condition."""

import asyncio
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from helmspoke_agent.cluster.target import REQUESTS_AT_ONCE
from helmspoke_agent.health.expected import expires
from helmspoke_agent.lifecycle.context import ActingContext, SpecContext
from helmspoke_agent.lifecycle.drift import leeway
from helmspoke_agent.lifecycle.drift.compare import Comparison
from helmspoke_agent.lifecycle.drift.repairs import MOST_REPAIRS, RepairLog
from helmspoke_agent.ownership.inventory import is_being_deleted, objects_of, taken_by
from helmspoke_agent.ownership.record import OwnerRecord, write_owner
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.status import DRIFTED, Condition
from helmspoke_core.faults import Reason
from helmspoke_core.kube.client import KubeError
from helmspoke_core.phrases import list_some
from helmspoke_helm.manifests import ObjectRef
from helmspoke_helm.storage.record import Record

log = logging.getLogger(__name__)

_MAX_TRIES = 10
_MISSING = ""
"""The path of the whole object."""
_LONGEST_ERRORS = 1000


@dataclass(frozen=True, slots=True)
class _Result:
    """What the check of one object has found. It has paths, but no values."""

    repaired: Sequence[str] = ()
    drifted: Sequence[str] = ()
    """These still differ."""
    error: str = ""
    taken_by: Key | None = None


async def check_and_record_drift(
    context: ActingContext, owner: OwnerRecord, record: Record
) -> tuple[Condition | None, OwnerRecord]:
    """Like `check_drift`, but with the repairs that the owner record counts. Returns it too."""
    interrupted = context.health.interrupted_jobs()
    if context.spec.drift_detection.mode != "enabled" or context.controls.suspend:
        return await check_drift(context, record, interrupted), owner
    basis = [record.revision, context.controls.reset_at]
    repairs = RepairLog(owner, basis, datetime.now(UTC))
    condition = await check_drift(context, record, interrupted, repairs)
    updated = owner.copy_with(repaired=repairs.to_store())
    return condition, await write_owner(context.target, owner, updated)


async def check_drift(
    context: SpecContext,
    record: Record,
    interrupted: Collection[ObjectRef] = (),
    repairs: RepairLog | None = None,
) -> Condition | None:
    """The `Drifted` condition, or None if no check is due. It repairs only if given `repairs`.

    A missing Job with a time to live is drift only if it is among the `interrupted` ones.
    """
    if context.spec.drift_detection.mode == "disabled" or context.controls.suspend:
        return None
    objects = await objects_of(record)
    # An object's requests stay together, so only a few live objects are in memory at once.
    turns = asyncio.Semaphore(REQUESTS_AT_ONCE)

    async def check(ref: ObjectRef) -> _Result:
        async with turns:
            manifest = objects[ref]
            may_be_gone = expires(ref, manifest) and ref not in interrupted
            for _ in range(_MAX_TRIES):
                try:
                    return await _check(context, ref, manifest, record, repairs, may_be_gone)
                except KubeError as error:
                    if error.status != 409:
                        return _Result(error=str(error))
        return _Result(error="it changes too often to be compared")

    results = dict(zip(objects, await asyncio.gather(*map(check, objects)), strict=True))
    return await _condition(context, results, repairs=repairs is not None)


async def _check(
    context: SpecContext,
    ref: ObjectRef,
    manifest: Json,
    record: Record,
    repairs: RepairLog | None,
    may_be_gone: bool,
) -> _Result:
    target, ignored = context.target, leeway.ignored_paths(context, ref, manifest)
    if "" in ignored:
        return _Result()
    if (kind := await target.cluster.discovery.kind(ref.api_version, ref.kind)) is None:
        return _Result(error=f"the cluster no longer serves {ref.api_version}")
    comparison = await Comparison.read(target, kind, ref, manifest, server_side=record.server_side)
    if (live := comparison.live) is None:
        paths = [] if may_be_gone else [_MISSING]
    elif leeway.is_exempt(live) or is_being_deleted(live):
        return _Result()
    elif other := taken_by(live, target.release):
        return _Result(taken_by=other)
    else:
        ignored += leeway.filled_by_controllers(ref, manifest, live)
        paths = await comparison.drifted_paths(ignored)
        if leeway.REPLICAS in paths and await leeway.is_autoscaled(target, ref, live):
            paths.remove(leeway.REPLICAS)
            ignored.append(leeway.REPLICAS)
    if repairs is None:
        return _Result(drifted=paths)
    left = [path for path in paths if repairs.gives_up(ref, path)]
    if due := sorted(set(paths).difference(left)):
        await comparison.write([*ignored, *left])
    for path in due:
        repairs.note_repair(ref, path)
    return _Result(repaired=due, drifted=left)


async def _condition(
    context: SpecContext, results: Mapping[ObjectRef, _Result], *, repairs: bool
) -> Condition:
    """Each kind of result has a sentence of its own, so that none hides another."""

    async def named(what: Callable[[_Result], str]) -> str:
        found = [f"{ref} ({text})" for ref, result in results.items() if (text := what(result))]
        return await context.secrets.quote(list_some(found))

    errors = await _errors(context, results)
    drifted = await named(lambda result: _paths(result.drifted))
    repaired = await named(lambda result: _paths(result.repaired))
    taken = await named(lambda result: str(result.taken_by or ""))
    remedy = "Undo that, or set driftDetection.mode: enabled"
    if repairs:
        remedy = (
            f"That came back after {MOST_REPAIRS} repairs, and is left for a day. Add it to "
            "driftDetection.ignore, or stop the other writer and run `helmspoke reconcile --reset`"
        )
    sentences = (
        errors and f"Drift can't be checked or repaired: {errors}",
        drifted and f"Drifted: {drifted}. {remedy}",
        repaired and f"Repaired {repaired}",
        "" if errors or drifted or repaired else "Live objects match the deployed manifest",
        taken and f"Left to the Helm release that took it over: {taken}",
    )
    reason = Reason.DRIFT_CORRECTED if repaired else Reason.NO_DRIFT_DETECTED
    if errors or drifted:
        reason = Reason.DRIFT_CORRECTION_FAILED if errors else Reason.DRIFT_DETECTED
    return Condition.of(
        DRIFTED, bool(errors or drifted), reason, ". ".join(filter(None, sentences))
    )


async def _errors(context: SpecContext, results: Mapping[ObjectRef, _Result]) -> str:
    failed = [f"{ref}: {result.error}" for ref, result in results.items() if result.error]
    if not failed:
        return ""
    details = await context.secrets.quote(list_some(failed))
    log.warning("drift can't be checked or repaired: %s", details)
    if context.target.cluster.settings.helm_errors != "full":
        return "see the log"
    # The server may print a whole object, which would push the other sentences out of the message.
    half = _LONGEST_ERRORS // 2
    return details if len(details) <= 2 * half else f"{details[:half]} [...] {details[-half:]}"


def _paths(paths: Sequence[str]) -> str:
    return list_some([path or "missing" for path in paths])
