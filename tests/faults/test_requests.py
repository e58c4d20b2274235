"""The request channel: the hub's end and the agent's, joined by their outboxes."""

import asyncio
import random
from typing import get_args

import pytest

from helmspoke_agent.connection.requests import Responder, handlers, ping
from helmspoke_core import wire
from helmspoke_core.api.kinds import Key
from helmspoke_core.capabilities import Capability, Method
from helmspoke_core.faults import Fault
from helmspoke_core.outbox import Outbox
from helmspoke_core.service import background
from helmspoke_hub.state.requests import Requester
from helmspoke_proto.v1 import hub_pb2 as pb
from tests.harness.hub_state import FilledHub

WEB = Key("apps", "web")


class Channel:
    """Both ends of a session, on a network that carries a message a millisecond in each direction.

    As with TCP, a sender doesn't wait for the network, which buffers any amount.
    """

    def __init__(self):
        self.handler = ping
        self.arrived, self.running = [], 0
        self.to_agent, self.to_hub = Outbox(), Outbox()
        self.hub = Requester("east", self.to_agent)
        self.agent = Responder({Capability.PING: self._handle}, self.to_hub)

    async def _handle(self, body):
        self.running += 1
        try:
            return await self.handler(body)
        finally:
            self.running -= 1

    async def carry(self, outbox, receiver):
        buffer = asyncio.Queue()

        async def send():
            while True:
                if message := await outbox.take():
                    buffer.put_nowait(message)

        async with background() as start:
            start(send())
            while message := await buffer.get():
                await asyncio.sleep(0.001)
                self.arrived.append(message.WhichOneof("body"))
                receiver.receive(message)

    def ask(self, body=b"", seconds=60, max_bytes=wire.MAX_BODY_BYTES):
        request = self.hub.request(Capability.PING, body, seconds=seconds, max_bytes=max_bytes)
        return asyncio.create_task(request)

    async def until_arrived(self, kind):
        while kind not in self.arrived:
            await asyncio.sleep(0.001)


@pytest.fixture
async def channel(clock):
    channel = Channel()
    directions = ((channel.to_agent, channel.agent), (channel.to_hub, channel.hub))
    carriers = [asyncio.create_task(channel.carry(*each)) for each in directions]
    yield channel
    for carrier in carriers:
        carrier.cancel()
    channel.agent.close()


async def hang(_):
    await asyncio.Future()


async def test_each_of_many_requests_gets_its_own_response(channel):
    chance = random.Random(1)
    sizes = [0, 1, wire.PART_BYTES, wire.PART_BYTES + 1, wire.MAX_BODY_BYTES, *range(20)]
    bodies = [chance.randbytes(size) for size in sizes]

    async def slowly(body):
        assert channel.running <= wire.MAX_OPEN_REQUESTS
        await asyncio.sleep(chance.random())
        return body

    channel.handler = slowly

    assert await asyncio.gather(*map(channel.ask, bodies)) == bodies


@pytest.mark.parametrize(
    ("outbox", "part", "state"),
    [
        ("to_agent", "request", pb.SessionResponse(assign=pb.Assign())),
        ("to_hub", "response", pb.SessionRequest(report=pb.Report())),
    ],
)
async def test_a_state_message_is_behind_at_most_two_parts(channel, outbox, part, state):
    body = bytes(2**20)
    asking = channel.ask(body)
    await channel.until_arrived(part)
    before = len(channel.arrived)

    getattr(channel, outbox).put(WEB, state)

    assert await asking == body
    meanwhile = channel.arrived[before : channel.arrived.index(state.WhichOneof("body"))]
    assert meanwhile.count(part) <= 2


async def test_at_the_deadline_the_request_fails_and_the_work_stops(channel, clock):
    channel.handler = hang

    results = await asyncio.gather(
        *(channel.ask(seconds=600) for _ in range(6)), return_exceptions=True
    )

    assert clock.elapsed == 600  # Also for the two that waited for a slot.
    assert all("east did not respond in time" in str(result) for result in results)
    await asyncio.sleep(1)
    assert channel.running == 0


@pytest.mark.parametrize("cancel_after", [9.9, 9.999, 10, 60])
async def test_a_handler_is_cancelled_once_so_that_it_can_clean_up(channel, cancel_after):
    cleaned_up = asyncio.Event()

    async def tidy(_):
        try:
            await asyncio.Future()
        finally:
            await asyncio.sleep(1)
            cleaned_up.set()

    channel.handler = tidy
    asking = channel.ask(seconds=10)
    asyncio.get_running_loop().call_later(cancel_after, asking.cancel)

    await asyncio.gather(asking, return_exceptions=True)
    await asyncio.sleep(2)
    assert cleaned_up.is_set()


