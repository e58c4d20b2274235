"""Installs conda packages: `python -m helmspoke_sandbox.fetch PREFIX CACHE SPEC...`.

It runs as a separate process so that Ctrl-C ends rattler's native threads at once, and so that it
works whether or not the caller has an event loop. The cause of a failure is written to stdout.
"""

import asyncio
import os
import signal
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve  # deptry: ignore[DEP004]
from rattler.exceptions import SolverError  # deptry: ignore[DEP004]

from helmspoke_sandbox.programs import EXIT_UNAVAILABLE


async def _install(prefix: Path, cache: Path, specs: list[str]) -> None:
    print(f"Fetching {', '.join(specs)} (first use only)", file=sys.stderr, flush=True)
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=cache / "repodata", show_progress=True),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=cache / "packages", show_progress=True)


def main(prefix: str, cache: str, *specs: str) -> int:
    try:
        asyncio.run(_install(Path(prefix), Path(cache), list(specs)))
    except Exception as error:
        print(error, flush=True)
        return EXIT_UNAVAILABLE if isinstance(error, SolverError) else 1
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os._exit(main(*sys.argv[1:]))  # Don't wait for rattler's threads.
