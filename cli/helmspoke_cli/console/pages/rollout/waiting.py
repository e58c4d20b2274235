"""The change that a gate, a pause or a hold keeps from a set's clusters, and where its plan is."""

import hashlib
from typing import NamedTuple

from helmspoke_cli.console.web.addresses import address_of
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.gates import gate_of, hold_of
from helmspoke_core.fleet.objects import HubObject

_TITLES: dict[str, str] = {
    Reason.PAUSED: "What resuming would change",
    Reason.ROLLED_BACK: "What ending the hold would change",
    Reason.HELD_AFTER_RESTORE: "What ending the hold would change",
    Reason.AWAITING_WINDOW: "What the next window would change",
}


class Waiting(NamedTuple):
    """A plan to show. The browser asks for it again only if its address changes."""

    title: str
    address: str
    revision: str | None = None


def waiting_in(item: HubObject) -> Waiting | None:
    pauses_a_rollback = item.ready.reason == Reason.PAUSED and hold_of(item)
    if item.meta.deleting or pauses_a_rollback:
        return None
    if gate := gate_of(item):
        address = address_of(item.ref, "plan", revision=gate.revision, wave=gate.wave)
        return Waiting(f"What would change in wave {gate.wave}", address, gate.revision)
    if title := _TITLES.get(item.ready.reason):
        return Waiting(title, address_of(item.ref, "plan", of=_key(item)))
    return None


def _key(item: HubObject) -> str:
    """A change that has no revision yet shows only in the spec, or in the message of a pause."""
    message = item.ready.message if item.ready.reason == Reason.PAUSED else ""
    facts = (item.meta.uid, item.meta.generation, item.status.get("revision"), message)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]
