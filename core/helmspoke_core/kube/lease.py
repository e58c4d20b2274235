"""Leader election on a Kubernetes Lease: one process works, and the others stand by.

This module does the I/O. `helmspoke_core.kube.election` has the rules.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from typing import Protocol

from helmspoke_core.api.kinds import LEASE, Key
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.kube.election import Candidate

log = logging.getLogger(__name__)

_RENEWALS_PER_DURATION = 4
_RETRY_SECONDS = 1


class _Lost(Exception):
    """Another process holds the Lease."""


class Standby(Protocol):
    """What a process does while another leads, if it needs to know where that one is."""

    @property
    def addresses(self) -> str:
        """Where this process can be reached when it leads, as one word."""

    async def follow(self, leaders_addresses: str) -> None:
        """Called after each look at the Lease while not leading. Empty: no other is known."""


class Lease:
    """One process's use of a Lease: it takes, renews and releases it around a piece of work."""

    def __init__(
        self, kube: Kube, key: Key, identity: str, seconds: int, standby: Standby | None = None
    ) -> None:
        self._kube = kube
        self._key = key
        self._identity = identity
        self._seconds = seconds
        self._standby = standby
        self._candidate = Candidate(key, identity, seconds, standby.addresses if standby else "")

    @property
    def leading(self) -> bool:
        """Whether this process leads. It reads the clock, so it is right after a pause too."""
        return self._candidate.leads(time.monotonic())

    async def lead(
        self, work: Callable[[Kube], Coroutine[object, object, None]], stop: asyncio.Event
    ) -> None:
        """Run `work` whenever we hold the Lease, until `stop` is set. `work` must then return.

        If the Lease is lost, `work` is cancelled, and the client that it was given can't write.
        """
        while not stop.is_set():
            claimed = await self._try_to_claim()
            if self._standby:
                await self._standby.follow(self._candidate.rivals_addresses(time.monotonic()))
            if not claimed:
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            log.info("holding the lease %s as %s", self._key, self._identity)
            working = asyncio.create_task(work(self._kube.fenced(lambda: self.leading)))
            try:
                await self._renew_while(working)
            except (TimeoutError, _Lost):
                log.warning("the lease %s could not be renewed: standing by", self._key)
            finally:
                self._candidate.step_down()
                working.cancel()
                await asyncio.wait([working])
            if not working.cancelled():
                await self._release()
                try:
                    working.result()
                except* KubeError as errors:
                    log.warning("starting again: %s", errors.exceptions[0])
                    await asyncio.sleep(_RETRY_SECONDS)

    async def _renew_while(self, working: asyncio.Task[None]) -> None:
        interval = self._seconds / _RENEWALS_PER_DURATION
        while not (await asyncio.wait([working], timeout=interval))[0]:
            async with asyncio.timeout(self._candidate.seconds_left(time.monotonic())):
                while not await self._try_to_claim():
                    if self._candidate.has_rival:
                        raise _Lost
                    await asyncio.sleep(_RETRY_SECONDS)

    async def _try_to_claim(self) -> bool:
        try:
            # Short enough that one dead connection doesn't cost the Lease.
            async with asyncio.timeout(self._seconds / 3):
                return await self._claim()
        except (KubeError, TimeoutError) as error:
            log.warning("cannot take or renew the lease %s: %s", self._key, str(error) or "timeout")
            return False

    async def _claim(self) -> bool:
        started = time.monotonic()
        found = await self._kube.get(LEASE, self._key)
        self._candidate.observe(found, time.monotonic())
        write = self._candidate.next_write(time.monotonic(), datetime.now(UTC))
        if write is None:
            return False
        store = self._kube.replace if found else self._kube.create
        self._candidate.observe(await store(LEASE, write.body), time.monotonic())
        if write.claims:
            self._candidate.claimed(started)
        return write.claims

    async def _release(self) -> None:
        with contextlib.suppress(KubeError, TimeoutError):
            async with asyncio.timeout(2):
                self._candidate.observe(await self._kube.get(LEASE, self._key), time.monotonic())
                if released := self._candidate.released():
                    await self._kube.replace(LEASE, released)
