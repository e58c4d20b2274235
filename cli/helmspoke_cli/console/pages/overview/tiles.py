"""How many releases, sets, clusters and sources there are in each state."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from helmspoke_cli.console.fleet.glance import glance_at, tally
from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.fleet.view import View
from helmspoke_cli.console.pages.overview.problems import Problem
from helmspoke_core.api.kinds import (
    HELM_RELEASE,
    HELM_RELEASE_SET,
    SOURCE_KINDS,
    TARGET_CLUSTER,
    Kind,
)


class Tile(NamedTuple):
    """How many objects of one list there are in each tone."""

    title: str
    path: str
    counts: Mapping[Tone, int]
    readable: bool
    well: str = "ready"
    """The word for those that are in order."""
    has_filter: bool = True
    """Its list can be narrowed to one tone."""

    @property
    def total(self) -> int:
        return sum(self.counts.values())


class Tiles(NamedTuple):
    """One for each list."""

    releases: Tile
    sets: Tile
    clusters: Tile
    sources: Tile


def tiles_of(view: View, namespace: str, problems: Sequence[Problem]) -> Tiles:
    def counted(kind: Kind) -> tuple[Mapping[Tone, int], bool]:
        counts = tally([glance_at(each).tone for each in view.objects(kind, namespace)])
        return counts, view.may_read_any([kind], namespace)

    return Tiles(
        Tile("Releases", "/releases", *counted(HELM_RELEASE)),
        Tile("Rollouts", "/sets", *counted(HELM_RELEASE_SET)),
        Tile("Clusters", "/clusters", *counted(TARGET_CLUSTER), well="connected"),
        _of_sources(view, namespace, problems),
    )


def _of_sources(view: View, namespace: str, problems: Sequence[Problem]) -> Tile:
    """A source has no status. It has the tone of the worst problem whose scope it is."""
    blamed = {each.symptom.scope: each.symptom.tone for each in reversed(problems)}
    kinds = SOURCE_KINDS.values()
    sources = (each for kind in kinds for each in view.objects(kind, namespace))
    counts = tally(blamed.get(str(each.ref), glance_at(each).tone) for each in sources)
    readable = view.may_read_any(kinds, namespace)
    return Tile("Sources", "/sources", counts, readable, well="active", has_filter=False)
