"""What the hub writes into status, and records as Events, of the health that an agent reports."""

import json

import pytest

from helmspoke_core.api.kinds import HELM_RELEASE
from helmspoke_core.api.status import (
    HEALTHY,
    READY,
    STALLED,
    Condition,
    current_condition,
    stored_condition,
)
from helmspoke_core.faults import Reason
from helmspoke_core.report import Workloads
from helmspoke_hub.releases.deletion import LiveRead, plan_deletion
from helmspoke_hub.releases.plan import plan_release
from helmspoke_hub.writes.writer import _changed_conditions
from tests.harness.hub_state import CHART, CRASHING, INSTALLED, NOW, WELL, FilledHub

WEB = {"cluster": "east", "chart": CHART}
EXPRESSIONS = {"healthCheckExprs": [{"apiVersion": "example.com/v1", "current": "status.up"}]}
UPGRADING = Condition.of(HEALTHY, None, Reason.PROGRESSING, "An action is running")


class Web:
    """One release, whose planned status is stored as the controller would."""

    def __init__(self):
        self.hub, self.spec, self.status = FilledHub("east"), WEB, {}
        self.edit()

    def edit(self, uid="web", **changes):
        self.spec = self.spec | changes
        self.release = self.hub.put(HELM_RELEASE, "web", self.spec, self.status, uid=uid)

    def write(self):
        """Returns the status, the reason and the generation of `Healthy`."""
        self.status = self.hub.plan_purely(plan_release, self.release, NOW).status or self.status
        self.edit(uid=self.release.meta.uid)
        healthy = stored_condition(self.status, HEALTHY)
        return healthy and (healthy.status, healthy.reason, healthy.observed_generation)

    def report(self, *conditions, **findings):
        self.hub.report(self.release, *conditions, **findings)
        return self.write()

    @property
    def ready(self):
        return stored_condition(self.status, READY)


@pytest.fixture
def web():
    web = Web()
    assert web.report(WELL) == ("True", "WorkloadsReady", 1)
    return web


def test_a_degraded_release_stays_ready(web):
    assert web.report(CRASHING) == ("False", "Degraded", 1)
    assert [c["type"] for c in web.status["conditions"]] == [READY, HEALTHY] and web.ready.holds


def test_health_is_unknown_from_going_offline_until_the_next_report(web):
    stamps = {web.release.key: web.hub.view.agent("east").stamp(web.release.key)}
    web.hub.state.agents["east"].go_offline()
    assert web.write() == ("Unknown", "ClusterOffline", 1)

    web.hub.connect("east", stamps=stamps)
    assert web.write() == ("Unknown", "Progressing", 1)
    assert web.report(WELL) == ("True", "WorkloadsReady", 1)


def test_health_is_unknown_offline_whatever_else_ready_has_to_say(web):
    web.edit(chart={"spec": CHART["spec"] | {"sourceRef": {"kind": "Bucket", "name": "none"}}})
    web.hub.state.agents["east"].go_offline()

    assert web.write() == ("Unknown", "ClusterOffline", 2) and web.ready.status == "False"
    deleting = plan_deletion(web.hub.view, LiveRead(web.release, True, False), NOW)
    assert stored_condition(deleting.status, HEALTHY).reason == "ClusterOffline"


def test_a_verdict_keeps_the_generation_that_it_was_made_for(web):
    web.edit(values={"replicas": 2})
    assert web.write() == ("True", "WorkloadsReady", 1)
    assert current_condition(web.status, 2, HEALTHY) is None

    fetching = Condition.progressing("Waiting for the chart")
    assert web.report(WELL, ready=fetching, last_attempted_generation=1)[2] == 1
    assert web.report(WELL, last_attempted_generation=2)[2] == 2


def test_a_new_hub_does_not_renew_a_stored_verdict(web):
    web.hub = FilledHub("east")
    web.edit()
    web.edit(values={"replicas": 2})

    assert web.write() == ("True", "WorkloadsReady", 1)
    assert web.status["observedGeneration"] == 2


def test_a_verdict_on_an_earlier_object_of_the_same_name_is_not_shown(web):
    web.edit(uid="restored")
    assert web.write() == ("Unknown", "Progressing", 1)


def test_the_condition_outlasts_an_agents_restart_but_not_the_end_of_its_reports(web):
    assert web.report(ready=Condition.progressing("Starting")) == ("Unknown", "Progressing", 1)
    assert web.report() is None

    web.hub.state.agents["east"].go_offline()
    assert web.write() is None


def test_objects_that_come_and_go_within_the_grace_change_nothing_in_status(web):
    before = web.status
    for current in (False, True, False):
        web.hub.report(web.release, WELL, workloads=Workloads(current=current))
        assert plan_release(web.hub.view, web.release, NOW + 60).status == before


def test_a_bad_expression_stalls_the_release(web):
    invalid = Condition.of(READY, False, Reason.INVALID_CEL_EXPRESSION, "current: syntax error")
    web.report(invalid.copy_with(type=STALLED, status="True"), ready=invalid)

    shown = [(c["type"], c["status"], c["reason"]) for c in web.status["conditions"]]
    assert shown == [(READY, "False", invalid.reason), (STALLED, "True", invalid.reason)]


def test_an_old_agent_gets_no_health_fields_and_status_says_so(web):
    web.hub.connect("east", capabilities=())
    web.edit(health={"grace": "1m"})
    assert web.report() is None and web.ready.holds
    assert "spec.health," in stored_condition(web.status, "AgentOutdated").message
    assert json.loads(plan_release(web.hub.view, web.release, NOW).order.desired)["spec"] == WEB

    web.edit(**EXPRESSIONS)
    web.write()
    assert web.ready.reason == "AgentTooOld" and "spec.healthCheckExprs" in web.ready.message
    assert plan_release(web.hub.view, web.release, NOW).order.desired == b""


def test_a_wait_that_began_before_an_edit_still_names_its_pod(web):
    web.report(ready=Condition.progressing("Waiting for Pod web-1: CrashLoopBackOff"))
    web.edit(interval="1h")
    web.write()

    assert web.ready.status == "Unknown" and "Pod web-1: CrashLoopBackOff" in web.ready.message


@pytest.mark.parametrize(
    ("old", "new", "announced"),
    [
        (WELL, CRASHING, True),
        (UPGRADING, CRASHING, True),
        (CRASHING, WELL, True),
        (CRASHING, CRASHING, False),
        (CRASHING, UPGRADING, False),
        (UPGRADING, WELL, False),
        (WELL, WELL.copy_with(message="Every one of 3 objects is current"), False),
    ],
)
def test_degrading_and_recovering_are_events(old, new, announced):
    before, after = ({"conditions": [INSTALLED.as_json(), c.as_json()]} for c in (old, new))
    assert _changed_conditions(before, after) == [new.as_json()] * announced
