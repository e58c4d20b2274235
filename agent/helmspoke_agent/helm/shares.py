"""Limits how much of a scarce resource one ServiceAccount may use, so no tenant takes it all."""

import asyncio
import contextlib
from weakref import WeakValueDictionary

from helmspoke_core.accounts import Account, ServiceAccount


class Shares:
    """One semaphore of `size` for each ServiceAccount. The agent's own account has no limit."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._semaphores = WeakValueDictionary[ServiceAccount, asyncio.Semaphore]()

    def of(self, account: Account) -> contextlib.AbstractAsyncContextManager[object]:
        if isinstance(account, ServiceAccount):
            return self._semaphores.setdefault(account, asyncio.Semaphore(self._size))
        return contextlib.nullcontext()


class Turns:
    """One release's access to a share that it has in common with other releases.

    At most `size` of its requests queue for that share. So however many it makes at once, the next
    request of another release is never behind more than those.
    """

    def __init__(self, size: int, share: contextlib.AbstractAsyncContextManager[object]) -> None:
        self._own = asyncio.Semaphore(size)
        self._share = share

    async def __aenter__(self) -> None:
        await self._own.acquire()
        try:
            await self._share.__aenter__()
        except BaseException:
            self._own.release()
            raise

    async def __aexit__(self, *_: object) -> None:
        await self._share.__aexit__(None, None, None)
        self._own.release()


class SlotPool:
    """A fixed number of slots.

    One ServiceAccount may use three quarters of them, and at least one.
    """

    def __init__(self, size: int) -> None:
        self._slots = asyncio.Semaphore(size)
        self._shares = Shares(max(size * 3 // 4, 1))

    async def take(self, account: Account) -> contextlib.AsyncExitStack:
        """Wait for a slot. To release the slot, close the result."""
        async with contextlib.AsyncExitStack() as acquired:
            await acquired.enter_async_context(self._shares.of(account))
            await acquired.enter_async_context(self._slots)
            return acquired.pop_all()
