"""The install and upgrade actions."""

import asyncio
import contextlib
from dataclasses import replace

from helmspoke_agent.cluster import outputs
from helmspoke_agent.cluster.target import Target
from helmspoke_agent.lifecycle import who_waits
from helmspoke_agent.lifecycle.actions import leave_out, wait
from helmspoke_agent.lifecycle.actions.crds import apply_crds
from helmspoke_agent.lifecycle.actions.helm_run import HelmRun
from helmspoke_agent.lifecycle.actions.record_result import (
    FAILED,
    clean_up_after_install,
    is_retried_for_free,
    owner_after_helm,
    record_as_cut_short,
    with_result,
)
from helmspoke_agent.lifecycle.context import ActionContext, Superseded
from helmspoke_agent.lifecycle.observe import Observation, observation_from
from helmspoke_agent.lifecycle.protect.guard import Clearance
from helmspoke_agent.lifecycle.run_helm import fault_for, record_what_was_not_ready
from helmspoke_agent.lifecycle.verify import make_safe_for_helm
from helmspoke_agent.ownership import inventory
from helmspoke_agent.ownership.pending_wait import PendingWait
from helmspoke_agent.ownership.record import ActionName, OwnerRecord, RevisionClaim, write_owner
from helmspoke_agent.ownership.revision_labels import awaited, fingerprint_of, labels_flag
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.storage.history import History
from helmspoke_helm.storage.record import storage_name

_CACHE_SECONDS = 2


async def deploy(
    context: ActionContext, clearance: Clearance, observation: Observation, action: ActionName
) -> wait.Waiting | Observation | None:
    """Run `helm install` or `helm upgrade`, and record the result in the owner record.

    A failure is recorded, not raised. Returns the wait that is still due, or the new observation,
    or None if that must be read.
    """
    target, spec, chart = context.target, context.spec, context.inputs.chart
    options = spec.install if action == "install" else spec.upgrade
    owner, history = await leave_out.before_deploy(context, clearance.owner, observation)
    observation = replace(observation, history=history)
    revision = observation.history[0].revision + 1 if observation.history else 1
    what = f"Helm {action} of {target.release} with chart {chart.name}@{chart.version}"
    planned = wait.plan(context, observation, action, what, helm_waits=False)
    owner, label_flags = await _prepare(context, owner, observation, revision, planned)
    helm = HelmRun(context, owner, observation, action, what, [*label_flags, *clearance.helm_flags])
    try:
        if clearance.error is None:
            error = await helm.run()
        else:  # The chart may need its CRDs to render, so a retry may then succeed.
            error = await apply_crds(context, options.crds) or clearance.error
    except Superseded:
        owner, history = helm.owner, await target.history()
        made = _revision_made(history, owner, revision)
        updated = await owner_after_helm(context, owner, history, rendered_latest=bool(made))
        await write_owner(target, owner, updated)
        raise
    owner = helm.owner
    is_cheap = error is None and history.is_small
    history = await (history_with(target, owner, revision) if is_cheap else target.history())
    if due := awaited(history, owner):
        if not (helm.waits_because or options.disable_hooks):
            who_waits.warn_of_missed_hook(history[0], action)
        return await wait.begin(context, owner, due, history, rendered=True)
    made = _revision_made(history, owner, revision)
    fault = await fault_for(context, FAILED[action], f"{what} failed", error) if error else None
    updated = owner.copy_with(attempts=observation.state.attempts, wait=None)
    updated = await owner_after_helm(context, updated, history, rendered_latest=bool(made))
    if is_retried_for_free(error, updated.attempts):
        attempts = updated.attempts.copy_with(failure=None, revision=0)
        await record_as_cut_short(context, owner, updated.copy_with(attempts=attempts))
        return None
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
    planned: PendingWait | None,
) -> tuple[OwnerRecord, list[str]]:
    """Write to the owner record what must not be lost if the agent crashes while Helm runs.

    Also returns the Helm flags that label the new revision as the agent's.
    """
    target, fingerprint = context.target, owner.digest(context.inputs.identity)
    latest = observation.state.latest
    inherited = observation.survivors or (latest and not latest.ours and not owner.deployed)
    updated = owner.copy_with(
        adopted=bool(owner.adopted or inherited),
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
    if created := await outputs.create_missing(target, context.spec, observation.known_as_own):
        created = dict(owner.created_outputs) | created
        updated = updated.copy_with(created_outputs=tuple(created.items()))
    return await write_owner(target, owner, updated), label_flags


async def history_with(target: Target, owner: OwnerRecord, deployed: int) -> History:
    """A small history, just after Helm has deployed the revision `deployed`.

    Helm's last write marks that revision as deployed. So if the API server's cache has that write,
    it has all of Helm's. The watch reports any later write, as it does after any other read.
    """
    with contextlib.suppress(KubeError, TimeoutError):  # A cache that lags refuses, or waits.
        async with asyncio.timeout(_CACHE_SECONDS):
            cached = await target.history(small=True, not_before=owner.resource_version or "")
        if _revision_made(cached, owner, deployed) and cached[0].status == "deployed":
            return cached
    return await target.history()


def _revision_made(history: History, owner: OwnerRecord, revision: int) -> int:
    """`revision` if the command has made it, else 0."""
    latest = history[0] if history and history[0].revision == revision else None
    return revision if latest and fingerprint_of(latest, owner) is not None else 0
