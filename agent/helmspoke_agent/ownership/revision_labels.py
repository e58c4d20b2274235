"""The labels on Helm's records that say which revisions the agent made, and from which inputs.

A fingerprint is the keyed digest of a revision's chart, values and post-rendering. A later
`helm upgrade` by hand inherits the labels, so one label names the revision that they are for.
"""

from collections.abc import Iterable, Sequence

from helmspoke_agent.ownership.pending_wait import PendingWait
from helmspoke_agent.ownership.record import OwnerRecord, RollbackAttempt
from helmspoke_helm.storage.record import Entry, Record

MADE_LABEL = "helmspoke.io/made"
_INPUTS_LABEL = "helmspoke.io/inputs"
_NO_SECRETS_LABEL = "helmspoke.io/no-secrets"
_ROLLBACK_TO = "Rollback to "


def labels_flag(owner: OwnerRecord, revision: int, fingerprint: str, *, reads_secrets: bool) -> str:
    """The Helm flag that puts the labels on the revision that a command is about to make."""
    labels = {
        MADE_LABEL: _made_label(owner, revision),
        _INPUTS_LABEL: fingerprint,
        _NO_SECRETS_LABEL: "false" if reads_secrets else fingerprint,
    }
    return "--labels=" + ",".join(f"{name}={value}" for name, value in labels.items())


def may_hold_secrets(record: Record | Entry) -> bool:
    """True unless the revision's inputs are known to have included no Secret."""
    inputs = record.labels.get(_INPUTS_LABEL)
    if inputs is None or record.labels.get(_NO_SECRETS_LABEL) != inputs:
        return True
    # A rollback copies the labels together with the values. An upgrade by hand has other values.
    origin = rolled_back_to(record) if isinstance(record, Record) else None
    return not _is_labelled_for(record, origin or record.revision)


def rolled_back_to(record: Record) -> int | None:
    """Only Helm's description has the number, and a failure replaces that description."""
    before, _, number = record.description.partition(_ROLLBACK_TO)
    return int(number) if not before and number.isdecimal() and len(number) < 10 else None


def _is_labelled_for(record: Record | Entry, revision: int) -> bool:
    return record.labels.get(MADE_LABEL, "").startswith(f"{revision}.")


def one_for_each_inputs(entries: Iterable[Entry]) -> list[Entry]:
    """`entries`, without those that the agent made from the same inputs as an earlier one."""
    distinct: dict[str, Entry] = {}
    for entry in entries:
        is_own_label = _is_labelled_for(entry, entry.revision)
        inputs = entry.labels.get(_INPUTS_LABEL) if is_own_label else None
        distinct.setdefault(inputs or entry.storage_name, entry)
    return list(distinct.values())


def fingerprint_of(record: Record, owner: OwnerRecord | None) -> str | None:
    """The fingerprint of a revision that the agent made or claimed. None for any other."""
    if owner is None:
        return None
    if record.labels.get(MADE_LABEL) == _made_label(owner, record.revision):
        return record.labels.get(_INPUTS_LABEL, "")
    if owner.claim and owner.claim.covers(record):
        return owner.claim.fingerprint
    return None


def rollback_that_made(record: Record, owner: OwnerRecord) -> RollbackAttempt | None:
    """The rollback by hand that made a revision, if one did."""
    if record.labels.get(MADE_LABEL) == _made_label(owner, record.revision):
        return None  # An attempt was cut short before Helm ran, and an upgrade took its number.
    return next((a for a in owner.rollback_attempts if a.revision == record.revision), None)


def awaited(history: Sequence[Record], owner: OwnerRecord | None) -> PendingWait | None:
    """The stored wait, if the newest revision is the one that the agent made for it."""
    if not (history and owner and owner.wait and owner.wait.is_for(history[0])):
        return None
    return None if fingerprint_of(history[0], owner) is None else owner.wait


def _made_label(owner: OwnerRecord, revision: int) -> str:
    return f"{revision}.{owner.digest(b'label')[:8]}"
