"""The overview and the graph, in a real browser on a real fleet."""

import pytest

pytestmark = pytest.mark.concurrent


def test_an_operator_finds_a_root_cause_approves_a_wave_and_sees_the_graph_clear(
    fleet, sets, console, browser
):
    browser.open(console.url(f"/?namespace={fleet.namespace}")).sees("Deploy a first release")
    sets.join("west")
    values = {"broken": "no disk", "output": {"host": "db"}}
    db = fleet.release("db", values=values, produces=[{"kind": "ConfigMap", "name": "db-output"}])
    output = {"kind": "HelmRelease", "name": "db", "output": "db-output", "valuesKey": "host"}
    fleet.release("api", "west", valuesFrom=[output | {"targetPath": "host"}])
    gated = {"waves": [{"name": "prod", "clusterSelector": {}, "approval": "Manual"}]}
    sets.create("web", {"dependsOn": [{"name": "api"}]}, rollout=gated)

    remedy = f"helmspoke reconcile -n {fleet.namespace} db"
    browser.sees("db on east InstallFailed", "no disk", "1 release: api", remedy, within=".problem")
    browser.sees("web", "AwaitingApproval", "0 of 1 updated", within="#rollouts")
    browser.click("Approve prod", within="#approvals").click("Approve", within="dialog")
    browser.no_longer_sees("Waiting for approval").sees("1 problem affects 3 of 3 releases")
    browser.sees("Holds up 2 releases and 1 set", within=".problem")

    browser.open(console.url(f"/sets/{fleet.namespace}/web/graph"))
    browser.sees("api on west db on east Output db-output Held up", within="#edges")
    browser.sees("Set web api on west Readiness Held up", within="#edges")
    assert browser.texts(".drawing .name") == ["db", "api", "web"]
    db.patch(values={"broken": None})
    browser.sees("web on 1 cluster: Ready", within=".centre").no_longer_sees("Held up")
    assert browser.texts(".drawing .words") == ["Ready"] * 3

    browser.click("Overview", within=".top").sees("All 3 releases are ready", "No problems")
