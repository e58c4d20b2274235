"""The rollouts under way, and the approvals that wait."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import ValidationError

from helmspoke_cli.console.fleet.glance import glance_at
from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.pages.rollout.pipeline import Stage, shares, stages_of
from helmspoke_cli.console.pages.rollout.subject import Subject
from helmspoke_cli.operate.views import gates
from helmspoke_core.api.base import timestamp
from helmspoke_core.api.kinds import Ref
from helmspoke_core.api.release_set import Counts
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.gates import OF_A_GATE, OF_A_HOLD, deletion_of, gate_of, hold_of
from helmspoke_core.fleet.objects import HubObject

MOST_DETAILS = 3

_UNDER_WAY = (*OF_A_GATE, *OF_A_HOLD, Reason.PROGRESSING, Reason.SOAKING, Reason.PAUSED)


@dataclass(frozen=True, slots=True)
class RolloutRow:
    """A set whose newest revision has not reached every cluster, or that is kept from changes."""

    item: HubObject
    note: str
    due: str | None = None
    """When what `note` tells of happens."""
    stages: Sequence[Stage] = ()
    counts: Counts | None = None
    shares: Mapping[Tone, int] | None = None


@dataclass(frozen=True, slots=True)
class Approval:
    """A wave, or a deletion of protected objects, that waits for a person."""

    ref: Ref
    what: str
    details: Sequence[str]
    more: int
    since: str | None
    action: str
    query: dict[str, str]


def rollouts_of(sets: Iterable[HubObject]) -> list[HubObject]:
    """The sets whose rollout is under way, the worst first."""
    return sorted(filter(_is_under_way, sets), key=lambda each: glance_at(each).rank)


def _is_under_way(item: HubObject) -> bool:
    is_open = any(wave["state"] != "Done" for wave in item.status.get("waves", ()))
    is_moving = is_open and item.ready.reason != Reason.NO_CLUSTERS
    return not item.meta.deleting and (
        is_moving or item.suspended or item.ready.reason in _UNDER_WAY
    )


def row_of(item: HubObject, now: datetime) -> RolloutRow:
    """Its waves stand as they do on the set's own page."""
    try:
        subject = Subject.of(item)
    except ValidationError:  # A newer hub wrote it. The other rollouts can still be shown.
        return RolloutRow(item, item.ready.message)
    stages, counts = stages_of(subject, (), now), subject.status
    return RolloutRow(item, *_note(subject), stages, counts, shares(counts))


def _note(subject: Subject) -> tuple[str, str | None]:
    item = subject.item
    status, reason = item.status, item.ready.reason
    if hold := hold_of(item):
        by = "onFailure" if hold.automatic else hold.by
        return f"Held by a rollback to {(hold.to or '')[:7]}{f', by {by}' if by else ''}", None
    if item.suspended:
        return "Paused: no cluster changes until it is resumed", None
    if reason == Reason.AWAITING_WINDOW and status.get("nextWindow"):
        return "The next window opens", status["nextWindow"]
    if gate := gate_of(item):
        return gates.waits_for(gate), None
    if reason == Reason.SOAKING and (end := subject.soak_end):
        return f"The soak of wave {subject.status.wave} ends", timestamp(end)
    return item.ready.message, None


def approvals_of(sets: Sequence[HubObject], releases: Iterable[HubObject]) -> list[Approval]:
    """The one that has waited longest comes first. A set's deletions are approved together."""
    found = [*_of_waves(sets), *_of_deletions(sets, releases)]
    return sorted(found, key=lambda each: (each.since or "", each.ref))


def _of_waves(sets: Iterable[HubObject]) -> Iterator[Approval]:
    for item in sets:
        if (gate := gate_of(item)) and gate.approve and not item.meta.deleting:
            wave = next(each for each in item.status["waves"] if each["name"] == gate.wave)
            changes, clusters = gates.changes_of(item, gate.revision), wave.get("clusters", 0)
            yield Approval(
                item.ref,
                f"Wave {gate.wave}, {clusters:,} cluster{'' if clusters == 1 else 's'}",
                changes[:MOST_DETAILS],
                max(len(changes) - MOST_DETAILS, 0),
                item.ready.last_transition_time,
                "approve",
                {"wave": gate.wave, "revision": gate.revision},
            )


def _of_deletions(sets: Iterable[HubObject], releases: Iterable[HubObject]) -> Iterator[Approval]:
    waiting = {each.ref for each in sets if each.ready.reason == Reason.APPROVAL_REQUIRED}
    orphans = {(each.ref, name) for each in sets for name in each.status.get("orphans", ())}
    groups: dict[Ref, list[HubObject]] = defaultdict(list)
    for item in (each for each in releases if glance_at(each).tone is Tone.WAITING):
        if item.ready.reason == Reason.APPROVAL_REQUIRED and "pendingDeletion" in item.status:
            is_led = item.parent in waiting and (item.parent, item.cluster) not in orphans
            groups[item.parent if item.parent and is_led else item.ref].append(item)
    for ref, members in groups.items():
        if pending := deletion_of(members[0]):
            left = [each.status["pendingDeletion"] for each in members]
            total = sum(each["total"] - each.get("approved", 0) for each in left)
            where = members[0].cluster if len(members) == 1 else f"{len(members):,} clusters"
            named = [str(each) for each in pending.objects[:MOST_DETAILS]]
            since = min(filter(None, (m.ready.last_transition_time for m in members)), default=None)
            what = f"Would delete {total:,} protected object{'' if total == 1 else 's'} on {where}"
            yield Approval(ref, what, named, total - len(named), since, "approve-deletion", {})
