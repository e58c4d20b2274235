"""The rollback and uninstall actions that remediate a failure, if the spec asks for them."""

import logging
from typing import Literal

from helmspoke_agent.helm import arguments
from helmspoke_agent.lifecycle import who_waits
from helmspoke_agent.lifecycle.actions import wait
from helmspoke_agent.lifecycle.actions.record_result import FAILED, owner_after_helm, with_result
from helmspoke_agent.lifecycle.context import ActionContext
from helmspoke_agent.lifecycle.observe import Observation
from helmspoke_agent.lifecycle.run_helm import (
    HelmError,
    fault_for,
    record_what_was_not_ready,
    run_action,
)
from helmspoke_agent.lifecycle.verify import make_safe_for_helm
from helmspoke_agent.ownership import inventory
from helmspoke_agent.ownership.record import OwnerRecord, RevisionClaim, write_owner
from helmspoke_agent.ownership.revision_labels import awaited, fingerprint_of
from helmspoke_core.assignment import Removal
from helmspoke_helm.storage.history import History
from helmspoke_helm.storage.record import is_installed

log = logging.getLogger(__name__)


async def roll_back(
    context: ActionContext, owner: OwnerRecord, observation: Observation, revision: int
) -> wait.Waiting | Observation | None:
    """Run `helm rollback`. Its revision is claimed first, because that command sets no labels.

    The result is as for `deploy`.
    """
    target, spec = context.target, context.spec
    good = next(record for record in observation.history if record.revision == revision)
    fingerprint = fingerprint_of(good, owner) or ""
    claim = RevisionClaim(revision=observation.history[0].revision + 1, fingerprint=fingerprint)
    what = f"Helm rollback of {target.release} to revision {revision}"
    cause = who_waits.cause_in_spec(spec, "rollback")
    cause = cause or await who_waits.cause_in_revision(target, spec, "rollback", good)
    planned = wait.plan(context, observation, "rollback", what, helm_waits=bool(cause))
    owner = await write_owner(target, owner, owner.copy_with(claim=claim, wait=planned))
    await make_safe_for_helm(context, owner, observation.history)
    options = arguments.rollback(spec, revision, good.server_side, agent_waits=not cause)
    command = target.command("rollback", options, spec.rollback.timeout or spec.timeout)
    error = wait.with_hint(context, await run_action(context, command, f"Running {what}"), cause)
    history = await target.history()
    if due := awaited(history, owner):
        return await wait.begin(context, owner, due, history, rendered=False)
    await _record(context, owner, observation, history, "rollback", what, error)
    return None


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
    error = await run_action(context, command, f"Running {what}")
    history = await target.history()
    if not is_installed(history):
        # Helm deletes only the objects of the last revision.
        missed = await inventory.remaining(target, owner)
        await inventory.delete(target, missed, context.spec.uninstall.deletion_propagation)
    await _record(context, owner, observation, history, "uninstall", what, error)


async def _record(
    context: ActionContext,
    owner: OwnerRecord,
    observation: Observation,
    history: History,
    verb: Literal["rollback", "uninstall"],
    what: str,
    error: HelmError | None,
) -> None:
    fault = await fault_for(context, FAILED[verb], f"{what} failed", error) if error else None
    updated = owner.copy_with(attempts=observation.state.attempts, wait=None)
    updated = await owner_after_helm(context, updated, history, rendered_latest=False)
    updated = with_result(context.spec, updated, verb, what, 0, fault, context.controls)
    owner = await write_owner(context.target, owner, updated)
    await record_what_was_not_ready(context, owner, fault)
