"""A process of simulated agents. It reads a token from each line, and writes what they receive."""

import asyncio
import gc
import json
import os
import sys
import time

from benchmarks.simulated import SimulatedAgent
from helmspoke_core.api.kinds import Key
from helmspoke_core.service import background
from helmspoke_core.token import Token


def _tell(cluster: str, key: Key | None = None, tag: str = "") -> None:
    """Without `key`, the agent has connected. All processes share the monotonic clock."""
    print(json.dumps([time.monotonic(), cluster, key, tag]), flush=True)


async def _serve() -> None:
    tokens = asyncio.StreamReader()
    protocol = asyncio.StreamReaderProtocol(tokens)
    await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
    async with background() as start:
        async for line in tokens:
            start(SimulatedAgent(Token.decode(line.decode().strip()), _tell).run())
        os._exit(0)  # Closing thousands of channels one by one would take long.


if __name__ == "__main__":
    gc.set_threshold(50_000)
    asyncio.run(_serve())
