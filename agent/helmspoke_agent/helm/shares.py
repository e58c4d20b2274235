"""How much of something scarce one ServiceAccount may hold, so that a tenant can't take it all."""

import asyncio
import contextlib
from weakref import WeakValueDictionary

from helmspoke_core.accounts import Account, ServiceAccount


class Shares:
    """A semaphore of `size` for each ServiceAccount. The agent's own account is not limited."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._held = WeakValueDictionary[ServiceAccount, asyncio.Semaphore]()

    def of(self, account: Account) -> contextlib.AbstractAsyncContextManager[object]:
        if isinstance(account, ServiceAccount):
            return self._held.setdefault(account, asyncio.Semaphore(self._size))
        return contextlib.nullcontext()


class Pool:
    """Slots, of which one ServiceAccount may hold three quarters, or the only one."""

    def __init__(self, size: int) -> None:
        self._slots = asyncio.Semaphore(size)
        self._shares = Shares(max(size * 3 // 4, 1))

    async def take(self, account: Account) -> contextlib.AsyncExitStack:
        """Wait for a slot. Closing the result gives it back."""
        async with contextlib.AsyncExitStack() as held:
            await held.enter_async_context(self._shares.of(account))
            await held.enter_async_context(self._slots)
            return held.pop_all()
