"""A large set leaves the hub time for other work, and an edit to it never waits for that work."""

import asyncio

import pytest

from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.installation.finalizers import finalizer_of
from helmspoke_core.kube.cache import Cache
from helmspoke_core.service import background
from helmspoke_hub.sets import apply, pacing
from helmspoke_hub.sets.controller import HelmReleaseSetController
from helmspoke_hub.sets.pacing import SetPace, SharedRest
from helmspoke_hub.state.data_cache import DataCache
from helmspoke_hub.writes.writer import ResourceWriter
from tests.sets.test_pure_planning import KEY, Rollout


@pytest.mark.parametrize(("work", "pause"), [(0, 0.05), (0.1, 1), (2, 3)])
async def test_the_pause_grows_with_the_work_and_an_edit_ends_it(clock, work, pause):
    pace = SetPace(SharedRest())
    with pace.deciding():
        await asyncio.sleep(work)
    await pace.pause()
    assert clock.elapsed == pytest.approx(work + pause)

    with pace.deciding():
        await asyncio.sleep(work)
    pace.note_edit()
    await pace.pause()
    assert clock.elapsed == pytest.approx(2 * work + pause)


@pytest.mark.parametrize(("work", "rest"), [(0.01, 0), (1, 0.5)])
async def test_all_sets_rest_after_a_long_decision_of_one(clock, work, rest):
    with SetPace(shared := SharedRest()).deciding():
        await asyncio.sleep(work)

    await shared.wait()

    assert clock.elapsed == pytest.approx(work + rest)


class Statuses(ResourceWriter):
    """Keeps the statuses in place of writing them, as there is no API server."""

    def __init__(self, state):
        super().__init__(state)
        self.written = []

    async def set_status(self, _, status, *__):
        self.written.append(status)


class StuckBacklog:
    """A backlog that gives no turn, as under a fleet that keeps connecting."""

    def __init__(self):
        self.turns = []

    def __len__(self):
        return 1

    def add(self, turn):
        self.turns.append(turn)


@pytest.fixture
def after_a_failover(monkeypatch):
    """A finished rollout on a hub that has read no agent's report, and has time for one value."""
    monkeypatch.setattr(pacing, "_FIRST_SLICE_SECONDS", 1e-9)
    monkeypatch.setattr(DataCache, "_drop", lambda *_: None)  # Nothing could fetch it again.
    (rollout := Rollout()).finish()
    hub, finalizers = rollout.hub, [finalizer_of(rollout.hub.state.settings.name)]
    hub.put(HELM_RELEASE_SET, "web", rollout.spec, rollout.parent.status, finalizers=finalizers)
    hub.subscribe("purity", lambda: None)  # That drops what the rollout's decisions have cached.
    hub.state.agents.backlog = StuckBacklog()
    for name in ("east", "west"):
        hub.connect(name)
    return rollout


async def test_a_set_at_rest_waits_between_slices_until_it_is_edited(clock, after_a_failover):
    hub, spec = after_a_failover.hub, after_a_failover.spec
    state, agents = hub.state, hub.state.agents
    controller = HelmReleaseSetController(state, writer := Statuses(state))
    controller.queue.add(KEY)

    async with background() as start:
        start(controller.queue.run())
        await asyncio.sleep(10)
        assert (len(agents.backlog.turns), writer.written) == (1, [])
        assert agents["east"].awaits_its_turn

        parent, edited = hub.view.release_set(KEY), spec | {"rollout": {}}
        hub.put(HELM_RELEASE_SET, "web", edited, parent.status, finalizers=parent.meta.finalizers)
        await asyncio.sleep(10)

    assert len(agents.backlog.turns) == 1
    assert writer.written
    assert not agents["east"].awaits_its_turn
    assert not agents["west"].awaits_its_turn


async def test_a_cancelled_write_to_a_child_leaves_no_note_for_the_next_hub(monkeypatch):
    rollout = Rollout()
    decision, state = rollout.apply(), rollout.hub.state
    monkeypatch.setattr(Cache, "newest_versions", lambda _: {"": 7})
    monkeypatch.setattr(apply, "_write", lambda *_: sent.set() or asyncio.Future())
    sent = asyncio.Event()

    async with background() as start:
        start(apply.update_children(state, decision.memory, decision.updates))
        await sent.wait()
        assert state.newest_versions()["HelmRelease"] == {"": 7}

    assert state.newest_versions() == {}
