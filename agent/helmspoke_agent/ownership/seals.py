"""Seals: keyed digests that show that a Helm revision is still as the agent made or checked it.

Helm's records and the owner record, which has the seals, are in the release's namespace. A tenant
may write there. The key is in the saved assignment, in the agent's namespace. So a tenant can
remove a seal, but can't make one.
"""

import secrets
from collections.abc import Sequence

from helmspoke_agent.ownership.record import OwnerRecord
from helmspoke_agent.ownership.revision_labels import fingerprint_of
from helmspoke_core.digests import canonical, keyed_digest
from helmspoke_helm.storage.history import History
from helmspoke_helm.storage.record import Record

MAX_SEALED_REVISIONS = 50


class Sealer:
    """Makes and checks the seals of one release: two per revision, for manifest and hooks."""

    def __init__(self, key: str) -> None:
        self.is_new = not key
        """This agent has sealed nothing yet. Until it has, it trusts the history that it finds."""
        self.key = key or secrets.token_hex(16)

    def trusts(self, record: Record, owner: OwnerRecord | None) -> bool:
        return self.is_new or bool(owner and set(self._seals(record)) <= set(owner.seals))

    def trusts_hooks(self, record: Record, owner: OwnerRecord) -> bool:
        return self.is_new or self._hooks_seal(record) in owner.seals

    def first_seals(self, owner: OwnerRecord, history: History) -> tuple[str, ...]:
        """Seals for the revisions that an agent made. If there are none, seals for all of them."""
        ours = [record for record in history if fingerprint_of(record, owner) is not None]
        return self.seals(owner, history, ours or history)

    def seals(self, owner: OwnerRecord, history: History, new: Sequence[Record]) -> tuple[str, ...]:
        """The seals of the `new` revisions, and the old seals that may still match a revision.

        The newest come first. So the seals of revisions that were not read can be kept by number.
        """
        sealed = {record.revision for record in new}
        found = dict.fromkeys(
            seal
            for record in history[:MAX_SEALED_REVISIONS]
            for seal in self._seals(record)
            if record.revision in sealed or seal in owner.seals
        )
        unread = min(len(history.unread), max(MAX_SEALED_REVISIONS - len(history), 0))
        return (*found, *[seal for seal in owner.seals if seal not in found][: 2 * unread])

    def _seals(self, record: Record) -> tuple[str, str]:
        manifest = record.manifest.encode(errors="replace")
        return self._seal(b"manifest", manifest), self._hooks_seal(record)

    def _hooks_seal(self, record: Record) -> str:
        return self._seal(b"hooks", canonical(record.hook_contents))

    def _seal(self, part: bytes, content: bytes) -> str:
        return keyed_digest(self.key.encode() + part, content)
