"""Dependencies across clusters: the order of installs, upgrades and deletions."""

import pytest

from tests.harness import ECHO, chart_files, eventually

ON = {name: [{"name": name}] for name in ("schema", "operator", "a", "b", "c")}


def produces(name):
    return [{"kind": "ConfigMap", "name": f"{name}-output"}]


def reads(name, path):
    entry = {"kind": "HelmRelease", "name": name, "output": f"{name}-output"}
    return entry | {"valuesKey": "value", "targetPath": path}


def hang(release):
    """Upgrade to a workload that stays unready until `let_finish`."""
    release.patch(values={"workload": "hang"})
    return release


def let_finish(release):
    eventually(lambda: release.target.set_outcome(release.name, "ready"))


@pytest.mark.concurrent
def test_a_dependent_waits_for_the_new_ready_and_not_the_old(fleet):
    schema = fleet.release("schema", "east")
    web = fleet.release("web", "west", dependsOn=ON["schema"], values={"v": 1}).ready()

    hang(schema)
    web.patch(values={"v": 2})

    web.wait("DependencyNotReady", "schema")
    assert web.status["waitingFor"] == f"HelmRelease {fleet.namespace}/schema"
    assert web.reconcile().echoed() == {"v": 1}
    let_finish(schema)
    web.echoes({"v": 2}).ready()


@pytest.mark.concurrent
def test_a_waiting_release_still_takes_controls_and_follows_local_inputs(fleet):
    schema = fleet.release("schema", "east")
    fleet.west.config_map("site", {"values.yaml": "site: 1"})
    site = [{"kind": "ConfigMap", "name": "site"}]
    web = fleet.release("web", "west", dependsOn=ON["schema"], valuesFrom=site).ready()
    schema.patch(values={"broken": "on purpose"}).wait("UpgradeFailed")
    assert web.condition()["status"] == "True"

    web.patch(values={"edit": 1}).wait("DependencyNotReady")
    fleet.west.config_map("site", {"values.yaml": "site: 2"})
    web.echoes({"site": 2})

    web.patch(suspend=True).reconcile()
    fleet.west.config_map("site", {"values.yaml": "site: 3"})
    assert web.reconcile().echoed() == {"site": 2}

    schema.patch(values=None)
    web.patch(suspend=False).echoes({"site": 3, "edit": 1}).ready()


@pytest.mark.concurrent
def test_the_gate_is_transitive(fleet):
    a = fleet.release("a", "east")
    b = fleet.release("b", "west", dependsOn=ON["a"]).ready()
    a.patch(values={"broken": "on purpose"}).wait("UpgradeFailed")

    c = fleet.release("c", "east", dependsOn=ON["b"])

    c.wait("DependencyNotReady", f"{fleet.namespace}/a")
    assert b.condition()["status"] == "True"
    a.patch(values=None)
    c.ready()


@pytest.mark.concurrent
def test_a_cycle_is_named_and_its_members_can_be_deleted(fleet):
    a = fleet.release("a", "east")
    b = fleet.release("b", "west", dependsOn=ON["a"]).ready()

    a.patch(dependsOn=ON["b"])

    ns = fleet.namespace
    a.wait("DependencyCycle", f"{ns}/a -> {ns}/b -> {ns}/a")
    b.wait("DependencyCycle", f"{ns}/b -> {ns}/a -> {ns}/b")
    a.delete()
    b.delete().gone()
    assert a.gone().revisions() == b.revisions() == []


def test_a_dependency_stays_until_the_last_object_of_its_dependent_is_gone(fleet):
    operator = fleet.release("operator", "east")
    tenant = fleet.release("tenant", "west", dependsOn=ON["operator"], uninstall={"timeout": "1s"})
    tenant.ready()
    fleet.west.patch("ConfigMap", "tenant", {"metadata": {"finalizers": ["example.com/hold"]}})

    operator.delete()
    tenant.delete()

    tenant.wait("UninstallFailed", "ConfigMap tenant", "example.com/hold")
    operator.wait("DependentsRemain", "tenant")
    assert tenant.revisions() == []
    assert operator.statuses() == ["deployed"]

    fleet.west.patch("ConfigMap", "tenant", {"metadata": {"finalizers": None}})
    tenant.gone()
    assert operator.gone().revisions() == []


@pytest.mark.concurrent
def test_the_foot_of_a_diamond_upgrades_once_after_both_sides(fleet):
    relay = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '{{ .Release.Name }}-output'}\n"
    relay += "data: {value: {{ .Values.got | quote }} }\n"
    relay_chart = fleet.chart(chart_files(ECHO | {"relay.yaml": relay}))
    a = fleet.release("a", "east", produces=produces("a"), values={"output": {"value": "one"}})
    for name, cluster in (("b", "east"), ("c", "west")):
        fleet.release(
            name, cluster, relay_chart, valuesFrom=[reads("a", "got")], produces=produces(name)
        )
    d = fleet.release("d", "west", valuesFrom=[reads("b", "b"), reads("c", "c")])
    d.echoes({"b": "one", "c": "one"}).ready()

    a.patch(values={"output": {"value": "two"}})

    d.echoes({"b": "two", "c": "two"}).ready()
    assert d.statuses() == ["superseded", "deployed"]


@pytest.mark.concurrent
def test_one_commit_upgrades_the_dependency_first_whoever_polls_first(fleet):
    files = {"schema.yaml": "v: 1", "web.yaml": "v: 1"}
    config = fleet.git("config", files)
    fleet.source("GitRepository", "slow", url=config.url, interval="1h")
    slow = {"kind": "GitRepository", "name": "slow", "path": "schema.yaml"}
    schema = fleet.release("schema", "east", valuesRef=[slow])
    web = fleet.release(
        "web", "west", dependsOn=ON["schema"], valuesRef=[config.ref | {"path": "web.yaml"}]
    ).ready()

    config.push({"schema.yaml": "v: 2\nworkload: hang", "web.yaml": "v: 2"})

    schema.echoes({"v": 2, "workload": "hang"})
    assert web.wait("DependencyNotReady", "schema").echoed() == {"v": 1}
    let_finish(schema)
    web.echoes({"v": 2}).ready()


@pytest.mark.concurrent
def test_an_edit_is_not_deployed_without_the_commit_that_came_with_it(fleet):
    config = fleet.git("config", {"schema.yaml": "", "values.yaml": ""}, interval="1h")
    schema = fleet.release("schema", "east", valuesRef=[config.ref | {"path": "schema.yaml"}])
    web = fleet.release(
        "web", "west", dependsOn=ON["schema"], valuesRef=[config.ref], values={"v": 1}
    )
    web.ready()

    config.push({"schema.yaml": "workload: hang", "values.yaml": "v: 1"})
    web.patch(values=None)

    schema.echoes({"workload": "hang"})
    assert web.reconcile().reconcile().wait("DependencyNotReady").echoed() == {"v": 1}
    let_finish(schema)
    assert web.ready().statuses() == ["deployed"]


@pytest.mark.concurrent
def test_a_dependent_that_was_never_installed_blocks_no_deletion(fleet):
    db = fleet.release("db").ready()
    needs = [{"name": "db", "namespace": fleet.namespace}]
    fleet.new_namespace().release("stranger", "nowhere", dependsOn=needs).wait("ClusterNotFound")

    db.delete().gone()
