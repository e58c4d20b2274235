"""Which part of the fleet's graph a page shows, and in which groups.

No choice here depends on a state, so a drawing stays as it is while its objects change.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from helmspoke_cli.console.fleet.view import View
from helmspoke_cli.console.pages.graph.layers import total_span
from helmspoke_cli.console.web.paging import Page
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, Ref
from helmspoke_core.fleet.graph import Edge, Graph, around, build_graph, reachable
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.reader import with_dependencies

MOST_NODES = 80
MOST_EDGES = 160
_LONGEST_SPAN = 800
"""How many columns all edges of a drawing may cross together. It bounds the layout's work."""


class Group(NamedTuple):
    """Nodes that are joined, directly or not."""

    graph: Graph
    start: Ref | None = None
    """If not all fit, the nearest to this one are drawn. None: the one with the most edges."""


@dataclass(frozen=True, slots=True)
class Scope:
    """The graph of a namespace, or of all."""

    sheets: Sequence[Sequence[Group]]
    """The groups of each page, the largest first."""
    unconnected: Sequence[HubObject]
    namespaces: Sequence[tuple[str, int]]
    """Each namespace that has connected objects, and how many."""
    is_cut: bool
    """Its largest group is too large for a page."""

    @property
    def only_namespace(self) -> str:
        return self.namespaces[0][0] if len(self.namespaces) == 1 else ""


async def of_scope(view: View, namespace: str) -> Scope:
    """A namespace comes with all that it depends on, and with what depends on it directly."""
    graph = await _whole(view)
    if namespace:
        own = {ref for ref in graph.nodes if ref.key.namespace == namespace}
        kept = reachable(own, [(edge.after, edge.before) for edge in graph.edges])
        graph = graph.part(kept | {edge.after for edge in graph.edges if edge.before in own})
    groups = sorted(_groups(graph), key=lambda each: -len(each.nodes))
    connected = {ref: node for group in groups for ref, node in group.nodes.items()}
    namespaces = Counter(ref.key.namespace for ref, node in connected.items() if not node.unread)
    return Scope(
        sheets=_sheets(groups),
        unconnected=[node for ref, node in graph.nodes.items() if ref not in connected],
        namespaces=sorted(namespaces.items()),
        is_cut=any(not _has_room(len(each.nodes), len(each.edges)) for each in groups[:1]),
    )


async def around_one(view: View, centre: HubObject) -> Group:
    """A child is drawn beside its set, and what depends on that set waits for the child too."""
    graph = await _whole(view, apart=centre.ref if centre.parent else None)
    return Group(around(graph, filter(None, (centre.ref, centre.parent))), centre.ref)


async def _whole(view: View, apart: Ref | None = None) -> Graph:
    async def build() -> Graph:
        sets = {each.ref: each for each in view.objects(HELM_RELEASE_SET)}
        # Most releases are children that add nothing to their set's node.
        releases = [
            each
            for each in view.objects(HELM_RELEASE)
            if each.dependencies or each.parent not in sets or each.ref == apart
        ]
        return build_graph(await with_dependencies(view, [*sets.values(), *releases]), apart=apart)

    return await (build() if apart else view.remembered("whole graph", build))


def _neighbours(edges: Iterable[Edge]) -> Mapping[Ref, list[Ref]]:
    found = defaultdict(list)
    for edge in edges:
        found[edge.before].append(edge.after)
        found[edge.after].append(edge.before)
    return found


def _nearest_first(start: Ref, neighbours: Mapping[Ref, list[Ref]]) -> Iterator[Ref]:
    order, seen = [start], {start}
    for ref in order:
        yield ref
        for other in neighbours.get(ref, ()):
            if other not in seen:
                seen.add(other)
                order.append(other)


def _groups(graph: Graph) -> list[Graph]:
    neighbours = _neighbours(graph.edges)
    leaders: dict[Ref, Ref] = {}
    nodes: dict[Ref, dict[Ref, HubObject]] = defaultdict(dict)
    edges: dict[Ref, list[Edge]] = defaultdict(list)
    for ref, node in graph.nodes.items():
        if ref in neighbours:
            if ref not in leaders:
                leaders |= dict.fromkeys(_nearest_first(ref, neighbours), ref)
            nodes[leaders[ref]][ref] = node
    for edge in graph.edges:
        edges[leaders[edge.before]].append(edge)
    return [Graph(nodes[leader], edges[leader], graph.blocked) for leader in nodes]


def _has_room(nodes: int, edges: int) -> bool:
    return nodes <= MOST_NODES and edges <= MOST_EDGES


def _sheets(groups: Iterable[Graph]) -> list[list[Group]]:
    sheets: list[list[Group]] = []
    nodes = edges = 0
    for graph in groups:
        nodes, edges = nodes + len(graph.nodes), edges + len(graph.edges)
        if not (sheets and _has_room(nodes, edges)):
            sheets.append([])
            nodes, edges = len(graph.nodes), len(graph.edges)
        sheets[-1].append(Group(graph))
    return sheets


def groups_on(page: Page[Sequence[Group]], sheets: Sequence[Sequence[Group]]) -> Page[Group]:
    """A page that has one sheet, as the page of that sheet's groups."""
    start, total = sum(map(len, sheets[: page.number - 1])) + 1, sum(map(len, sheets))
    groups = [group for sheet in page.items for group in sheet]
    return Page(groups, page.number, page.last, start, total, page.parameter)


def what_fits(group: Group) -> tuple[Graph, Mapping[Ref, int]]:
    """The part of a group that can be drawn, and how many neighbours of each node are left out.

    Nodes are left out, never edges: what is drawn as independent is so.
    """
    graph, neighbours = group.graph, _neighbours(group.graph.edges)
    start = group.start or max(graph.nodes, key=lambda ref: len(neighbours[ref]))
    nearest = list(islice(_nearest_first(start, neighbours), MOST_NODES))
    while not _can_be_drawn(graph := graph.part(set(nearest))):
        nearest = nearest[: len(nearest) * 4 // 5]
    left_out = {ref: len(set(neighbours[ref]).difference(graph.nodes)) for ref in graph.nodes}
    return replace(graph, nodes=dict(sorted(graph.nodes.items(), key=_by_name))), left_out


def _by_name(entry: tuple[Ref, HubObject]) -> tuple[str, str, str]:
    return *entry[0].key, entry[0].kind


def _can_be_drawn(graph: Graph) -> bool:
    numbers = {ref: number for number, ref in enumerate(graph.nodes)}
    links = [(numbers[edge.before], numbers[edge.after]) for edge in graph.edges]
    return _has_room(len(numbers), len(links)) and total_span(len(numbers), links) <= _LONGEST_SPAN
