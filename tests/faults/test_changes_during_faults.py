"""A create, an update, a delete and a new output all arrive after each kind of fault."""

import contextlib
from types import SimpleNamespace

import pytest

from tests.faults.lab import footprint
from tests.harness import Fleet

FROM_DB = {"kind": "HelmRelease", "name": "db", "output": "conn", "valuesKey": "host"}


@pytest.fixture(scope="module")
def scene(lab):
    """The releases that outlast all the faults."""
    fleet = Fleet(lab.sandbox, "matrix").open()
    fleet.east.config_map("conn", {"host": "first"})
    produces = [{"kind": "ConfigMap", "name": "conn", "keys": ["host"]}]
    releases = {
        "db": fleet.release("db", produces=produces, values={"workload": "ready"}),
        "web": fleet.release("web", "west", valuesFrom=[FROM_DB | {"targetPath": "host"}]),
        "edited": fleet.release("edited"),
    }
    for release in releases.values():
        release.ready()
    yield SimpleNamespace(fleet=fleet, **releases)
    fleet.close()


@contextlib.contextmanager
def link_silent(lab, scene):
    with lab.links["east"].silent():
        yield
        scene.db.wait_condition("Ready", "Unknown", "ClusterOffline")
        scene.web.wait_condition("InputsStale")


FAULTS = {
    "hub-killed": lambda lab, scene: lab.killed("hub"),
    "agent-killed": lambda lab, scene: lab.killed("agent-east"),
    "link-cut": lambda lab, scene: lab.links["east"].cut(),
    "link-silent": link_silent,
    "hub-api-down": lambda lab, scene: lab.api_server_down(scene.fleet.hub),
    "target-api-down": lambda lab, scene: lab.api_server_down(scene.fleet.east),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_changes_made_during_a_fault_arrive_once_and_nothing_else_moves(lab, scene, fault):
    fleet, db, web, edited = scene.fleet, scene.db, scene.web, scene.edited
    doomed = fleet.release(f"doomed-{fault}").ready()
    untouched = footprint(db)
    before = {release: newest(release) for release in (web, edited)}

    with FAULTS[fault](lab, scene):
        created = fleet.release(f"created-{fault}", values={"during": fault})
        edited.patch(values={"during": fault})
        doomed.delete()
        fleet.east.config_map("conn", {"host": fault})
        assert doomed.get()["metadata"]["finalizers"]

    lab.wait_connected()
    assert created.ready().echoed() == {"during": fault}
    assert edited.ready().echoed() == {"during": fault}
    web.echoes({"host": fault}).ready()
    doomed.gone()
    assert (doomed.revisions(), fleet.east.find("ConfigMap", doomed.name)) == ([], None)
    assert created.statuses() == ["deployed"]
    for release, (uids, revision) in before.items():
        assert newest(release.reconcile().ready()) == (uids, revision + 1)
    assert footprint(db.reconcile().ready()) == untouched


def newest(release):
    return footprint(release)[0], release.revisions()[-1]["version"]
