"""Losing the hub's cluster, a target cluster, or the objects that Helmspoke itself is made of."""

import re
import sys
import textwrap
from functools import partial

import pytest
import yaml

from helmspoke_sandbox.layout import DEFAULT
from helmspoke_sandbox.shipped import MANIFESTS
from tests.faults.lab import exported, footprint
from tests.harness import Fleet, eventually, run
from tests.sets.support import Sets, on_hub
from tests.shipping.pages import ROOT

CONN = [{"kind": "ConfigMap", "name": "db-output", "keys": ["host"], "as": "db-conn"}]
FROM_DB = {"kind": "HelmRelease", "name": "db", "output": "db-output", "valuesKey": "host"}
SHARED = {"helmspoke.io/share-with": "*"}


def orphans(lab, fleet, cluster):
    listed = lab.agent_status(cluster).get("orphaned", ())
    return {key.partition("/")[2] for key in listed if key.startswith(f"{fleet.namespace}/")}


def test_a_hub_restored_into_a_fresh_cluster_changes_nothing_and_holds_what_is_old(lab, fleet):
    db = fleet.release("db", produces=CONN, values={"output": {"host": "h"}})
    web = fleet.release("web", "west", valuesFrom=[FROM_DB | {"targetPath": "host"}])
    edited, asked = (fleet.release(name, values={"night": "last"}) for name in ("edited", "asked"))
    releases = (db, web, edited, asked)
    objects = [fleet.hub.get("HelmRepository", "echo"), *(r.ready().get() for r in releases)]
    backup = lab.backup()
    for release in (edited, asked):
        release.patch(values={"night": "this"})
    before = [footprint(release.ready()) for release in releases]

    lab.rebuild(fleet, "hub")
    lab.restore(backup)
    lab.sandbox.start("hub")
    lab.wait_connected()
    eventually(lambda: orphans(lab, fleet, "east") == {"db", "edited", "asked"})
    eventually(lambda: orphans(lab, fleet, "west") == {"web"})
    assert [footprint(release) for release in releases] == before

    lab.restore(map(exported, reversed(objects)))
    assert web.ready().status["history"][0]["version"] == 1
    assert fleet.hub.data("ConfigMap", "db-conn") == {"host": "h"}
    for release in (edited, asked):
        release.wait("HeldAfterRestore", "helmspoke reconcile")
    lab.sandbox.restart("agent-east", kill=True)
    lab.wait_connected()
    db.reconcile().ready()
    eventually(lambda: not orphans(lab, fleet, "east"))
    assert [footprint(release) for release in releases] == before

    db.patch(values={"output": {"host": "next"}})
    edited.wait("HeldAfterRestore").patch(values={"night": "next"})
    asked.wait("HeldAfterRestore").annotate(requestedAt="now")
    web.echoes({"host": "next"})
    edited.echoes({"night": "next"})
    asked.echoes({"night": "last"}).ready()


def test_the_manuals_commands_back_up_and_restore_a_set_with_a_pending_change(lab, tmp_path):
    page = (ROOT / "docs" / "backup.md").read_text()
    back_up, *restore = map(textwrap.dedent, re.findall(r"```sh\n(.*?) *```", page, re.S))
    fleet = Fleet(lab.sandbox, "apps").open()
    sets = Sets(fleet)

    def follow(script):
        run("bash", "-euo", "pipefail", "-c", f"cd {tmp_path}\n{script}", env=fleet.hub.env)

    sets.join("east", "west")
    config, moved = (fleet.git(name, {"values.yaml": f"from: {name}"}) for name in ("old", "new"))
    fleet.hub.secret("login", {"value": "first-password"})
    reads = {"valuesRef": [config.ref], "valuesFrom": [on_hub("Secret", "login", "password")]}
    web = sets.create("web", reads).ready(ready=2).patch(paused=True)
    fleet.source("GitRepository", "old", url=moved.url)  # Only the set revision has the old URL.
    web.wait("Paused")
    children = [web.child(cluster) for cluster in ("east", "west")]
    before = [footprint(child) for child in children]

    try:
        listing = ("get", "hsr,hsset,hsgit,hsrepo", "-A", "-o=jsonpath={..metadata.namespace}")
        kubectl = partial(run, "kubectl", *listing, env=fleet.hub.env)
        eventually(lambda: set(kubectl().stdout.split()) == {"apps"})  # Other tests' are deleted.
        follow(back_up)
        lab.rebuild(fleet, "hub")
        fleet.hub.delete("Namespace", "apps")
        eventually(lambda: not fleet.hub.find("Namespace", "apps"))
        lab.sandbox.start("hub")
        eventually(lambda: lab.home.find("Secret", "helmspoke-digest-key"))
        hub = lab.sandbox.processes.pid("hub")
        for script in restore:
            follow(script)

        assert [footprint(child.reconcile().ready()) for child in children] == before
        assert lab.sandbox.processes.pid("hub") == hub
        web.wait("Paused").patch(paused=False).ready()
        children[1].echoes({"from": "new", "password": "first-password"})
    finally:
        sets.close()
        fleet.close()


