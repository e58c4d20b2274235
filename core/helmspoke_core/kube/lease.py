"""One active process among several, by a Kubernetes Lease.

A holder that is alone only reads the Lease. A standby asks, by an annotation, whether the holder
lives, and takes over if no renewal answers that within the Lease's time. This is as safe as
renewing unasked: the holder counts from its last look, which began before the question was there.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import LEASE, Key
from helmspoke_core.kube.client import Kube, KubeError

log = logging.getLogger(__name__)

_ASKED_BY = "helmspoke.io/asked-by"
_ANSWERS = 20
"""The renewals after which the question is taken off, as the standby may have gone."""
_RETRY_EVERY = 1
_SAFE_PART = 0.8
"""A holder gives up after this much of the Lease's time, and so before anyone may take over."""


class _Lost(Exception):
    pass


class Lease:
    """Expiry is judged by how long we have seen the Lease unchanged, never by another's clock."""

    def __init__(self, kube: Kube, key: Key, identity: str, seconds: int) -> None:
        self._kube = kube
        self._key = key
        self._identity = identity
        self._seconds = seconds
        self._seen: Json = LEASE.body(key, spec={})
        self._state: object = None
        self._seen_at = 0.0
        self._held_until = 0.0
        self._answered = 0

    @property
    def leading(self) -> bool:
        """False as soon as the time is up, even in a process that has just woken from a pause."""
        return time.monotonic() < self._held_until

    async def lead(
        self, work: Callable[[Kube], Coroutine[object, object, None]], stop: asyncio.Event
    ) -> None:
        """Run `work` whenever we hold the Lease, until `stop`, which `work` must heed too.

        If the Lease is lost, `work` is cancelled, and the client that it was given can't write.
        """
        while not stop.is_set():
            if not await self._try():
                await asyncio.sleep(_RETRY_EVERY)
                continue
            log.info("holding the lease %s as %s", self._key, self._identity)
            working = asyncio.create_task(work(self._kube.fenced(lambda: self.leading)))
            try:
                await self._keep(working)
            except (TimeoutError, _Lost):
                log.warning("the lease %s could not be renewed: standing by", self._key)
            finally:
                self._held_until = 0
                working.cancel()
                await asyncio.wait([working])
            if not working.cancelled():
                await self._release()
                try:
                    working.result()
                except* KubeError as errors:
                    log.warning("starting again: %s", errors.exceptions[0])
                    await asyncio.sleep(_RETRY_EVERY)

    async def _keep(self, working: asyncio.Task[None]) -> None:
        while not (await asyncio.wait([working], timeout=self._seconds / 4))[0]:
            async with asyncio.timeout(self._held_until - time.monotonic()):
                while not await self._try():
                    if self._holder not in ("", self._identity):
                        raise _Lost
                    await asyncio.sleep(_RETRY_EVERY)

    async def _try(self) -> bool:
        started = time.monotonic()
        try:
            # Short enough that one dead connection doesn't cost the Lease.
            async with asyncio.timeout(self._seconds / 3):
                taken = await self._take()
        except (KubeError, TimeoutError) as error:
            log.warning("cannot take or renew the lease %s: %s", self._key, str(error) or "timeout")
            return False
        if taken:
            self._held_until = started + self._seconds * _SAFE_PART
        return taken

    async def _take(self) -> bool:
        found = await self._kube.get(LEASE, self._key)
        self._note(found)
        if self._holder not in ("", self._identity):
            if found and not _asker(found):
                self._note(await self._kube.replace(LEASE, _asked_by(found, self._identity)))
            lasts = self._seen["spec"].get("leaseDurationSeconds", self._seconds)
            if time.monotonic() < self._seen_at + lasts:
                return False
        elif found and self._holder and self.leading and not _asker(found):
            return True
        spec = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": self._seconds,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        self._answered = (self._answered + 1) % _ANSWERS if self.leading else 0
        if found:
            lease = found if self._answered else _asked_by(found, None)
            self._note(await self._kube.replace(LEASE, lease | {"spec": spec}))
        else:
            self._note(await self._kube.create(LEASE, LEASE.body(self._key, spec=spec)))
        return True

    def _note(self, found: Json | None) -> None:
        """A Lease that was deleted still binds, for its whole time: its holder doesn't know yet."""
        state = found and (found["spec"], _asker(found))
        if state != self._state:
            self._state, self._seen_at = state, time.monotonic()
        self._seen = found or self._seen

    @property
    def _holder(self) -> str:
        return str(self._seen["spec"].get("holderIdentity", ""))

    async def _release(self) -> None:
        with contextlib.suppress(KubeError, TimeoutError):
            async with asyncio.timeout(2):
                self._note(await self._kube.get(LEASE, self._key))
                if self._holder == self._identity:
                    await self._kube.replace(LEASE, self._seen | {"spec": {}})


def _asker(lease: Json) -> str:
    return str(lease["metadata"].get("annotations", {}).get(_ASKED_BY, ""))


def _asked_by(lease: Json, identity: str | None) -> Json:
    annotations = lease["metadata"].get("annotations", {}) | {_ASKED_BY: identity}
    present = {name: value for name, value in annotations.items() if value is not None}
    return lease | {"metadata": lease["metadata"] | {"annotations": present}}
