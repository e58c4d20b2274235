"""Decides which wave and revision `helmspoke approve` means, or why it can't. It does no I/O."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Meta
from helmspoke_core.api.names import LAPSED
from helmspoke_core.api.release_set import LAST_WAVE, SetStatus
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.history import entry_named
from helmspoke_core.fleet.objects import HubObject, command_argument

_WAITING = "AwaitingApproval"


class Gate(NamedTuple):
    """One wave of one set revision, which an approval would open."""

    wave: str
    revision: str
    clusters: int
    is_reached: bool
    """The rollout waits for this approval now."""


def gate_to_open(
    item: HubObject, approvals: Sequence[Json], wave: str | None, revision: str | None
) -> Gate:
    """The gate that the flags mean. `approvals` are those in the set's namespace.

    Raises `UserError` if an approval would open nothing.
    """
    status = SetStatus.model_validate(item.status)
    current = _open_revision(item, status)
    if revision is not None and not _is_current(status, revision):
        raise UserError(
            f"revision {revision} is not the newest of {item.ref}, which is {current}. Nothing "
            f"was approved: review that one with `helmspoke approve {command_argument(item.ref)}`"
        )
    name = _gated_wave(item, status, wave)
    state = next((each for each in status.waves if each.name == name), None)
    is_reached = state is not None and state.state == _WAITING
    if by := _approver(item, status, approvals, name, is_reached=is_reached):
        raise UserError(
            f"{by} has already approved wave {name} of {item.ref} for revision {current}: see "
            f"`helmspoke get {command_argument(item.ref)}`"
        )
    if state and state.state == "Done":
        raise UserError(
            f"revision {current} of {item.ref} has already passed wave {name}: "
            f"{_if_paused(item) or 'there is nothing to approve'}"
        )
    return Gate(name, current, state.clusters if state else 0, is_reached)


def delays_of(item: HubObject, gate: Gate) -> Iterator[str]:
    """Why the wave doesn't open as soon as it is approved."""
    if not gate.is_reached:
        yield "The wave opens when the rollout of this revision reaches it."
    if item.suspended:
        yield f"The set is paused: run `helmspoke resume {command_argument(item.ref)}`."


def _open_revision(item: HubObject, status: SetStatus) -> str:
    """The newest revision, if the set is in a state to roll it out."""
    it = command_argument(item.ref)
    if item.meta.deleting:
        raise UserError(f"{item.ref} is being deleted: there is nothing to approve")
    if status.observed_generation != item.meta.generation:
        raise UserError(
            f"no hub has looked at generation {item.meta.generation} of {item.ref}, so its newest "
            "revision is not known: see that the hub runs, and try again"
        )
    if hold := status.rollback:
        then = "which ends the hold" if hold.automatic else f"and run `helmspoke resume {it}`"
        raise UserError(
            f"a rollback holds {item.ref} on revision {hold.to}, so there is nothing to approve: "
            f"fix the change, {then}"
        )
    if status.revision is None:
        raise UserError(f"{item.ref} has no revision yet: see `helmspoke why {it}`")
    return status.revision


def _is_current(status: SetStatus, name: str) -> bool:
    with contextlib.suppress(UserError):
        return name == status.revision or (
            entry_named(status.history or (), name).revision == status.revision
        )
    return False


def _gated_wave(item: HubObject, status: SetStatus, name: str | None) -> str:
    waves = item.spec.get("rollout", {}).get("waves", ())
    names = [*(wave["name"] for wave in waves), LAST_WAVE]
    gated = [wave["name"] for wave in waves if wave.get("approval") == "Manual"]
    if name is not None and name not in names:
        raise UserError(f"{item.ref} has no wave {name}: its waves are {', '.join(names)}")
    if not gated:
        raise UserError(
            f"no wave of {item.ref} has a gate, so it needs no approval: to add one, give a wave "
            "`approval: Manual`"
        )
    if name is None:
        return _waiting_wave(item, status, gated)
    if name not in gated:
        raise UserError(
            f"wave {name} of {item.ref} has no gate, so it needs no approval: the waves with "
            f"`approval: Manual` are {', '.join(gated)}"
        )
    return name


def _waiting_wave(item: HubObject, status: SetStatus, gated: Sequence[str]) -> str:
    if waiting := next((wave.name for wave in status.waves if wave.state == _WAITING), None):
        return waiting
    ahead = [wave.name for wave in status.waves if wave.state == "Pending" and wave.name in gated]
    remedy = (
        f"to approve one ahead of time, add --wave {' or --wave '.join(ahead)}"
        if ahead
        else _if_paused(item) or f"see `helmspoke get {command_argument(item.ref)}`"
    )
    raise UserError(f"no wave of {item.ref} waits for an approval now: {remedy}")


def _if_paused(item: HubObject) -> str | None:
    resume = f"helmspoke resume {command_argument(item.ref)}"
    return f"it is paused, so a change has no revision until `{resume}`" if item.suspended else None


def _approver(
    item: HubObject, status: SetStatus, approvals: Sequence[Json], wave: str, *, is_reached: bool
) -> str | None:
    """Who has approved this wave of the newest revision, if that approval still counts."""
    newest = next((e for e in (status.history or ())[:1] if e.is_named(status.revision)), None)
    revisions = {status.revision, *(newest.ids if newest else ())}
    for body in approvals:
        spec, meta = body["spec"], Meta.of(body)
        matches = (spec["set"], spec["wave"]) == (item.meta.key.name, wave)
        if (
            matches
            and spec["revision"] in revisions
            and not (LAPSED in meta.labels or meta.deleting)
        ):
            return str(spec["by"])
    if newest is None or is_reached:
        return None
    passed = any(each.name == wave and each.state != "Pending" for each in status.waves)
    return next((a.by for a in newest.approvals or () if a.wave == wave and passed), None)
