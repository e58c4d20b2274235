"""Gives each node of a graph its place, and each edge its path, in pixels.

An edge has a slot of its own in every column that it crosses, and its label has one too. So no edge
runs through a node or a label.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from statistics import median
from typing import NamedTuple

from helmspoke_cli.console.pages.graph.layers import (
    Link,
    Neighbours,
    layers_of,
    neighbours_in,
    untangled,
)

NODE_HEIGHT = 66
LABEL_HEIGHT = 20
ARROW = 8

_MARGIN = 16
_GAP, _GAP_BESIDE_LABELS, _WIDEST_GAP = 64, 36, 180
_ROOM_FOR_NODE, _ROOM_FOR_LABEL, _ROOM_FOR_EDGE, _ROOM_FOR_LOOP = NODE_HEIGHT + 22, 28, 12, 32
_PORT_SPACING, _PORTS_HEIGHT = 16, 48
_PASSES = 5


class Point(NamedTuple):
    """A place in the drawing."""

    x: int
    y: int


class Box(NamedTuple):
    """The top left corner of a node or a label, and its width."""

    x: int
    y: int
    width: int


class Route(NamedTuple):
    """The way of one edge."""

    path: str
    """As SVG writes it."""
    tip: Point
    angle: int
    """Where its arrow points, in degrees: 0 is to the right, and 90 is down."""
    label: Box | None


@dataclass(frozen=True, slots=True)
class Layout:
    """A box for each node and a route for each link, in their order."""

    width: int
    height: int
    boxes: Sequence[Box]
    routes: Sequence[Route]


class _Slots:
    """The nodes and, with higher numbers, the places at which links cross a column."""

    def __init__(self, widths: Sequence[int], links: Sequence[Link], labels: Sequence[int]) -> None:
        looped = {start for start, end in links if start == end}
        self.widths = list(widths)
        self.rooms = [
            _ROOM_FOR_NODE + 2 * _ROOM_FOR_LOOP * (n in looped) for n in range(len(widths))
        ]
        # Nodes have even ranks. An odd one becomes a column only if a label needs it.
        self.ranks = [2 * layer for layer in layers_of(len(widths), links)]
        ends = [sorted(link, key=self.ranks.__getitem__) for link in links]
        labelled = {
            self.ranks[a] + 1 for (a, b), w in zip(ends, labels, strict=True) if w and a != b
        }
        self.used = sorted({*self.ranks, *labelled})
        self.chains = [self._chain(a, b, w) for (a, b), w in zip(ends, labels, strict=True)]
        """The slots of each link, from left to right."""

    def _chain(self, left: int, right: int, label: int) -> list[int]:
        slots = [left]
        for rank in self.used:
            if self.ranks[left] < rank < self.ranks[right]:
                width = label if len(slots) == 1 else 0
                slots.append(len(self.ranks))
                self.ranks.append(rank)
                self.widths.append(width)
                self.rooms.append(_ROOM_FOR_LABEL if width else _ROOM_FOR_EDGE)
        return slots if left == right else [*slots, right]

    def columns(self) -> list[list[int]]:
        columns: dict[int, list[int]] = {rank: [] for rank in self.used}
        for slot, rank in enumerate(self.ranks):
            columns[rank].append(slot)
        return list(columns.values())


def lay_out(widths: Sequence[int], links: Sequence[Link], labels: Sequence[int]) -> Layout:
    """`widths` has the width of each node, and `labels` that of each link's label, or 0."""
    slots = _Slots(widths, links, labels)
    before, after = neighbours_in(chain.from_iterable(map(pairwise, slots.chains)))
    columns = untangled(slots.columns(), before, after)
    ys = _middles(columns, slots.rooms, before, after)
    spans = _spans(columns, slots, ys, after)
    boxes = [
        Box(spans[node][0], ys[node] - NODE_HEIGHT // 2, spans[node][1] - spans[node][0])
        for node in range(len(widths))
    ]
    leaving, arriving = _ports(slots.chains, ys, 0, 1), _ports(slots.chains, ys, -1, -2)
    routes = []
    for number, (link, way, label) in enumerate(zip(links, slots.chains, labels, strict=True)):
        if len(way) == 1:
            routes.append(_loop(boxes[way[0]], label))
            continue
        points = [Point(spans[way[0]][1], leaving[number])]
        points += [Point(x, ys[slot]) for slot in way[1:-1] for x in spans[slot]]
        points.append(Point(spans[way[-1]][0], arriving[number]))
        middle = (sum(spans[way[1]]) - label) // 2
        box = Box(middle, ys[way[1]] - LABEL_HEIGHT // 2, label) if label else None
        routes.append(_route(points if way[0] == link[0] else points[::-1], box))
    height = max(ys[slot] + room // 2 for slot, room in enumerate(slots.rooms)) + _MARGIN // 2
    return Layout(max(right for _, right in spans.values()) + _MARGIN, height, boxes, routes)


def _middles(
    columns: list[list[int]], rooms: Sequence[int], before: Neighbours, after: Neighbours
) -> dict[int, int]:
    """The height of each slot: as level with its neighbours as the others in its column allow."""
    ys: dict[int, float] = dict.fromkeys(range(len(rooms)), 0)
    for column in columns:
        ys |= _spread(column, [0] * len(column), rooms)
    for number in range(_PASSES):
        order, near = (columns[::-1], after) if number % 2 else (columns, before)
        for column in order:
            wanted = [median([ys[n] for n in near[slot]] or [ys[slot]]) for slot in column]
            ys |= _spread(column, wanted, rooms)
    top = min(y - rooms[slot] / 2 for slot, y in ys.items())
    return {slot: round(y - top) + _MARGIN // 2 for slot, y in ys.items()}


def _spread(column: list[int], wanted: Sequence[float], rooms: Sequence[int]) -> dict[int, float]:
    """The heights nearest to `wanted` that keep the order and the room: pool adjacent violators."""
    offsets = list(
        accumulate(((rooms[a] + rooms[b]) / 2 for a, b in pairwise(column)), initial=0.0)
    )
    pools: list[tuple[float, int]] = []
    for y, offset in zip(wanted, offsets, strict=True):
        mean, size = y - offset, 1
        while pools and pools[-1][0] > mean:
            other, others = pools.pop()
            mean, size = (mean * size + other * others) / (size + others), size + others
        pools.append((mean, size))
    means = (mean for mean, size in pools for _ in range(size))
    return {slot: mean + offset for slot, mean, offset in zip(column, means, offsets, strict=True)}


def _spans(
    columns: list[list[int]], slots: _Slots, ys: dict[int, int], after: Neighbours
) -> dict[int, tuple[int, int]]:
    """The left and right side of each slot's column. A gap is wider where edges are steep."""
    spans: dict[int, tuple[int, int]] = {}
    left = _MARGIN
    for column, rank in zip(columns, slots.used, strict=True):
        right = left + max(slots.widths[slot] for slot in column)
        spans |= dict.fromkeys(column, (left, right))
        climb = max((abs(ys[slot] - ys[end]) for slot in column for end in after[slot]), default=0)
        least = _GAP_BESIDE_LABELS if rank % 2 or rank + 1 in slots.used else _GAP
        left = right + min(least + climb // 6, _WIDEST_GAP)
    return spans


def _ports(chains: list[list[int]], ys: dict[int, int], end: int, beside: int) -> dict[int, int]:
    """The height at which each link meets the node at one `end`, so that none cross there."""
    of_node = defaultdict(list)
    for number, way in enumerate(chains):
        if len(way) > 1:
            of_node[way[end]].append((ys[way[beside]], number))
    ports = {}
    for node, links in of_node.items():
        spacing = min(_PORT_SPACING, _PORTS_HEIGHT / len(links))
        for place, (_, number) in enumerate(sorted(links)):
            ports[number] = ys[node] + round((place - (len(links) - 1) / 2) * spacing)
    return ports


def _route(points: list[Point], label: Box | None) -> Route:
    """It curves only between columns. The line ends where the arrow's head begins."""
    tip, is_forward = points[-1], points[0].x < points[-1].x
    points = [*points[:-1], Point(tip.x - ARROW if is_forward else tip.x + ARROW, tip.y)]
    steps = [f"M{points[0].x} {points[0].y}"]
    for start, end in pairwise(points):
        if start.y != end.y:
            middle = (start.x + end.x) // 2
            steps.append(f"C{middle} {start.y} {middle} {end.y} {end.x} {end.y}")
        elif steps[-1].startswith("H"):
            steps[-1] = f"H{end.x}"
        else:
            steps.append(f"H{end.x}")
    return Route("".join(steps), tip, 0 if is_forward else 180, label)


def _loop(node: Box, label: int) -> Route:
    """From a node to itself, above it."""
    left, right, top = node.x + 10, node.x + node.width - 10, node.y - _ROOM_FOR_LOOP + 6
    path = f"M{right} {node.y}V{top + 8}q0-8-8-8H{left + 8}q-8 0-8 8V{node.y - ARROW}"
    box = Box(node.x + (node.width - label) // 2, top - LABEL_HEIGHT // 2, label)
    return Route(path, Point(left, node.y), 90, box if label else None)
