"""The rollback and uninstall actions that remediate a failure, if the spec asks for them."""

import logging

from helmspoke_agent.helm import arguments
from helmspoke_agent.helm.program import Command
from helmspoke_agent.lifecycle.actions.record_result import owner_after_helm
from helmspoke_agent.lifecycle.context import ActionContext
from helmspoke_agent.lifecycle.observe import Observation
from helmspoke_agent.lifecycle.run_helm import fault_for, record_what_was_not_ready, run_action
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
    """Run `helm rollback`. Its revision is claimed first, because that command sets no labels."""
    target, spec = context.target, context.spec
    good = next(record for record in observation.history if record.revision == revision)
    fingerprint = fingerprint_of(good, owner) or ""
    claim = RevisionClaim(revision=observation.history[0].revision + 1, fingerprint=fingerprint)
    owner = await write_owner(target, owner, owner.copy_with(claim=claim))
    await make_safe_for_helm(context, owner, observation.history)
    options = arguments.rollback(spec, revision, good.server_side)
    command = target.command("rollback", options, spec.rollback.timeout or spec.timeout)
    what = f"Helm rollback of {target.release} to revision {revision}"
    await _run_remediation(context, owner, observation, command, what)


async def uninstall(context: ActionContext, owner: OwnerRecord, observation: Observation) -> None:
    """Run `helm uninstall`, unless the release has an object that existed before it."""
    target = context.target
    for ref, body in (await inventory.remaining(target, owner)).items():
        # Helm silently takes over any object that an earlier release of the same name left behind.
        if body["metadata"]["creationTimestamp"] < owner.created_at:
            log.warning("not uninstalling: %s was there before this release", ref)
            await write_owner(target, owner, owner.copy_with(adopted=True))
            return
    owner = await write_owner(target, owner, owner.copy_with(uninstalling=True))
    await make_safe_for_helm(context, owner, observation.history)
    removal = Removal.of(context.spec, target.hub_key, target.account.on_wire)
    command = target.command("uninstall", arguments.uninstall(removal), removal.timeout)
    what = f"Helm uninstall of {target.release} as remediation"
    await _run_remediation(context, owner, observation, command, what)


async def _run_remediation(
    context: ActionContext,
    owner: OwnerRecord,
    observation: Observation,
    command: Command,
    what: str,
) -> None:
    target, verb = context.target, command.arguments[0]
    succeeded, failed = _REASONS[verb]
    result, fault = ActionResult(ok=True, reason=succeeded, message=f"{what} succeeded"), None
    if error := await run_action(context, command, f"Running {what}"):
        fault = await fault_for(context, failed, f"{what} failed", error)
        result = ActionResult(ok=False, reason=failed, message=fault.message)
    history = await target.history()
    if verb == "uninstall" and not is_installed(history):
        # Helm deletes only the objects of the last revision.
        missed = await inventory.remaining(target, owner)
        await inventory.delete(target, missed, context.spec.uninstall.deletion_propagation)
    attempts = observation.state.attempts.with_remediation(result, context.controls.requested_at)
    updated = await owner_after_helm(context, owner, history, rendered_latest=False)
    owner = await write_owner(target, owner, updated.copy_with(attempts=attempts))
    await record_what_was_not_ready(context, owner, fault)
