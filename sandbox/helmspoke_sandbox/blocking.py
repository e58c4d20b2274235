"""Calls asyncio code from blocking code. The sandbox's API blocks, which keeps tests simple."""

import asyncio
from collections.abc import Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from helmspoke_core.faults import UserError
from helmspoke_core.process import run

T = TypeVar("T")


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine in a new thread, because the caller's may already have an event loop."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, coroutine).result()


def output_of(
    *argv: str | Path, env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> str:
    """Run a program and return its standard output. Raises `UserError` if it fails."""
    finished = wait_for(run(argv, timeout=120, env=env, cwd=cwd))
    if finished.code != 0:
        raise UserError(f"`{' '.join(map(str, argv))}` failed: {finished.stderr.strip()}")
    return finished.stdout.decode().strip()
