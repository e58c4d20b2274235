"""The caches that a standby keeps, so that it need not list a large fleet when it takes over."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from typing import Any

from helmspoke_core.api.kinds import HELM_RELEASE, TARGET_CLUSTER
from helmspoke_core.kube.cache import Cache
from helmspoke_core.kube.client import Kube
from helmspoke_core.service import background
from helmspoke_hub.state.objects import new_cache

log = logging.getLogger(__name__)

_KINDS = (HELM_RELEASE, TARGET_CLUSTER)
"""The kinds that grow with the fleet. A standby reads no Secret."""


class WarmCaches:
    """A standby's copy of all releases and clusters. Nothing is decided from it."""

    def __init__(self, namespaces: tuple[str, ...]) -> None:
        self._namespaces = namespaces
        self._wanted = asyncio.Event()
        self._takers: asyncio.Queue[asyncio.Future[list[Cache[Any]]]] = asyncio.Queue()

    @contextlib.asynccontextmanager
    async def running(self, kube: Kube) -> AsyncIterator[None]:
        async with background() as start:
            start(self._run(kube))
            yield

    def fill(self) -> None:
        """Begin to fill the caches and to keep them current, unless that has begun."""
        self._wanted.set()

    async def take(self) -> list[Cache[Any]]:
        """Stop the caches, and give them up. A first list that is under way is finished first."""
        if not self._wanted.is_set():
            return []
        self._takers.put_nowait(taken := asyncio.Future[list[Cache[Any]]]())
        return await taken

    async def _run(self, kube: Kube) -> None:
        while await self._wanted.wait():
            await self._keep_until_taken(kube)

    async def _keep_until_taken(self, kube: Kube) -> None:
        caches = [new_cache(kube, kind, lambda *_: None, self._namespaces) for kind in _KINDS]
        async with background() as start:
            for cache in caches:
                start(cache.run())
            for cache in caches:
                await cache.synced()
            log.info("ready to take over: all releases and clusters are cached")
            while (taken := await self._takers.get()).cancelled():
                pass
        self._wanted.clear()
        if not taken.cancelled():
            taken.set_result(caches)
