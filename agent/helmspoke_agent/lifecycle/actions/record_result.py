"""Works out what the owner record must say after an action, and cleans up after an install."""

import asyncio
import logging
from typing import Literal

from helmspoke_agent.cluster import outputs
from helmspoke_agent.helm.errors import is_transient
from helmspoke_agent.lifecycle.context import ReleaseContext, SpecContext
from helmspoke_agent.lifecycle.run_helm import HelmError, fault_for, record_what_was_not_ready
from helmspoke_agent.ownership import inventory
from helmspoke_agent.ownership.record import (
    ActionName,
    ActionResult,
    Attempts,
    OwnerRecord,
    RevisionClaim,
    write_owner,
)
from helmspoke_agent.ownership.revision_labels import awaited, fingerprint_of
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.assignment import Controls
from helmspoke_core.backoff import backoff
from helmspoke_core.faults import Fault, Reason
from helmspoke_helm.manifests import ObjectRef
from helmspoke_helm.storage.history import History

log = logging.getLogger(__name__)

FAILED = {
    "install": Reason.INSTALL_FAILED,
    "upgrade": Reason.UPGRADE_FAILED,
    "rollback": Reason.ROLLBACK_FAILED,
    "uninstall": Reason.UNINSTALL_FAILED,
}
_REMEDIATED = {"rollback": Reason.ROLLBACK_SUCCEEDED, "uninstall": Reason.UNINSTALL_SUCCEEDED}
_FREE_RETRIES = 5
"""So many transient failures of the same inputs don't count. A conflict may also be permanent."""


async def owner_after_helm(
    context: ReleaseContext, owner: OwnerRecord, history: History, *, rendered_latest: bool
) -> OwnerRecord:
    """`owner`, brought up to date with `history`. The caller must write it.

    Call this after every Helm command that may have made a revision, however the command ended.
    `rendered_latest` says that the command rendered the newest revision, which is then sealed.
    """
    updated, latest = owner, history[0] if history else None
    if rendered_latest:
        updated = updated.copy_with(seals=context.sealer.seals(owner, history, history[:1]))
    if latest and fingerprint_of(latest, owner) is not None:
        is_done = latest.status == "deployed" and not awaited(history, owner)
        updated = updated.copy_with(
            inventory=await inventory.after_revision(context.target, owner, latest),
            deployed=latest.revision if is_done else owner.deployed,
        )
    if not (latest and latest.status == "uninstalling"):
        updated = updated.copy_with(uninstalling=False)
    if (claim := owner.claim) and claim.made_at is None:
        # The claim was written before the command. It stays only if Helm made that revision.
        was_made = latest and latest.revision == claim.revision
        updated = updated.copy_with(
            claim=RevisionClaim.on(history[0], claim.fingerprint) if was_made else None
        )
    return updated


def with_result(
    spec: ReleaseSpec,
    owner: OwnerRecord,
    verb: ActionName | Literal["rollback", "uninstall"],
    what: str,
    made: int,
    fault: Fault | None,
    controls: Controls,
) -> OwnerRecord:
    """`owner` with the result of an action, which began under `controls`."""
    if verb == "rollback" or verb == "uninstall":
        result = ActionResult(ok=True, reason=_REMEDIATED[verb], message=f"{what} succeeded")
        if fault:
            result = ActionResult(ok=False, reason=FAILED[verb], message=fault.message)
        if owner.rollback_requests.hold and _is_by_hand(owner, made):
            attempt, *earlier = owner.rollback_attempts
            attempt = attempt.copy_with(result=result, revision=made)
            return owner.copy_with(rollback_attempts=(attempt, *earlier))
        return owner.copy_with(
            attempts=owner.attempts.with_remediation(result, controls.requested_at)
        )
    attempts = owner.attempts.copy_with(action=verb, revision=made, failure=None, remediation=None)
    if fault:
        result = ActionResult(ok=False, reason=fault.reason, message=fault.message, revision=made)
        attempts = attempts.with_failure(result, controls.requested_at)
    elif not spec.test.enable:
        attempts = attempts.cleared()
    return owner.copy_with(attempts=attempts, forced_at=controls.force_at, test=None)


def is_retried_for_free(error: HelmError | None, attempts: Attempts) -> bool:
    return bool(error and is_transient(error.text)) and attempts.transient_failures < _FREE_RETRIES


async def record_as_cut_short(
    context: ReleaseContext, stored: OwnerRecord, owner: OwnerRecord
) -> None:
    """Replace `stored` with `owner`, and pause. The action has no result, and so runs again."""
    earlier = owner.attempts.transient_failures
    attempts = owner.attempts.copy_with(transient_failures=earlier + 1)
    await write_owner(context.target, stored, owner.copy_with(attempts=attempts))
    log.info("that failure may pass, so it is not counted: trying again")
    await asyncio.sleep(backoff(earlier, first=0.1, cap=2))


def _is_by_hand(owner: OwnerRecord, made: int) -> bool:
    """Whether a rollback that made this revision, or none, is the attempt that has no result."""
    attempt = owner.rollback_attempts[0] if owner.rollback_attempts else None
    return attempt is not None and attempt.result is None and made in (0, attempt.revision)


async def record_going_back(
    context: SpecContext,
    stored: OwnerRecord,
    owner: OwnerRecord,
    history: History,
    verb: Literal["rollback", "uninstall"],
    what: str,
    error: HelmError | None,
) -> None:
    """Replace `stored` with `owner` and the result of a command that leaves no wait."""
    fault = await fault_for(context, FAILED[verb], f"{what} failed", error) if error else None
    owner = await owner_after_helm(
        context, owner.copy_with(wait=None), history, rendered_latest=False
    )
    is_remediation = verb == "rollback" and not owner.rollback_requests.hold
    if is_remediation and is_retried_for_free(error, owner.attempts):
        await record_as_cut_short(context, stored, owner)
        return
    is_claimed = bool(history and owner.claim and owner.claim.covers(history[0]))
    made = history[0].revision if is_claimed else 0
    owner = with_result(context.spec, owner, verb, what, made, fault, context.controls)
    owner = await write_owner(context.target, stored, owner)
    await record_what_was_not_ready(context, owner, fault)


async def clean_up_after_install(
    context: SpecContext, owner: OwnerRecord, history: History
) -> None:
    """Trim the history, and delete the objects that only earlier, failed installs had.

    `helm upgrade` does both by itself, but `helm install` does neither.
    """
    target, spec, latest = context.target, context.spec, history[0]
    for record in history.revisions()[spec.max_history :] if spec.max_history else ():
        await target.storage().delete(target.release.namespace, record)
    if latest.status == "deployed" and not owner.adopted:
        produced = (
            ObjectRef("v1", p.kind, *outputs.key_of(p, target.release))
            for p in outputs.copied_whole(spec)
        )
        wanted = [*await inventory.objects_of(latest), *produced]
        await inventory.delete(target, await inventory.left_behind(target, owner, wanted))
