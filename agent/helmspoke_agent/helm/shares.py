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
