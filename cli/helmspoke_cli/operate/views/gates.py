"""What the commands say about a closed gate or a rollback's hold, and the command that ends it."""

from collections.abc import Iterator
from datetime import datetime

from helmspoke_cli.operate.views import formatting
from helmspoke_core.api.base import Json
from helmspoke_core.api.deletions import PendingDeletion
from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.api.release_set import LAST_WAVE
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.gates import (
    OF_A_GATE,
    OF_A_HOLD,
    Gate,
    Hold,
    deletion_of,
    gate_of,
    hold_of,
)
from helmspoke_core.fleet.objects import HubObject, command_argument

DELETES = "Deletes"
"""The label of the objects whose deletion waits for an approval."""

_OBJECTS_NAMED = 20


def summary(item: HubObject) -> str | None:
    """One line for a table or a log, which is not cut. None if no gate or hold explains it."""
    if gate := gate_of(item):
        return f"{waits_for(gate)}: {gate.approve}" if gate.approve else waits_for(gate)
    if item.ready.reason in (*OF_A_GATE, Reason.APPROVAL_REQUIRED):
        return " ".join(item.ready.message.split())
    if item.ready.reason == Reason.ROLLED_BACK and (hold := hold_of(item)):
        return f"{held(hold)}. {how_to_end(item, hold)}"
    return None


def waits_for(gate: Gate, now: datetime | None = None) -> str:
    """With `now`, it also says how long it is until the window."""
    if gate.approve:
        return f"Wave {gate.wave} waits for approval"
    if gate.opens is None:
        return f"Wave {gate.wave} waits for a window"
    left = (datetime.fromisoformat(gate.opens) - now).total_seconds() if now else 0
    soon = f", in {formatting.duration(left)}" if left >= 1 else ""
    return f"Wave {gate.wave} waits for its window, which opens at {gate.opens}{soon}"


def held(hold: Hold) -> str:
    """A phrase such as `Rolled back to revision 3 by oncall at 2030-01-01T12:00:00Z`."""
    to = f" to revision {hold.to}" if hold.to else ""
    by = "onFailure" if hold.automatic else hold.by
    return f"Rolled back{to}{f' by {by}' if by else ''} at {hold.at}"


def how_to_end(item: HubObject, hold: Hold) -> str:
    if not hold.automatic:
        return f"To end the hold: {hold.resume}"
    retry = f"helmspoke reconcile {command_argument(item.ref)}"
    return f"A change ends the hold. To try the failed revision again: {retry}"


def fields(item: HubObject, now: datetime | None) -> Iterator[tuple[str, list[str]]]:
    """The labelled lines about an object's gate and hold, without the command that ends them.

    Only with `now` do they say how long ago or how soon something is.
    """
    if gate := gate_of(item):
        yield "Gate", [waits_for(gate, now)]
        yield "Change", [f"Revision {gate.revision}", *changes_of(item, gate.revision)]
    if pending := deletion_of(item):
        yield DELETES, _doomed(pending)
    if hold := hold_of(item):
        lines = [f"{held(hold)}, {formatting.age(hold.at, now)} ago" if now else held(hold)]
        if hold.left:
            lines.append(f"It left revision {hold.left}{f': {hold.cause}' if hold.cause else ''}")
        if item.ready.reason != Reason.ROLLED_BACK:  # Otherwise the remedy says it.
            lines.append(how_to_end(item, hold))
        yield "Hold", lines


def _doomed(pending: PendingDeletion) -> list[str]:
    named = [str(each) for each in pending.objects[:_OBJECTS_NAMED]]
    more = pending.total - pending.approved - len(named)
    return [*named, f"and {more} more"] if more else named


def is_stopped(item: HubObject) -> bool:
    """Whether its state is that of a gate or a hold."""
    return item.ready.reason in (*OF_A_GATE, *OF_A_HOLD, Reason.APPROVAL_REQUIRED)


def changes_of(release_set: HubObject, revision: str | None) -> list[str]:
    """What a revision changed when it was last rolled out, as far as history has that."""
    history = release_set.status.get("history", ())
    rollouts = (e for e in history if e["revision"] == revision and e.get("action") != "Rollback")
    return next((list(entry.get("changes", ())) for entry in rollouts), [])


def after_resume(item: HubObject) -> Iterator[str]:
    """What happens once the hold on this set or release has ended."""
    spec = f"its spec as it is now, with {_chart(item.release_spec)}"
    if item.kind != HELM_RELEASE_SET:
        yield f"Next, it deploys {spec}."
        yield "Unless its spec or its inputs have changed, the rollback is undone."
        return
    waves = [_wave(wave) for wave in item.spec.get("rollout", {}).get("waves", ())]
    order = f", in the waves {', '.join(waves)} and {LAST_WAVE}" if waves else ""
    yield f"Next, it rolls out {spec}{order}."
    if (hold := hold_of(item)) and hold.left:
        returns = f"the rolled-back revision {hold.left} returns"
        yield f"Unless its spec or a source has changed, {returns}."
        yield from (f"  {change}" for change in changes_of(item, hold.left))
        if hold.cause:
            yield f"It had failed: {formatting.brief(hold.cause)}"


def _chart(spec: Json) -> str:
    if manifests := spec.get("manifests"):
        source = "{kind} {name}".format_map(manifests["sourceRef"])
        return f"the manifests in {manifests.get('path', './')} of {source}"
    if reference := spec.get("chartRef"):
        return f"the chart of {reference['kind']} {reference['name']}"
    chart = spec.get("chart", {}).get("spec", {})
    return f"chart {'@'.join(filter(None, (chart.get('chart'), chart.get('version'))))}"


def _wave(wave: Json) -> str:
    gates = ["approval"] * (wave.get("approval") == "Manual")
    gates += ["window"] * bool(wave.get("windows"))
    return f"{wave['name']} ({', '.join(gates)})" if gates else str(wave["name"])


def document(item: HubObject) -> Json:
    """The fields `gate`, `hold` and `pendingDeletion` of `why -o json`."""
    gate, hold, pending = gate_of(item), hold_of(item), deletion_of(item)
    return {
        **({"pendingDeletion": pending.as_json()} if pending else {}),
        "gate": gate
        and {
            "wave": gate.wave,
            "revision": gate.revision,
            "opens": gate.opens,
            "command": gate.approve,
        },
        "hold": hold
        and {
            "to": hold.to,
            "by": hold.by,
            "at": hold.at,
            "automatic": hold.automatic,
            "command": hold.resume,
        },
    }
