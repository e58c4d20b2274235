"""Rollback and uninstall as remedies for a failure, where the spec asks for them."""

import logging

from helmspoke_agent.helm import arguments
from helmspoke_agent.helm.program import Command
from helmspoke_agent.lifecycle.actions.record_result import write_down
from helmspoke_agent.lifecycle.context import Job
from helmspoke_agent.lifecycle.observe import Sight
from helmspoke_agent.lifecycle.run_helm import explain, record_what_was_not_ready, supervise
from helmspoke_agent.lifecycle.verify import make_safe_for_helm
from helmspoke_agent.ownership import inventory
from helmspoke_agent.ownership.record import Claim, Owner, Result, write_owner
from helmspoke_agent.ownership.revision_labels import fingerprint_of
from helmspoke_core.assignment import Removal
from helmspoke_core.faults import Reason
from helmspoke_helm.storage.record import is_installed

log = logging.getLogger(__name__)

_REASONS = {
    "rollback": (Reason.ROLLBACK_SUCCEEDED, Reason.ROLLBACK_FAILED),
    "uninstall": (Reason.UNINSTALL_SUCCEEDED, Reason.UNINSTALL_FAILED),
}


async def roll_back(job: Job, owner: Owner, sight: Sight, revision: int) -> None:
    target = job.target
    good = next(record for record in sight.history if record.revision == revision)
    fingerprint = fingerprint_of(good, owner) or ""
    claim = Claim(revision=sight.history[0].revision + 1, fingerprint=fingerprint)
    owner = await write_owner(target, owner, claim=claim)
    await make_safe_for_helm(target, job.overseer.sealer, owner, sight.history)
    options = arguments.rollback(job.spec, revision, good.server_side)
    command = target.command("rollback", options, job.spec.rollback.timeout or job.spec.timeout)
    what = f"Helm rollback of {target.release} to revision {revision}"
    await _remedy(job, owner, sight, command, what)


async def uninstall(job: Job, owner: Owner, sight: Sight) -> None:
    target = job.target
    for ref, body in (await inventory.remaining(target, owner)).items():
        # Helm takes over, unasked, any object that bears the release's name from an earlier life.
        if body["metadata"]["creationTimestamp"] < owner.created_at:
            log.warning("not uninstalling: %s was there before this release", ref)
            await write_owner(target, owner, adopted=True)
            return
    owner = await write_owner(target, owner, uninstalling=True)
    await make_safe_for_helm(target, job.overseer.sealer, owner, sight.history)
    removal = Removal.of(job.spec, target.hub_key, target.account.on_wire)
    command = target.command("uninstall", arguments.uninstall(removal), removal.timeout)
    what = f"Helm uninstall of {target.release} as remediation"
    await _remedy(job, owner, sight, command, what)


async def _remedy(job: Job, owner: Owner, sight: Sight, command: Command, what: str) -> None:
    target, verb = job.target, command.arguments[0]
    succeeded, failed = _REASONS[verb]
    result, fault = Result(ok=True, reason=succeeded, message=f"{what} succeeded"), None
    if error := await supervise(target, job.overseer, command, f"Running {what}"):
        fault = await explain(target, job.overseer, failed, f"{what} failed", error)
        result = Result(ok=False, reason=failed, message=fault.message)
    history = await target.history()
    if verb == "uninstall" and not is_installed(history):
        missed = await inventory.remaining(target, owner)  # Helm knows only the last revision's.
        await inventory.delete(target, missed, job.spec.uninstall.deletion_propagation)
    attempts = sight.observed.attempts.with_remediation(result, job.controls.requested_at)
    owner = await write_down(job, owner, history, 0, attempts=attempts)
    await record_what_was_not_ready(target, job.overseer, owner, fault)
