"""The hub sends an agent only the fields that it knows, and status says what was left out."""

import json

import pytest

from helmspoke_core import capabilities
from helmspoke_core.api import names
from helmspoke_core.api.kinds import GIT_REPOSITORY, HELM_RELEASE, TARGET_CLUSTER
from helmspoke_core.api.status import stored_condition
from helmspoke_core.capabilities import Capability, NewField
from helmspoke_core.faults import Fault
from helmspoke_hub.assignment.build import assignment_of
from helmspoke_hub.releases.deletion import LiveRead, plan_deletion
from helmspoke_hub.releases.plan import plan_release
from tests.harness.hub_state import CHART, NOW, FilledHub

WEB = {"cluster": "east", "chart": CHART}
PINNED = WEB | {"dependencyPins": {"redis": "1.2.3"}}


@pytest.fixture
def hub():
    """A hub whose one agent is of version 0.1."""
    hub = FilledHub("east")
    hub.connect("east", capabilities=())
    return hub


@pytest.fixture
def declare(monkeypatch):
    """Treat a field as one that a later version has added."""

    def declare(path, *, required):
        field = NewField(path, Capability.PING, required)
        monkeypatch.setattr(capabilities, "NEW_FIELDS", (field,))

    return declare


def condition(decision, type_):
    found = stored_condition(decision.status, type_)
    return found and (found.status, found.reason)


def test_an_old_agent_deploys_without_the_pins_and_gets_them_when_it_is_upgraded(hub):
    hub.report(web := hub.put(HELM_RELEASE, "web", PINNED))

    old = hub.subscribe("web", lambda: plan_release(hub.view, web, NOW))

    assert old.order.desired and old.order.dependencies == {}
    assert condition(old, "Ready") == ("True", "InstallSucceeded")
    assert condition(old, "AgentOutdated") == ("True", "AgentTooOld")
    assert "spec.dependencyPins" in stored_condition(old.status, "AgentOutdated").message

    hub.connect("east", stamps={web.key: old.order.stamp})

    assert hub.woken == {"web"}
    new = hub.plan_purely(plan_release, web, NOW)
    assert new.order.dependencies == {"redis": "1.2.3"}
    assert new.order.desired == old.order.desired and new.order.stamp != old.order.stamp
    assert condition(new, "AgentOutdated") is None


def test_a_reconnect_with_the_same_capabilities_rebuilds_no_assignment(hub):
    web = hub.put(HELM_RELEASE, "web", PINNED)
    hub.subscribe("web", lambda: assignment_of(hub.view, web))

    hub.connect("east", capabilities=())

    assert hub.woken == set()


def test_a_release_with_no_new_field_is_the_same_for_every_agent(hub):
    web = hub.put(HELM_RELEASE, "web", WEB)
    old = hub.subscribe("web", lambda: assignment_of(hub.view, web))

    hub.connect("east")

    assert (hub.woken, old.agent_outdated) == (set(), None)
    assert assignment_of(hub.view, web) == old


@pytest.mark.parametrize(
    ("entry", "pinned"),
    [
        ({"version": "0.1.0"}, False),
        ({"version": "0.2.0", "capabilities": ["dependency-pins"]}, True),
        ({"version": "0.1.0", "installation": "another"}, True),
        ({}, True),
    ],
)
def test_until_an_agent_connects_its_capabilities_come_from_status(entry, pinned):
    hub = FilledHub()
    status = {"agents": [{"installation": hub.view.settings.name} | entry]}
    hub.put(TARGET_CLUSTER, "east", {"access": [{"namespace": "*"}]}, status)

    assignment = assignment_of(hub.view, hub.put(HELM_RELEASE, "web", PINNED))

    assert bool(assignment.dependency_pins) == (assignment.agent_outdated is None) == pinned


@pytest.mark.parametrize("path", ["spec.maxHistory", "sources.spec.timeout", "controls.forceAt"])
def test_a_required_field_stops_the_spec_but_not_a_suspend(hub, declare, path):
    hub.report(hub.put(HELM_RELEASE, "web", WEB))
    declare(path, required=True)
    hub.put(GIT_REPOSITORY, "charts", {"url": "https://git.example.com/c", "timeout": "1m"})
    spec = WEB | {"maxHistory": 3, "suspend": True}
    web = hub.put(HELM_RELEASE, "web", spec, annotations={names.FORCE_AT: "now"})

    decision = hub.plan_purely(plan_release, web, NOW)

    controls = json.loads(decision.order.controls)
    assert (decision.order.desired, controls["suspend"]) == (b"", True)
    assert ("forceAt" in controls) == (path != "controls.forceAt")
    assert condition(decision, "Ready") == ("False", "AgentTooOld")
    assert condition(decision, "Stalled") == ("True", "AgentTooOld")
    assert f"east is too old for {path}" in stored_condition(decision.status, "Ready").message


def test_a_field_is_left_out_of_every_item_of_a_list(hub, declare):
    declare("spec.valuesFrom.optional", required=False)
    reads = [{"kind": "ConfigMap", "name": name} for name in ("a", "b")]
    spec = WEB | {"valuesFrom": [reads[0], reads[1] | {"optional": True}]}

    assignment = assignment_of(hub.view, hub.put(HELM_RELEASE, "web", spec))

    assert json.loads(assignment.desired)["spec"] == WEB | {"valuesFrom": reads}


def test_the_options_of_an_uninstall_are_fitted_too(hub, declare):
    options = {"keepHistory": True, "disableHooks": True}
    hub.report(web := hub.put(HELM_RELEASE, "web", WEB | {"uninstall": options}))
    deleted = LiveRead(web, cluster_exists=True, deleted_in_bulk=False)

    declare("spec.uninstall.keepHistory", required=False)
    removal = plan_deletion(hub.view, deleted, NOW).order.removal
    assert json.loads(removal)["options"] == {"disableHooks": True}

    declare("spec.uninstall.keepHistory", required=True)
    with pytest.raises(Fault, match=r"too old for spec\.uninstall\.keepHistory"):
        plan_deletion(hub.view, deleted, NOW)
