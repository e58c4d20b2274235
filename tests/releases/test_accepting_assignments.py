"""When an agent accepts an assignment, and when it answers HeldAfterRestore."""

import json
from dataclasses import replace

import pytest

from helmspoke_agent.controller.accept import apply_order
from helmspoke_core.accounts import AgentAccount, NoAccount, ServiceAccount
from helmspoke_core.api.kinds import Key
from helmspoke_core.assignment import Assign, Stamp


def assign(version, uid, generation, **controls):
    spec = {"cluster": "east", "values": {"v": version}}
    desired = json.dumps({"spec": spec, "sources": [], "inputs": {}}).encode()
    stamp = Stamp(f"v{version}", str(controls), uid, generation)
    return Assign(Key("apps", "web"), stamp, desired, json.dumps(controls).encode())


RESTORED = assign(1, "new", 1)


@pytest.mark.parametrize(
    ("orders", "running", "held"),
    [
        ([assign(3, "old", 6)], 3, False),
        ([assign(3, "old", 5)], 3, False),
        ([assign(1, "old", 4)], 2, True),
        ([assign(2, "new", 1)], 2, False),
        ([RESTORED], 2, True),
        ([RESTORED, RESTORED], 2, True),
        ([RESTORED, assign(1, "new", 2, suspend=True), assign(1, "new", 3)], 2, True),
        ([RESTORED, assign(1, "new", 2), assign(0, "new", 2)], 2, True),
        ([RESTORED, assign(3, "new", 2)], 3, False),
        ([RESTORED, assign(1, "new", 1, requestedAt="now")], 1, False),
    ],
)
def test_what_runs_after_a_series_of_orders(orders, running, held):
    saved, refusal = apply_order(None, assign(2, "old", 5))

    for order in orders:
        saved, refusal = apply_order(saved, order)

    assert saved.desired.spec.values == {"v": running}
    assert (refusal and refusal.fault.reason) == ("HeldAfterRestore" if held else None)


def controls_only(**controls):
    return replace(assign(2, "old", 5, **controls), desired=b"")


TENANT = ServiceAccount("shop", "deployer")


@pytest.mark.parametrize(
    ("had", "order", "account"),
    [
        ("shop/deployer", controls_only(serviceAccount="no-access"), NoAccount()),
        ("shop/deployer", controls_only(serviceAccount=""), AgentAccount()),
        ("", controls_only(serviceAccount="shop/deployer"), TENANT),
        ("", controls_only(serviceAccount=["unreadable"]), NoAccount()),
        # A hub of version 0.1: a refusal, the agent's own account, and a suspended release of that.
        ("shop/deployer", controls_only(suspend=True), NoAccount()),
        ("shop/deployer", controls_only(), AgentAccount()),
        ("shop/deployer", assign(2, "old", 5, suspend=True), AgentAccount()),
        ("", controls_only(suspend=True), AgentAccount()),
    ],
)
def test_silence_about_the_account_widens_no_rights(had, order, account):
    saved, _ = apply_order(None, assign(2, "old", 5, serviceAccount=had))
    assert apply_order(saved, order)[0].account == account


@pytest.mark.parametrize(
    "controls",
    [
        b'{"suspend": true, "x": 1}',
        b'{"suspend": true, "credentials": 1}',
        b'{"suspend": {}}',
        b"[",
    ],
)
def test_a_control_that_cannot_be_read_never_costs_a_suspend(controls):
    saved, _ = apply_order(None, assign(2, "old", 5))

    saved, refusal = apply_order(saved, replace(assign(3, "old", 6), controls=controls))

    assert (saved.controls.suspend, saved.desired.spec.values) == (True, {"v": 2})
    assert (refusal.fault.reason, saved.stamp.controls) == ("UnsupportedField", "")
