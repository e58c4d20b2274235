"""`cluster drain`, `detach` and `uncordon` on real clusters."""

import re

import pytest

from helmspoke_core.kube.client import Kube
from tests.cli.people import answer_with, as_account

PRODUCES = {"produces": [{"kind": "ConfigMap", "name": "db-output"}]}
READS = {"kind": "HelmRelease", "name": "db", "output": "db-output", "valuesKey": "host"}


@pytest.fixture
def west(fleet):
    """Reads the spec of the TargetCluster, and leaves it as it was."""
    fleet.cluster("west")
    yield lambda: fleet.hub.get("TargetCluster", "west")["spec"]
    fleet.hub.patch("TargetCluster", "west", {"spec": {"cordoned": None, "suspend": None}})


def test_a_cluster_is_drained_in_reverse_order_and_then_detached(
    hub_cli, fleet, sets, west, monkeypatch
):
    sets.join("west")
    db = fleet.release("db", "west", values={"output": {"host": "db.test"}}, **PRODUCES)
    base = sets.create("base")
    app = fleet.release("app", "west", dependsOn=[{"kind": "HelmReleaseSet", "name": "base"}])
    far = fleet.release("far", "east", valuesFrom=[READS | {"targetPath": "host"}])
    app.ready(), far.ready()
    here = fleet.namespace

    refused = hub_cli("cluster", "drain", "west", code=1)

    assert "add --yes" in refused.err
    assert ["1", f"{here}/app", "-", "is", "uninstalled"] in refused.rows
    assert ["2", f"{here}/base-west", "base", "is", "uninstalled"] in refused.rows
    assert [f"{here}/far", "east", f"{here}/db", "db-output"] in [row[:4] for row in refused.rows]
    assert hub_cli("cluster", "drain", "west", "--dry-run").out
    editor = as_account(hub_cli, fleet, "editor", "helmspoke-editor")
    assert "needs the rights" in editor("cluster", "drain", "west", "--yes", code=1).err

    answer_with(monkeypatch, lambda _: bool(fleet.release("late", "west")))
    assert "have changed since" in hub_cli("cluster", "drain", "west", code=1).err
    assert not west().get("cordoned")

    drained = hub_cli("cluster", "drain", "west", "--yes", code=3)

    deleted = re.findall(rf"{here}/(\S+) is deleted", drained.out)
    assert deleted == ["app", "late", "base-west"]
    assert f"HelmRelease {here}/far on east needs it" in drained.err
    assert fleet.west.helm("list", "--short").split() == ["db"]
    base.until(lambda: base.status.get("clusters") == 0)
    assert base.children() == []
    assert "deletionTimestamp" not in db.get()["metadata"]

    fleet.hub.patch("TargetCluster", "west", {"spec": {"suspend": True}})
    far.delete().gone()
    assert "is suspended" in hub_cli("cluster", "drain", "west", "--yes", code=1).err
    assert "is detached" in hub_cli("cluster", "detach", "west", "--yes").out
    assert fleet.hub.list("HelmRelease") == []
    assert fleet.west.helm("list", "--deployed", "--short").split() == ["db"]

    fleet.hub.patch("TargetCluster", "west", {"spec": {"suspend": None}})
    hub_cli("cluster", "uncordon", "west")
    base.ready(clusters=1)
    assert "is not cordoned" in hub_cli("cluster", "uncordon", "west").out
    assert "is drained" in hub_cli("cluster", "drain", "west", "--yes").out


def test_a_cluster_with_no_agent_can_only_be_detached(hub_cli, fleet, sets):
    name = sets.without_agent("lost")
    fleet.release("web", name).wait("ClusterOffline")

    assert "is not connected" in hub_cli("cluster", "drain", name, "--yes", code=1).err
    hub_cli("cluster", "detach", name, "--yes")

    assert fleet.hub.list("HelmRelease") == []
    assert "there is no TargetCluster" in hub_cli("cluster", "drain", "absent", code=1).err


def test_what_was_listed_as_staying_installed_does_so_whatever_is_edited(
    hub_cli, fleet, west, monkeypatch
):
    db = fleet.release("db", "west").ready().patch(suspend=True)
    edits, delete = [{"suspend": False, "deletionPolicy": None}], Kube.delete

    async def edit_just_before(*args, **options):
        if edits and not options.get("dry_run"):
            db.patch(**edits.pop())
        await delete(*args, **options)

    monkeypatch.setattr(Kube, "delete", edit_just_before)

    assert "stays installed" in hub_cli("cluster", "drain", "west", "--yes").out

    assert not edits
    assert fleet.west.helm("list", "--deployed", "--short").split() == ["db"]
