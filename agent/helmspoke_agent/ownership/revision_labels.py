"""Tells the revisions that the agent made from anyone else's, and which inputs they had.

A later `helm upgrade` by hand inherits labels, so the label names the revision that it is for.
"""

from helmspoke_agent.ownership.record import OwnerRecord
from helmspoke_helm.storage.record import Record

MADE_LABEL = "helmspoke.io/made"
_INPUTS_LABEL = "helmspoke.io/inputs"
_NO_SECRETS_LABEL = "helmspoke.io/no-secrets"


def labels_flag(owner: OwnerRecord, revision: int, fingerprint: str, *, reads_secrets: bool) -> str:
    labels = {
        MADE_LABEL: _mark(owner, revision),
        _INPUTS_LABEL: fingerprint,
        _NO_SECRETS_LABEL: "false" if reads_secrets else fingerprint,
    }
    return "--labels=" + ",".join(f"{name}={value}" for name, value in labels.items())


def may_hold_secrets(record: Record) -> bool:
    """True unless the revision's inputs are known to have included no Secret."""
    inputs = record.labels.get(_INPUTS_LABEL)
    return inputs is None or record.labels.get(_NO_SECRETS_LABEL) != inputs


def fingerprint_of(record: Record, owner: OwnerRecord | None) -> str | None:
    """The inputs of a revision that is ours, and None for anyone else's."""
    if owner is None:
        return None
    if record.labels.get(MADE_LABEL) == _mark(owner, record.revision):
        return record.labels.get(_INPUTS_LABEL, "")
    if owner.claim and owner.claim.covers(record):
        return owner.claim.fingerprint
    return None


def _mark(owner: OwnerRecord, revision: int) -> str:
    return f"{revision}.{owner.digest(b'label')[:8]}"
