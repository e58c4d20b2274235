"""`helmspoke cluster`, from a new cluster's first command to its removal."""

import json

import pytest

from helmspoke_core.token import Token
from helmspoke_sandbox import services
from helmspoke_sandbox.layout import DEFAULT
from tests.harness import Client, run

NAME = "newcomer"


@pytest.fixture
def newcomer(fleet):
    """An empty cluster, seen from the agent's namespace."""
    fleet.sandbox.add_cluster(NAME)
    yield Client(fleet.sandbox.layout, NAME, DEFAULT.agent_namespace)
    fleet.sandbox.remove_cluster(NAME)
    fleet.hub.delete("TargetCluster", NAME)


def token_in_pod(cluster):
    """What a kubelet would give the agent's container as HELMSPOKE_TOKEN."""
    pod = cluster.get("Deployment", "helmspoke-agent")["spec"]["template"]["spec"]
    variables = {variable["name"]: variable for variable in pod["containers"][0]["env"]}
    ref = variables["HELMSPOKE_TOKEN"]["valueFrom"]["secretKeyRef"]
    return cluster.data("Secret", ref["name"])[ref["key"]], pod["serviceAccountName"]


def start_agent(sandbox, cluster):
    """A sandbox runs no containers: run the agent as a process, with its Pod's token and rights."""
    token, account = token_in_pod(cluster)
    kubeconfig = sandbox.account_kubeconfig(NAME, cluster.namespace, account)
    agent = services.agent(sandbox.layout, DEFAULT, NAME, kubeconfig, [])
    sandbox.layout.private(agent.name).mkdir(parents=True, exist_ok=True)
    (sandbox.layout.private(agent.name) / "token").write_text(token)
    sandbox.supervisor.add(agent)


def test_the_printed_command_installs_an_agent_and_removal_uninstalls_nothing(
    hub_cli, fleet, newcomer
):
    added = hub_cli("cluster", "add", NAME, "--label", "ring=new", "--var", "zone=a=b")
    assert fleet.hub.get("TargetCluster", NAME)["spec"] == {
        "access": [{"namespace": fleet.namespace}],
        "vars": {"zone": "a=b"},
    }
    assert "within 1h," in added.err
    assert "exists already" in hub_cli("cluster", "add", NAME, code=1).err
    web = fleet.release("web", NAME).wait("ClusterOffline")
    why = hub_cli("why", "web").out
    assert f"TargetCluster {NAME}: NotEnrolled" in why
    assert f"helmspoke cluster token --command {NAME}" in why

    run("sh", "-c", added.out, env=newcomer.env)
    target = fleet.cluster(NAME)
    start_agent(fleet.sandbox, newcomer)

    hub_cli("wait", f"cluster/{NAME}", "web", "--timeout=60s")
    header, row = hub_cli("cluster", "list", "-l", "ring=new").rows
    assert (header[:2], row[:2]) == (["NAME", "CONNECTED"], [NAME, "True"])

    first, _ = token_in_pod(newcomer)
    run("sh", "-c", hub_cli("cluster", "token", NAME, "--command").out, env=newcomer.env)
    assert token_in_pod(newcomer)[0] != first
    assert Token.decode(hub_cli("cluster", "token", NAME).out).cluster == NAME
    assert json.loads(hub_cli("cluster", "token", NAME, "-o", "json").out)["cluster"] == NAME

    hub_cli("cluster", "remove", NAME)
    web.wait("ClusterNotFound").delete().gone()
    assert target.find("ConfigMap", "web")


def test_a_mistake_about_a_cluster_is_explained_and_creates_nothing(hub_cli, fleet):
    for args, complaint in [
        (["add", "south", "--access", "Not_A_Namespace"], "spec.access[0].namespace"),
        (["add", "south", "--label", "ring"], "KEY=VALUE"),
        (["add", "south", "-n", fleet.namespace], "no hub has started"),
        (["token", "south"], "helmspoke cluster add"),
        (["remove", "south"], "does not exist"),
    ]:
        assert complaint in hub_cli("cluster", *args, code=1).err
    assert fleet.hub.find("TargetCluster", "south") is None
