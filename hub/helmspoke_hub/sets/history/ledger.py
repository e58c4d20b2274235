"""A set's ledger: its history, its rollback's hold, and the requests that it has handled.

The ledger is in the set's status. A backup may leave status out, so a Secret has a copy. Like a
revision's Secret, that has the label that backups select, and no owner.
"""

from typing import Literal

from pydantic import ValidationError

from helmspoke_core.api.base import Json, Model
from helmspoke_core.api.kinds import SECRET, Key
from helmspoke_core.api.names import SET
from helmspoke_core.api.release_set import SetStatus
from helmspoke_core.api.set_history import HistoryEntry, RollbackHold
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.data import encode
from helmspoke_hub.state.data_cache import DataRef
from helmspoke_hub.state.view import HubView

TYPE = "helmspoke.io/set-history"

_DATA_KEY = "history.json"


class Ledger(Model):
    """The parts of `SetStatus` that must outlive it."""

    version: Literal[1] = 1
    history: tuple[HistoryEntry, ...] = ()
    hold: RollbackHold | None = None
    handled: tuple[str, ...] = ()

    @property
    def head(self) -> HistoryEntry | None:
        """The newest entry."""
        return self.history[0] if self.history else None

    @property
    def last_proven(self) -> str | None:
        return next((entry.revision for entry in self.history if entry.proven), None)

    @property
    def rollback_entry(self) -> HistoryEntry | None:
        """The entry of the hold, if its rollback has begun."""
        head, hold = self.head, self.hold
        if not (head and hold and head.action == "Rollback"):
            return None
        begun = (head.revision, head.started, head.by) == (hold.to, hold.at, hold.by)
        return head if begun else None

    @property
    def revisions_to_keep(self) -> list[str | None]:
        proven = (entry.revision for entry in self.history if entry.proven)
        return [*proven, *((self.hold.to, self.hold.left) if self.hold else ())]


def secret_ref(set_key: Key) -> DataRef:
    return DataRef(SECRET, Key(set_key.namespace, f"helmspoke-history-{set_key.name}"))


def ledger_of(view: HubView, set_key: Key, status: SetStatus) -> Ledger:
    """Raises `Fault` if only the Secret has it, and that can't be read: it may have a hold."""
    if status.history or status.handled_rollbacks:
        handled = status.handled_rollbacks or ()
        return Ledger(history=status.history or (), hold=status.rollback, handled=handled)
    found = view.data(ref := secret_ref(set_key))
    if found is None or found.meta.labels.get(SET) != set_key.name:
        return Ledger()
    try:
        return Ledger.model_validate_json(found.data.get(_DATA_KEY, b""))
    except ValidationError:
        raise Fault(
            Reason.STATE_ERROR,
            f"{ref} has this set's history, and is damaged or from a newer hub: restore it, "
            "upgrade the hub, or delete it to forget the history and any rollback",
        ) from None


def body_for(set_key: Key, ledger: Ledger) -> Json:
    document = ledger.model_dump_json(exclude_none=True, by_alias=True).encode()
    metadata, data = {"labels": {SET: set_key.name}}, encode({_DATA_KEY: document})
    return SECRET.body(secret_ref(set_key).key, metadata, type=TYPE, data=data)
