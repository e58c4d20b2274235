"""A busy hub still takes many of gRPC's events in each pass of its event loop.

gRPC registers its socket once in a process. So this file also runs as a program of its own.
"""

import asyncio
import os
import socket
import subprocess
import sys

import grpc

from helmspoke_hub.server import wakeups


async def count_drains():
    drains, drain = [], wakeups._drain_and_handle
    wakeups._drain_and_handle = lambda *arguments: drains.append(drain(*arguments))
    with wakeups.draining_wakeups():
        server = grpc.aio.server()
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    async with grpc.aio.insecure_channel(
        f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]
    ) as to:
        assert await to.unary_unary("/no/method")(b"").code() == grpc.StatusCode.UNIMPLEMENTED
    return len(drains)


def test_grpcs_wakeups_pass_through_the_drain():
    """It fails if a new version of gRPC registers its socket in another way."""
    ran = subprocess.run([sys.executable, __file__], capture_output=True, text=True, timeout=120)

    assert int(ran.stdout or 0) > 0, ran.stderr


def test_all_bytes_but_one_are_gone_when_grpc_handles_its_events():
    reader, writer = socket.socketpair()
    found = []
    with reader, writer:
        for events in (1, 200):
            for _ in range(events):
                writer.send(b"1")
            wakeups._drain_and_handle(reader, lambda: found.append(reader.recv(4096)))

    assert found == [b"1", b"1"]


if __name__ == "__main__":
    print(asyncio.run(count_drains()), flush=True)
    os._exit(0)
