"""Brings the owner record up to date with what Helm has done."""

from helmspoke_agent.lifecycle.context import ActionContext
from helmspoke_agent.ownership import inventory
from helmspoke_agent.ownership.record import OwnerRecord, RevisionClaim, write_owner
from helmspoke_agent.ownership.revision_labels import fingerprint_of
from helmspoke_helm.storage.record import Record


async def record_result(
    context: ActionContext, owner: OwnerRecord, history: list[Record], made: int, **changes: object
) -> OwnerRecord:
    """Follows every Helm command that may have made a revision, however it ended.

    `made` is the revision that it rendered, or 0.
    """
    target, latest = context.target, history[0] if history else None
    if made:
        changes["seals"] = context.overseer.sealer.seals(owner, history, history[:1])
    if latest and fingerprint_of(latest, owner) is not None:
        changes["inventory"] = await inventory.after_revision(target, owner, latest)
        if latest.status == "deployed":
            changes["deployed"] = latest.revision
    if not (latest and latest.status == "uninstalling"):
        changes["uninstalling"] = False
    if (claim := owner.claim) and claim.made_at is None:
        claimed = latest and latest.revision == claim.revision
        changes["claim"] = RevisionClaim.on(history[0], claim.fingerprint) if claimed else None
    return await write_owner(target, owner, **changes)
