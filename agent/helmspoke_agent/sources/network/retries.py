"""Decides when a failed request is sent again, for the HTTP client and for Git alike."""

import asyncio
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from helmspoke_agent.sources.errors import Unavailable, refused, unavailable

LONGEST_RETRY_AFTER = 24 * 3600
_BUSY = (408, 429, 502, 503, 504)
_MAX_RETRIES = 2
_MAX_INVITED_RETRIES = 4
"""The limit if the server says when to come back."""
_FIRST_DELAY = 0.25


@dataclass(slots=True)
class Retries:
    """The quick retries of one request. If they don't help, the poller or the release retries."""

    timeout: float
    """The source's timeout, in seconds. A longer `Retry-After` is not waited for."""
    _made: int = 0
    _waited: float = 0

    async def wait_after_status(self, status: int, retry_after: str) -> bool:
        """Wait until a request with this answer may be sent again. False if it may not."""
        if status not in _BUSY:
            return False
        if (invited := parse_retry_after(retry_after)) is None:
            return await self.wait()
        return await self._wait(invited, _MAX_INVITED_RETRIES)

    async def wait(self) -> bool:
        """Wait until a request that got no answer may be sent again. False if it may not."""
        return await self._wait(_FIRST_DELAY * 2**self._made, _MAX_RETRIES)

    async def _wait(self, delay: float, max_retries: int) -> bool:
        if self._made >= max_retries or self._waited + delay >= self.timeout:
            return False
        self._made += 1
        self._waited += delay
        await asyncio.sleep(delay)
        return True


def fault_for_status(status: int, retry_after: str, message: str) -> Unavailable:
    """The fault for an HTTP status. It tells the poller how soon to ask again."""
    make = refused if 400 <= status < 500 and status != 408 else unavailable
    return make(message, parse_retry_after(retry_after) or 0)


def parse_retry_after(header: str) -> float | None:
    """The seconds that a `Retry-After` asks for, as a number or as a date."""
    if header.isdecimal():
        return min(float(header), LONGEST_RETRY_AFTER)
    until = parse_date(header)
    return None if until is None else min(max(0, until - time.time()), LONGEST_RETRY_AFTER)


def parse_date(header: str) -> float | None:
    """An HTTP date, in seconds since the epoch."""
    try:
        return parsedate_to_datetime(header).timestamp()
    except (ValueError, OverflowError):
        return None
