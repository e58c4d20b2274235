"""Keeps the store current by list and watch, and says what to do when it can't."""

import asyncio
import contextlib
import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NoReturn

from helmspoke_cli.console.fleet.coverage import EVERYWHERE, Scope, includes, scopes_in
from helmspoke_cli.console.fleet.leader import LeaderCheck
from helmspoke_cli.console.fleet.store import Store
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import CUSTOM_KINDS, HELM_RELEASE, NAMESPACE, Key, Kind, Ref
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.kube.watch import follow

log = logging.getLogger(__name__)

WATCH_SECONDS = 10
"""For `connect`. A watch whose own connection has died is noticed soon after this time."""
PROBE_SECONDS, SILENCE_SECONDS = 2, 5
"""How often the API server is asked for a sign of life, and how long it may take to give one."""
LEADER_SECONDS = 5
"""How often the hub's Lease is read."""
_DISCOVERY_SECONDS = 30
_MOST_HINTS = 1000
_PAGE_SIZE = 200
_PUT_AT_ONCE = 20
"""Requests are served in between."""
_MOST_REFUSALS = 2
"""A server that is starting refuses everyone for a moment."""

_CATCHING_UP = "The hub's API server answers again, and the console is catching up."


class _Forbidden(Exception):
    """The console may not list a scope."""


class Feed:
    """The watches that fill a store.

    Each kind is followed in all namespaces, or in those of the setting. Where that is forbidden,
    it is followed in each namespace that `Coverage.want` asks for.
    """

    def __init__(self, kube: Kube, store: Store, namespaces: Sequence[str]) -> None:
        self._kube, self._store, self._coverage = _read_only(kube), store, store.coverage
        self._watches: dict[Scope, asyncio.Task[None]] = {}
        self._problems: dict[Scope, str] = {}
        self._silence: str | None = None
        self._no_leader: str | None = None
        self._noticed = datetime.now(UTC)
        """When the present outage was first seen."""
        self._coverage.only, self._coverage.listed = frozenset(namespaces), frozenset()
        self._coverage.hints = frozenset(scopes_in(namespaces or [kube.default_namespace]))
        for scope in sorted(EVERYWHERE | scopes_in(namespaces)):
            self._coverage.want(scope)
        self._awaited = set(self._coverage.listing)
        """The scopes that keep the store `loading`."""
        store.loading = True

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as self._tasks:
            self._tasks.create_task(self._keep_probing())
            self._tasks.create_task(self._keep_checking_the_leader())
            if not self._coverage.only:
                await self._discover()
                self._tasks.create_task(self._keep_discovering())
            while True:
                self._start(await self._coverage.wanted.get())

    def _start(self, scope: Scope) -> None:
        if running := self._watches.get(scope):
            running.cancel()
        self._watches[scope] = self._tasks.create_task(self._follow(scope))

    async def _follow(self, scope: Scope) -> None:
        kind, namespace = CUSTOM_KINDS[scope[0]], scope[1]
        refusals = 0

        async def relist() -> str:
            nonlocal refusals
            version, refusals = await self._relist(kind, namespace), -1
            self._listed(scope)
            return version

        def changed(body: Json, deleted: bool) -> None:
            if deleted:
                self._store.remove(Ref(kind.name, Key.of(body)))
            else:
                self._store.put(kind, body)

        def failed(error: KubeError, _: int) -> None:
            nonlocal refusals
            refusals = refusals + 1 if error.status == 403 else 0
            if refusals > (_MOST_REFUSALS if scope in self._coverage.listed else 0):
                raise _Forbidden
            # A version that has expired is routine. Who may list but not watch, lists again.
            if refusals or error.status not in (403, 410):
                self._failed(scope, error)

        with contextlib.suppress(_Forbidden):
            await follow(
                self._kube, kind, namespace, relist=relist, changed=changed, on_error=failed
            )
        self._end(scope)
        for item in self._store.of_kind(kind, namespace):
            if not includes(self._coverage.listed, (kind.name, item.meta.key.namespace)):
                self._store.remove(item.ref)

    async def _relist(self, kind: Kind, namespace: str) -> str:
        """Replace the objects a page at a time, so that a list needs little memory."""
        gone = {item.meta.key for item in self._store.of_kind(kind, namespace)}
        async for page in self._kube.pages(kind, namespace, limit=_PAGE_SIZE):
            if (kind.name, namespace) in self._problems:
                self._problems[kind.name, namespace] = _CATCHING_UP
                self._report()
            for count, body in enumerate(page.pop("items"), 1):
                self._store.put(kind, body)
                gone.discard(Key.of(body))
                if count % _PUT_AT_ONCE == 0:
                    await asyncio.sleep(0)
        for key in gone:
            self._store.remove(Ref(kind.name, key))
        return str(page["metadata"]["resourceVersion"])

    def _listed(self, scope: Scope) -> None:
        self._coverage.add(scope)
        self._awaited.discard(scope)
        self._problems.pop(scope, None)
        for narrower in [s for s in self._watches if s != scope and includes([scope], s)]:
            self._watches[narrower].cancel()
            self._end(narrower)
        self._report()

    def _end(self, scope: Scope) -> None:
        del self._watches[scope]
        self._coverage.drop(scope)
        self._awaited.discard(scope)
        self._problems.pop(scope, None)
        self._report()

    def _failed(self, scope: Scope, error: KubeError) -> None:
        kind = CUSTOM_KINDS[scope[0]]
        problem = _problem(error.status, kind, self._kube.address)
        if problem not in self._problems.values():
            log.warning("%s can't be followed: %s", kind.plural, error)
        self._problems[scope] = problem
        if error.status == 404 and kind != HELM_RELEASE:  # The rest can be shown meanwhile.
            self._awaited.discard(scope)
            self._coverage.add(scope)
        self._report()

    def _report(self) -> None:
        problems = [problem for _, problem in sorted(self._problems.items(), key=_most_telling)]
        self._store.loading = bool(self._awaited)
        if not self._store.outage:
            self._noticed = datetime.now(UTC)
        problem = self._silence or next(iter(problems), self._no_leader)
        self._store.outage = problem and f"{problem} Noticed at {self._noticed:%Y-%m-%d %H:%M} UTC."

    async def _keep_probing(self) -> NoReturn:
        """A quiet watch looks the same as a dead connection, so the server is asked as well."""
        kube = _read_only(self._kube)
        while True:
            error = await _probe(kube)
            if error and not self._silence:
                log.warning("the hub is lost: %s", error)
            if self._silence and not error:
                for scope in list(self._watches):
                    self._problems[scope] = _CATCHING_UP
                    self._start(scope)
            self._silence = _problem(error.status, None, kube.address) if error else None
            self._report()
            await asyncio.sleep(PROBE_SECONDS)

    async def _keep_checking_the_leader(self) -> NoReturn:
        check = LeaderCheck(self._kube)
        while True:
            with contextlib.suppress(KubeError):  # The probe tells of that.
                self._no_leader = await check.problem()
                self._report()
            await asyncio.sleep(_DISCOVERY_SECONDS if check.is_blind else LEADER_SECONDS)

    async def _keep_discovering(self) -> NoReturn:
        while True:
            await asyncio.sleep(_DISCOVERY_SECONDS)
            if not self._coverage.listed >= EVERYWHERE:
                await self._discover()

    async def _discover(self) -> None:
        """Find the namespaces in which a user may have rights, if the console may list them."""
        pages = self._kube.pages(NAMESPACE, metadata_only=True, limit=_MOST_HINTS)
        with contextlib.suppress(KubeError, TimeoutError):
            async with asyncio.timeout(SILENCE_SECONDS), contextlib.aclosing(pages):
                names = [Key.of(body).name for body in (await anext(pages))["items"]]
            own = scopes_in([self._kube.default_namespace])
            self._coverage.hints = frozenset(own | {(HELM_RELEASE.name, each) for each in names})


