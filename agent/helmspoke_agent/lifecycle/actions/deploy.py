"""The install and upgrade actions."""

import asyncio
import json
import logging
from dataclasses import replace

from helmspoke_agent.cluster import outputs
from helmspoke_agent.helm import arguments, postrender
from helmspoke_agent.helm.program import Command
from helmspoke_agent.lifecycle import who_waits
from helmspoke_agent.lifecycle.actions import wait
from helmspoke_agent.lifecycle.actions.crds import apply_crds
from helmspoke_agent.lifecycle.actions.record_result import (
    FAILED,
    clean_up_after_install,
    owner_after_helm,
    with_result,
)
from helmspoke_agent.lifecycle.check_values import helm_can_validate, validate_values
from helmspoke_agent.lifecycle.context import ActionContext, Superseded
from helmspoke_agent.lifecycle.observe import Observation, observation_from
from helmspoke_agent.lifecycle.run_helm import (
    HelmError,
    delay_reporter,
    fault_for,
    record_what_was_not_ready,
    run_action,
    run_for_output,
)
from helmspoke_agent.lifecycle.verify import make_safe_for_helm
from helmspoke_agent.ownership import inventory
from helmspoke_agent.ownership.pending_wait import PendingWait
from helmspoke_agent.ownership.record import ActionName, OwnerRecord, RevisionClaim, write_owner
from helmspoke_agent.ownership.revision_labels import awaited, fingerprint_of, labels_flag
from helmspoke_helm.storage.history import History
from helmspoke_helm.storage.record import Record, storage_name

log = logging.getLogger(__name__)


async def deploy(
    context: ActionContext, owner: OwnerRecord, observation: Observation, action: ActionName
) -> wait.Waiting | Observation | None:
    """Run `helm install` or `helm upgrade`, and record the result in the owner record.

    A failure is recorded, not raised. Returns the wait that is still due, or the new observation,
    or None if that must be read.
    """
    target, spec, chart = context.target, context.spec, context.inputs.chart
    options = spec.install if action == "install" else spec.upgrade
    revision = observation.history[0].revision + 1 if observation.history else 1
    what = f"Helm {action} of {target.release} with chart {chart.name}@{chart.version}"
    planned = wait.plan(context, observation, action, what, helm_waits=False)
    owner, label_flags = await _prepare(
        context, owner, observation, revision, options.take_ownership, planned
    )
    helm = _HelmRun(context, observation, action, label_flags)
    try:
        error = await helm.prepare(f"Running {what}")
        if helm.waits_because:
            planned = wait.plan(context, observation, action, what, helm_waits=True)
            owner = await write_owner(target, owner, owner.copy_with(wait=planned))
        error = error or await helm.run(f"Running {what}")
    except Superseded:
        history = await target.history()
        made = _revision_made(history, owner, revision)
        updated = await owner_after_helm(context, owner, history, rendered_latest=bool(made))
        await write_owner(target, owner, updated)
        raise
    history = await target.history()
    if due := awaited(history, owner):
        if not (helm.waits_because or options.disable_hooks):
            who_waits.warn_of_missed_hook(history[0], action)
        return await wait.begin(context, owner, due, history, rendered=True)
    made = _revision_made(history, owner, revision)
    fault = await fault_for(context, FAILED[action], f"{what} failed", error) if error else None
    updated = owner.copy_with(attempts=observation.state.attempts, wait=None)
    updated = await owner_after_helm(context, updated, history, rendered_latest=bool(made))
    updated = with_result(spec, updated, action, what, made, fault, context.controls)
    owner = await write_owner(target, owner, updated)
    owner = await record_what_was_not_ready(context, owner, fault)
    if action == "install" and made > 1:
        await clean_up_after_install(context, owner, history)
        return None
    return await observation_from(context, owner, owner.place, history)


async def _prepare(
    context: ActionContext,
    owner: OwnerRecord,
    observation: Observation,
    revision: int,
    take_ownership: bool,
    planned: PendingWait | None,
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
        wait=planned,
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


class _HelmRun:
    """The Helm commands of one install or upgrade."""

    def __init__(
        self, context: ActionContext, observation: Observation, action: ActionName, flags: list[str]
    ) -> None:
        self._context = context
        self._history = observation.history
        self._action = action
        self._options = context.spec.install if action == "install" else context.spec.upgrade
        self._flags = list(flags)
        self.waits_because: str | None = None
        """Why Helm must wait for the objects by itself, if it must. `prepare` finds that out."""

    async def prepare(self, doing: str) -> HelmError | None:
        """Check the values, apply the CRDs, and find out who waits."""
        context, options = self._context, self._options
        if not (options.disable_schema_validation or await helm_can_validate(context)):
            if error := await validate_values(context):
                return error
            self._flags.append("--skip-schema-validation")
        if error := await apply_crds(context, options.crds):
            return error
        if options.disable_wait:
            return None
        cause = who_waits.cause_in_spec(context.spec, self._action)
        if not cause and await who_waits.may_render_cause(
            context.spec, self._action, context.inputs
        ):
            context.report_progress(doing)
            rendered = await self._dry_run()
            if isinstance(rendered, Record):
                cause = await who_waits.cause_in_revision(
                    context.target, context.spec, self._action, rendered
                )
            elif rendered.from_helm:
                cause = "its dry run failed"  # The real run says why, if it fails too.
            else:
                return rendered
        if cause:
            log.info("Helm waits by itself, because %s", cause)
        self.waits_because = cause
        return None

    async def run(self, doing: str) -> HelmError | None:
        context = self._context
        with postrender.renderer(context.spec, context.target.cluster.helm.home) as renderer:
            error = await run_action(context, self._command(*renderer.flags), doing)
            error = error and replace(error, text=renderer.explain(error.text))
        return wait.with_hint(context, error, self.waits_because)

    async def _dry_run(self) -> Record | HelmError:
        """The same command as the real one, so that the chart sees the same `.Release`."""
        context = self._context
        with postrender.renderer(context.spec, context.target.cluster.helm.home) as renderer:
            command = self._command(*renderer.flags, "--dry-run=server", "--output=json")
            command = replace(command, on_delay=delay_reporter(context, "Rendering the chart"))
            output = await run_for_output(context.target, command, context.cancellation)
        context.cancellation.raise_if_superseded()
        if isinstance(output, HelmError):
            return output
        return Record(await asyncio.to_thread(json.loads, output), {})

    def _command(self, *more: str) -> Command:
        spec, inputs = self._context.spec, self._context.inputs
        agent_waits = self.waits_because is None
        if self._action == "install":
            flags = arguments.install(spec, agent_waits=agent_waits)
        else:
            flags = arguments.upgrade(spec, self._history[0].server_side, agent_waits=agent_waits)
        argv = [str(inputs.chart.path), "--values=-", *inputs.values.flags]
        argv += [*flags, *self._flags, *more]
        timeout = self._options.timeout or spec.timeout
        return self._context.target.command(self._action, argv, timeout, inputs.values.file)


def _revision_made(history: History, owner: OwnerRecord, revision: int) -> int:
    """`revision` if the command has made it, else 0."""
    latest = history[0] if history and history[0].revision == revision else None
    return revision if latest and fingerprint_of(latest, owner) is not None else 0
