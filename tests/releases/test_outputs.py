"""What releases produce, and the copies that the hub keeps of it."""

import pytest

from tests.harness import eventually

CONN = {"kind": "ConfigMap", "name": "conn", "keys": ["host", "port"], "as": "db-conn"}


def from_db(key, output="conn"):
    entry = {"kind": "HelmRelease", "name": "db", "output": output}
    return entry | {"valuesKey": key, "targetPath": key}


def fill(cluster, **data):
    eventually(lambda: cluster.patch("ConfigMap", "conn", {"data": data}))


@pytest.mark.concurrent
def test_a_consumer_waits_for_every_key_and_keeps_its_values_when_the_output_is_deleted(fleet):
    db = fleet.release("db", "east", produces=[CONN])
    web = fleet.release("web", "west", valuesFrom=[from_db("host"), from_db("port")])
    db.wait("OutputsPending", "host, port")
    fill(fleet.east, host="one")
    db.wait("OutputsPending", "no value for port")
    assert web.wait("DependencyNotReady").revisions() == []

    fill(fleet.east, port="5432")
    web.echoes({"host": "one", "port": "5432"}).ready()
    fill(fleet.east, host="two")
    web.echoes({"host": "two", "port": "5432"}).ready()
    fleet.east.delete("ConfigMap", "conn")

    db.wait("OutputsPending", "does not exist")
    web.wait_condition("InputsStale").reconcile().ready()
    assert web.statuses() == ["superseded", "deployed"]
    assert fleet.hub.data("ConfigMap", "db-conn") == {"host": "two", "port": "5432"}

    fleet.east.config_map("conn", {"host": "two", "port": "5432"})
    web.until(lambda: web.condition() and not web.condition("InputsStale"))


@pytest.mark.concurrent
def test_a_copy_never_overwrites_someone_elses_object_and_is_restored_if_lost(fleet):
    fleet.hub.config_map("db-conn", {"mine": "yes"})
    db = fleet.release("db", produces=[CONN])
    fill(fleet.east, host="h", port="1")

    db.wait("OutputConflict", "db-conn")
    assert fleet.hub.data("ConfigMap", "db-conn") == {"mine": "yes"}

    for _ in range(2):
        fleet.hub.delete("ConfigMap", "db-conn")
        db.until(lambda: fleet.hub.data("ConfigMap", "db-conn") == {"host": "h", "port": "1"})
    assert db.ready().status["outputs"][0]["state"] == "Synced"
    labels = fleet.hub.get("ConfigMap", "db-conn")["metadata"]["labels"]
    assert labels == {"helmspoke.io/producer": "db"}


@pytest.mark.concurrent
def test_uninstall_deletes_only_the_produced_objects_that_the_agent_created(fleet):
    fleet.east.config_map("theirs", {"k": "v"})
    names = ("theirs", "ours", "kept")
    db = fleet.release("db", produces=[{"kind": "ConfigMap", "name": name} for name in names])
    db.wait("OutputsPending", "ours")
    keep = {"annotations": {"helm.sh/resource-policy": "keep"}}
    fleet.east.patch("ConfigMap", "kept", {"metadata": keep})

    db.delete().gone()

    assert {c["metadata"]["name"] for c in fleet.east.list("ConfigMap")} == {"theirs", "kept"}


@pytest.mark.concurrent
def test_a_copy_that_is_read_by_name_outlives_its_producer(fleet):
    produces = [{"kind": "ConfigMap", "name": "db-output"}]
    db = fleet.release("db", produces=produces, values={"output": {"values.yaml": "a: 1"}}).ready()
    copy = {"kind": "ConfigMap", "name": "db-output", "location": "Hub", "optional": True}
    web = fleet.release("web", valuesFrom=[copy]).echoes({"a": 1})

    db.delete().gone()

    assert web.wait_condition("InputsStale").reconcile().echoed() == {"a": 1}


def test_a_secret_leaves_its_cluster_only_if_the_agent_allows_it(fleet):
    fleet.east.secret("login", {"password": "0042,admin=true"})
    db = fleet.release("db", produces=[{"kind": "Secret", "name": "login"}])
    web = fleet.release("web", "west", valuesFrom=[from_db("password", "login")])

    db.wait("OutputsPending", "--allow-secret-export")
    assert fleet.hub.find("Secret", "login") is None

    with fleet.restarted("agent-east", "--allow-secret-export"):
        web.echoes({"password": "0042,admin=true"})


@pytest.mark.concurrent
def test_a_copy_that_cannot_be_written_fails_its_producer_and_warns_its_consumers(fleet):
    db = fleet.release("db", produces=[CONN])
    fill(fleet.east, host="one", port="1")
    web = fleet.release("web", valuesFrom=[from_db("host")]).ready()
    fleet.hub.patch("ConfigMap", "db-conn", {"immutable": True})

    fill(fleet.east, host="two")

    db.wait("OutputConflict", "db-conn", "immutable")
    web.wait_condition("InputsStale")
    fleet.hub.delete("ConfigMap", "db-conn")
    web.echoes({"host": "two"})
    db.patch(values={"broken": "on purpose"})
    web.wait_condition("InputsStale", reason="UpgradeFailed")
