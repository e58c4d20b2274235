"""The dependency graph: releases and sets, joined by what they depend on."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from helmspoke_core.api.kinds import Ref
from helmspoke_core.fleet.objects import HubObject


class Edge(NamedTuple):
    """A link between two nodes: `after` depends on `before`, or is a child of it."""

    before: Ref
    after: Ref
    outputs: tuple[str, ...] = ()
    """The outputs of `before` that `after` reads."""
    to_child: bool = False


@dataclass(frozen=True, slots=True)
class Graph:
    """Releases and sets, and the edges between them. Both ends of every edge are in `nodes`."""

    nodes: Mapping[Ref, HubObject]
    edges: Sequence[Edge]


def build_graph(objects: Iterable[HubObject], *, children: bool = False) -> Graph:
    """The graph of `objects`. A dependency that is not among them becomes an absent node.

    Unless `children` is set, a set's node replaces its children and takes over their edges.
    """
    nodes = {each.ref: each for each in sorted(objects, key=lambda o: (o.meta.key, o.kind.name))}
    parents = {ref: o.parent for ref, o in nodes.items() if o.parent and o.parent in nodes}
    replaced = {} if children else parents
    outputs: dict[tuple[Ref, Ref], dict[str, None]] = defaultdict(dict)
    for ref, node in list(nodes.items()):
        for dependency, read in node.dependencies.items():
            if dependency not in nodes:
                nodes[dependency] = HubObject.absent(dependency)
            before, after = replaced.get(dependency, dependency), replaced.get(ref, ref)
            if before != after or dependency == ref:
                outputs[before, after] |= dict.fromkeys(read)
    edges = [Edge(*ends, tuple(read)) for ends, read in outputs.items()]
    if children:
        edges += [Edge(parent, ref, to_child=True) for ref, parent in parents.items()]
    return Graph({ref: node for ref, node in nodes.items() if ref not in replaced}, edges)


def around(graph: Graph, centres: Iterable[Ref]) -> Graph:
    """The part of a graph with `centres`, all that they depend on, and all that depends on them."""
    starts = set(centres)
    kept = _reachable(starts, [(e.before, e.after) for e in graph.edges])
    kept |= _reachable(starts, [(e.after, e.before) for e in graph.edges])
    return Graph(
        {ref: node for ref, node in graph.nodes.items() if ref in kept},
        [edge for edge in graph.edges if {edge.before, edge.after} <= kept],
    )


def _reachable(starts: set[Ref], links: Iterable[tuple[Ref, Ref]]) -> set[Ref]:
    successors = defaultdict(list)
    for start, end in links:
        successors[start].append(end)
    reached, pending = set(starts), list(starts)
    while pending:
        new = set(successors[pending.pop()]) - reached
        reached |= new
        pending += new
    return reached
