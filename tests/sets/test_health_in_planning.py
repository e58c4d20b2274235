"""How agents' reports on health steer a rollout, through the planner and its stored status."""

import pytest

from helmspoke_core.api.kinds import HELM_RELEASE_SET
from helmspoke_core.api.release_set import SetStatus
from helmspoke_core.api.status import HEALTHY, READY, Condition, stored_condition
from helmspoke_core.capabilities import Capability
from helmspoke_core.faults import Reason
from helmspoke_core.report import Workloads
from helmspoke_hub.releases.plan import plan_release
from helmspoke_hub.sets.memory import memory_from
from helmspoke_hub.sets.next_revision.defer import STUCK_SECONDS
from tests.harness.hub_state import CRASHING, NOW, WELL
from tests.sets.test_pure_planning import CANARY, FAILED, Rollout

SOAK = 600
CURRENT, CHANGING = Workloads(current=True), Workloads(current=False)
RESTARTING = Workloads(current=True, restarting="container main of pod web-1")
DENIED = Condition.of(HEALTHY, None, Reason.ACCESS_DENIED, "The account may not list Pods")


class Soaked(Rollout):
    """A finished rollout on the canary east and on west. From now on, the canary soaks."""

    def __init__(self, *, installed=True):
        super().__init__()
        self.now = NOW
        if installed:
            self.finish()
        self.spec["rollout"] = {"waves": [CANARY | {"soak": f"{SOAK}s"}]}
        self.step()
        for cluster in ("east", "west") if installed else ():
            self.judge(cluster)

    def plan(self, now=None):
        return super().plan(now or self.now)

    def edit(self, **template):
        self.spec = self.spec | {"template": {"spec": self.spec["template"]["spec"] | template}}
        self.parent = self.hub.put(HELM_RELEASE_SET, "web", self.spec, self.parent.status)
        return self.step()

    def judge(self, cluster, healthy=WELL, workloads=CURRENT, **findings):
        """The agent reports on its newest assignment, and the hub writes the child's status."""
        self.report(cluster, healthy, workloads=workloads, **findings)
        child = self.child(cluster)
        metadata = {"labels": child.meta.labels, "annotations": child.meta.annotations}
        status = plan_release(self.hub.view, child, self.now).status
        self.hub.put(child.kind, child.key.name, child.spec.as_set(), status, **metadata)
        return self.step()

    def step(self, seconds=0):
        """Returns the reason of the set's Ready condition, and the wave in progress."""
        self.now += seconds
        self.apply()
        return self.ready.reason, self.status.get("wave")

    def restart_hub(self):
        """Only what is stored remains, and the agents have reconnected but not reported."""
        self.memory = memory_from(SetStatus.model_validate(self.status))
        for name in ("east", "west"):
            agent = self.hub.view.agent(name)
            self.hub.connect(name, stamps={key: agent.stamp(key) for key in agent.releases()})
        self.hub.report(self.db)
        return self.step()

    @property
    def status(self):
        return self.parent.status

    @property
    def ready(self):
        return stored_condition(self.status, READY)


SOAKING, STOPPED = ("Soaking", "canary"), ("RolloutFailed", "canary")
PROMOTED, DONE = ("Progressing", "rest"), ("RolloutSucceeded", None)


@pytest.fixture
def web():
    return Soaked()


@pytest.fixture
def soaking(web):
    web.edit(values={"v": 2})
    assert web.judge("east") == SOAKING
    return web


@pytest.mark.parametrize(
    ("healthy", "workloads", "words"),
    [
        (CRASHING, CHANGING, CRASHING.message),
        (WELL, RESTARTING, "The container main of pod web-1 keeps restarting"),
    ],
)
def test_an_unwell_canary_stops_the_rollout_until_it_is_current(soaking, healthy, workloads, words):
    assert soaking.judge("east", healthy, workloads) == STOPPED
    assert f"east: Degraded: {words}" in soaking.ready.message
    assert soaking.status["failures"][0]["revision"] == soaking.status["revision"]

    assert soaking.step(SOAK) == soaking.restart_hub() == STOPPED
    assert soaking.judge("east", WELL, CHANGING) == STOPPED
    assert soaking.judge("east") == soaking.step(SOAK - 1) == SOAKING
    assert soaking.step(1) == PROMOTED


def test_a_new_hub_still_names_the_pod_and_going_offline_clears_no_failure(soaking):
    soaking.judge("east", CRASHING, CHANGING)
    before = soaking.status

    soaking.restart_hub()
    assert soaking.status == before

    soaking.hub.state.agents["east"].go_offline()
    assert soaking.step(SOAK) == STOPPED
    assert (soaking.status["healthy"], soaking.status["degraded"]) == (1, 0)


def test_a_soak_passes_only_when_its_wave_is_current_and_flapping_writes_nothing(soaking):
    before = soaking.status
    for workloads in (CHANGING, CURRENT, CHANGING):
        soaking.judge("east", WELL, workloads)
        assert soaking.status == before

    assert soaking.step(SOAK) == SOAKING and "those on east were not" in soaking.ready.message
    assert soaking.plan().wake_at is None
    assert soaking.judge("east") == PROMOTED


def test_a_soak_that_ended_while_the_hub_was_away_waits_for_a_verdict(soaking):
    soaking.now += SOAK
    assert soaking.restart_hub()[1] == "canary"

    soaking.report("east")
    assert soaking.step() == SOAKING
    assert soaking.judge("east") == PROMOTED


def test_a_soak_that_cannot_get_a_verdict_says_why(soaking):
    assert soaking.judge("east", DENIED, CHANGING) == SOAKING
    assert soaking.step(SOAK) == ("WaveBlocked", "canary")
    assert f"east: AccessDenied: {DENIED.message}" in soaking.ready.message


