"""The list of sets, with how far each one's rollout has come."""

from dataclasses import dataclass

from aiohttp import web

from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.pages.lists import listing
from helmspoke_cli.console.web.rendering import render
from helmspoke_cli.console.web.sorting import SortKeys
from helmspoke_cli.console.web.visit import VISIT
from helmspoke_cli.operate.views.gates import waits_for
from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.api.release_set import LAST_WAVE
from helmspoke_core.fleet.gates import gate_of
from helmspoke_core.fleet.objects import HubObject

_COUNTED = (Tone.FAILED, Tone.DEGRADED, Tone.OFFLINE, Tone.SUSPENDED)
"""The tones for which a set's status has a count of the same name."""


@dataclass(frozen=True, slots=True)
class SetRow:
    """A set, and the progress of its newest revision."""

    item: HubObject
    updated: int
    clusters: int
    troubles: dict[Tone, int]
    wave: str
    wave_place: str
    """Such as `2 of 3`."""
    revision: str
    gate: str
    """What the wave waits for, if it is closed."""


def row_of(item: HubObject) -> SetRow:
    status, gate = item.status, gate_of(item)
    waves = [
        each["name"]
        for each in status.get("waves", ())
        if each["name"] != LAST_WAVE or each.get("clusters")  # As on the set's own page.
    ]
    wave = gate.wave if gate else status.get("wave", "")
    is_placed = wave in waves and len(waves) > 1
    return SetRow(
        item,
        updated=status.get("updated", 0),
        clusters=status.get("clusters", 0),
        troubles={tone: status[tone] for tone in _COUNTED if status.get(tone)},
        wave=wave,
        wave_place=f"{waves.index(wave) + 1} of {len(waves)}" if is_placed else "",
        revision=status.get("revision", ""),
        gate=waits_for(gate) if gate else "",
    )


def _share_updated(item: HubObject) -> float:
    clusters: int = item.status.get("clusters", 0)
    return item.status.get("updated", 0) / clusters if clusters else 1.0


_SORT_KEYS: SortKeys[HubObject] = {
    "state": listing.by_state,
    "name": listing.by_name,
    "progress": _share_updated,
    "changed": listing.by_change,
}


async def show(request: web.Request) -> web.Response:
    visit = request[VISIT]
    sets = visit.view.objects(HELM_RELEASE_SET, visit.namespace)
    found = await listing.listing_of(visit, sets, _SORT_KEYS)
    scope = listing.namespace_flags(visit, HELM_RELEASE_SET)
    allowed = listing.may_list(visit, [HELM_RELEASE_SET])
    return render(
        request,
        "lists/sets.html",
        status=200 if allowed else 403,
        allowed=allowed,
        listing=found,
        rows=[row_of(item) for item in found.page.items],
        command=scope and listing.get_command("sets", scope, listing.search_of(visit).selector),
    )
