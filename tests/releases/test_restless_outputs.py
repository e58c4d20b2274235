"""An output that keeps changing starves no edit below it, and weakens no gate."""

import asyncio
import random

import pytest

from helmspoke_agent.cluster.kind_watches import KindWatches
from helmspoke_agent.cluster.paced_call import BURST
from helmspoke_agent.cluster.watches import ObjectWatches, Watched
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER, Key
from helmspoke_core.api.status import READY, Condition
from helmspoke_core.assignment import Stamp
from helmspoke_core.faults import Reason
from helmspoke_hub.gate import downstream
from helmspoke_hub.gate.dependencies import ancestry_of
from helmspoke_hub.gate.downstream import is_busy_below
from helmspoke_hub.gate.output_pace import MAX_PATIENCE_SECONDS as MOST
from helmspoke_hub.gate.output_pace import next_pace
from helmspoke_hub.releases.plan import plan_release
from helmspoke_hub.state.output_paces import Deployment, OutputPace
from tests.harness.hub_state import INSTALLED
from tests.releases.played_fleet import AT_WORK, PlayedFleet, needs, produces, reads
from tests.sets.test_pure_planning import Rollout

FAILED = Condition.of(READY, False, Reason.UPGRADE_FAILED, "")
RUNNING, UPGRADED = Deployment(Stamp(), (), 1), Deployment(Stamp(), (), 2)
OLD, NEW = {"out": {"value": "old"}}, {"out": {"value": "new"}}
CHAIN = {"a": produces("a"), "b": reads("a") | produces("b"), "c": reads("b"), "d": needs("c")}
GRAPHS = {
    "outputs": CHAIN,
    "dependsOn": CHAIN | {"c": needs("b") | {"cluster": "west"}},
    "diamond": CHAIN | {"side": reads("a") | produces("side"), "c": reads("b", "side")},
    "two producers": CHAIN | {"a2": produces("a2"), "b2": reads("a2"), "d": needs("c", "b2")},
    "one consumer of two": CHAIN | {"a2": produces("a2"), "b": reads("a", "a2") | produces("b")},
}


@pytest.mark.parametrize(
    ("patience", "waiting", "now", "busy", "expected"),
    [
        (0, False, 0.2, True, (NEW, 2)),
        (2, False, 1, True, (OLD, 2)),
        (2, True, 2, True, (NEW, 4)),
        (2, False, 9, True, (NEW, 4)),
        (8, True, 1, False, (NEW, 8)),
        (8, False, 1, False, (NEW, 0)),
        (MOST, True, MOST + 1, True, (NEW, MOST)),
        (MOST, False, MOST + 1, True, (NEW, 0)),
        (8, True, -3600, True, (NEW, 16)),
    ],
    ids=[
        "a second value may be the fix",
        "a third one waits",
        "but not for longer than the patience",
        "which may be over already",
        "or than the releases below need",
        "an output that they keep up with earns no patience",
        "patience has a limit",
        "a rare change starts afresh",
        "the clock was set back",
    ],
)
def test_when_a_newer_output_is_taken(patience, waiting, now, busy, expected):
    last = OutputPace(RUNNING, OLD, 0, patience, waiting)

    pace = next_pace(last, RUNNING, NEW, now, lambda: busy)

    assert (pace.outputs, pace.patience) == expected
    assert pace.newer_wait == (pace.outputs == OLD)


