"""Chooses the rows and columns of the grid that the address asks for, and makes their cells."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from helmspoke_cli.console.fleet.glance import glance_at, gravity, tally
from helmspoke_cli.console.fleet.tones import Tone
from helmspoke_cli.console.pages.grid.columns import Column, Fleet, fleet_of
from helmspoke_cli.console.web.paging import Page, page_of
from helmspoke_cli.console.web.searching import Search
from helmspoke_cli.console.web.sorting import Order, SortKeys
from helmspoke_cli.console.web.visit import Visit
from helmspoke_core.api.kinds import TARGET_CLUSTER, Key, Ref
from helmspoke_core.fleet.objects import HubObject

ROWS, COLUMNS = 40, 8
"""That many sets fit a laptop's screen. With the longest names, a page is still under 300 KB."""

_CALM = (Tone.READY, Tone.PROGRESSING)
"""Any other tone is a problem. Work in progress is none, so that it doesn't shuffle the grid."""


@dataclass(frozen=True, slots=True)
class Cell:
    """A set on one cluster."""

    target: Ref
    """The release or, if there is none yet, the set."""
    tone: Tone
    state: str
    version: str = ""
    differs: bool = False
    behind: bool = False
    orphan: bool = False


@dataclass(frozen=True, slots=True)
class Row:
    """One cluster."""

    cluster: HubObject
    """A placeholder, if it is absent or the user may not read it."""
    cells: Sequence[Cell | None]
    others: Mapping[Tone, int]
    """Its releases that have no cell here: they are in no set, or in one of another page."""
    others_skewed: int


@dataclass(frozen=True, slots=True)
class Grid:
    """One page of the grid, and what its filters show."""

    has_sets: bool
    columns: Page[Column]
    page: Page[str]
    rows: Sequence[Row]
    order: Order[str]
    counts: Mapping[str, int]
    """How many clusters each value of `only` would leave."""
    notices: Sequence[str]


class _Standings:
    """How each cluster is, in all of the sets that pass the filter, and not only on this page."""

    def __init__(self, columns: Sequence[Column], loose: Mapping[str, Sequence[Tone]]) -> None:
        self.tones: dict[str, list[Tone]] = defaultdict(list)
        self.tones.update((cluster, list(tones)) for cluster, tones in loose.items())
        self.skews: Counter[str] = Counter()
        self.names = set(loose)
        for column in columns:
            for cluster, tone in column.tones.items():
                self.tones[cluster].append(tone)
            self.skews.update(column.skewed)
            self.names.update(column.tones, column.missing)


async def grid_of(visit: Visit) -> Grid:
    request, view, namespace = visit.request, visit.view, visit.namespace

    async def work_out() -> Fleet:
        return fleet_of(view, namespace)

    fleet = await view.remembered((Fleet, namespace), work_out)
    search, of_sets = (Search.of(request.query.get(name, "")) for name in ("q", "set"))
    columns = [each for each in fleet.columns if _is_found(each.item, of_sets)]
    loose = {} if of_sets else fleet.loose
    standings = _Standings(columns, loose)
    clusters = {each.meta.key.name: each for each in view.objects(TARGET_CLUSTER)}
    names = standings.names if namespace or of_sets else standings.names | clusters.keys()
    found = [name for name in sorted(names) if _is_cluster_found(name, clusters.get(name), search)]

    problems = {name: _problems(standings.tones[name], clusters.get(name)) for name in found}
    choices = _choices(problems, standings.skews)
    only = request.query.get("only", "")
    keys: SortKeys[str] = {
        "state": lambda name: (gravity(problems[name]), -standings.skews[name]),
        "name": str,
    }
    order = Order.of(request.rel_url, keys)
    chosen = order.sorted(choices.get(only, found))
    if len(chosen) < len(names):
        left = set(chosen)
        columns = [
            c for c in columns if not (left.isdisjoint(c.tones) and left.isdisjoint(c.missing))
        ]
    if len(columns) > COLUMNS and order.column == "state":
        columns.sort(key=lambda each: (gravity(_problems(each.counts)), not each.skewed))

    across, down = page_of(request, columns, COLUMNS, "columns"), page_of(request, chosen, ROWS)
    rows = [
        _row(view.get(Ref(TARGET_CLUSTER.name, Key("", name))), across.items, standings)
        for name in down.items
    ]
    notices = [search.notice, of_sets.notice, order.notice]
    if only not in choices:
        notices.append(f"There is no such filter: only is {', '.join(filter(None, choices))}.")
    if search.requirements and not view.may_read(TARGET_CLUSTER):
        notices.append("You may not read clusters, so their labels can't select any: use a name.")
    counts = {choice: len(each) for choice, each in choices.items()}
    notices = list(dict.fromkeys(filter(None, notices)))
    return Grid(bool(fleet.columns), across, down, rows, order, counts, notices)


def _is_found(item: HubObject, search: Search) -> bool:
    return search.finds(str(item.meta.key)) and search.selects(item.meta.labels)


def _is_cluster_found(name: str, cluster: HubObject | None, search: Search) -> bool:
    if cluster is None:
        return search.finds(name) and not search.requirements
    return not search or _is_found(cluster, search)


def _problems(tones: Iterable[Tone], cluster: HubObject | None = None) -> dict[Tone, int]:
    offline = [Tone.OFFLINE] if cluster and not cluster.ready.holds else []
    return tally([*(tone for tone in tones if tone not in _CALM), *offline])


def _choices(
    problems: Mapping[str, Mapping[Tone, int]], skews: Counter[str]
) -> dict[str, list[str]]:
    """The clusters for each value of `only`."""
    return {
        "": list(problems),
        "attention": [name for name in problems if problems[name] or skews[name]],
        "problems": [name for name in problems if problems[name]],
        "skew": [name for name in problems if skews[name]],
    }


def _row(cluster: HubObject, columns: Sequence[Column], standings: _Standings) -> Row:
    name = cluster.meta.key.name
    others = Counter(standings.tones[name])
    others -= Counter(column.tones[name] for column in columns if name in column.tones)
    skewed = standings.skews[name] - sum(name in column.skewed for column in columns)
    cells = [_cell(column, name) for column in columns]
    return Row(cluster, cells, tally(others.elements()), skewed)


def _cell(column: Column, cluster: str) -> Cell | None:
    if cluster in column.refused:
        return Cell(column.item.ref, Tone.FAILED, column.refused[cluster])
    if cluster in column.missing:
        return Cell(column.item.ref, Tone.UNKNOWN, "Not created")
    if not (child := column.children.get(cluster)):
        return None
    glance = glance_at(child)
    is_flagged = child.ready.holds and glance.tone is not Tone.READY
    return Cell(
        child.ref,
        glance.tone,
        glance.tone.capitalize() if is_flagged else child.state,
        glance.version,
        differs=cluster in column.differing,
        behind=cluster in column.behind,
        orphan=cluster in column.orphans,
    )