async def test_the_agent_keeps_the_deadline_without_the_hub(channel):
    channel.handler = hang
    request = pb.Request(id=1, method="ping", timeout_ms=5000)
    channel.agent.receive(pb.SessionResponse(request=request))

    await asyncio.sleep(4.9)
    assert channel.running == 1
    await asyncio.sleep(0.2)
    assert (channel.running, channel.arrived) == (0, ["acknowledge", "response", "acknowledge"])


async def test_cancelling_stops_the_work_and_frees_the_slot(channel):
    channel.handler = hang
    hanging = [channel.ask() for _ in range(wire.MAX_OPEN_REQUESTS)]
    await asyncio.sleep(1)
    channel.handler = ping
    waiting = channel.ask(b"next")

    hanging.pop().cancel()

    assert await waiting == b"next"
    assert channel.running == len(hanging)
    for asking in hanging:
        asking.cancel()


@pytest.mark.parametrize("part", ["request", "response"])
async def test_cancelling_stops_a_body_midway(channel, part):
    asking = channel.ask(bytes(wire.MAX_BODY_BYTES))
    await channel.until_arrived(part)

    asking.cancel()

    assert await channel.ask(b"next") == b"next"
    assert channel.arrived.count(part) < 10


async def test_the_end_of_the_session_fails_open_waiting_and_later_requests(channel, clock):
    channel.handler = hang
    asking = [channel.ask() for _ in range(6)]
    await asyncio.sleep(1)

    channel.hub.close()
    channel.agent.close()

    faults = await asyncio.gather(*asking, channel.ask(), return_exceptions=True)
    assert {fault.reason for fault in faults} == {"ClusterOffline"}
    assert clock.elapsed == 1
    await asyncio.sleep(1)
    assert channel.running == 0


async def test_a_response_over_the_bound_is_not_sent(channel):
    assert await channel.ask(bytes(10), max_bytes=10) == bytes(10)

    with pytest.raises(Fault, match="exceeds the size limit"):
        await channel.ask(bytes(2**20), max_bytes=2**20 - 1)
    assert channel.arrived.count("response") == 2


async def test_the_hub_stops_an_agent_that_ignores_the_bound(channel):
    channel.handler = hang
    asking = channel.ask(max_bytes=wire.PART_BYTES)
    await asyncio.sleep(1)
    full = pb.SessionRequest(response=pb.Response(id=1, body=bytes(wire.PART_BYTES), more=True))

    assert not channel.hub.receive(pb.SessionRequest(response=pb.Response(id=1, more=True)))
    assert not channel.hub.receive(pb.SessionRequest(acknowledge=pb.Acknowledge(received=9)))
    assert [channel.hub.receive(full) for _ in range(3)] == [True, True, False]

    with pytest.raises(Fault, match="exceeds the size limit"):
        await asking
    await channel.until_arrived("cancel")


@pytest.mark.parametrize(
    ("cluster", "size", "reason", "message"),
    [
        ("new", wire.MAX_BODY_BYTES + 1, "ReconcileError", "exceeds 8 MiB"),
        ("old", 0, "AgentTooOld", "upgrade the agent"),
        ("offline", 0, "ClusterOffline", "is not connected"),
    ],
)
async def test_the_hub_sends_no_request_that_cannot_succeed(clock, cluster, size, reason, message):
    hub = FilledHub("new", "old")
    hub.connect("old", capabilities=())
    agent = hub.state.agents[cluster]

    with pytest.raises(Fault, match=message) as raised:
        await agent.request(Capability.PING, bytes(size), seconds=60, max_bytes=1)

    assert (raised.value.reason, clock.elapsed) == (reason, 0)
    assert agent.session is None or await agent.session.outbox.take() is None


async def test_the_text_of_an_error_reaches_neither_the_hub_nor_the_log(channel, caplog):
    async def fail(_):
        raise TimeoutError(secret)

    secret = "password: hunter2"
    channel.handler = fail

    with pytest.raises(Fault, match="failed to run it") as raised:
        await channel.ask()
    assert "TimeoutError" in caplog.text
    assert "hunter2" not in caplog.text + str(raised.value)


@pytest.mark.parametrize(
    ("parts", "failure"),
    [
        ([{"id": 1, "method": "newer", "more": True}, {"id": 1}], pb.FAILURE_UNKNOWN_METHOD),
        ([{"id": n, "more": True} for n in range(1, 6)], pb.FAILURE_TOO_MANY_REQUESTS),
        ([{"id": 1, "body": bytes(2**20), "more": True}] * 12, pb.FAILURE_TOO_LARGE),
    ],
)
async def test_the_agent_refuses_once_what_it_cannot_take(clock, parts, failure):
    outbox, failures = Outbox(), []
    agent = Responder(handlers(ping, ping), outbox)

    for part in parts:
        agent.receive(pb.SessionResponse(request=pb.Request(**{"method": "ping"} | part)))

    while message := await outbox.take():
        failures += [message.response.failure] if message.HasField("response") else []
    assert failures == [failure]


def test_every_method_has_a_handler():
    assert set(handlers(ping, ping)) == set(get_args(Method))