class Restless(PlayedFleet):
    """Each release whose name starts with `a` changes its output. A new input restarts a wait."""

    def __init__(self, specs, seconds=3):
        super().__init__(specs)
        self.install()
        self.seconds, self.done_at, self.ticks = seconds, {}, 0

    def tick(self, period=1):
        """Let 0.2 s pass. The outputs change at every `period`-th call."""
        self.now, self.ticks = self.now + 0.2, self.ticks + 1
        for name, played in self.played.items():
            if name.startswith("a") and period and self.ticks % period == 0:
                self.report(name, output=str(self.ticks))
            if self.done_at.get(name, float("inf")) <= self.now:
                del self.done_at[name]
                self.report(name, ready=INSTALLED, output=",".join(played.inputs) or played.output)
        for name in self.run_hub():
            self.done_at[name] = self.now + self.seconds

    def deliver(self, name, order):
        if order.stamp.desired != self.played[name].stamp.desired:
            for ref in ancestry_of(self.hub.view, self.release(name)).ancestors:
                above, spec = self.played[ref.key.name], self.specs[ref.key.name]
                copies = tuple(self.copy_of(e["name"]) for e in spec.get("valuesFrom", ()))
                assert self.runs_its_spec(ref.key.name) and above.inputs == copies
        return super().deliver(name, order)

    def runs_its_spec(self, name):
        played = self.played[name]
        return played.ready.holds and played.stamp.generation == self.release(name).meta.generation

    def until_waiting(self):
        while not self.hub.view.output_pace(Key("apps", "a")).newer_wait:
            self.tick()
        return self


@pytest.mark.parametrize("period", [1, 10], ids=["five a second", "each 2 s"])
@pytest.mark.parametrize("graph", GRAPHS)
def test_each_edit_is_deployed_soon_and_only_after_its_dependencies(graph, period):
    """`Restless.deliver` checks the order."""
    fleet, chance = Restless(GRAPHS[graph]), random.Random(graph)
    for number, name in enumerate("dcdbad"):
        for _ in range(chance.randrange(20)):
            fleet.tick(period)
        fleet.edit(name, values={"edit": number})
        deadline = fleet.now + 8 * fleet.seconds
        while fleet.shown_ready[name] != fleet.release(name).meta.generation:
            fleet.tick(period)
            assert fleet.now < deadline

    for _ in range(100):
        fleet.tick(period=0)
    assert fleet.played["b"].inputs[0] == fleet.played["a"].output


def test_a_producer_is_ready_and_writes_nothing_while_its_output_waits():
    fleet = Restless(CHAIN).until_waiting()

    decision = fleet.hub.plan_purely(plan_release, fleet.release("a"), fleet.now)

    assert fleet.copy_of("a") != fleet.played["a"].output
    assert not any(copy.needs_write for copy in decision.copies)
    assert decision.status["readyDigest"]


def test_the_last_value_reaches_a_consumer_that_hangs():
    fleet = Restless(CHAIN, seconds=300).until_waiting()

    for _ in range(11):
        fleet.tick(period=0)

    assert fleet.played["b"].inputs == (fleet.played["a"].output,)


def test_the_output_of_an_upgrade_never_waits():
    fleet = Restless(CHAIN).until_waiting()

    fleet.report("a", revision=1, newest=1, output="upgraded")

    assert fleet.run_hub() == ["b"] and fleet.played["b"].inputs == ("upgraded",)
    last = OutputPace(RUNNING, OLD, 0, 8, newer_wait=True)
    assert next_pace(last, UPGRADED, NEW, 1, lambda: True) == OutputPace(UPGRADED, NEW, 1)


def test_a_failed_consumer_keeps_the_gate_closed_and_gets_the_next_value():
    fleet = Restless(CHAIN).until_waiting()
    fleet.edit("d", values={"edit": 1})

    fleet.report("b", ready=FAILED)

    assert fleet.run_hub() == ["b"] and fleet.played["b"].inputs == (fleet.played["a"].output,)


def edited(name, **fields):
    return lambda fleet: fleet.edit(name, values={"edit": 1}, **fields)


def reports(name, ready):
    return lambda fleet: fleet.report(name, ready=ready)


def west_goes_offline(fleet):
    fleet.hub.state.agents["west"].go_offline()


