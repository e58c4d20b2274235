"""The install and upgrade actions."""

from dataclasses import replace

from helmspoke_agent.cluster import outputs
from helmspoke_agent.helm import arguments, postrender
from helmspoke_agent.lifecycle.actions.check_values import helm_can_validate, validate_values
from helmspoke_agent.lifecycle.actions.crds import apply_crds
from helmspoke_agent.lifecycle.actions.record_result import owner_after_helm
from helmspoke_agent.lifecycle.context import ActionContext, Superseded
from helmspoke_agent.lifecycle.observe import Observation, observation_from
from helmspoke_agent.lifecycle.run_helm import (
    HelmError,
    fault_for,
    record_what_was_not_ready,
    run_action,
)
from helmspoke_agent.lifecycle.verify import make_safe_for_helm
from helmspoke_agent.ownership import inventory
from helmspoke_agent.ownership.record import (
    ActionName,
    ActionResult,
    OwnerRecord,
    RevisionClaim,
    write_owner,
)
from helmspoke_agent.ownership.revision_labels import fingerprint_of, labels_flag
from helmspoke_core.faults import Reason
from helmspoke_helm.manifests import ObjectRef
from helmspoke_helm.storage.history import History
from helmspoke_helm.storage.record import storage_name

_FAILED = {"install": Reason.INSTALL_FAILED, "upgrade": Reason.UPGRADE_FAILED}


async def deploy(
    context: ActionContext, owner: OwnerRecord, observation: Observation, action: ActionName
) -> Observation | None:
    """Run `helm install` or `helm upgrade`, and record the result in the owner record.

    A failure is recorded, not raised. Returns the new observation, or None if it must be read.
    """
    target, chart = context.target, context.inputs.chart
    options = context.spec.install if action == "install" else context.spec.upgrade
    revision = observation.history[0].revision + 1 if observation.history else 1
    owner, label_flags = await _prepare(
        context, owner, observation, revision, options.take_ownership
    )
    what = f"Helm {action} of {target.release} with chart {chart.name}@{chart.version}"
    try:
        error = await _run(context, observation, action, label_flags, f"Running {what}")
    except Superseded:
        history = await target.history()
        made = _revision_made(history, owner, revision)
        updated = await owner_after_helm(context, owner, history, rendered_latest=bool(made))
        await write_owner(target, owner, updated)
        raise
    history = await target.history()
    made = _revision_made(history, owner, revision)
    attempts = observation.state.attempts.copy_with(
        action=action, revision=made, failure=None, remediation=None
    )
    fault = None
    if error:
        fault = await fault_for(context, _FAILED[action], f"{what} failed", error)
        result = ActionResult(ok=False, reason=fault.reason, message=fault.message, revision=made)
        attempts = attempts.with_failure(result, context.controls.requested_at)
    elif not context.spec.test.enable:
        attempts = attempts.cleared()
    updated = await owner_after_helm(context, owner, history, rendered_latest=bool(made))
    updated = updated.copy_with(attempts=attempts, forced_at=context.controls.force_at, test=None)
    owner = await write_owner(target, owner, updated)
    owner = await record_what_was_not_ready(context, owner, fault)
    if action == "install" and made > 1:
        await _clean_up_after_install(context, owner, history)
        return None
    return await observation_from(context, owner, owner.place, history)


async def _prepare(
    context: ActionContext,
    owner: OwnerRecord,
    observation: Observation,
    revision: int,
    take_ownership: bool,
) -> tuple[OwnerRecord, list[str]]:
    """Write to the owner record what must not be lost if the agent crashes while Helm runs.

    Also returns the Helm flags that label the new revision as the agent's.
    """
    target, fingerprint = context.target, owner.digest(context.inputs.identity)
    latest = observation.state.latest
    inherited = observation.survivors or (latest and not latest.ours and not owner.deployed)
    updated = owner.copy_with(
        adopted=bool(owner.adopted or take_ownership or inherited),
        deployed=owner.deployed if latest else 0,
        uninstalling=False,
    )
    if owner.attempts.failure:
        # If this attempt is cut short, the earlier failure must not be taken for its result.
        updated = updated.copy_with(attempts=owner.attempts.copy_with(failure=None, revision=0))
    if latest and not latest.recorded:
        objects = await inventory.after_revision(target, owner, observation.history[0])
        updated = updated.copy_with(inventory=objects)
    if latest:
        await make_safe_for_helm(context, owner, observation.history)
    if target.storage().takes_labels(storage_name(target.release.name, revision)):
        reads_secrets = bool(context.inputs.secrets)
        label_flags = [labels_flag(owner, revision, fingerprint, reads_secrets=reads_secrets)]
    else:
        label_flags = []
        updated = updated.copy_with(claim=RevisionClaim(revision=revision, fingerprint=fingerprint))
    if created := await outputs.create_missing(target, context.spec):
        created = dict(owner.created_outputs) | created
        updated = updated.copy_with(created_outputs=tuple(created.items()))
    return await write_owner(target, owner, updated), label_flags


async def _run(
    context: ActionContext,
    observation: Observation,
    action: ActionName,
    label_flags: list[str],
    doing: str,
) -> HelmError | None:
    target, spec, values = context.target, context.spec, context.inputs.values
    options = spec.install if action == "install" else spec.upgrade
    if action == "install":
        flags = arguments.install(spec)
    else:
        flags = arguments.upgrade(spec, observation.history[0].server_side)
    if not (options.disable_schema_validation or await helm_can_validate(context)):
        if error := await validate_values(context):
            return error
        flags.append("--skip-schema-validation")
    if error := await apply_crds(context, options.crds):
        return error
    with postrender.renderer(spec, target.cluster.helm.home) as renderer:
        argv = [str(context.inputs.chart.path), "--values=-", *values.flags]
        argv += [*flags, *renderer.flags, *label_flags]
        command = target.command(action, argv, options.timeout or spec.timeout, values.file)
        error = await run_action(context, command, doing)
        return error and replace(error, text=renderer.explain(error.text))


async def _clean_up_after_install(
    context: ActionContext, owner: OwnerRecord, history: History
) -> None:
    """Trim the history, and delete the objects that only earlier, failed installs had.

    `helm upgrade` does both by itself, but `helm install` does neither.
    """
    target, spec, latest = context.target, context.spec, history[0]
    for record in history.revisions()[spec.max_history :] if spec.max_history else ():
        await target.storage().delete(target.release.namespace, record)
    if latest.status == "deployed" and not owner.adopted:
        produced = (
            ObjectRef("v1", p.kind, *outputs.key_of(p, target.release)) for p in spec.produces
        )
        wanted = [*await inventory.objects_of(latest), *produced]
        await inventory.delete(target, await inventory.left_behind(target, owner, wanted))


def _revision_made(history: History, owner: OwnerRecord, revision: int) -> int:
    """`revision` if the command has made it, else 0."""
    latest = history[0] if history and history[0].revision == revision else None
    return revision if latest and fingerprint_of(latest, owner) is not None else 0
