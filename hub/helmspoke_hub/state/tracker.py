"""The tracker: it records what each computation read, and wakes those that a change affects.

For example, the decision about a release reads its spec, its cluster, its sources and the state of
its dependencies, which read the same things in turn. Nothing polls, and no controller has to list
what it depends on.

The tracker keeps a graph. A node is a topic and a key, such as (the status, HelmRelease apps/web).
A module declares its topics as constants, and the type of a topic fixes the type of its keys:

- An `Input` is state that is stored elsewhere. Its owner calls `read` and `changed`.
- A `Derived` value is computed from other nodes, and is cached until one of them changes.
- A `Subscriber` is a controller's decision. It is woken when a node that it read changes.

The rules:

1. Whoever owns some state calls `read` on every read of it, and `changed` after every change.
2. A computation is synchronous and changes nothing. So it sees one instant of the state.
3. Only `subscribe` starts tracking. Outside it, `read` does nothing, and `cached` computes its
   value without using or filling the cache. So a preview or a metric can call any decision.
4. A `Derived` value depends only on its key and on the nodes that it reads. So a function that
   is given an object calls `HubView.subscribe_to`, and a subscriber passes only current objects.
5. Cached values are shared, so nobody may modify one.
6. A subscriber is woken once, and not again until it has run again. Each run replaces the list of
   what it reads. A run that raises keeps the earlier list too.
7. A node that has lost its last reader is dropped, with everything that only it read.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

K = TypeVar("K")
V = TypeVar("V")


@dataclass(frozen=True, eq=False)
class Topic(Generic[K]):
    """A family of nodes, one for each key of type `K`. The name is only for debugging."""

    name: str


class Input(Topic[K]):
    """A topic of stored state, such as the status of each object."""


class Derived(Topic[K], Generic[K, V]):
    """A topic of cached values of type `V`, such as the assignment of each release."""


class Subscriber(Topic[K]):
    """A topic of decisions that are woken by changes, such as the decision about each release."""


class ReadTracker(Protocol):
    """The half of `Tracker` that reading code may use. It can't announce a change or subscribe."""

    def read(self, topic: Input[K], key: K) -> None: ...

    def cached(self, topic: Derived[K, V], key: K, compute: Callable[[], V]) -> V: ...


# A plain pair, because every read builds and hashes one. The public methods check its type.
_Node = tuple[Topic[Any], Any]
_NOT_CACHED: Any = object()


class Tracker:
    """The graph of who read what. The module's docstring has the rules."""

    def __init__(self) -> None:
        self._readers: dict[_Node, set[_Node]] = {}
        self._reads: dict[_Node, set[_Node]] = {}
        self._values: dict[_Node, Any] = {}
        self._wakers: dict[_Node, Callable[[], None]] = {}
        self._up_to_date: set[_Node] = set()
        self._running: list[set[_Node]] = []  # What each nested computation has read so far.
        self._on_unused: dict[Topic[Any], Callable[[Any], None]] = {}

    def read(self, topic: Input[K], key: K) -> None:
        """Record that the running computation, if there is one, depends on this node."""
        if self._running:
            self._running[-1].add((topic, key))

    def cached(self, topic: Derived[K, V], key: K, compute: Callable[[], V]) -> V:
        """Return `compute()`, and cache the result until something that it read changes."""
        if not self._running:
            return compute()
        node = (topic, key)
        self._running[-1].add(node)
        value: V = self._values.get(node, _NOT_CACHED)
        if value is _NOT_CACHED:
            value = self._values[node] = self._evaluate(node, compute)
        return value

    def subscribe(
        self, topic: Subscriber[K], key: K, compute: Callable[[], V], wake: Callable[[], None]
    ) -> V:
        """Return `compute()`, and call `wake` once when something that it read changes."""
        self._wakers[topic, key] = wake
        return self._evaluate((topic, key), compute)

    def unsubscribe(self, topic: Subscriber[K], key: K) -> None:
        self._drop((topic, key))

    def changed(self, topic: Input[K], key: K) -> None:
        """Discard the cached values that depend on this node, and wake the subscribers that do."""
        pending: list[_Node] = [(topic, key)]
        while pending:
            for reader in self._readers.get(pending.pop(), set()) & self._up_to_date:
                self._up_to_date.remove(reader)
                self._values.pop(reader, None)
                pending.append(reader)
                if wake := self._wakers.get(reader):
                    wake()

    def on_unused(self, topic: Topic[K], listener: Callable[[K], None]) -> None:
        """Call `listener` with the key of each node of `topic` that loses its last reader."""
        self._on_unused[topic] = listener

    def _drop(self, node: _Node) -> None:
        self._up_to_date.discard(node)
        self._values.pop(node, None)
        self._wakers.pop(node, None)
        self._set_reads(node, set())

    def _evaluate(self, node: _Node, compute: Callable[[], V]) -> V:
        reads: set[_Node] = set()
        self._running.append(reads)
        try:
            return compute()
        except BaseException:
            # It stopped early. Keep what it read last time, because the next run will need it.
            reads |= self._reads.get(node, set())
            raise
        finally:
            self._running.pop()
            self._up_to_date.add(node)
            self._set_reads(node, reads)

    def _set_reads(self, node: _Node, reads: set[_Node]) -> None:
        before = self._reads.pop(node, set())
        if reads:
            self._reads[node] = reads
        for source in reads - before:
            self._readers.setdefault(source, set()).add(node)
        for source in before - reads:
            self._readers[source].remove(node)
            if not self._readers[source] and not any(source in each for each in self._running):
                del self._readers[source]
                self._drop(source)
                topic, key = source
                if listener := self._on_unused.get(topic):
                    listener(key)
