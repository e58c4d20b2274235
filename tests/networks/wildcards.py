"""Opens the hub's ports on a wildcard, and tries each over IPv4 and IPv6.

Run it only in a network namespace of its own, where a wildcard reaches nothing but loopback.
"""

import asyncio
import fcntl
import socket
import struct

import aiohttp

from helmspoke_core import pki
from helmspoke_core.installation.keyring import Keyring
from helmspoke_core.service import _probes
from helmspoke_hub.app import _listening
from helmspoke_hub.pki.authority import HubAuthority
from helmspoke_hub.server.standby import StandbyPorts
from helmspoke_hub.settings import HubSettings
from helmspoke_hub.state.hub_state import HubState
from tests.networks.support import is_serving

_SET_FLAGS, _UP = 0x8914, 1


async def check(wildcard):
    def settings(port):
        listen = {"listen": f"{wildcard}:{port}", "enroll_listen": f"{wildcard}:{port + 1}"}
        return HubSettings(
            address="127.0.0.1:1", enroll_address="[::1]:1", peer_host="::1", **listen
        )

    leader, standby = settings(8443), StandbyPorts(settings(9443))
    authority = HubAuthority(None, leader, Keyring(pki.Authority.create("test")))
    async with (
        _probes(f"{wildcard}:8080", None, asyncio.Event()),
        _listening(leader, HubState(None, leader, b"key"), authority),
        aiohttp.ClientSession() as http,
    ):
        await standby.follow(StandbyPorts(leader).addresses)
        for host in ("127.0.0.1", "[::1]"):
            assert (await http.get(f"http://{host}:8080/healthz")).status == 200
            assert await is_serving(f"{host}:8444", authority.bundle)
            assert await is_serving(f"{host}:9444", authority.bundle)
        await standby.aclose()


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en"))] == []
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH14x", b"lo", _UP))
    for each in ("0.0.0.0", "[::]", ""):
        asyncio.run(check(each))
