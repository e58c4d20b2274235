"""What a hub does first when a whole fleet connects, and whom it calls offline meanwhile."""

import asyncio
import random
from functools import partial

import grpc
import pytest

from helmspoke_agent.connection.session import retry_seconds
from helmspoke_core import wire
from helmspoke_core.api.kinds import HELM_RELEASE, TARGET_CLUSTER, Key
from helmspoke_core.assignment import Forget
from helmspoke_core.outbox import Outbox
from helmspoke_core.queue import WorkQueue
from helmspoke_core.service import background
from helmspoke_core.version import PROTOCOL
from helmspoke_hub.releases import first_round
from helmspoke_hub.releases.controller import HelmReleaseController
from helmspoke_hub.server import sessions
from helmspoke_hub.state.agents import Presence
from helmspoke_hub.state.backlog import Backlog, Rush
from helmspoke_hub.state.silence import SilenceClock
from helmspoke_hub.writes.writer import ResourceWriter
from helmspoke_proto.v1 import hub_pb2 as pb
from tests.harness.hub_state import CHART, FilledHub

SPEC = {"cluster": "east", "chart": CHART}
OPEN = {"access": [{"namespace": "*"}]}
FINALIZER = ["finalizers.helmspoke.io/helmspoke"]


def status(reason="InstallSucceeded", generation=1):
    ready = {"type": "Ready", "status": "True", "reason": reason, "observedGeneration": generation}
    return {"observedGeneration": generation, "conditions": [ready]}


def hub_with(*connected):
    """The cluster `far` has no session. Each cluster's status describes its spec."""
    hub = FilledHub(*connected)
    for name in (*connected, "far"):
        hub.put(TARGET_CLUSTER, name, OPEN, {"observedGeneration": 1})
    return hub


def offline_at(ticks, heard_at=0):
    """When an agent is called offline. Each tick is its length and its number of handshakes."""
    clock, now = SilenceClock(30, 0), 0
    for seconds, handshakes in [*ticks, *[(1, 0)] * 200]:
        now += seconds
        if heard_at < clock.tick(now, handshakes):
            return now
    return None


@pytest.mark.parametrize(
    ("ticks", "heard_at", "expected"),
    [
        ([], 0, 31),
        ([], 100, 131),
        ([(1, 19)] * 60, 0, 31),
        ([(1, 500)] * 20, 0, 50),
        ([(1, 500)] * 20, 20, 51),
        ([(1, 500)] * 20, 50, 81),
        ([(1, 0)] * 10 + [(1, 500)] * 20, 5, 56),
        ([(1, 0)] * 25 + [(9, 0)], 0, 38),
        ([(1, 500)] * 1000, 0, 121),
        ([(1, 500)] * 1000, 300, 421),
    ],
)
def test_silence_counts_only_while_the_hub_could_have_heard(ticks, heard_at, expected):
    assert offline_at(ticks, heard_at) == expected


@pytest.mark.parametrize("seed", range(20))
def test_an_agent_is_never_offline_early_and_always_in_the_end(seed):
    dice = random.Random(seed)
    ticks = [(dice.choice([1, 1, 1, 4]), dice.choice([0, 0, 100])) for _ in range(200)]
    heard_at = dice.uniform(0, 100)

    assert 30 < offline_at(ticks, heard_at) - heard_at <= 4 * 30 + 4


async def test_an_agent_whose_messages_are_not_read_yet_is_not_silent(clock):
    hub = FilledHub("east", "west")
    east, west = hub.state.agents["east"], hub.state.agents["west"]
    west.offer(Key("apps", "web"), Forget(Key("apps", "web"), "uid"))

    async with background() as start:
        start(hub.state.agents.watch_silence())
        await asyncio.sleep(40)

    assert (east.presence, west.presence) == (Presence.ONLINE, Presence.OFFLINE)


async def test_a_second_agent_is_refused_while_the_first_is_not_read_yet(clock):
    east = FilledHub("east").state.agents["east"]
    hello = pb.Hello(protocol=PROTOCOL, cluster_uid="uid", instance="another")
    refusal = partial(sessions._refusal, hello, east.session.identity, east, 30)
    await asyncio.sleep(20)

    assert refusal()[0] is grpc.StatusCode.ALREADY_EXISTS
    east.hurry()
    assert refusal() is None


async def test_the_backlog_lets_one_piece_begin_in_each_pass_and_skips_what_has_begun():
    backlog, turns = Backlog(Rush()), [asyncio.Event() for _ in range(6)]
    for turn in turns:
        backlog.add(turn)
    turns[1].set()
    turns[2].set()

    begun = []
    while len(backlog):
        await asyncio.sleep(0)
        begun.append(sum(turn.is_set() for turn in turns))

    assert sorted(set(begun) - {2}) == [3, 4, 5, 6]


