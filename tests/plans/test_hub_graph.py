"""How a plan follows dependencies and outputs, and how it shares the agents."""

import asyncio
import json
import random
from collections import Counter

import pytest

from helmspoke_core.api.names import PRODUCER, SHARE_WITH
from helmspoke_core.api.plan import MAX_PLAN_BYTES
from helmspoke_core.faults import Fault, Reason
from helmspoke_hub.gate.dependencies import trace
from helmspoke_hub.plans import agents, pacing
from helmspoke_hub.plans.order import components
from helmspoke_hub.reconcile.questions import seconds_left
from tests.plans.hub_support import (
    PRODUCES,
    PlanningHub,
    Request,
    answer,
    on_hub,
    output_of,
    proposal,
    release,
    set_spec,
    spec,
)

DB = proposal("HelmRelease", "db")
PEERS = output_of("mesh", "HelmReleaseSet")
SOURCE = {"url": "https://git.example.com/charts"}


@pytest.fixture
def hub():
    """`web` reads `api`, which reads `db`. `cron` reads the copy of `db`'s output by its name."""
    hub = PlanningHub("east", "west")
    hub.producer("db", "old", metadata={"annotations": {SHARE_WITH: "guests"}})
    hub.producer("api", "v1", valuesFrom=[output_of("db")])
    hub.release("web", valuesFrom=[output_of("api")])
    hub.release("cron", valuesFrom=[on_hub("db-out", valuesKey="value")])
    hub.release("follower", dependsOn=[{"name": "db"}])
    return hub


def test_a_changed_output_reaches_its_consumers_and_theirs(hub):
    hub.answers = {"db": answer(output="new"), "api": answer(output="v2")}

    assert set(hub.outcomes(DB)) == {"db", "api", "cron", "web"}

    inputs = {request.name: request.inputs for request in hub.requests}
    assert inputs == {"db": [], "api": ["new"], "cron": ["new"], "web": ["v2"]}
    assert hub.statuses["apps"].progress.as_json() == {"done": 4, "total": 4}


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ({"db": answer(output="old")}, {"db": "upgrade"}),
        ({"db": answer("none")}, {"db": "none"}),
        ({"db": answer("fail", output="new")}, {"db": "fail"}),
        (
            {"db": answer(output="new"), "api": answer(output="v1")},
            {"db": "upgrade", "api": "upgrade", "cron": "upgrade"},
        ),
        ({}, {"db": "upgrade", **dict.fromkeys(("api", "cron", "web"), "NotPlanned")}),
        (
            {"db": answer("unknown", output="new")},
            {"db": "unknown", **dict.fromkeys(("api", "cron", "web"), "NotPlanned")},
        ),
    ],
)
def test_consumers_are_added_only_if_what_they_read_may_change(hub, answers, expected):
    hub.answers = answers

    assert hub.outcomes(DB) == expected


def test_an_unknown_consumer_names_the_output(hub):
    assert "output out of HelmRelease apps/db" in hub.groups(DB)["api"].message


def test_a_removed_output_fails_its_consumer(hub):
    assert hub.outcomes(release("db")) == {"db": "upgrade", "api": "ValuesError"}


def test_new_releases_feed_each_other_and_a_secret_output_stays_secret(hub):
    produces = [{"kind": "Secret", "name": "out"}]
    hub.answers = {"vault": answer("install", "hunter2")}

    status = hub.plan(
        release("app", valuesFrom=[output_of("vault")]), release("vault", produces=produces)
    )

    app = hub.asked("app")
    assert (app.inputs, app.desired["inputs"]["0"]["secret"]) == (["hunter2"], True)
    assert "hunter2" not in status.model_dump_json()


def test_another_namespace_may_be_affected_but_is_listed_only_if_it_is(hub):
    hub.store("GitRepository", "charts", SOURCE, "guests")
    shared = {"annotations": {SHARE_WITH: "*"}}
    read = output_of("db", namespace="apps")
    hub.producer("guest", "g", namespace="guests", valuesFrom=[read], metadata=shared)
    hub.release("far", namespace="beyond", valuesFrom=[output_of("guest", namespace="guests")])
    hub.release("back", valuesFrom=[output_of("guest", namespace="guests")])

    hub.answers = {"db": answer(output="old")}
    assert hub.outcomes(DB) == {"db": "upgrade"}
    assert hub.statuses["apps"].other_namespaces == ("beyond", "guests")

    hub.answers = {"db": answer(output="new")}
    found = hub.outcomes(DB)
    assert (found["guests/guest"], found["back"]) == ("NotPlanned", "NotPlanned")
    assert "beyond/far" not in found
    assert {request.name for request in hub.requests} == {"db", "api", "cron"}


