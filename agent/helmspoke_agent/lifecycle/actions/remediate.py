"""Rollback and uninstall as remedies for a failure, where the spec asks for them."""

import logging

from helmspoke_agent.helm import arguments
from helmspoke_agent.helm.program import Command
from helmspoke_agent.lifecycle.actions.record_result import record_result
from helmspoke_agent.lifecycle.context import ActionContext
from helmspoke_agent.lifecycle.observe import Observation
from helmspoke_agent.lifecycle.run_helm import explain, record_what_was_not_ready, supervise
from helmspoke_agent.lifecycle.verify import make_safe_for_helm
from helmspoke_agent.ownership import inventory
from helmspoke_agent.ownership.record import ActionResult, OwnerRecord, RevisionClaim, write_owner
from helmspoke_agent.ownership.revision_labels import fingerprint_of
from helmspoke_core.assignment import Removal
from helmspoke_core.faults import Reason
from helmspoke_helm.storage.record import is_installed

log = logging.getLogger(__name__)

_REASONS = {
    "rollback": (Reason.ROLLBACK_SUCCEEDED, Reason.ROLLBACK_FAILED),
    "uninstall": (Reason.UNINSTALL_SUCCEEDED, Reason.UNINSTALL_FAILED),
}


async def roll_back(
    context: ActionContext, owner: OwnerRecord, observation: Observation, revision: int
) -> None:
    target = context.target
    good = next(record for record in observation.history if record.revision == revision)
    fingerprint = fingerprint_of(good, owner) or ""
    claim = RevisionClaim(revision=observation.history[0].revision + 1, fingerprint=fingerprint)
    owner = await write_owner(target, owner, claim=claim)
    await make_safe_for_helm(target, context.overseer.sealer, owner, observation.history)
    options = arguments.rollback(context.spec, revision, good.server_side)
    command = target.command(
        "rollback", options, context.spec.rollback.timeout or context.spec.timeout
    )
    what = f"Helm rollback of {target.release} to revision {revision}"
    await _remedy(context, owner, observation, command, what)


async def uninstall(context: ActionContext, owner: OwnerRecord, observation: Observation) -> None:
    target = context.target
    for ref, body in (await inventory.remaining(target, owner)).items():
        # Helm takes over, unasked, any object that bears the release's name from an earlier life.
        if body["metadata"]["creationTimestamp"] < owner.created_at:
            log.warning("not uninstalling: %s was there before this release", ref)
            await write_owner(target, owner, adopted=True)
            return
    owner = await write_owner(target, owner, uninstalling=True)
    await make_safe_for_helm(target, context.overseer.sealer, owner, observation.history)
    removal = Removal.of(context.spec, target.hub_key, target.account.on_wire)
    command = target.command("uninstall", arguments.uninstall(removal), removal.timeout)
    what = f"Helm uninstall of {target.release} as remediation"
    await _remedy(context, owner, observation, command, what)


async def _remedy(
    context: ActionContext,
    owner: OwnerRecord,
    observation: Observation,
    command: Command,
    what: str,
) -> None:
    target, verb = context.target, command.arguments[0]
    succeeded, failed = _REASONS[verb]
    result, fault = ActionResult(ok=True, reason=succeeded, message=f"{what} succeeded"), None
    if error := await supervise(target, context.overseer, command, f"Running {what}"):
        fault = await explain(target, context.overseer, failed, f"{what} failed", error)
        result = ActionResult(ok=False, reason=failed, message=fault.message)
    history = await target.history()
    if verb == "uninstall" and not is_installed(history):
        missed = await inventory.remaining(target, owner)  # Helm knows only the last revision's.
        await inventory.delete(target, missed, context.spec.uninstall.deletion_propagation)
    attempts = observation.state.attempts.with_remediation(result, context.controls.requested_at)
    owner = await record_result(context, owner, history, 0, attempts=attempts)
    await record_what_was_not_ready(target, context.overseer, owner, fault)
