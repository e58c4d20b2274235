"""All that the overview shows for one user and namespace, with the counts and the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from helmspoke_cli.console.fleet.glance import glance_at, tally
from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.fleet.view import View
from helmspoke_cli.console.pages.overview.problems import Problem, problems_of, releases_affected
from helmspoke_cli.console.pages.overview.rollouts import (
    Approval,
    RolloutRow,
    approvals_of,
    rollouts_of,
)
from helmspoke_cli.console.web.visit import Visit
from helmspoke_core.api.kinds import (
    HELM_RELEASE,
    HELM_RELEASE_SET,
    SOURCE_KINDS,
    TARGET_CLUSTER,
    Kind,
)
from helmspoke_core.fleet.objects import HubObject

_TILES: dict[str, tuple[str, Sequence[Kind]]] = {
    "Releases": ("/releases", [HELM_RELEASE]),
    "Rollouts": ("/sets", [HELM_RELEASE_SET]),
    "Clusters": ("/clusters", [TARGET_CLUSTER]),
    "Sources": ("/sources", list(SOURCE_KINDS.values())),
}


class Tile(NamedTuple):
    """How many objects of one list there are in each tone."""

    title: str
    path: str
    counts: dict[Tone, int]
    readable: bool

    @property
    def total(self) -> int:
        return sum(self.counts.values())


@dataclass(frozen=True, slots=True)
class Survey:
    """The state of what one user may read, in one namespace or in all."""

    tone: Tone
    verdict: str
    tiles: Sequence[Tile]
    problems: Sequence[Problem]
    approvals: Sequence[Approval]
    rollouts: Sequence[RolloutRow]
    is_empty: bool
    """There is no release and no set."""
    is_partial: bool
    """There may be releases that this user can't read."""


async def survey_of(visit: Visit) -> Survey:
    """It is worked out anew after each change, and each minute: some problems come with time."""
    minute = visit.now.replace(second=0, microsecond=0)
    key = "overview", visit.namespace, minute
    return await visit.view.remembered(key, lambda: _survey(visit.view, visit.namespace, minute))


async def _survey(view: View, namespace: str, now: datetime) -> Survey:
    releases, sets = (
        view.objects(HELM_RELEASE, namespace),
        view.objects(HELM_RELEASE_SET, namespace),
    )
    # In one namespace, a cluster is a problem only if a release there waits for it.
    clusters = () if namespace else view.objects(TARGET_CLUSTER)
    problems = await problems_of(view, [*clusters, *sets, *releases], now)
    tiles = [_tile(view, namespace, title) for title in _TILES]
    return Survey(
        *_verdict(problems, tiles[0], sets),
        tiles=tiles,
        problems=problems,
        approvals=approvals_of(sets, releases),
        rollouts=rollouts_of(sets),
        is_empty=not (releases or sets) and tiles[0].readable,
        is_partial=not view.may_read(HELM_RELEASE, namespace),
    )


def _tile(view: View, namespace: str, title: str) -> Tile:
    path, kinds = _TILES[title]
    counts = tally([glance_at(e).tone for kind in kinds for e in view.objects(kind, namespace)])
    readable = (
        view.may_read(kind, namespace) if namespace and kind.namespaced else view.may_read_any(kind)
        for kind in kinds
    )
    return Tile(title, path, counts, any(readable))


def _verdict(
    problems: Sequence[Problem], releases: Tile, sets: Sequence[HubObject]
) -> tuple[Tone, str]:
    total = releases.total
    if problems:
        many = f"{len(problems):,} problems" if len(problems) > 1 else "1 problem"
        if not (affected := releases_affected(problems)):
            return problems[0].symptom.tone, many
        verb, noun = "affect" if problems[1:] else "affects", "releases" if total > 1 else "release"
        share = f"{affected:,} of {total:,}" if affected < total else f"{affected:,}"
        return problems[0].symptom.tone, f"{many} {verb} {share} {noun}"
    if not releases.readable:
        return Tone.UNKNOWN, "You may not read releases"
    if not (total or sets):
        return Tone.UNKNOWN, "Nothing is deployed yet"
    if not total or releases.counts.get(Tone.READY) != total:
        return Tone.READY, "Nothing is wrong"
    return Tone.READY, f"All {total:,} releases are ready" if total > 1 else "The release is ready"
