"""Finds the steps of a rollout between two statuses of a set. Each becomes an Event.

A step that makes Ready true or false, such as `AwaitingApproval`, has that condition's Event.
"""

from collections.abc import Iterator

from helmspoke_core.api.base import Json
from helmspoke_core.api.release_set import SetStatus
from helmspoke_core.api.set_history import HistoryEntry
from helmspoke_core.api.status import READY, find
from helmspoke_core.faults import Reason
from helmspoke_hub.writes.writer import Notice


def steps_between(old_status: Json, new_status: Json) -> list[Notice]:
    old, new = SetStatus.model_validate(old_status), SetStatus.model_validate(new_status)
    return list(_steps(old, new))


def _steps(old: SetStatus, new: SetStatus) -> Iterator[Notice]:
    if old.rollback and not new.rollback:
        yield Notice(Reason.ROLLBACK_ENDED, "The hold has ended: the set follows its spec again")
    if not new.history or (not old.history and new.history[0].result == "Succeeded"):
        return
    head = new.history[0]
    before = old.history[0] if old.history and old.history[0].number == head.number else None
    if before is None:
        yield _start(head, new)
    if new.rollback:
        return
    for each in head.approvals or ():
        if not (before and each in (before.approvals or ())):
            message = f"{each.by} approved revision {head.revision} for wave {each.wave}"
            yield Notice(Reason.WAVE_APPROVED, message)
    if len(new.waves) > 1:
        yield from _wave_steps({w.name: w.state for w in old.waves if before}, new)


def _start(head: HistoryEntry, status: SetStatus) -> Notice:
    changes = f". It changes {', '.join(head.changes)}" if head.changes else ""
    if not (hold := status.rollback):
        return Notice(Reason.ROLLOUT_STARTED, f"Rolling out revision {head.revision}{changes}")
    why = f"after a failure on {hold.cause}" if hold.automatic else f"for {hold.by or 'a request'}"
    message = f"Rolling back to revision {head.revision}, {why}"
    return Notice(Reason.ROLLING_BACK, message, warning=True)


def _wave_steps(states: dict[str, str], new: SetStatus) -> Iterator[Notice]:
    for wave in new.waves:
        was, where = states.get(wave.name), f"Wave {wave.name}"
        if was == wave.state or not wave.clusters:
            continue
        if wave.state == "Rolling" and was != "Soaking":
            yield Notice(Reason.WAVE_STARTED, f"{where} has started on revision {new.revision}")
        elif wave.state == "Soaking":
            ready = find(new.conditions, READY)
            says_until = ready and ready.reason == Reason.SOAKING
            yield Notice(
                Reason.SOAKING, ready.message if ready and says_until else f"{where} soaks"
            )
        elif wave.state == "Done":
            yield Notice(Reason.WAVE_PASSED, f"{where} has passed on revision {new.revision}")
