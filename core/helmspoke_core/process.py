"""The one way to run an external program: no shell, a clean environment, and a certain end."""

import asyncio
import contextlib
import io
import os
import signal
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from helmspoke_core.faults import UserError

_INHERITED = ("PATH", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR")
_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy")
_CHUNK = 2**16
MOST_STDERR = 2**20
"""How many characters of standard error are kept. Bad input can make a program print any amount."""


@dataclass(frozen=True, slots=True)
class Finished:
    """The exit code and output of a program that has ended."""

    code: int
    stdout: bytes
    stderr: str


def clean_environment() -> dict[str, str]:
    """What a child process inherits: the paths to programs and CAs, and the proxy settings."""
    return {name: os.environ[name] for name in _INHERITED + _PROXIES if name in os.environ}


async def start(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    own_group: bool = True,
    longest_line: int = _CHUNK,
) -> asyncio.subprocess.Process:
    """Start a program with pipes, for a conversation. Unlike with `run`, the caller must end it."""
    try:
        return await asyncio.create_subprocess_exec(
            *argv,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env={**clean_environment(), **(env or {})},
            cwd=cwd,
            process_group=0 if own_group else None,
            limit=longest_line,
        )
    except FileNotFoundError as error:
        raise UserError(f"{argv[0]} was not found: install it, or put it on PATH") from error


async def run(
    argv: Sequence[str | Path],
    *,
    timeout: float | None,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: bytes = b"",
    stderr_filter: Callable[[str], bool] | None = None,
    own_group: bool = True,
    grace: float = 2.0,
    most_stdout: int | None = None,
    started: Callable[[int], None] | None = None,
) -> Finished:
    """Run a program until it ends, and return its result whatever the exit code is.

    On a timeout (`TimeoutError`) or cancellation, the program gets SIGTERM, and SIGKILL after
    `grace` seconds. With `own_group`, the signals reach its children too. Without it, the program
    is in our process group, so a signal to that group ends both processes.

    `stderr_filter` gets each line as it arrives, and says whether to keep it. Output beyond
    `most_stdout` bytes is dropped. `started` gets the process id before the program gets its input.
    """
    child = await start(argv, env=env, cwd=cwd, own_group=own_group)

    def send(sig: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            (os.killpg if own_group else os.kill)(child.pid, sig)

    talk = asyncio.create_task(_talk(child, stdin, stderr_filter, most_stdout))
    try:
        if started:
            started(child.pid)
        async with asyncio.timeout(timeout):
            return await asyncio.shield(talk)
    finally:
        try:
            if child.returncode is None or not talk.done():
                send(signal.SIGTERM)
                await asyncio.wait([talk], timeout=grace)
        finally:
            if child.returncode is None or not talk.done():
                send(signal.SIGKILL)
                talk.cancel()
                await child.wait()


async def run_for_user(
    argv: Sequence[str],
    *,
    env: Mapping[str, str],
    interactive: bool,
    timeout: float,
    most_stdout: int,
) -> Finished:
    """Run a program of the user's own choice, which may talk to the user, such as a login.

    Unlike with `run`, it has our whole environment, our standard error and, if `interactive`, our
    standard input. Raises `OSError` if it can't start, and kills it on a timeout or cancellation.
    """
    with tempfile.TemporaryFile() as stdout:  # A browser that it starts would keep a pipe open.
        child = await asyncio.create_subprocess_exec(
            *argv,
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=stdout,
            env={**os.environ, **env},
        )
        try:
            async with asyncio.timeout(timeout):
                code = await child.wait()
        finally:
            if child.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    child.kill()
                await child.wait()
        stdout.seek(0)
        return Finished(code, stdout.read(most_stdout), "")


async def _talk(
    child: asyncio.subprocess.Process,
    stdin: bytes,
    keep: Callable[[str], bool] | None,
    most_stdout: int | None,
) -> Finished:
    async def feed(pipe: asyncio.StreamWriter) -> None:
        with contextlib.suppress(ConnectionError):
            pipe.write(stdin)
            await pipe.drain()
        pipe.close()

    async def collect(pipe: asyncio.StreamReader) -> bytes:
        kept = bytearray()
        while chunk := await pipe.read(_CHUNK):
            kept += chunk if most_stdout is None else chunk[: most_stdout - len(kept)]
        return bytes(kept)

    async def listen(pipe: asyncio.StreamReader) -> str:
        kept = io.StringIO()
        async for line in _lines(pipe):
            if keep is None or keep(line):
                kept.write(line[: MOST_STDERR - kept.tell()])
        return kept.getvalue()

    assert child.stdin and child.stdout and child.stderr
    _, stdout, stderr = await asyncio.gather(
        feed(child.stdin), collect(child.stdout), listen(child.stderr)
    )
    return Finished(await child.wait(), stdout, stderr)


async def _lines(pipe: asyncio.StreamReader) -> AsyncIterator[str]:
    """Each line of a stream. A line that is much longer than `MOST_STDERR` is shortened."""
    begun = b""
    while chunk := await pipe.read(_CHUNK):
        *lines, begun = (begun + chunk).split(b"\n")
        begun = begun[:MOST_STDERR]
        for line in lines:
            yield line.decode(errors="replace") + "\n"
    if begun:
        yield begun.decode(errors="replace")
