"""The writable side of what the hub knows, and the watches that keep it current.

Only controllers and servers get it. They pass its `view` to the code that decides.
"""

import asyncio
import contextlib
from collections.abc import Iterable
from typing import Any

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import APPROVAL, NOTIFICATION_KINDS, TARGET_CLUSTER, Key, Kind
from helmspoke_core.capabilities import Capability, known_capabilities
from helmspoke_core.kube.cache import Cache
from helmspoke_core.kube.client import Kube
from helmspoke_hub.settings import HubSettings
from helmspoke_hub.state.agents import Agents
from helmspoke_hub.state.data_cache import DataCache
from helmspoke_hub.state.expressions import Expressions
from helmspoke_hub.state.handover import Versions
from helmspoke_hub.state.objects import SPEC_MODELS, ObjectStore, new_cache
from helmspoke_hub.state.output_paces import OutputPaces
from helmspoke_hub.state.poll_requests import PollRequests
from helmspoke_hub.state.set_facts import SetFactsStore
from helmspoke_hub.state.tracker import Input, Tracker
from helmspoke_hub.state.view import HubView

_DIGEST_KEY = Input[None]("digest key")
_OPTIONAL_KINDS = (APPROVAL.name, *NOTIFICATION_KINDS)
_OPTIONAL_SECONDS = 5


class HubState:
    """Every store of the hub, and its client for the API server. It does no I/O before `run`."""

    def __init__(self, kube: Kube, settings: HubSettings, digest_key: bytes) -> None:
        self.kube = kube
        self.settings = settings
        self.tracker = Tracker()
        self.objects = ObjectStore(self.tracker)
        self.data = DataCache(kube, self.tracker, settings.watch_namespaces)
        self.sets = SetFactsStore(self.tracker)
        self.expressions = Expressions(self.tracker)
        self.polls = PollRequests(self.tracker)
        self.output_paces = OutputPaces(self.tracker)
        self.agents: Agents = Agents(
            self.tracker,
            exists=lambda name: self.view.cluster(name) is not None,
            cluster_of=lambda key: self.view.cluster_of(key),
            stored_capabilities=self._stored_capabilities,
            silence_seconds=settings.offline_after.total_seconds(),
        )
        self.view: HubView = HubView(
            settings,
            self.tracker,
            objects=self.objects,
            data=self.data.get,
            agent=self.agents.view,
            digest_key=self._read_digest_key,
            sets=self.sets.view,
            polls=self.polls.view,
            output_pace=self.output_paces.get,
            answer=self.expressions.last_answer,
        )
        self.has_unanswered_write = False
        """A write to a set's child was cancelled, so the child may be ahead of the cache."""
        self._digest_key = digest_key
        self._caches: dict[str, Cache[Any]] = {
            kind.name: new_cache(kube, kind, self.objects.update, settings.watch_namespaces)
            for kind in SPEC_MODELS
        }

    def inherit(self, caches: Iterable[Cache[Any]], enough: Versions) -> None:
        """Begin with a standby's caches: see `Cache.inherit`."""
        for cache in caches:
            self._caches[cache.kind.name].inherit(cache, enough.get(cache.kind.name, {}))

    def newest_versions(self) -> Versions:
        """How far the next leader must catch up. It is empty if this hub can't tell."""
        if self.has_unanswered_write:
            return {}
        newest = {kind: cache.newest_versions() for kind, cache in self._caches.items()}
        return {kind: versions for kind, versions in newest.items() if versions}

    def use_digest_key(self, key: bytes) -> None:
        self._digest_key = key
        self.tracker.changed(_DIGEST_KEY, None)

    def written(self, kind: Kind, body: Json) -> None:
        """Store the response to the hub's own write, so that the next decision sees it."""
        self._caches[kind.name].written(body)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.data.run())
            tasks.create_task(self.expressions.run())
            for cache in self._caches.values():
                tasks.create_task(cache.run())

    async def synced(self) -> None:
        """Wait until every kind has been listed. Before that, an absent object may still exist.

        The hub starts even if it can't list approvals or the kinds of notifications, as when their
        CRDs are not installed yet. Until it can, a wave that needs an approval waits.
        """
        deadline = asyncio.get_running_loop().time() + _OPTIONAL_SECONDS
        for kind, cache in self._caches.items():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(deadline if kind in _OPTIONAL_KINDS else None):
                    await cache.synced()

    def _stored_capabilities(self, name: str) -> frozenset[Capability]:
        """An agent's capabilities, as its cluster's status has them.

        The read needs no tracking, because that entry changes only after the agent has connected.
        An agent that has never connected has all: there is no reason yet to call it too old.
        """
        cluster = self.objects.by_kind[TARGET_CLUSTER.name].get(Key("", name))
        for entry in cluster.status.get("agents", ()) if cluster else ():
            if entry["installation"] == self.settings.name and "version" in entry:
                return known_capabilities(entry.get("capabilities", ()))
        return frozenset(Capability)

    def _read_digest_key(self) -> bytes:
        self.tracker.read(_DIGEST_KEY, None)
        return self._digest_key
