"""`dependsOn[].healthy` and `readyExpr`, where a set depends or is depended on."""

import pytest

from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.api.status import READY, stored_condition
from helmspoke_hub.releases.plan import plan_release
from tests.harness.gate import GatedHub, opens
from tests.harness.hub_state import CRASHING, NOW, WELL
from tests.sets.test_pure_planning import Rollout

CLUSTERS = ("east", "west")


@pytest.fixture
async def rollout():
    async with GatedHub(*CLUSTERS).evaluating() as hub:
        yield Rollout(hub)


def require(rollout, **entry):
    rollout.spec["template"]["spec"]["dependsOn"] = [{"name": "db", **entry}]
    rollout.parent = rollout.hub.put(HELM_RELEASE_SET, "web", rollout.spec, rollout.parent.status)


def ready_of(decision):
    return stored_condition(decision.status, READY)


async def test_a_dependent_of_a_set_waits_until_every_member_is_healthy(rollout):
    hub = rollout.hub
    rollout.finish()
    entry = {"kind": "HelmReleaseSet", "name": "web", "healthy": True}
    front = hub.release("front", dependsOn=[entry | {"readyExpr": "dep.status.clusters == 2"}])

    async def opens_with(*conditions):
        for cluster, condition in zip(CLUSTERS, conditions, strict=True):
            rollout.report(cluster, condition)
        rollout.apply()
        return opens(await hub.settle(front))

    assert not await opens_with(WELL, CRASHING)
    assert "has a release that is Ready but not Healthy" in hub.ready(front).message
    assert await opens_with(WELL, WELL)
    hub.state.sets.mark_outdated(rollout.parent.key)
    assert not opens(hub.plan_purely(plan_release, hub.view.release(front.key), NOW))


@pytest.mark.parametrize(
    ("entry", "words"),
    [({"healthy": True}, "not Healthy"), ({"readyExpr": "has(dep.status.skipped)"}, "is false")],
)
async def test_a_waiting_child_holds_its_wave_and_is_no_failure(rollout, entry, words):
    hub = rollout.hub
    await hub.deployed(rollout.db, CRASHING)
    require(rollout, **entry)
    rollout.apply()

    assert not opens(await hub.settle(rollout.child("east")))
    waiting = rollout.apply()

    assert (ready_of(waiting).reason, waiting.status["failed"]) == ("DependencyNotReady", 0)
    assert words in ready_of(waiting).message and rollout.child("west") is None
    await hub.deployed(rollout.db, WELL, skipped=("a",))
    assert opens(await hub.settle(rollout.child("east")))


async def test_a_degraded_dependency_leaves_a_finished_set_ready(rollout):
    require(rollout, healthy=True)
    await rollout.hub.deployed(rollout.db, WELL)
    rollout.finish()

    await rollout.hub.deployed(rollout.db, CRASHING)

    assert ready_of(after := rollout.apply()).holds and after.facts.ready


@pytest.mark.parametrize(("expression", "values"), [("true &&", None), ("1", {"v": 2})])
async def test_a_bad_expression_stops_the_rollout_at_the_canary(rollout, expression, values):
    await rollout.hub.deployed(rollout.db)
    good = rollout.finish().status["revision"]
    rollout.spec["template"]["spec"] |= {"values": values} if values else {}
    require(rollout, readyExpr=expression)
    rollout.apply()
    if not values:  # The agent has nothing to do, and says so before the expression is parsed.
        rollout.report("east")
    rollout.apply()

    await rollout.hub.settle(rollout.child("east"))

    assert "InvalidCELExpression" in ready_of(rollout.apply()).message
    assert rollout.child("west").spec.set_revision == good
