"""Capabilities and the request channel, over real mutual TLS."""

import asyncio
import contextlib
import random

import grpc
import pytest

from helmspoke_core import wire
from helmspoke_core.capabilities import Capability
from helmspoke_core.faults import Fault
from helmspoke_core.kube.client import connect
from helmspoke_core.service import background
from helmspoke_hub.pki.authority import load_authority
from helmspoke_hub.server import sessions
from helmspoke_hub.settings import HubSettings
from helmspoke_hub.state.hub_state import HubState
from helmspoke_proto.v1.hub_pb2_grpc import add_HubServiceServicer_to_server
from helmspoke_sandbox.services import free_address

PINS = {"redis": "1.2.3"}


def test_the_hub_sends_an_agent_only_the_fields_that_it_knows(lab, fleet, scripted):
    web = fleet.release("web", scripted.cluster, dependencyPins=PINS)

    with scripted.session() as session:
        assert session.assignment("web").dependencies == {}
        assert list(session.heard[0].welcome.capabilities) == list(Capability)
        web.wait_condition("AgentOutdated", reason="AgentTooOld")

    with scripted.session(capabilities=["dependency-pins", "of-a-newer-agent"]) as session:
        assert session.assignment("web").dependencies == PINS
        web.until(lambda: not web.condition("AgentOutdated"))
        web.until(lambda: lab.agent_status(scripted.cluster).get("capabilities"))

    assert lab.agent_status(scripted.cluster)["capabilities"] == ["dependency-pins"]
    assert lab.agent_status("east")["capabilities"] == sorted(Capability)


@contextlib.asynccontextmanager
async def agent_of_east(lab):
    """Serve the real agent of east from this process, with the hub's own code for sessions."""
    address, proxy = free_address(), lab.links["east"]
    settings, real = HubSettings(address=address, enroll_address=address), proxy.upstream
    async with connect(lab.home.kubeconfig) as kube, background() as start:
        state, authority = HubState(kube, settings, b"key"), await load_authority(kube, settings)
        start(state.run())
        await state.synced()
        server = grpc.aio.server(options=sessions.SERVER_OPTIONS)
        add_HubServiceServicer_to_server(sessions.HubService(state, authority), server)
        server.add_secure_port(address, authority.server_credentials(mutual=True))
        await server.start()
        try:
            proxy.upstream = address
            proxy.sever()
            while state.agents["east"].session is None:
                await asyncio.sleep(0.05)
            yield state.agents["east"]
        finally:
            proxy.upstream = real
            await server.stop(None)
    lab.wait_connected()


async def test_a_real_agent_answers_requests_until_its_session_ends(lab):
    largest = random.Random(1).randbytes(wire.MAX_BODY_BYTES)

    async with asyncio.timeout(120), agent_of_east(lab) as agent:

        def ping(body, max_bytes=wire.MAX_BODY_BYTES):
            request = agent.request(Capability.PING, body, seconds=60, max_bytes=max_bytes)
            return asyncio.create_task(request)

        cancelled, bodies = ping(largest), [largest, *(bytes([n]) for n in range(9))]
        await asyncio.sleep(0)
        cancelled.cancel()
        assert await asyncio.gather(*map(ping, bodies)) == bodies
        with pytest.raises(Fault, match="exceeds the size limit"):
            await ping(b"four", max_bytes=3)

        # Had the responses' 265 parts counted as messages, they would have slowed the reports.
        assert agent.messages.charge(1900) == 0

        interrupted = ping(largest)
        await asyncio.sleep(0)
        agent.close()
        with pytest.raises(Fault, match="east is not connected"):
            await interrupted
