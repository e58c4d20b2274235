"""The agent's watches: one for each kind, which all releases share.

A watch carries only metadata, and stores nothing. It says that an object has changed, and whoever
cares then reads the object with its own account. So memory does not grow with the cluster, and no
release learns more than its account may read.
"""

import asyncio
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, NoReturn, Self, TypeVar

from helmspoke_agent.redaction.secrets import without_text
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import DATA_KINDS, POD, Key, Kind
from helmspoke_core.api.names import OWNER_RECORD_PREFIX
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.kube.watch import follow, version_now

log = logging.getLogger(__name__)

T = TypeVar("T")

POLL_SECONDS = 10
"""How often listeners are told to read again what can't be watched."""
WAS_DELETED = "wasDeleted"
"""A key that is added to the `metadata` in the event of a deletion."""
_SWEEP_SECONDS = 60
_CANNOT_WATCH = (403, 404, 405, 406)
_FAILURES_BEFORE_POLLING = 5


class Subject(NamedTuple):
    """What a listener can subscribe to: one object, or a group of objects in one namespace.

    The name of a group has a slash, which no object's name has.
    """

    kind: Kind
    namespace: str
    name: str

    @classmethod
    def of(cls, kind: Kind, key: Key) -> Self:
        return cls(kind, key.namespace if kind.namespaced else "", key.name)

    @classmethod
    def pods_of(cls, workload_kind: str, workload: Key) -> Self:
        return cls(POD, workload.namespace, f"{workload_kind}/{workload.name}")

    @classmethod
    def records_of(cls, kind: Kind, part: str, release: Key) -> Self:
        """The records of a Helm release. `part` is `history` or `owner`."""
        return cls(kind, release.namespace, f"{part}/{release.name}")


def subjects_of(kind: Kind, metadata: Json) -> Iterator[Subject]:
    """An object's own subject, and those of the groups that it is in."""
    namespace, name = metadata.get("namespace", ""), metadata["name"]
    labels = metadata.get("labels") or {}
    yield Subject(kind, namespace, name)
    if kind == POD:
        # A Deployment's ReplicaSet has the Deployment's name, and this suffix.
        suffix = f"-{labels.get('pod-template-hash')}"
        for owner in metadata.get("ownerReferences") or ():
            yield Subject.pods_of(owner["kind"], Key(namespace, owner["name"]))
            if owner["kind"] == "ReplicaSet" and owner["name"].endswith(suffix):
                deployment = Key(namespace, owner["name"].removesuffix(suffix))
                yield Subject.pods_of("Deployment", deployment)
    elif kind in DATA_KINDS.values():
        if labels.get("owner") == "helm" and "name" in labels:
            yield Subject.records_of(kind, "history", Key(namespace, labels["name"]))
        if name.startswith(OWNER_RECORD_PREFIX):
            release = Key(namespace, name.removeprefix(OWNER_RECORD_PREFIX))
            yield Subject.records_of(kind, "owner", release)


Listener = Callable[[Subject, Json | None], None]
"""Takes the `metadata` of an object that has changed, or None if a change may have been missed."""


class _Scope(NamedTuple):
    """What one watch covers. An empty namespace means the whole cluster."""

    kind: Kind
    namespace: str


class _Subscription(NamedTuple):
    subjects: frozenset[Subject]
    account: Kube | None


