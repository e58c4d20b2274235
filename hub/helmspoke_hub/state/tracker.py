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
8. A subscriber may be given a time for computing values. If that runs out, the run raises
   `OutOfTime`. What it has computed stays cached, so the next run gets further.
"""

import math
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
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


class Transient(Derived[K, V]):
    """A `Derived` topic of which only the values that were used last are kept.

    It is for values that are large and quick to compute. Their readers are woken all the same.
    """


class Subscriber(Topic[K]):
    """A topic of decisions that are woken by changes, such as the decision about each release."""


class OutOfTime(Exception):
    """A subscriber has used up its time. Run it again, when other work has had its turn."""


class ReadTracker(Protocol):
    """The half of `Tracker` that reading code may use. It can't announce a change or subscribe."""

    def read(self, topic: Input[K], key: K) -> None: ...

    def cached(self, topic: Derived[K, V], key: K, compute: Callable[[], V]) -> V: ...


_NOT_CACHED: Any = object()
_TRANSIENT_VALUES = 512
_FEW_READERS = 8


@dataclass(slots=True, eq=False)
class _Node:
    """One node of the graph. Each release has a dozen, so it is as small as it can be."""

    topic: Topic[Any]
    key: Any
    readers: "tuple[_Node, ...] | set[_Node]" = field(default=(), repr=False)
    """A tuple while there are few, because a set is several times larger."""
    reads: "tuple[_Node, ...]" = field(default=(), repr=False)
    value: Any = _NOT_CACHED
    wake: Callable[[], None] | None = None
    is_up_to_date: bool = False

    def add_reader(self, reader: "_Node") -> None:
        if isinstance(self.readers, set):
            self.readers.add(reader)
        elif len(self.readers) < _FEW_READERS:
            self.readers += (reader,)
        else:
            self.readers = {*self.readers, reader}

    def remove_reader(self, reader: "_Node") -> None:
        if isinstance(self.readers, set):
            self.readers.remove(reader)
        else:
            self.readers = tuple(each for each in self.readers if each is not reader)


class Tracker:
    """The graph of who read what. The module's docstring has the rules."""

    def __init__(self) -> None:
        self._nodes: dict[Topic[Any], dict[Any, _Node]] = defaultdict(dict)
        self._transient: OrderedDict[_Node, None] = OrderedDict()  # The last one used is last.
        self._running: list[set[_Node]] = []  # What each nested computation has read so far.
        self._seconds_left = math.inf
        self._on_unused: dict[Topic[Any], Callable[[Any], None]] = {}

    @property
    def size(self) -> int:
        """The number of nodes."""
        return sum(map(len, self._nodes.values()))

    def read(self, topic: Input[K], key: K) -> None:
        """Record that the running computation, if there is one, depends on this node."""
        if self._running:
            self._running[-1].add(self._nodes[topic].get(key) or self._add(topic, key))

    def cached(self, topic: Derived[K, V], key: K, compute: Callable[[], V]) -> V:
        """Return `compute()`, and cache the result until something that it read changes."""
        if not self._running:
            return compute()
        node = self._nodes[topic].get(key) or self._add(topic, key)
        self._running[-1].add(node)
        value: V = node.value
        if value is _NOT_CACHED:
            is_outermost = len(self._running) == 1
            evaluate = self._evaluate_in_time if is_outermost else self._evaluate
            value = node.value = evaluate(node, compute)
        if isinstance(topic, Transient):
            self._note_use(node)
        return value

    def subscribe(
        self,
        topic: Subscriber[K],
        key: K,
        compute: Callable[[], V],
        wake: Callable[[], None],
        seconds: float = math.inf,
    ) -> V:
        """Return `compute()`, and call `wake` once when something that it read changes.

        `seconds` is the CPU time that it may spend on values that are not cached.
        """
        self._seconds_left = seconds
        node = self._nodes[topic].get(key) or self._add(topic, key)
        node.wake = wake
        return self._evaluate(node, compute)

    def unsubscribe(self, topic: Subscriber[K], key: K) -> None:
        if node := self._nodes[topic].get(key):
            self._drop(node)

    def changed(self, topic: Input[K], key: K) -> None:
        """Discard the cached values that depend on this node, and wake the subscribers that do."""
        pending = [node] if (node := self._nodes[topic].get(key)) else []
        while pending:
            for reader in [each for each in pending.pop().readers if each.is_up_to_date]:
                reader.is_up_to_date, reader.value = False, _NOT_CACHED
                pending.append(reader)
                if reader.wake:
                    reader.wake()

    def on_unused(self, topic: Topic[K], listener: Callable[[K], None]) -> None:
        """Call `listener` with the key of each node of `topic` that loses its last reader."""
        self._on_unused[topic] = listener

    def _add(self, topic: Topic[K], key: K) -> _Node:
        node = self._nodes[topic][key] = _Node(topic, key)
        return node

    def _note_use(self, node: _Node) -> None:
        self._transient[node] = None
        self._transient.move_to_end(node)
        if len(self._transient) > _TRANSIENT_VALUES:
            self._transient.popitem(last=False)[0].value = _NOT_CACHED

    def _drop(self, node: _Node) -> None:
        del self._nodes[node.topic][node.key]
        self._transient.pop(node, None)
        self._set_reads(node, set())

    def _evaluate_in_time(self, node: _Node, compute: Callable[[], V]) -> V:
        if self._seconds_left == math.inf:
            return self._evaluate(node, compute)
        if self._seconds_left < 0:
            raise OutOfTime
        started = time.thread_time()
        try:
            return self._evaluate(node, compute)
        finally:
            self._seconds_left -= time.thread_time() - started

    def _evaluate(self, node: _Node, compute: Callable[[], V]) -> V:
        reads: set[_Node] = set()
        self._running.append(reads)
        try:
            return compute()
        except BaseException:
            # It stopped early. Keep what it read last time, because the next run will need it.
            reads.update(node.reads)
            raise
        finally:
            self._running.pop()
            node.is_up_to_date = True
            self._set_reads(node, reads)

    def _set_reads(self, node: _Node, reads: set[_Node]) -> None:
        before, node.reads = set(node.reads), tuple(reads)
        for source in reads - before:
            source.add_reader(node)
        for source in before - reads:
            source.remove_reader(node)
            if not source.readers and not any(source in each for each in self._running):
                self._drop(source)
                if listener := self._on_unused.get(source.topic):
                    listener(source.key)
