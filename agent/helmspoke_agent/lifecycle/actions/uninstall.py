"""Uninstalling a release that was deleted on the hub, and letting go of one that stays."""

import logging

from helmspoke_agent.cluster import outputs
from helmspoke_agent.cluster.target import Target
from helmspoke_agent.helm import arguments
from helmspoke_agent.lifecycle.actions.adopt import move_history
from helmspoke_agent.lifecycle.context import Overseer
from helmspoke_agent.lifecycle.decide import Ownership
from helmspoke_agent.lifecycle.observe import learn_secrets, ownership_of
from helmspoke_agent.lifecycle.run_helm import explain, supervise, what_was_not_ready
from helmspoke_agent.lifecycle.verify import make_safe_for_helm
from helmspoke_agent.ownership import inventory
from helmspoke_agent.ownership.record import OwnerRecord, delete_owner, read_owner, write_owner
from helmspoke_core.accounts import AgentAccount
from helmspoke_core.api.kinds import NAMESPACE, Key
from helmspoke_core.assignment import Removal
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.storage.record import is_installed

log = logging.getLogger(__name__)


class ObjectsRemain(Fault):
    """Helm is done, and objects have yet to go. To look again is cheap, and runs no hook."""


async def remove(target: Target, removal: Removal, overseer: Overseer, has_owned: bool) -> None:
    """Returns once the release is gone, or is not ours to remove. Else raises `Fault`."""
    owner = await _own_record(target, has_owned)
    if owner is None:
        return
    if owner.place != target.history_place:
        owner = await move_history(target, overseer.sealer, owner, None)
    history = await target.history()
    await learn_secrets(overseer.secrets, history, {}, [])  # The inputs may be gone.
    if is_installed(history):
        # A timed-out uninstall purges the history, so the inventory must be complete before it.
        objects = await inventory.after_revision(target, owner, history[0])
        owner = await write_owner(target, owner, inventory=objects, uninstalling=True)
        await make_safe_for_helm(target, overseer.sealer, owner, history)
        command = target.command("uninstall", arguments.uninstall(removal), removal.timeout)
        if error := await supervise(target, overseer, command, f"Uninstalling {target.release}"):
            what = f"Helm uninstall of {target.release} failed"
            fault = await explain(target, overseer, Reason.UNINSTALL_FAILED, what, error)
            if is_installed(await target.history()):
                details = await what_was_not_ready(target, overseer, fault)
                raise Fault(fault.reason, ". ".join(filter(None, [fault.message, details])))
    await _sweep(target, owner, removal)
    await outputs.delete_created(target, dict(owner.created_outputs))
    await delete_owner(target)
    log.info("uninstalled %s", target.release)


async def disown(target: Target, *, handover: bool) -> None:
    """Give up the owner record, if it is this release's."""
    try:
        owner = await read_owner(target)
    except (Fault, KubeError) as error:
        if isinstance(error, KubeError) and error.status != 403:
            raise
        # Orphaning is the way out of every stuck deletion, so nothing that lasts may block it.
        log.warning("leaving %s running, with its owner record: %s", target.release, error)
        return
    if owner is None or ownership_of(owner, target) is not Ownership.OURS:
        return
    if handover:
        await write_owner(target, owner, installation="")
    else:
        await delete_owner(target)
        log.info("leaving %s running, with no owner", target.release)


async def _own_record(target: Target, has_owned: bool) -> OwnerRecord | None:
    try:
        owner = await read_owner(target)
    except KubeError as error:
        if error.status != 403:
            raise
        if not has_owned:  # A release that never had any rights has nothing to remove.
            return None
        # The account's rights go with the namespace. Only the agent can see that its note is gone.
        as_agent = target.cluster.target(target.hub_key, target.release, AgentAccount())
        namespace = await as_agent.kube.get(NAMESPACE, Key("", target.release.namespace))
        owner = await read_owner(as_agent) if namespace else None
        if owner and owner.hub_key == target.hub_key:
            raise
    ownership = ownership_of(owner, target)
    taken = has_owned and bool(owner and owner.installation)
    inherited = ownership is Ownership.OTHER_INSTALLATION and not taken
    return owner if ownership is Ownership.OURS or inherited else None


async def _sweep(target: Target, owner: OwnerRecord, removal: Removal) -> None:
    """Delete what Helm missed, such as the objects of a failed revision, and see all go."""
    remaining = await inventory.remaining(target, owner)
    await inventory.delete(target, remaining, removal.options.deletion_propagation)
    if not remaining or removal.options.disable_wait:
        return
    if remaining := await inventory.remaining(target, owner):
        held = (
            f"{ref} (finalizers: {', '.join(body['metadata'].get('finalizers') or ['none'])})"
            for ref, body in list(remaining.items())[:5]
        )
        raise ObjectsRemain(
            Reason.UNINSTALL_FAILED,
            f"Helm release {target.release} is uninstalled, but these are still there: "
            f"{', '.join(held)}. The deletion ends when they are gone",
        )
