"""Runs a blocking library in a thread, and sends its HTTP requests from the event loop.

The library signs requests and parses responses. The requests get the same TLS, proxy, limits and
cancellation as those of any other source.
"""

import asyncio
import io
import queue
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import urllib3
from yarl import URL

from helmspoke_agent.sources.threads import start_thread

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Request:
    """A request as a library made it."""

    method: str
    url: URL = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    body: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Answer:
    """A response, read to its end."""

    status: int
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)

    def for_urllib3(self) -> urllib3.HTTPResponse:
        """The response in the form that the libraries' own HTTP clients give."""
        return urllib3.HTTPResponse(
            io.BytesIO(self.body),
            dict(self.headers),
            self.status,
            preload_content=False,
            enforce_content_length=False,
        )


Send = Callable[[Request], Answer]
"""Sends a request for the library, and blocks until the answer is there."""


class _Abandoned(BaseException):
    """Ends the library's work. It is no `Exception`, so that the library doesn't try again."""


async def relay(work: Callable[[Send], T], send: Callable[[Request], Awaitable[Answer]]) -> T:
    """The result of `work`. An error of `send` ends the work, and is raised as it is."""
    loop = asyncio.get_running_loop()
    requests: asyncio.Queue[Request | None] = asyncio.Queue()
    answers: queue.SimpleQueue[Answer | None] = queue.SimpleQueue()

    def send_and_wait(request: Request) -> Answer:
        loop.call_soon_threadsafe(requests.put_nowait, request)
        if (answer := answers.get()) is None:
            answers.put(None)
            raise _Abandoned
        return answer

    running = start_thread(work, send_and_wait)
    running.add_done_callback(lambda _: requests.put_nowait(None))
    try:
        while request := await requests.get():
            answers.put(await send(request))
        return running.result()
    finally:
        running.cancel()
        answers.put(None)
