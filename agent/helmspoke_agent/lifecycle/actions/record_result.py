"""Works out what the owner record must say after a Helm command."""

from helmspoke_agent.lifecycle.context import ReleaseContext
from helmspoke_agent.ownership import inventory
from helmspoke_agent.ownership.record import OwnerRecord, RevisionClaim
from helmspoke_agent.ownership.revision_labels import fingerprint_of
from helmspoke_helm.storage.history import History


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
        updated = updated.copy_with(
            inventory=await inventory.after_revision(context.target, owner, latest),
            deployed=latest.revision if latest.status == "deployed" else owner.deployed,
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