def test_the_canary_counts_until_the_last_wave_is_done_and_no_longer(soaking):
    good = soaking.status["lastGoodRevision"]
    assert soaking.step(SOAK) == PROMOTED
    assert soaking.judge("east", CRASHING) == soaking.judge("west") == ("RolloutFailed", "rest")
    assert soaking.status["lastGoodRevision"] == good

    assert soaking.judge("east") == soaking.judge("east", CRASHING) == DONE
    counts = [soaking.status[name] for name in ("ready", "failed", "healthy", "degraded")]
    assert counts == [2, 0, 1, 1]
    assert [wave["degraded"] for wave in soaking.status["waves"]] == [1, 0]


def test_a_cluster_that_was_already_degraded_is_excused_also_by_a_new_hub(web):
    web.judge("east", CRASHING, CHANGING)
    web.edit(values={"v": 2})
    assert web.status["degradedBefore"] == ["east"]

    web.restart_hub()
    web.judge("west")
    assert web.judge("east", CRASHING, CHANGING) == SOAKING
    assert web.step(SOAK) == PROMOTED
    assert web.judge("west") == DONE and "degradedBefore" not in web.status


def test_an_excuse_ends_when_the_cluster_is_well(web):
    web.judge("east", CRASHING, CHANGING)
    web.edit(values={"v": 2})

    assert web.judge("east") == SOAKING
    assert web.judge("east", CRASHING, CHANGING) == STOPPED


def test_one_bad_revision_does_not_excuse_the_next_and_health_does_not_stop_a_revert(soaking):
    soaking.judge("east", CRASHING, CHANGING)
    soaking.judge("west", CRASHING, CHANGING)

    assert soaking.edit(values={"v": 3}) == ("Progressing", "canary")
    upgrading = Condition.progressing("Upgrading")
    assert soaking.judge("east", CRASHING, ready=upgrading) == ("Progressing", "canary")
    assert soaking.judge("east", CRASHING, CHANGING) == STOPPED

    del soaking.spec["template"]["spec"]["values"]
    soaking.edit()
    assert soaking.judge("east", CRASHING, CHANGING) == DONE


@pytest.fixture
def relabelled(web):
    web.spec["overrides"] = [{"clusterSelector": {"matchLabels": {"a": "b"}}, "values": {"v": 1}}]
    web.edit()
    web.judge("east")
    web.step(SOAK)
    assert web.judge("west") == DONE

    east = web.hub.view.cluster("east")
    web.hub.put(east.kind, "east", east.spec.as_set(), labels={"name": "east", "a": "b"})
    web.step()
    return web


def test_a_relabel_obeys_health_although_its_revision_is_the_last_good_one(relabelled):
    assert relabelled.judge("east", CRASHING, CHANGING) == STOPPED


@pytest.mark.parametrize("old_agent", [True, False], ids=["an old agent", "health.disabled"])
def test_without_health_only_ready_counts(web, old_agent):
    if old_agent:
        web.hub.connect("east", set(Capability) - {Capability.HEALTH})
        web.hub.report(web.db)
        web.report("east")
    web.edit(**({"values": {"v": 2}} if old_agent else {"health": {"disabled": True}}))
    web.report("east")

    assert web.step() == SOAKING
    assert web.step(SOAK) == PROMOTED


def test_a_bad_expression_is_a_failure_of_its_wave(web):
    web.edit(healthCheckExprs=[{"apiVersion": "example.com/v1", "current": "status.("}])
    web.report("east", ready=Condition.of(READY, False, Reason.INVALID_CEL_EXPRESSION, "syntax"))

    assert web.step() == STOPPED and "east: InvalidCELExpression" in web.ready.message


def test_a_canary_that_a_relabel_broke_has_no_excuse_for_the_next_revision_or_a_revert(relabelled):
    assert relabelled.judge("east", CRASHING, CHANGING) == STOPPED

    relabelled.edit(values={"w": 1})
    assert relabelled.judge("east", CRASHING, CHANGING) == STOPPED

    del relabelled.spec["template"]["spec"]["values"]
    relabelled.edit()
    assert relabelled.judge("east", CRASHING, CHANGING) == STOPPED
    assert relabelled.judge("east") == DONE and "relabelled" not in relabelled.status


def test_a_first_revision_that_health_has_stopped_does_not_become_the_last_good_one():
    web = Soaked(installed=False)
    web.judge("east")
    assert web.judge("east") == SOAKING  # The first report has pinned the source.
    assert web.step(SOAK) == PROMOTED
    web.judge("east", CRASHING, CHANGING)
    assert web.judge("west", CRASHING, CHANGING) == ("RolloutFailed", "rest")

    web.edit(values={"v": 2})

    assert web.judge("east", CRASHING, CHANGING) == STOPPED
    assert "lastGoodRevision" not in web.status


def test_a_commit_does_not_wait_for_ever_for_a_soak_that_is_overdue(soaking):
    stuck = soaking.status["revision"]
    soaking.judge("east", WELL, CHANGING)
    soaking.report("east", WELL, workloads=CHANGING, newest="2")

    soaking.step(SOAK + STUCK_SECONDS - 2)
    assert soaking.ready.reason == "Soaking" and soaking.status["revision"] == stuck

    soaking.step(3)
    soaking.hub.report(soaking.db, polled=soaking.hub.view.polls.last_request(soaking.db.key))
    soaking.step()
    assert soaking.status["revision"] != stuck


def test_a_failure_that_lasts_for_lack_of_a_verdict_says_why(soaking):
    soaking.judge("east", ready=FAILED)

    assert soaking.judge("east", DENIED, CHANGING) == STOPPED
    assert f"east: AccessDenied: {DENIED.message}" in soaking.ready.message
