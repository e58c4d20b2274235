"""The dependency graph: releases and sets, joined by what they depend on."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from helmspoke_core.api.kinds import Ref
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.reasons import ClientReason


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
    blocked: frozenset[tuple[Ref, Ref]] = frozenset()
    """The ends of each edge whose `after` is waiting for its `before` now."""

    def part(self, kept: Collection[Ref]) -> "Graph":
        """These nodes, and the edges between them."""
        return Graph(
            {ref: node for ref, node in self.nodes.items() if ref in kept},
            [edge for edge in self.edges if edge.before in kept and edge.after in kept],
            self.blocked,
        )


def build_graph(
    objects: Iterable[HubObject], *, children: bool = False, apart: Ref | None = None
) -> Graph:
    """The graph of `objects`. A dependency that is not among them becomes an absent node.

    Unless `children` is set, a set's node replaces its children and takes over their edges. Only
    the child `apart` then keeps a node of its own.
    """
    # A fleet has thousands of children, so this makes no tuple or dict that stays for each of them.
    by_kind = sorted(objects, key=attrgetter("kind.name"))
    nodes = {each.ref: each for each in sorted(by_kind, key=attrgetter("meta.key"))}
    shown: dict[Ref, HubObject] = {}
    replaced: dict[Ref, Ref] = {}
    members = []
    for ref, node in nodes.items():
        parent = node.parent if node.parent in nodes else None
        if parent and not children and ref != apart:
            replaced[ref] = parent
        else:
            shown[ref] = node
            members += [Edge(parent, ref, to_child=True)] if parent else []
    blocked = set()
    outputs: dict[tuple[Ref, Ref], dict[str, None]] = defaultdict(dict)
    for ref, node in nodes.items():
        after, waits = replaced.get(ref, ref), node.ready.reason == Reason.DEPENDENCY_NOT_READY
        for dependency, read in node.dependencies.items():
            before = replaced.get(dependency, dependency)
            if before not in shown:
                shown[before] = HubObject.absent(before)
            if before != after or dependency == ref:
                outputs[before, after].update(dict.fromkeys(read))
                if waits and _waits_for(node, nodes.get(dependency) or shown[before]):
                    blocked.add((before, after))
    edges = [Edge(*ends, tuple(read)) for ends, read in outputs.items()]
    return Graph(shown, edges + members, frozenset(blocked))


def _waits_for(dependent: HubObject, dependency: HubObject) -> bool:
    if dependency.ref == dependent.waiting_for:
        return True
    return not (dependency.ready.reason == ClientReason.FORBIDDEN or dependency.counts_as_ready)


def around(graph: Graph, centres: Iterable[Ref]) -> Graph:
    """The part of a graph with `centres`, all that they depend on, and all that depends on them."""
    starts = set(centres)
    kept = reachable(starts, [(e.before, e.after) for e in graph.edges])
    kept |= reachable(starts, [(e.after, e.before) for e in graph.edges])
    return graph.part(kept)


def reachable(starts: set[Ref], links: Iterable[tuple[Ref, Ref]]) -> set[Ref]:
    """`starts`, and all that `links` lead to from there."""
    successors: dict[Ref, list[Ref]] = defaultdict(list)
    for start, end in links:
        successors[start].append(end)
    reached, pending = set(starts), list(starts)
    while pending:
        for ref in successors.pop(pending.pop(), ()):
            if ref not in reached:
                reached.add(ref)
                pending.append(ref)
    return reached
