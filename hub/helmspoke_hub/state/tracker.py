"""Remembers what each computation read, so that a change wakes exactly those that it affects.

A release's plan reads its spec, cluster, sources, ConfigMaps, and the standing of its
dependencies, which read the same in turn. Nothing here polls, and nobody keeps an index by hand.
"""

from collections.abc import Callable, Hashable
from typing import TypeVar, cast

T = TypeVar("T")
Node = Hashable


class Tracker:
    def __init__(self, unused: Callable[[Node], None] = lambda _: None) -> None:
        """`unused` hears of each node that has lost its last reader."""
        self._unused = unused
        self._readers: dict[Node, set[Node]] = {}
        self._reads: dict[Node, set[Node]] = {}
        self._values: dict[Node, object] = {}
        self._wakers: dict[Node, Callable[[], None]] = {}
        self._fresh: set[Node] = set()
        self._computing: list[set[Node]] = []

    def read(self, node: Node) -> None:
        """Note that the running computation depends on `node`."""
        if self._computing:
            self._computing[-1].add(node)

    def cached(self, node: Node, compute: Callable[[], T]) -> T:
        """`compute()`, kept until something that it read changes."""
        if not self._computing:
            return compute()
        self.read(node)
        if node not in self._values:
            self._values[node] = self._evaluate(node, compute)
        return cast(T, self._values[node])

    def watch(self, node: Node, compute: Callable[[], T], wake: Callable[[], None]) -> T:
        """`compute()`. Calls `wake` once, when something that it read changes."""
        self._wakers[node] = wake
        return self._evaluate(node, compute)

    def changed(self, node: Node) -> None:
        pending = [node]
        while pending:
            for reader in self._readers.get(pending.pop(), set()) & self._fresh:
                self._fresh.remove(reader)
                self._values.pop(reader, None)
                pending.append(reader)
                if wake := self._wakers.get(reader):
                    wake()

    def forget(self, node: Node) -> None:
        self._fresh.discard(node)
        self._values.pop(node, None)
        self._wakers.pop(node, None)
        self._link(node, set())

    def _evaluate(self, node: Node, compute: Callable[[], T]) -> T:
        reads: set[Node] = set()
        self._computing.append(reads)
        try:
            return compute()
        except BaseException:
            reads |= self._reads.get(node, set())  # Cut short: it will want the rest again.
            raise
        finally:
            self._computing.pop()
            self._fresh.add(node)
            self._link(node, reads)

    def _link(self, node: Node, reads: set[Node]) -> None:
        before = self._reads.pop(node, set())
        if reads:
            self._reads[node] = reads
        for source in reads - before:
            self._readers.setdefault(source, set()).add(node)
        for source in before - reads:
            self._readers[source].remove(node)
            if not self._readers[source] and not any(source in c for c in self._computing):
                del self._readers[source]
                self.forget(source)
                self._unused(source)
