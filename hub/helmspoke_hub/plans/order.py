"""Visits the nodes of a graph side by side, each after the nodes that it needs."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

from helmspoke_hub.plans.pacing import Pacer

N = TypeVar("N", bound=Hashable)


def components(nodes: Collection[N], needs: Mapping[N, Iterable[N]]) -> Iterator[list[N]]:
    """The nodes, with those of each cycle together, and each list after all those that it needs.

    These are the strongly connected components, by Tarjan's method without recursion. An edge that
    leaves `nodes` is ignored.
    """
    place: dict[N, int] = {}  # On `open_nodes`.
    lowest: dict[N, int] = {}
    open_nodes: list[N] = []
    unseen = set(nodes)
    path: list[tuple[N, Iterator[N]]] = []

    def enter(node: N) -> None:
        unseen.remove(node)
        place[node] = lowest[node] = len(open_nodes)
        open_nodes.append(node)
        path.append((node, iter(needs[node])))

    for root in nodes:
        if root in unseen:
            enter(root)
        while path:
            node, edges = path[-1]
            for needed in edges:
                if needed in unseen:
                    enter(needed)
                    break
                lowest[node] = min(lowest[node], place.get(needed, lowest[node]))
            else:
                path.pop()
                if lowest[node] < place[node]:
                    lowest[path[-1][0]] = min(lowest[path[-1][0]], lowest[node])
                    continue
                component = open_nodes[place[node] :]
                del open_nodes[place[node] :]
                for each in component:
                    del place[each]
                yield component


async def visit_in_order(
    nodes: Collection[N],
    needs: Mapping[N, Iterable[N]],
    visit: Callable[[list[N]], Awaitable[None]],
    pace: Pacer,
) -> None:
    """Call `visit` for each of the `components`, as soon as those that it needs are visited."""
    visited: dict[N, asyncio.Event] = {}

    async def run(component: list[N], first: set[asyncio.Event]) -> None:
        for event in first:
            await event.wait()
        await pace()
        await visit(component)
        visited[component[0]].set()

    async with asyncio.TaskGroup() as tasks:
        for component in components(nodes, needs):
            await pace()
            first = {visited[each] for node in component for each in needs[node] if each in visited}
            visited |= dict.fromkeys(component, asyncio.Event())
            tasks.create_task(run(component, first))
