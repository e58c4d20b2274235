"""All that the overview shows for one user and namespace, with the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.fleet.view import View
from helmspoke_cli.console.pages.overview.problems import Problem, problems_of, releases_affected
from helmspoke_cli.console.pages.overview.rollouts import Approval, approvals_of, rollouts_of
from helmspoke_cli.console.pages.overview.tiles import Tile, Tiles, tiles_of
from helmspoke_cli.console.web.visit import Visit
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER
from helmspoke_core.fleet.objects import HubObject


@dataclass(frozen=True, slots=True)
class Survey:
    """The state of what one user may read, in one namespace or in all."""

    tone: Tone
    verdict: str
    tiles: Tiles
    problems: Sequence[Problem]
    approvals: Sequence[Approval]
    rollouts: Sequence[HubObject]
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
    tiles = tiles_of(view, namespace, problems)
    return Survey(
        *_verdict(problems, tiles.releases, sets, namespace),
        tiles=tiles,
        problems=problems,
        approvals=approvals_of(sets, releases),
        rollouts=rollouts_of(sets),
        is_empty=not (releases or sets) and tiles.releases.readable,
        is_partial=not view.may_read(HELM_RELEASE, namespace),
    )


def _verdict(
    problems: Sequence[Problem], releases: Tile, sets: Sequence[HubObject], namespace: str
) -> tuple[Tone, str]:
    total = releases.total
    if problems:
        many = f"{len(problems):,} problems" if len(problems) > 1 else "1 problem"
        if not (affected := releases_affected(problems, namespace)):
            return problems[0].symptom.tone, many
        verb, noun = "affect" if problems[1:] else "affects", "releases" if total > 1 else "release"
        return problems[0].symptom.tone, f"{many} {verb} {affected:,} of {total:,} {noun}"
    if not releases.readable:
        return Tone.UNKNOWN, "You may not read releases"
    if not (total or sets):
        return Tone.UNKNOWN, "Nothing is deployed yet"
    if not total or releases.counts.get(Tone.READY) != total:
        return Tone.READY, "Nothing is wrong"
    return Tone.READY, f"All {total:,} releases are ready" if total > 1 else "The release is ready"
