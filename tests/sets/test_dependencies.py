"""Dependencies and outputs between sets, and between sets and releases."""

import pytest

from tests.harness import eventually
from tests.harness.installations import holders, relabel


def reads(release, output, path):
    return {
        "kind": "HelmRelease",
        "name": release,
        "output": output,
        "valuesKey": "host",
        "targetPath": path,
    }


def producing(name, host):
    produces = [{"kind": "ConfigMap", "name": f"{name}-output"}]
    return {"values": {"output": {"host": host}}, "produces": produces}


@pytest.mark.concurrent
def test_outputs_fan_out_and_in_and_deletion_runs_backwards(fleet, sets):
    sets.join("east", ring="canary")
    sets.join("west")
    report = fleet.release("report", dependsOn=[{"kind": "HelmReleaseSet", "name": "web"}])
    inputs = [
        reads("vault", "vault-output", "vault"),
        reads("db-${cluster.name}", "db-output", "db"),
    ]
    web = sets.create("web", {"valuesFrom": inputs}, rollout=sets.canary())
    web.wait("DependencyNotReady", waitingFor=f"HelmRelease {fleet.namespace}/vault")
    report.wait("DependencyNotReady", "HelmReleaseSet", "is not Ready")

    vault = fleet.release("vault", **producing("vault", "v1"))
    db = sets.create("db", producing("db", "db.${cluster.name}"))
    report.ready()
    east, west = web.child("east"), web.child("west")
    assert east.echoed() == {"vault": "v1", "db": "db.east"}
    assert west.echoed() == {"vault": "v1", "db": "db.west"}
    assert fleet.hub.data("ConfigMap", "db-output-west") == {"host": "db.west"}

    web.patch(rollout=sets.canary(soak="1h")).ready()
    vault.patch(values={"output": {"host": "v2"}})
    web.wait("Soaking")
    assert (east.echoed()["vault"], west.echoed()["vault"]) == ("v2", "v1")
    report.patch(values={"edited": True}).wait("DependencyNotReady")
    web.patch(rollout=sets.canary())
    report.echoes({"edited": True})
    assert west.echoed()["vault"] == "v2"
    assert east.statuses() == west.statuses() == ["superseded", "deployed"]

    db.delete()
    web.delete().wait("DependentsRemain", waitingFor=f"HelmRelease {fleet.namespace}/report")
    db.wait("DependentsRemain", "web-")
    assert west.statuses() == ["superseded", "deployed"]
    report.delete()
    web.gone()
    db.gone()
    assert west.revisions() == []


@pytest.mark.concurrent
def test_one_commit_upgrades_a_set_before_what_depends_on_it(fleet, sets):
    """The set's own source is hardly ever polled, so only a request to look finds the commit."""
    sets.join("east")
    often = fleet.git("often", {"values.yaml": "v: 1"})
    fleet.source("GitRepository", "seldom", url=often.url, interval="1h")
    schema = sets.create("schema", {"valuesRef": [often.ref | {"name": "seldom"}]})
    whole = {"valuesRef": [often.ref], "dependsOn": [{"kind": "HelmReleaseSet", "name": "schema"}]}
    own = whole | {"dependsOn": [{"name": "schema-${cluster.name}"}]}
    web = fleet.release("web", "west", **whole)
    api = sets.create("api", own).ready().child("east")
    web.ready()

    often.push({"values.yaml": "v: 2"})

    eventually(lambda: {"v": 2} in (web.echoed(), api.echoed()), explain=schema.explain)
    assert schema.child("east").echoed() == {"v": 2}
    web.echoes({"v": 2})
    api.echoes({"v": 2})


@pytest.mark.concurrent
def test_a_cycle_through_a_set_is_named_and_does_not_block_deletion(fleet, sets):
    sets.join("east")
    needs_set = {"dependsOn": [{"kind": "HelmReleaseSet", "name": "web"}]}
    gate = fleet.release("gate-east", **needs_set)
    web = sets.create("web", {"dependsOn": [{"name": "gate-${cluster.name}"}]})
    itself = sets.create("itself", {"dependsOn": [{"kind": "HelmReleaseSet", "name": "itself"}]})

    gate.wait("DependencyCycle", "HelmReleaseSet")
    web.wait("RolloutFailed", "DependencyCycle")
    itself.wait("DependencyCycle")
    web.delete().gone()


@pytest.mark.usefixtures("blue")
def test_releases_are_handed_over_at_a_closed_gate_and_wait_for_the_other_hubs_set(fleet, sets):
    sets.join("east")
    schema = sets.create("schema")
    needs_set = {"dependsOn": [{"kind": "HelmReleaseSet", "name": "schema"}]}
    web, old = fleet.release("web", **needs_set), fleet.release("old", **needs_set)
    for release in (web, old):
        release.ready()
    schema.edit(values={"broken": "on purpose"}).wait("RolloutFailed")

    for release in (web, old):
        relabel(release, "a")
    for release in (web, old):  # No agent has an assignment for it.
        release.until(lambda r=release: holders(r) == (set(), {"blue"}))
        assert release.wait("DependencyNotReady", "schema").statuses() == ["deployed"]

    assert old.delete().gone().revisions() == []
    assert fleet.east.find("ConfigMap", "old") is None

    # The set's Ready condition doesn't wait for a cluster that is offline, but its dependents do.
    spare = sets.without_agent("spare")
    schema.wait("RolloutFailed", offline=1).edit(values=None).ready(updated=1, offline=1)
    assert web.patch(values={"v": 2}).wait("DependencyNotReady", "schema").echoed() == {}
    fleet.hub.delete("TargetCluster", spare)
    assert web.ready().echoed() == {"v": 2}

    schema.delete().wait("DependentsRemain", waitingFor=f"HelmRelease {fleet.namespace}/web")