class KindWatches:
    """Runs a watch for each kind that is subscribed to, and passes its events to the listeners.

    If the agent may not watch a kind in the whole cluster, it watches each namespace: with its own
    rights, or else with those of a listener. Where nobody may watch, the listeners poll.
    """

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._subscriptions: dict[Listener, _Subscription] = {}
        self._by_subject: dict[Subject, set[Listener]] = {}
        self._by_scope: dict[_Scope, set[Listener]] = {}
        self._only_by_namespace: set[Kind] = set()
        self._watches: dict[_Scope, asyncio.Task[None]] = {}
        self._connected: set[_Scope] = set()
        self._scopes_changed = asyncio.Event()

    def __len__(self) -> int:
        return len(self._watches)

    def subscribe(
        self, listener: Listener, subjects: Iterable[Subject], account: Kube | None = None
    ) -> None:
        """Replace a listener's subjects. Call this before reading, so that no change is missed."""
        before = self._subscriptions.pop(listener, _Subscription(frozenset(), None)).subjects
        if after := frozenset(subjects):
            self._subscriptions[listener] = _Subscription(after, account)
        _move(self._by_subject, listener, before, after)
        if _move(self._by_scope, listener, _scopes(before), _scopes(after)):
            self._scopes_changed.set()

    def is_watched(self, subject: Subject) -> bool:
        """Whether a change is reported at once. It is not while a watch starts, fails or polls."""
        return any(_Scope(subject.kind, ns) in self._connected for ns in ("", subject.namespace))

    def notify(self, subject: Subject, metadata: Json | None) -> None:
        """Tell the listeners of `subject` about a change."""
        for listener in tuple(self._by_subject.get(subject, ())):
            listener(subject, metadata)

    async def run(self) -> NoReturn:
        now = asyncio.get_running_loop().time
        sweep_at = now() + _SWEEP_SECONDS
        async with asyncio.TaskGroup() as tasks:
            while True:
                for scope in self._wanted() - self._watches.keys():
                    self._watches[scope] = tasks.create_task(self._watch(scope))
                self._scopes_changed.clear()
                try:
                    async with asyncio.timeout_at(sweep_at):
                        await self._scopes_changed.wait()
                except TimeoutError:
                    sweep_at = now() + _SWEEP_SECONDS
                    for scope in self._watches.keys() - self._wanted():
                        self._watches.pop(scope).cancel()

    def _wanted(self) -> set[_Scope]:
        """Every release needs the data kinds. Their watches start first, so that none is missed."""
        narrow = self._only_by_namespace
        kinds = {*DATA_KINDS.values(), *(scope.kind for scope in self._by_scope)}
        wide = {_Scope(kind, "") for kind in kinds - narrow}
        return wide | {scope for scope in self._by_scope if scope.kind in narrow}

    async def _watch(self, scope: _Scope) -> None:
        for polls in itertools.count():
            error = await self._follow(self._kube, scope)
            forbidden = isinstance(error, KubeError) and error.status == 403
            if forbidden and scope.kind.namespaced and not scope.namespace:
                log.info("watching %s by namespace: the agent may not list all", scope.kind.plural)
                self._only_by_namespace.add(scope.kind)
                del self._watches[scope]
                self._scopes_changed.set()
                return
            if forbidden:
                for account in self._accounts(scope):
                    await self._follow(account, scope)
            if not polls:
                where = scope.namespace or "the cluster"
                got = (
                    f"HTTP {error.status}" if isinstance(error, KubeError) else without_text(error)
                )
                log.info("polling %s in %s: a watch got %s", scope.kind.plural, where, got)
            self._missed(scope)
            await asyncio.sleep(POLL_SECONDS)

    def _accounts(self, scope: _Scope) -> list[Kube]:
        """One client for each ServiceAccount that has a listener in `scope`."""
        clients = (self._subscriptions[each].account for each in self._by_scope.get(scope, ()))
        return list({kube.user: kube for kube in clients if kube and kube.user}.values())

    async def _follow(self, kube: Kube, scope: _Scope) -> Exception:
        """Watch until it turns out that this can't be done. Returns the error that shows it.

        A chart can name any kind, and the server of an extension can answer anything. Neither may
        stop the agent.
        """

        async def relist() -> str:
            version = await version_now(kube, *scope)
            self._missed(scope)
            self._connected.add(scope)
            return version

        def on_error(error: KubeError, failures: int) -> None:
            self._connected.discard(scope)
            # A kind outside the core API can fail alone, for example by its conversion webhook.
            fails_alone = error.status >= 500 and "/" in scope.kind.api_version
            if error.status in _CANNOT_WATCH or (
                fails_alone and failures >= _FAILURES_BEFORE_POLLING
            ):
                raise error
            if error.status != 410 and not failures:
                log.warning("listing %s again: %s", scope.kind.plural, error)

        changed = partial(self._changed, scope.kind)
        try:
            await follow(
                kube, *scope, relist=relist, changed=changed, metadata_only=True, on_error=on_error
            )
        except Exception as error:
            return error
        finally:
            self._connected.discard(scope)

    def _changed(self, kind: Kind, body: Json, deleted: bool) -> None:
        metadata = body["metadata"] | {WAS_DELETED: True} if deleted else body["metadata"]
        for subject in subjects_of(kind, metadata):
            self.notify(subject, metadata)

    def _missed(self, scope: _Scope) -> None:
        for subject in tuple(self._by_subject):
            if subject.kind == scope.kind and scope.namespace in ("", subject.namespace):
                self.notify(subject, None)


def _scopes(subjects: Iterable[Subject]) -> frozenset[_Scope]:
    return frozenset(_Scope(subject.kind, subject.namespace) for subject in subjects)


def _move(
    index: dict[T, set[Listener]], listener: Listener, before: frozenset[T], after: frozenset[T]
) -> bool:
    """File a listener under the keys `after`, and not `before`. Returns whether any key is new."""
    any_new = any(key not in index for key in after)
    for key in after - before:
        index.setdefault(key, set()).add(listener)
    for key in before - after:
        index[key].remove(listener)
        if not index[key]:
            del index[key]
    return any_new
