"""The way of a rollback request: what the hub sends and shows, and what the agent takes."""

import json
from dataclasses import replace

import pytest

from helmspoke_agent.controller.accept import apply_order
from helmspoke_core.api.kinds import HELM_RELEASE
from helmspoke_core.api.rollback import RollbackRequest
from helmspoke_core.api.status import READY, Condition, ReleaseHold, stored_condition
from helmspoke_core.capabilities import Capability
from helmspoke_core.faults import Reason
from helmspoke_core.report import Findings, Report
from helmspoke_hub.releases.plan import plan_release
from tests.harness.hub_state import CHART, NOW, FilledHub
from tests.releases.test_accepting_assignments import assign

ON_EAST = {"cluster": "east", "chart": CHART}
NEEDS_DB = ON_EAST | {"dependsOn": [{"name": "db"}]}
ROLLED_BACK = Condition.of(READY, False, Reason.ROLLED_BACK, "Rolled back")
HOLD = ReleaseHold(to=1, revision=3, at="2030-01-01T00:00:00Z")


def order(token, to=None):
    return assign(2, "old", 5, rollback={"token": token, "to": to})


def controls_only(whole):
    return replace(whole, desired=b"")


@pytest.mark.parametrize(
    ("orders", "held_on"),
    [
        ([order("a", "1")], 1),
        ([controls_only(order("a", "1"))], 1),
        ([order("a", "1"), assign(3, "old", 6)], 1),
        ([order("a", "1"), order("a", "2")], 1),
        ([order("a", "1"), order("b", "2"), order("a", "1")], 2),
        ([order("a", "1"), order("b")], None),
        ([order("a", "1"), order("b"), order("a", "1")], None),
        ([order("b"), order("a", "1"), order("b")], 1),
        ([order("a", "1"), controls_only(order("b"))], 1),
        ([order("a", "1"), controls_only(order("b")), order("b")], None),
        ([order("a", "1"), assign(1, "restored", 1, rollback={"token": "b"})], 1),
        ([assign(1, "restored", 1, rollback={"token": "a", "to": "1"})], 1),
    ],
)
def test_the_hold_after_a_series_of_orders(orders, held_on):
    saved, _ = apply_order(None, assign(2, "old", 5))

    for each in orders:
        saved, _ = apply_order(saved, each)

    hold = saved.rollback_requests.hold
    assert (hold and hold.to, saved.version) == (held_on, 2 if held_on else 1)
    assert "rollback" not in json.loads(saved.model_dump_json())["controls"]


@pytest.mark.parametrize("to", ["0", "-1", "1.0", "abc", "\N{ARABIC-INDIC DIGIT ONE}", "9" * 10])
def test_what_is_no_revision_holds_the_release_and_reaches_no_command(to):
    saved, refusal = apply_order(None, order("a", to))

    assert (saved.rollback_requests.hold.to, refusal) == (None, None)


@pytest.fixture
def hub():
    return FilledHub("east")


def asking(hub, name, spec, token, to, status=None):
    annotations = {k: v for k, v in RollbackRequest(token, to).as_annotations().items() if v}
    return hub.put(HELM_RELEASE, name, spec, status, annotations=annotations)


def answer(hub, release, sent):
    """Record that the agent was sent an order, and reports that it has rolled back."""
    agent = hub.state.agents["east"]
    agent.sending(agent.session, sent)
    findings = Findings(conditions=(ROLLED_BACK,), observed={"rollback": HOLD})
    agent.received(Report(release.key, sent.stamp, findings))


def ready_of(decision):
    return stored_condition(decision.status, READY)


def test_a_rollback_passes_a_closed_gate_and_a_resume_waits_at_it(hub):
    db = hub.put(HELM_RELEASE, "db", ON_EAST)
    hub.report(db, ready=ROLLED_BACK, rollback=HOLD)
    hub.report(hub.put(HELM_RELEASE, "web", NEEDS_DB))
    edited = NEEDS_DB | {"values": {"v": 2}}
    web = asking(hub, "web", edited, "a", "1")

    sent = hub.plan_purely(plan_release, web, NOW).order
    answer(hub, web, sent)

    assert (sent.desired, json.loads(sent.controls)["rollback"]) == (b"", {"token": "a", "to": "1"})
    assert ready_of(hub.plan_purely(plan_release, web, NOW)).reason == "RolledBack"

    web = asking(hub, "web", NEEDS_DB, "b", None)  # The very spec that the agent has.
    answer(hub, web, sent := hub.plan_purely(plan_release, web, NOW).order)
    waiting = hub.plan_purely(plan_release, web, NOW)
    assert (sent.desired, ready_of(waiting).reason) == (b"", "DependencyNotReady")
    assert waiting.status["rollback"] == HOLD.as_json()

    hub.report(db)
    assert hub.plan_purely(plan_release, web, NOW).order.desired


def test_a_hold_stays_in_status_until_an_agent_that_reconnects_has_reported(hub):
    broken = ON_EAST | {"valuesRef": [{"kind": "GitRepository", "name": "gone"}]}
    hub.report(hub.put(HELM_RELEASE, "web", ON_EAST))
    web = asking(hub, "web", broken, "a", "1")
    answer(hub, web, sent := plan_release(hub.view, web, NOW).order)
    held = hub.plan_purely(plan_release, web, NOW)
    assert ready_of(held).reason == "RolledBack"
    assert "Before you resume, fix this: GitRepository apps/gone" in ready_of(held).message

    web = asking(hub, "web", broken, "a", "1", held.status)
    hub.connect("east", stamps={web.key: sent.stamp})

    assert hub.plan_purely(plan_release, web, NOW).status is None


def test_an_older_agent_is_sent_no_request_and_no_change_until_it_is_withdrawn(hub):
    hub.connect("east", set(Capability) - {Capability.ROLLBACK})
    hub.report(hub.put(HELM_RELEASE, "web", ON_EAST))

    refused = hub.plan_purely(plan_release, asking(hub, "web", ON_EAST, "a", "1"), NOW)
    withdrawn = hub.plan_purely(plan_release, asking(hub, "web", ON_EAST, "b", None), NOW)

    assert (ready_of(refused).reason, refused.order.desired) == ("AgentTooOld", b"")
    assert "upgrade the agent" in ready_of(refused).message
    assert ready_of(withdrawn).holds
    assert b"rollback" not in refused.order.controls + withdrawn.order.controls
