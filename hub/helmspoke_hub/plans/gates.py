"""The notes that say which gate of a set a planned change would wait for."""

from datetime import UTC, datetime
from typing import NamedTuple

from helmspoke_core import windows
from helmspoke_core.api.release_set import SetStatus, Wave
from helmspoke_core.faults import Fault
from helmspoke_core.fleet.gates import approve_command
from helmspoke_hub.state.objects import ReleaseSet


class WaveNotes(NamedTuple):
    """What a change in one wave would wait for. None: it would not wait for that."""

    hold: str | None = None
    approval: str | None = None
    window: str | None = None

    def for_cluster(self, *, joins: bool) -> tuple[str, ...]:
        """A cluster that joins gets the last good revision, which needs only a window."""
        return tuple(filter(None, [self.window] if joins else self))


def notes_by_wave(
    parent: ReleaseSet, now: float, *, as_stored: bool, approving: bool
) -> list[WaveNotes]:
    """What a change would wait for in each wave, including the last one, `rest`.

    With `as_stored`, the plan changes no object, so the approvals that the set has still count.
    With `approving`, the plan is shown to an approver, who needs no note on the approval.
    """
    status, (namespace, name) = SetStatus.model_validate(parent.status), parent.key
    held = None
    if (hold := status.rollback) and (as_stored or not hold.automatic):
        end = "a change to it, or `helmspoke reconcile" if hold.automatic else "`helmspoke resume"
        held = (
            f"A rollback holds {parent} on revision {hold.to}. Its changes wait for "
            f"{end} set/{name} -n {namespace}`"
        )
    approved = _approved_waves(status) if as_stored else set()

    def notes_of(wave: Wave) -> WaveNotes:
        subject = f"The changes in wave {wave.name} of {parent}"
        command = approve_command(parent.key, wave.name)
        unapproved = wave.approval == "Manual" and not (approving or wave.name in approved)
        return WaveNotes(
            held,
            f"{subject} wait for an approval: `{command}`" if unapproved else None,
            f"{subject} {_window_state(wave, now)}" if wave.windows else None,
        )

    return [*map(notes_of, parent.spec.rollout.waves), WaveNotes(held)]


def _approved_waves(status: SetStatus) -> set[str]:
    newest = next(iter(status.history or ()), None)
    if newest is None or newest.result != "InProgress":
        return set()
    return {approval.wave for approval in newest.approvals or ()}


def _window_state(wave: Wave, now: float) -> str:
    try:
        state = windows.state_of(wave.windows, now)
    except Fault as fault:
        return f"would never begin. {fault.message}"
    when = datetime.fromtimestamp(state.until, UTC).strftime("%Y-%m-%d %H:%M UTC")
    if state.is_open:
        return f"begin only in a window. One is open until {when}"
    return f"wait for a window. The next one opens at {when}"
