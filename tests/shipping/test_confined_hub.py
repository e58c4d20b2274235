"""A hub that has only the rights which its chart grants under `watchNamespaces`."""

from pathlib import Path

import pytest

from helmspoke_sandbox import accounts
from helmspoke_sandbox.rest import ApiError, Cluster
from helmspoke_sandbox.shipped import MANIFESTS
from tests.harness import objects_in, run
from tests.harness.installations import BLUE, LABEL
from tests.sets.support import ReleaseSet, on_hub

RBAC = ("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")


@pytest.fixture
def confined(fleet, monkeypatch, request):
    """The installation `blue`, confined from its first start. Returns its hub's own client."""
    values = f"--set=watchNamespaces={{{fleet.namespace}}}"
    text = run("helm", "template", MANIFESTS / "hub", "-n", BLUE.hub_namespace, values).stdout
    rights, render = [each for each in objects_in(text) if each["kind"] in RBAC], accounts.render

    def render_confined(helm, chart, namespace):
        return rights if chart == "hub" else render(helm, chart, namespace)

    monkeypatch.setattr(accounts, "render", render_confined)
    request.getfixturevalue("blue")
    return Cluster(Path(fleet.sandbox.processes.get(BLUE.hub).option("--kubeconfig")))


def test_a_confined_hub_deploys_follows_inputs_and_cleans_up(fleet, confined, sets):
    for kind in ("ConfigMap", "Secret"):
        with pytest.raises(ApiError, match="403"):
            confined.within("default").list(kind)
    sets.join("east")
    ours = {"labels": {LABEL: "a"}}
    fleet.hub.secret("address", {"value": "first"})

    db = fleet.release(
        "db",
        metadata=ours,
        valuesFrom=[on_hub("Secret", "address", "output.host")],
        produces=[{"kind": "ConfigMap", "name": "db-output"}],
    )
    reads = {"valuesFrom": [on_hub("ConfigMap", "db-output", "db", key="host")]}
    db.ready()
    fleet.hub.create(sets.manifest("web", reads) | {"metadata": {"name": "web", **ours}})
    web = ReleaseSet(fleet, "web").ready()
    east = web.child("east").echoes({"db": "first"})

    fleet.hub.secret("address", {"value": "second"})
    east.echoes({"db": "second"}).until(db.events)

    web.delete().gone()
    assert db.delete().gone().revisions() == east.revisions() == []
    assert (web.secrets(), fleet.hub.find("ConfigMap", "db-output")) == ([], None)
    assert "forbidden" not in fleet.logs(BLUE.hub)