def test_a_digest_key_that_is_deleted_is_put_back(lab):
    key = lab.home.get("Secret", "helmspoke-digest-key")["data"]
    lab.home.delete("Secret", "helmspoke-digest-key")
    assert eventually(lambda: lab.home.get("Secret", "helmspoke-digest-key"))["data"] == key


def test_a_rebuilt_cluster_is_refused_until_it_enrols_anew_and_then_installed_afresh(lab, fleet):
    web = fleet.release("web", "west", values={"a": 1}).ready()
    identity = exported(lab.agent_home("west").get("Secret", "helmspoke-identity"))

    lab.rebuild(fleet, "west")
    lab.agent_home("west").create(identity)
    lab.sandbox.start("agent-west")
    eventually(lambda: "issued to another cluster" in fleet.logs("agent-west"))
    assert web.wait("ClusterOffline").revisions() == []

    lab.sandbox.new_token("west")
    assert web.ready().echoed() == {"a": 1}
    assert web.statuses() == ["deployed"]


def test_removing_a_cluster_cuts_its_agent_off_and_uninstalls_nothing(lab, fleet):
    db = fleet.release("db", "west").ready()
    before, backup = footprint(db), lab.backup()
    try:
        fleet.helmspoke("cluster", "remove", "west")
        db.wait("ClusterNotFound")
        eventually(lambda: "not the one enrolled" in fleet.logs("agent-west"))
        db.delete().gone()
    finally:
        lab.restore(backup)
    eventually(lambda: orphans(lab, fleet, "west") == {"db"})
    assert footprint(db) == before


def test_deleting_a_namespace_or_the_crds_uninstalls_nothing_and_drops_no_input(lab, fleet):
    other = fleet.new_namespace()
    other.hub.config_map("team", {"values.yaml": "team: 1"}, annotations=SHARED)
    team = {"kind": "ConfigMap", "name": "team", "location": "Hub", "namespace": other.namespace}
    git = fleet.git("git", {"values.yaml": "git: 1"})
    swept = other.release("swept")
    reader = fleet.release("reader", valuesFrom=[team | {"optional": True}])
    puller = fleet.release("puller", valuesRef=[git.ref | {"optional": True}])
    releases = (swept, reader, puller)
    before, backup = [footprint(release.ready()) for release in releases], lab.backup()

    other.hub.config_map("last-to-go", {}, finalizers=["example.com/hold"])
    other.hub.delete("Namespace", other.namespace)
    other.hub.delete("ConfigMap", "team")  # As the namespace controller is about to.
    swept.delete().gone()
    reader.wait("ValuesError", "team", "gone with its namespace")

    crds = [crd["metadata"]["name"] for crd in fleet.hub.list("CustomResourceDefinition")]
    try:
        fleet.hub.delete("CustomResourceDefinition", "gitrepositories.sources.helmspoke.io")
        puller.wait("ValuesError", "git", "gone with its CRD")
        for name in crds:
            fleet.hub.delete("CustomResourceDefinition", name)
        eventually(lambda: fleet.hub.list("CustomResourceDefinition") == [])
    finally:
        lab.install_hub_chart()
        lab.restore(backup)
        other.hub.patch("ConfigMap", "last-to-go", {"metadata": {"finalizers": None}})
    lab.wait_connected()
    assert [footprint(release) for release in releases] == before


@pytest.fixture
def db(fleet):
    """A release that has the hub's finalizer. Whatever the test does, it stays installed."""
    release = fleet.release("db").ready()
    before = footprint(release)
    assert release.get()["metadata"]["finalizers"]
    yield release
    assert footprint(release) == before


def test_a_hub_that_is_deleted_with_its_namespace_leaves_no_finalizer(lab, fleet, db):
    backup = lab.backup()
    try:
        lab.home.delete("Namespace", DEFAULT.hub_namespace)
        eventually(lambda: not db.get()["metadata"].get("finalizers"))
        lab.sandbox.stop("hub")
        db.delete().gone()
    finally:
        lab.sandbox.stop("hub")
        eventually(lambda: not fleet.hub.find("Namespace", DEFAULT.hub_namespace), timeout=90)
        lab.install_hub_chart()
        lab.restore(backup)
        lab.sandbox.start("hub")
    eventually(lambda: orphans(lab, fleet, "east") == {"db"})


def test_the_job_that_follows_the_hub_charts_removal_leaves_no_finalizer(lab, fleet, db):
    """The sandbox runs no container, so this runs the Job's command, under the Job's account."""
    text = lab.home.helm("template", "hub", MANIFESTS / "hub", "-s", "templates/cleanup.yaml")
    job = next(each for each in yaml.safe_load_all(text) if each["kind"] == "Job")
    pod = job["spec"]["template"]["spec"]
    account = (DEFAULT.hub_namespace, pod["serviceAccountName"])
    env = fleet.hub.env | {"KUBECONFIG": str(lab.sandbox.account_kubeconfig("hub", *account))}
    assert job["metadata"]["annotations"]["helm.sh/hook"] == "post-delete"

    with lab.killed("hub"):
        db.delete()
        run(sys.executable, "-m", "helmspoke_cli", *pod["containers"][0]["args"], env=env)
        db.gone()

    eventually(lambda: orphans(lab, fleet, "east") == {"db"})
