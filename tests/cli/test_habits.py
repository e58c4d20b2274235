"""What a kubectl user types, and the commands that say what follows before they act."""

import json
from datetime import UTC, datetime

import pytest

from helmspoke_core.installation.liveness import has_leader
from tests.cli.people import answer_with, as_account
from tests.cli.test_daily_commands import PATIENCE
from tests.cli.test_usage import kubeconfig


@pytest.fixture
def declined(monkeypatch):
    """The questions that were put to someone at a terminal, who answers no to each."""
    questions = []
    answer_with(monkeypatch, questions.append)
    return questions


def test_objects_are_named_selected_and_printed_as_with_kubectl(hub_cli, fleet):
    other, name = fleet.new_namespace(), f"{fleet.namespace}-web"
    fleet.release(name, "nowhere"), other.release(name, "nowhere")
    fleet.release(only := f"{fleet.namespace}-db", "elsewhere").wait("ClusterNotFound")
    printed = f"helmrelease.helmspoke.io/{only}\n"

    assert f"{other.namespace}/{name}" in hub_cli("why", f"{other.namespace}/{name}").out
    assert "ClusterNotFound" in hub_cli("why", only, "-A").out
    assert "2 objects are named" in hub_cli("suspend", name, "-A", code=1).err
    assert len(json.loads(hub_cli("get", name, "-A", "-o", "json").out)["items"]) == 2
    selector = ("--field-selector", "spec.cluster=elsewhere", "-o", "name")
    assert hub_cli("get", *selector).out == fleet.hub.kubectl("get", "hsr", *selector) == printed
    assert "LABELS" in hub_cli("cluster", "list", "-o", "wide").rows[0]
    hub_cli("wait", printed.strip(), "--for=condition=Ready", "--fail-fast", code=3)
    hub_cli("wait", "cluster/east", "--for=condition=connected=true", PATIENCE)
    assert "did you mean east?" in hub_cli("get", "--cluster", "esat", code=1).err
    assert "Nothing found that matches" in hub_cli("get", "--cluster", "east").err


def test_a_suspended_cluster_refuses_a_reconcile_and_its_resume_waits_for_it(hub_cli, fleet):
    web = fleet.release("web").ready()
    hub_cli("suspend", "cluster/east")
    try:
        resume = "helmspoke resume cluster/east"
        assert resume in hub_cli("reconcile", "web", "--force", "--wait", code=1).err
        assert "nothing was requested" in hub_cli("reconcile", "--all").err
        assert "nothing was requested" in hub_cli("reconcile", "--all", "--wait", code=1).err
        assert "annotations" not in web.get()["metadata"]
        tenant = as_account(hub_cli, fleet, "tenant", "helmspoke-editor")
        forced = ("reconcile", "web", "-n", fleet.namespace, "--force", "--wait", PATIENCE)
        unaware = tenant(*forced, code=1)  # It may not read the TargetCluster.
        assert resume in unaware.err
        assert "Ready" not in unaware.out
        web.patch(values={"colour": "red"}).wait("Suspended")
        assert resume in hub_cli("resume", "web").err

        hub_cli("resume", "cluster/east", "-n", fleet.namespace, "--wait", PATIENCE)
        assert web.echoed() == {"colour": "red"}
    finally:
        hub_cli("resume", "cluster/east")


def test_removing_a_cluster_that_has_releases_lists_them_and_asks(hub_cli, fleet, sets, declined):
    name = sets.without_agent("old")
    fleet.release("web", name)

    said = hub_cli("cluster", "remove", name, code=1).err
    assert all(word in said for word in (f"{fleet.namespace}/web", f"drain {name}"))
    assert fleet.hub.find("TargetCluster", name)

    hub_cli("cluster", "remove", name, "--yes")
    assert declined == [f"Remove TargetCluster {name}?"]
    assert fleet.hub.find("TargetCluster", name) is None


def test_a_cleanup_beside_a_live_hub_warns_and_asks(hub_cli, declined):
    assert "is running, in namespace" in hub_cli("cleanup", code=1).err
    assert hub_cli("cleanup", "--name", "removed").err == ""
    assert len(declined) == 1


HELD = {
    "holderIdentity": "hub-1",
    "leaseDurationSeconds": 12,
    "acquireTime": "2030-01-01T00:00:00Z",
}


@pytest.mark.parametrize(
    ("spec", "leads"),
    [
        (HELD | {"renewTime": "2030-01-01T11:59:50.000000Z"}, True),
        (HELD | {"renewTime": "2030-01-01T11:50:00.000000Z"}, False),
        ({"holderIdentity": "version-0.1", "renewTime": "2030-01-01T00:00:00.000000Z"}, True),
        ({"leaseTransitions": 1}, False),
    ],
)
def test_a_hub_is_running_while_it_renews_its_lease(spec, leads):
    assert has_leader({"spec": spec}, datetime(2030, 1, 1, 12, tzinfo=UTC)) is leads


@pytest.mark.parametrize(
    ("args", "says", "asks"),
    [
        ("helm --cluster west", True, True),
        ("flux --cluster west", True, True),
        ("helm --cluster west --yes", True, False),
        ("helm --cluster c", True, False),
        ("helm --cluster west --context c", False, False),
    ],
)
def test_a_migration_names_the_cluster_that_it_reads(
    cli, declined, monkeypatch, tmp_path, closed_port, args, says, asks
):
    (tmp_path / "config").write_bytes(kubeconfig(f"https://127.0.0.1:{closed_port}"))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))

    said = cli("migrate", *args.split(), code=1).err

    assert (f"the current context, c (https://127.0.0.1:{closed_port})" in said) is says
    assert (bool(declined), "did not answer" in said) == (asks, not asks)
