"""Installing, upgrading and deleting a release, with inputs from another cluster."""

import pytest

from tests.harness import chart_files, eventually

CONN = [{"kind": "ConfigMap", "name": "db-output", "keys": ["host"], "as": "db-conn"}]
FROM_DB = {
    "kind": "HelmRelease",
    "name": "db",
    "output": "db-output",
    "valuesKey": "host",
    "targetPath": "db.host",
}


@pytest.mark.concurrent
def test_an_output_and_every_kind_of_input_reach_a_release_on_another_cluster(fleet):
    git = fleet.git("git", {"values.yaml": "git: 1"})
    oci = fleet.oci("oci", {"values.yaml": "oci: 1"})
    fleet.west.config_map("site", {"values.yaml": "site: 1"})
    fleet.hub.config_map("team", {"values.yaml": "team: 1"})
    web = fleet.release(
        "web",
        "west",
        valuesRef=[git.ref, oci.ref],
        valuesFrom=[
            {"kind": "ConfigMap", "name": "site"},
            {"kind": "ConfigMap", "name": "team", "location": "Hub"},
            FROM_DB,
        ],
    )
    web.wait("DependencyNotReady", "db", "does not exist")
    assert web.revisions() == []

    output = {"host": "one", "private": "stays"}
    db = fleet.release("db", "east", produces=CONN, values={"output": output})
    values = {"git": 1, "oci": 1, "site": 1, "team": 1, "db": {"host": "one"}}
    web.echoes(values).ready()
    assert fleet.hub.data("ConfigMap", "db-conn") == {"host": "one"}

    db.patch(values={"output": {"host": "two"}})
    web.echoes(values := values | {"db": {"host": "two"}})
    digest = oci.push({"values.yaml": "oci: 2"})
    web.echoes(values := values | {"oci": 2})
    commit = git.push({"values.yaml": "git: 2"})
    web.echoes(values := values | {"git": 2})
    fleet.west.config_map("site", {"values.yaml": "site: 2"})
    web.echoes(values := values | {"site": 2})
    fleet.hub.config_map("team", {"values.yaml": "team: 2"})
    web.echoes(values | {"team": 2}).ready()

    assert web.revisions()[-1]["version"] == 6
    revisions = {source["name"]: source["revision"] for source in web.status["sources"]}
    assert revisions["git"].endswith(commit)
    assert revisions["oci"].endswith(digest)


@pytest.mark.concurrent
@pytest.mark.parametrize("via", ["git", "http", "oci", "ocirepository"])
def test_a_chart_installs_and_follows_new_versions(fleet, via):
    chart = fleet.chart(chart_files(values={"from": 1}), via=via)
    web = fleet.release("web", chart=chart).echoes({"from": 1}).ready()

    chart.publish(chart_files(version="1.1.0", values={"from": 2}))

    web.echoes({"from": 2}).wait("UpgradeSucceeded", "echo@1.1.0")
    assert web.statuses() == ["superseded", "deployed"]


@pytest.mark.concurrent
def test_changed_chart_content_upgrades_and_an_unrelated_commit_does_not(fleet):
    chart = fleet.chart(chart_files(values={"a": 1}))
    web = fleet.release("web", chart=chart).ready()

    commit = chart.source.push({"README.md": "nothing that Helm reads"})
    web.until(lambda: web.status["sources"][0]["revision"].endswith(commit)).ready()
    assert web.statuses() == ["deployed"]

    chart.publish(chart_files(values={"a": 2}))
    web.echoes({"a": 2})


def test_removing_the_values_brings_the_charts_defaults_back(fleet):
    chart = fleet.chart(chart_files(values={"size": "default"}))
    web = fleet.release("web", chart=chart, values={"size": "big"}).echoes({"size": "big"})

    web.patch(values=None).echoes({"size": "default"}).ready()


@pytest.mark.concurrent
def test_deleting_a_release_uninstalls_it_and_leaves_nothing(fleet):
    db = fleet.release("db", produces=CONN, values={"workload": "ready", "output": {"host": "h"}})
    db.ready()

    db.delete().gone()

    assert fleet.east.list("Deployment") == []
    assert fleet.east.list("ConfigMap") == []
    assert fleet.east.list("Secret") == []
    assert fleet.hub.find("ConfigMap", "db-conn") is None


@pytest.mark.concurrent
def test_deleting_the_loser_of_a_conflict_leaves_the_release_untouched(fleet):
    first = fleet.release("first", releaseName="shop", values={"by": "first"}).ready()
    second = fleet.release("second", releaseName="shop", values={"by": "second"})
    second.wait("ReleaseConflict", f"{fleet.namespace}/first")

    second.delete().gone()

    assert first.reconcile().ready().statuses() == ["deployed"]
    assert first.echoed() == {"by": "first"}


@pytest.mark.concurrent
def test_the_target_namespace_is_created_and_names_the_release(fleet):
    namespace = f"{fleet.namespace}-data"
    db = fleet.release("db", targetNamespace=namespace)
    db.wait("InstallFailed", namespace, "createNamespace")

    db.patch(install={"createNamespace": True}).ready()

    assert f"{namespace}-db" in db.target.helm("list", "--short")


@pytest.mark.concurrent
def test_kubectl_shows_and_waits_for_a_release(fleet):
    web = fleet.release("web")

    fleet.hub.kubectl("wait", "--for=condition=Ready", "hsr/web", "--timeout=60s")

    shown = fleet.hub.printed("hsr")
    assert [shown[c] for c in ("CLUSTER", "VERSION", "READY")] == ["east", "1.0.0", "True"]
    eventually(lambda: "InstallSucceeded" in [event["reason"] for event in web.events()])


@pytest.mark.concurrent
def test_a_release_that_is_let_go_during_its_install_finishes_it(fleet):
    web = fleet.release("web", deletionPolicy="Orphan", values={"workload": "hang"})
    web.wait("Progressing", "waiting for Deployment")

    web.delete().gone()

    assert fleet.east.set_outcome("web", "ready")
    eventually(lambda: web.statuses() == ["deployed"])
    eventually(lambda: not fleet.east.find("Secret", "helmspoke.owner.web"))


def test_a_release_whose_finalizer_is_stripped_runs_on_as_an_orphan(fleet):
    web = fleet.release("web").ready()

    def orphans():
        return fleet.hub.get("TargetCluster", "east")["status"]["agents"][0].get("orphaned", [])

    tenant = fleet.release("tenant", dependsOn=[{"name": "web"}]).ready()
    web.delete().wait("DependentsRemain", tenant.name)
    fleet.hub.patch("HelmRelease", "web", {"metadata": {"finalizers": None}})

    eventually(lambda: f"{fleet.namespace}/web" in orphans())
    fleet.release("web", deletionPolicy="Orphan").reconcile().ready().delete().gone()
    assert web.statuses() == ["deployed"]