def _read_only(kube: Kube) -> Kube:
    """A client with request slots of its own, which neither delays users nor waits for them."""
    return kube.fenced(lambda: False)


async def _probe(kube: Kube) -> KubeError | None:
    """Why the API server can't be used. None: it answers."""
    try:
        async with asyncio.timeout(SILENCE_SECONDS):
            await kube.request("GET", "/version")
    except TimeoutError:
        return KubeError(0, f"the API server at {kube.address} did not answer in time")
    except KubeError as error:
        if error.status in (0, 401) or error.status >= 500:
            return error
    return None


def _problem(status: int, kind: Kind | None, address: str) -> str:
    """What is wrong, and the remedy. An error's own words are left to the log.

    They may name another tenant's objects, and they change from one attempt to the next.
    """
    if status == 401:
        return (
            f"The API server at {address} no longer accepts the console's credentials. "
            "Sign in to the cluster again. If that changes the kubeconfig, restart helmspoke ui."
        )
    if status == 404 and kind == HELM_RELEASE:
        return (
            f"The cluster at {address} has no {HELM_RELEASE.plural}.{HELM_RELEASE.group}, so it is "
            "not a hub. Choose the hub with --context or --kubeconfig, or install the hub's chart."
        )
    if status == 404 and kind:
        return f"The hub has no CRD {kind.plural}.{kind.group}. Upgrade the hub's chart and CRDs."
    cause = f"answers HTTP {status}" if status else "does not answer"
    return (
        f"The console has lost the hub: the API server at {address} {cause}. It keeps trying. "
        "Check that server, the network and the console's credentials. Its log has the details."
    )


def _most_telling(problem: tuple[Scope, str]) -> tuple[bool, bool]:
    (kind, _), text = problem
    return text == _CATCHING_UP, kind != HELM_RELEASE.name
