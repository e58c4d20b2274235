"""Puts the nodes of a directed graph in columns, in an order with few crossings.

These are the first steps of Sugiyama's method. Nodes are numbers from 0, and the same input always
gives the same result.
"""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise

Link = tuple[int, int]
Neighbours = Mapping[int, Sequence[int]]

_SWEEPS = 8


def layers_of(count: int, links: Sequence[Link]) -> list[int]:
    """The layer of each node. A link leads to a higher one, unless it closes a cycle."""
    closing = _closing_links(count, links)
    forward = [link[::-1] if link in closing else link for link in links if link[0] != link[1]]
    before, after = neighbours_in(forward)
    order = list(TopologicalSorter({node: before[node] for node in range(count)}).static_order())
    layers = [0] * count
    for node in order:
        layers[node] = max((layers[each] + 1 for each in before[node]), default=0)
    for node in reversed(order):  # A node moves toward its dependents if that shortens its links.
        if len(after[node]) > len(before[node]):
            layers[node] = min(layers[each] for each in after[node]) - 1
    return layers


def total_span(count: int, links: Sequence[Link]) -> int:
    """How many layers all links cross together."""
    layers = layers_of(count, links)
    return sum(abs(layers[end] - layers[start]) for start, end in links)


def neighbours_in(links: Iterable[Sequence[int]]) -> tuple[Neighbours, Neighbours]:
    """For each node: those that lead to it, and those that it leads to."""
    before, after = defaultdict(list), defaultdict(list)
    for start, end in links:
        before[end].append(start)
        after[start].append(end)
    return before, after


def _closing_links(count: int, links: Sequence[Link]) -> set[Link]:
    """The links that lead back in a depth-first search. Without them, there is no cycle."""
    before, after = neighbours_in(links)
    closing: set[Link] = set()
    on_path: dict[int, bool] = {}

    def visit(node: int) -> None:
        on_path[node] = True
        for other in after[node]:
            if other not in on_path:
                visit(other)
            elif on_path[other]:
                closing.add((node, other))
        on_path[node] = False

    for node in sorted(range(count), key=lambda each: bool(before[each])):
        if node not in on_path:
            visit(node)
    return closing


def untangled(columns: list[list[int]], before: Neighbours, after: Neighbours) -> list[list[int]]:
    """The columns, reordered. Every link must join two columns that are side by side."""
    best, fewest = columns, _crossings(columns, after)
    for sweep in range(_SWEEPS):
        if not fewest:
            break
        swap_ties = sweep % 4 > 1  # Otherwise a tie can keep a crossing for ever.
        if sweep % 2:
            columns = _swept(columns[::-1], after, swap_ties)[::-1]
        else:
            columns = _swept(columns, before, swap_ties)
        if (crossings := _crossings(columns, after)) < fewest:
            best, fewest = columns, crossings
    return best


def _swept(columns: list[list[int]], earlier: Neighbours, swap_ties: bool) -> list[list[int]]:
    """Each column by the mean place of its neighbours. A node that has none stays where it is."""
    done = columns[:1]
    for column in columns[1:]:
        places = {node: place for place, node in enumerate(done[-1])}
        means = {
            node: sum(map(places.__getitem__, near)) / len(near)
            for node in column
            if (near := earlier[node])
        }
        moved = iter(sorted(reversed(means) if swap_ties else means, key=means.__getitem__))
        done.append([next(moved) if node in means else node for node in column])
    return done


def _crossings(columns: list[list[int]], after: Neighbours) -> int:
    crossings = 0
    for left, right in pairwise(columns):
        places = {node: place for place, node in enumerate(right)}
        ends: list[int] = []
        for node in left:
            for end in sorted(places[each] for each in after[node]):
                crossings += len(ends) - bisect_right(ends, end)
                insort(ends, end)
    return crossings
