"""The service's end of the worker process."""

import asyncio
import contextlib
import json
import logging
import os
import signal
import sys
from typing import Any

from helmspoke_core import process
from helmspoke_core.cel import limits
from helmspoke_core.cel.errors import Unavailable, too_costly

log = logging.getLogger(__name__)

IDLE_SECONDS = 30
"""How long the worker stays after its last answer."""

_WORKER = "helmspoke_core.cel.worker"  # Importing it here would load the library.
_OUT_OF_MEMORY = (-signal.SIGABRT, -signal.SIGSEGV)


class WorkerConnection:
    """A worker that is started when it is needed, and ended when it is idle.

    It takes one request at a time.
    """

    def __init__(self) -> None:
        self._child: asyncio.subprocess.Process | None = None
        self._idle: asyncio.TimerHandle | None = None

    async def ask(self, request: bytes) -> dict[str, Any]:
        """The worker's answer. Raises `ExpressionError` if the request has ended the worker."""
        if self._idle:
            self._idle.cancel()
        for _ in range(2):  # Something else may have killed it.
            is_fresh = self._child is None
            try:
                child = await self._started()
                if line := await _exchange(child, request):
                    self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire)
                    answer: dict[str, Any] = json.loads(line)
                    return answer
                code = await child.wait()
            except OSError as error:
                log.error("cannot start the worker for CEL expressions: %s", error)
                code = None
            except asyncio.CancelledError:
                await self.close()  # Or the next request would get this one's answer.
                raise
            await self.close()
            if code == -signal.SIGPROF:
                raise too_costly(f"{limits.CPU_SECONDS:g}s of CPU time")
            if code in _OUT_OF_MEMORY and is_fresh:  # Or earlier requests may be to blame.
                raise too_costly(f"{limits.MEMORY_BYTES >> 20} MiB of memory")
        raise Unavailable

    async def close(self) -> None:
        """End the worker now, if there is one."""
        if self._idle:
            self._idle.cancel()
        child, self._child = self._child, None
        if child:
            if child.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(child.pid, signal.SIGKILL)
            await child.communicate()

    def _retire(self) -> None:
        child, self._child = self._child, None
        if child and child.stdin:
            child.stdin.close()

    async def _started(self) -> asyncio.subprocess.Process:
        if self._child is None:
            self._child = child = await process.start(
                [sys.executable, "-P", "-m", _WORKER],
                env={"PYTHONPATH": os.environ.get("PYTHONPATH", "")},
                longest_line=2 * limits.RESULT_BYTES,
            )
            assert child.stdout and child.stderr
            if not await child.stdout.readline():
                raise OSError((await child.stderr.read()).decode(errors="replace")[-500:])
        return self._child


async def _exchange(child: asyncio.subprocess.Process, request: bytes) -> bytes:
    """The line that answers `request`, or nothing if the worker has ended."""
    assert child.stdin and child.stdout
    with contextlib.suppress(ConnectionError):
        child.stdin.write(request + b"\n")
        await child.stdin.drain()
    line = await child.stdout.readline()
    return line if line.endswith(b"\n") else b""