async def test_other_work_gives_way_to_a_rush_of_calls_but_is_not_starved(clock):
    backlog = Backlog(rush := Rush())
    rush.note_call()
    for _ in range(100):
        backlog.add(asyncio.Event())

    reconciliation = asyncio.create_task(rush.give_way())

    async def call_until(condition):
        while not condition() and rush.calls < 2000:
            await asyncio.sleep(0.002)
            rush.note_call()
        return rush.calls * 0.002

    assert 0.08 < await call_until(reconciliation.done) < 0.12
    assert 1.7 < await call_until(lambda: len(backlog) < 100) < 1.9

    rush.note_call()
    await asyncio.sleep(0.02)
    assert len(backlog) == 0


async def test_only_a_release_that_is_at_rest_and_not_new_can_wait(monkeypatch):
    monkeypatch.setattr(first_round, "_NEWEST", 1)
    hub = hub_with("east", "west")
    hub.put(TARGET_CLUSTER, "west", OPEN | {"suspend": True}, {"observedGeneration": 1})
    hub.put(HELM_RELEASE, "in-an-edited-cluster", SPEC | {"cluster": "west"}, status())
    hub.put(HELM_RELEASE, "in-no-cluster", SPEC | {"cluster": "gone"}, status())
    hub.put(HELM_RELEASE, "asking", SPEC, status("ApprovalRequired"))
    hub.put(HELM_RELEASE, "old", SPEC, status())
    hub.put(HELM_RELEASE, "failed", SPEC, status("UpgradeFailed"))
    hub.put(HELM_RELEASE, "created", SPEC)
    hub.put(HELM_RELEASE, "edited", SPEC, status(), generation=2)
    hub.put(HELM_RELEASE, "at-work", SPEC, status("Progressing"))
    hub.put(HELM_RELEASE, "deleted", SPEC, status(), deletionTimestamp="2030-01-01T00:00:00Z")
    hub.put(HELM_RELEASE, "annotated", SPEC, status())

    order = []

    async def check(key):
        order.append(key.name)

    waiting = first_round.FirstRound(queue := WorkQueue("releases", check))
    waiting.hold_back(hub.view)
    async with background() as start:
        start(queue.run())
        await waiting.run(hub.state.agents.backlog)
        while len(queue):
            await asyncio.sleep(0)

    assert order == ["failed", "old"]


class StatusDropper(ResourceWriter):
    """Writes no status, as there is no API server."""

    async def set_status(self, *_):
        pass


async def test_edits_and_what_they_affect_come_before_the_releases_at_rest(clock, monkeypatch):
    monkeypatch.setattr(first_round, "_NEWEST", 0)
    hub = hub_with("east", "west", "north")
    state, order = hub.state, []
    controller = HelmReleaseController(state, StatusDropper(state))
    monkeypatch.setattr(controller, "_log_tags", lambda one: order.append(one.key.name) or {})
    put = {"finalizers": FINALIZER, "status": status()}
    hub.put(HELM_RELEASE, "db", SPEC | {"cluster": "west"}, **put)
    hub.put(HELM_RELEASE, "cache", SPEC | {"cluster": "south"}, **put)
    hub.put(TARGET_CLUSTER, "south", OPEN, {"observedGeneration": 1})
    others = [f"app-{n}" for n in range(100)]
    for name in others:
        hub.put(HELM_RELEASE, name, SPEC | {"cluster": "far"}, **put)
    hub.put(HELM_RELEASE, "web", SPEC | {"dependsOn": [{"name": "db"}]}, **put, generation=2)

    async with background() as start:
        start(controller.run())
        await asyncio.sleep(0)
        hub.put(TARGET_CLUSTER, "south", OPEN | {"suspend": True}, {"observedGeneration": 1})
        await asyncio.sleep(1)

    assert order[0] == "web"
    assert max(order.index("db"), order.index("cache")) < order.index("app-50")
    assert set(order) == {"web", "db", "cache", *others}
    assert not state.agents["west"].awaits_its_turn
    assert state.agents["north"].awaits_its_turn


@pytest.mark.parametrize(
    ("agents", "least", "most"), [(10, 0.075, 0.1), (5000, 2.5, 5), (10**6, 3.75, 7.5)]
)
def test_a_large_fleet_spreads_its_attempts_to_reconnect(agents, least, most):
    spread = wire.reconnect_seconds(agents, wire.SILENCE_SECONDS)
    waits = [retry_seconds(0, spread) for _ in range(500)]

    assert least <= min(waits) < (least + most) / 2 < max(waits) <= most


async def test_heartbeats_are_never_late_and_fall_due_together(clock):
    loop = asyncio.get_running_loop()

    async def heartbeat(start):
        await asyncio.sleep(start)
        began = loop.time()
        assert await Outbox(silence_seconds=32).take() is None
        assert 7 <= loop.time() - began <= 8.001
        return round(loop.time(), 3)

    assert len(set(await asyncio.gather(*(heartbeat(n / 50) for n in range(100))))) <= 3
