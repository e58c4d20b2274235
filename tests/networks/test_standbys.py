"""A standby hub passes its connections on to whoever holds the Lease."""

import asyncio
import contextlib
from datetime import UTC, datetime

import pytest

from helmspoke_core import relay
from helmspoke_core.api.kinds import Key
from helmspoke_core.kube.election import Candidate
from helmspoke_hub.server.standby import StandbyPorts
from helmspoke_hub.settings import HubSettings
from helmspoke_sandbox.services import free_address
from tests.networks.nginx import accepts, port_of


def test_the_leaders_addresses_count_only_while_it_holds_the_lease():
    key = Key("hub", "lease")
    leader, standby = Candidate(key, "pod one", 12, "a:1,a:2"), Candidate(key, "two", 12, "b:1,b:2")
    lease = leader.next_write(0, datetime.now(UTC)).body

    for candidate in (leader, standby):
        candidate.observe(lease, 0)
    assert (leader.rivals_addresses(11), standby.rivals_addresses(11)) == ("", "a:1,a:2")
    # Or two replicas that are cut off from the API server could pass connections to each other.
    assert standby.rivals_addresses(12) == ""

    for spec in ({"holderIdentity": "of an earlier version"}, {}):
        standby.observe(lease | {"spec": spec}, 1)
        assert standby.rivals_addresses(1) == ""


@pytest.fixture
async def standby():
    listen = {"listen": free_address(), "enroll_listen": free_address()}
    settings = HubSettings(address="a:1", enroll_address="a:2", **listen)
    async with contextlib.aclosing(StandbyPorts(settings)) as ports:
        yield ports


@contextlib.asynccontextmanager
async def leader(name):
    """The addresses of a server that says its name, and then waits for the client to leave."""

    async def greet(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            writer.write(name)
            await reader.read()

    async with await asyncio.start_server(greet, "::1", 0) as server:
        yield ",".join([f"[::1]:{server.sockets[0].getsockname()[1]}"] * 2)


async def test_its_ports_stay_open_through_a_failover(standby, monkeypatch):
    monkeypatch.setattr(relay, "MAX_CONNECTIONS", 1)
    address = standby.addresses.split(",")[0]
    async with leader(b"1") as first, leader(b"2") as second, contextlib.AsyncExitStack() as stack:

        async def dial():
            reader, writer = await asyncio.open_connection("127.0.0.1", port_of(address))
            stack.callback(writer.close)
            return reader

        await standby.follow(first)
        session = await dial()
        assert await session.read(1) == b"1"
        assert await (await dial()).read() == b""  # One too many.

        await standby.follow("")
        assert await session.read() == b""
        assert await (await dial()).read() == b""

        await standby.follow(second)
        assert await (await dial()).read(1) == b"2"
        await standby.aclose()
    assert not accepts(address)


@pytest.mark.parametrize(
    ("host", "cause"),
    [("localhost", "own address"), ("127.0.0.1", "own address"), ("a..b", "idna")],
)
async def test_a_target_that_is_the_relay_itself_or_no_host_is_named(host, cause, caplog):
    async with contextlib.aclosing(relay.Relay()) as passing:
        await passing.listen("127.0.0.1", 0)
        passing.point_at((host, passing.port))
        reader, writer = await asyncio.open_connection("127.0.0.1", passing.port)
        with contextlib.closing(writer):
            assert await reader.read() == b""

    [warning] = caplog.messages
    assert warning.startswith(f"cannot reach {host}")
    assert cause in warning


async def test_it_opens_no_port_for_an_unknown_leader_or_one_with_the_same_ports(standby):
    for addresses in ("", "nonsense", "127.0.0.1:1", standby.addresses):
        await standby.follow(addresses)
        assert not any(map(accepts, standby.addresses.split(",")))