@pytest.mark.parametrize(
    ("action", "ready", "after", "note"),
    [
        ("none", True, False, None),
        ("upgrade", True, True, None),
        ("unknown", True, True, None),
        ("none", False, True, "It waits until HelmRelease apps/base is Ready"),
        ("fail", True, True, "It waits until HelmRelease apps/base is Ready, and that would fail"),
    ],
)
def test_a_release_learns_of_a_distant_dependency(hub, action, ready, after, note):
    hub.store("HelmRelease", "base", spec(), **({} if ready else {"status": {}}))
    hub.release("middle", dependsOn=[{"name": "base"}])
    hub.answers = {"base": answer(action)}

    top = release("top", dependsOn=[{"name": "middle"}])
    group = hub.groups(top, proposal("HelmRelease", "base"))["top"]

    assert hub.asked("top").fields.get("afterDependencies", False) == after
    assert group.notes == ((note,) if note else ())


def test_a_change_that_would_wait_for_ever_fails(hub):
    hub.answers = {"unchanged": answer("none")}
    lost = [release(name, dependsOn=[{"name": "absent"}]) for name in ("waits", "unchanged")]
    readers = [
        release("reads", valuesFrom=[output_of("absent")]),
        release("collects", valuesFrom=[PEERS]),
    ]

    assert hub.outcomes(*lost, *readers) == {
        **dict.fromkeys(("waits", "reads", "collects"), "DependencyNotReady"),
        "unchanged": "none",
    }


def test_a_cycle_fails_also_if_it_runs_through_a_set(hub):
    needs_all = release("gate", dependsOn=[{"kind": "HelmReleaseSet", "name": "all"}])
    needs_gate = proposal("HelmReleaseSet", "all", set_spec(dependsOn=[{"name": "gate"}]))

    groups = hub.groups(needs_all, needs_gate, release("self", dependsOn=[{"name": "self"}]))

    assert {group.reason for group in groups.values()} == {"DependencyCycle"}
    assert set(groups) == {"gate", "all-east", "all-west", "self"}
    assert "apps/gate -> HelmReleaseSet apps/all -> apps/all-east" in groups["gate"].message
    assert hub.requests == []


def test_the_reader_of_a_set_gets_the_map_without_a_cluster_that_leaves(hub):
    hub.release_set("mesh", set_spec(produces=PRODUCES))
    for cluster in ("east", "west"):
        hub.child("mesh", cluster, produces=[PRODUCES[0] | {"as": f"out-{cluster}"}])
        hub.data(f"out-{cluster}", {"value": "old"}, **{PRODUCER: f"mesh-{cluster}"})
    hub.release("dns", valuesFrom=[PEERS])
    hub.answers = {"mesh-east": answer(output="new")}

    hub.plan(proposal("HelmReleaseSet", "mesh", set_spec({"name": "east"}, produces=PRODUCES)))

    assert json.loads(hub.asked("dns").inputs[0]) == {"east": {"value": "new"}}
    assert hub.outcomes(proposal("HelmReleaseSet", "mesh"))["dns"] == "NotPlanned"


MESH = proposal("HelmReleaseSet", "mesh", set_spec(produces=PRODUCES, valuesFrom=[PEERS]))


def test_a_set_that_reads_itself_is_planned_again_with_its_own_outputs(hub):
    hub.answers = {f"mesh-{name}": answer("install", name) for name in ("east", "west")}

    assert set(hub.outcomes(MESH).values()) == {"install"}

    maps = [json.loads(request.inputs[0]) for request in hub.requests]
    assert maps == [{}] * 2 + [{"east": {"value": "east"}, "west": {"value": "west"}}] * 2


def test_such_a_set_keeps_its_first_diff_if_its_outputs_are_made_at_run_time(hub):
    groups = hub.groups(MESH)

    assert groups["mesh-east"].action == "upgrade"
    assert groups["mesh-east"].notes[0].startswith("It may then change again")
    assert len(hub.requests) == 2