@pytest.mark.parametrize(
    ("events", "busy"),
    [
        ([], False),
        ([reports("c", AT_WORK)], True),
        ([reports("c", FAILED)], False),
        ([reports("d", AT_WORK)], False),
        ([edited("d")], True),
        ([reports("d", FAILED), edited("d")], True),
        ([edited("d"), reports("other", AT_WORK)], True),
        ([edited("d"), reports("other", FAILED)], False),
        ([edited("d", **needs("c", "missing"))], False),
        ([edited("d", suspend=True)], False),
        ([edited("d", dependsOn=[{"name": "c", "healthy": True}])], False),
        ([edited("d"), west_goes_offline], False),
        ([edited("c", **needs("d"))], False),
        ([edited("other")], False),
    ],
)
def test_only_a_change_that_can_go_on_makes_an_output_wait(events, busy):
    specs = CHAIN | {"other": {}, "d": needs("c", "other") | {"cluster": "west"}}
    fleet = PlayedFleet(specs).install()

    for event in events:
        event(fleet)

    assert is_busy_below(fleet.hub.view, fleet.release("a")) is busy


@pytest.mark.parametrize(("access", "busy"), [({}, True), ({"serviceAccount": "a/b"}, False)])
def test_a_tenant_delays_no_output_of_another_namespace(access, busy):
    fleet = PlayedFleet(CHAIN).install()
    hub, spec = fleet.hub, {"dependsOn": [{"name": "b", "namespace": "apps"}]}
    hub.put(TARGET_CLUSTER, "west", {"access": [{"namespace": "*", **access}]})
    source = {"kind": "GitRepository", "name": "charts", "namespace": "apps"}
    spec |= {"cluster": "west", "chart": {"spec": {"chart": "./web", "sourceRef": source}}}
    shared = {"helmspoke.io/share-with": "guest"}
    charts = hub.view.get("GitRepository", Key("apps", "charts"))
    hub.put(charts.kind, "charts", charts.spec.as_set(), annotations=shared)
    fleet.install()

    hub.put(HELM_RELEASE, "web", spec, namespace="guest")

    assert is_busy_below(hub.view, fleet.release("a")) is busy


def test_the_search_for_a_busy_release_ends_after_the_nearest(monkeypatch):
    fleet = PlayedFleet(CHAIN).install()
    hub = fleet.hub
    hub.put(HELM_RELEASE, "d", fleet.release("d").spec.as_set() | {"values": {"new": 1}})
    assert is_busy_below(hub.view, fleet.release("a"))

    monkeypatch.setattr(downstream, "_MOST_SEARCHED", 3)

    assert not is_busy_below(hub.view, fleet.release("a"))


def test_an_output_waits_for_a_set_and_for_what_depends_on_that():
    rollout = Rollout()
    hub = rollout.hub
    rollout.finish()
    assert not is_busy_below(hub.view, rollout.db)

    entry = {"kind": HELM_RELEASE_SET.name, "name": "web"}
    later = hub.put(HELM_RELEASE, "later", rollout.db.spec.as_set() | {"dependsOn": [entry]})
    assert is_busy_below(hub.view, rollout.db)
    hub.report(later)
    assert not is_busy_below(hub.view, rollout.db)

    template = {"spec": rollout.spec["template"]["spec"] | {"values": {"edit": 1}}}
    hub.put(HELM_RELEASE_SET, "web", rollout.spec | {"template": template})
    assert is_busy_below(hub.view, rollout.db)


async def test_an_agent_reads_a_restless_output_once_a_second_and_misses_no_last_change(clock):
    calls, kinds, release = [], KindWatches(None), Key("apps", "a")
    watches = ObjectWatches(kinds, None, None, lambda _: calls.append(clock.elapsed))
    output = Watched("ConfigMap", release, is_output=True)
    [subject] = output.subjects()

    for _ in range(100):
        watches.subscribe(release, [output])
        kinds.notify(subject, None)
        await asyncio.sleep(0.2)
    await asyncio.sleep(10)

    assert calls[:BURST] == pytest.approx([0.2 * n for n in range(BURST)])
    assert len(calls) == 20 + BURST and calls[-1] == pytest.approx(20)
    kinds.notify(subject, None)
    assert calls[-1] == clock.elapsed