def test_outputs_that_feed_back_for_ever_end_as_unknown(hub):
    hub.answers = dict.fromkeys(("mesh-east", "mesh-west"), lambda r: answer(output=r.inputs[0]))

    assert set(hub.outcomes(MESH).values()) == {"NotPlanned"}
    assert len(hub.requests) == 6


@pytest.mark.parametrize("seed", range(30))
def test_components_are_the_cycles_and_come_after_what_they_need(seed):
    rng, nodes = random.Random(seed), range(12)
    needs = {node: rng.sample(nodes, rng.choice([0, 1, 1, 2])) for node in nodes}
    reaches = {node: {node, *trace(node, needs.get).ancestors} for node in nodes}

    done = []
    for component in components(nodes, needs):
        first = component[0]
        assert {*component} == {node for node in reaches[first] if first in reaches[node]}
        done += component
        assert reaches[first] <= {*done}
    assert sorted(done) == [*nodes]


class SlowAgents:
    """Agents that need a second for each request. They count the requests that are open."""

    def __init__(self):
        self.open, self.most, self.order = Counter(), Counter(), []

    async def send(self, cluster, body, most):
        namespace = Request(cluster, body).fields["key"][0]
        self.order.append(namespace)
        self.open.update(names := [cluster, (cluster, namespace), "all"])
        self.most |= self.open
        await asyncio.sleep(1)
        self.open.subtract(names)
        return json.dumps(answer()).encode()

    async def plan(self, hub, namespace, proposals):
        planner = await hub.planner({namespace: proposals}, self.send)
        return (await planner.run({namespace: MAX_PLAN_BYTES}))[namespace]


async def test_a_tenant_s_large_plan_leaves_a_slot_and_namespaces_take_turns(hub, clock):
    access = [{"namespace": "*"}, {"namespace": "tenant", "serviceAccount": "tenant/a"}]
    hub.store("TargetCluster", "east", {"access": access})
    for namespace in ("tenant", "late"):
        hub.store("GitRepository", "charts", SOURCE, namespace)
    slow, many = SlowAgents(), [release(f"r{number}") for number in range(30)]

    flood = asyncio.gather(*(slow.plan(hub, "tenant", many) for _ in range(3)))
    await asyncio.sleep(2.5)
    assert slow.most["east"] == 2
    busy = asyncio.create_task(slow.plan(hub, "apps", many))
    await asyncio.sleep(2)
    before = len(slow.order)
    await asyncio.gather(slow.plan(hub, "late", many[:1]), flood, busy)

    assert (slow.most["east"], slow.most["east", "tenant"]) == (3, 2)
    assert slow.order.index("late") - before <= 3


async def test_a_plan_bounds_its_open_requests_and_its_time(clock, monkeypatch):
    monkeypatch.setattr(agents, "ASKING_SECONDS", 1.5)
    hub, slow = PlanningHub(*(f"c{number}" for number in range(200))), SlowAgents()

    status = await slow.plan(hub, "apps", [proposal("HelmReleaseSet", "web", set_spec())])

    assert 50 < slow.most["all"] < 100
    assert status.summary.changed == 2 * slow.most["all"] == 200 - status.summary.unknown


async def test_a_large_plan_lets_other_tasks_run(monkeypatch):
    hub, turns = PlanningHub(*(f"c{number}" for number in range(200))), Counter()
    monkeypatch.setattr(pacing, "_SLICE_SECONDS", 0)

    async def offline(cluster, body, most):
        turns[turn] += 1
        raise Fault(Reason.CLUSTER_OFFLINE, f"The agent of {cluster} is not connected")

    async def plan():
        planner = await hub.planner(
            {"apps": [proposal("HelmReleaseSet", "a", set_spec())]}, offline
        )
        return await planner.run({"apps": MAX_PLAN_BYTES})

    task, turn = asyncio.create_task(plan()), 0
    while not task.done():
        await asyncio.sleep(0)
        turn += 1

    assert [group.count for group in task.result()["apps"].groups] == [200]
    assert max(turns.values()) == 1


@pytest.mark.parametrize(("age", "left"), [(600, 3000), (7200, 30), (-600, 3600)])
def test_a_plan_s_lifetime_counts_from_its_creation(age, left):
    body = {"metadata": {"creationTimestamp": "1970-01-02T00:00:00Z"}}

    assert seconds_left(body, 3600, now=86_400 + age) == left
