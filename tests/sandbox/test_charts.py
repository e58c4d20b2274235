"""The hub's and the agent's charts: rendered, and installed on a real API server."""

import json
import sys
from pathlib import Path

import pytest

from helmspoke_sandbox.publish import read_files, write_files
from helmspoke_sandbox.rest import ApiError, Cluster
from helmspoke_sandbox.shipped import MANIFESTS
from tests.harness import Client, eventually, objects_in, run

HUB, AGENT = MANIFESTS / "hub", MANIFESTS / "agent"


@pytest.fixture(scope="module")
def spare(sandbox):
    """A cluster that has never had Helmspoke or its CRDs."""
    sandbox.add_cluster("spare")
    yield Client(sandbox.layout, "spare")
    sandbox.remove_cluster("spare")


def restricted(cluster, namespace):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    metadata = {"name": namespace, "labels": labels}
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    return cluster.within(namespace)


def install(cluster, chart, **values):
    args = ("upgrade", "--install", "it", chart, "--wait", "--timeout=60s", "--values=-")
    cluster.helm(*args, stdin=json.dumps(values))


def template(chart, values):
    return run("helm", "template", "it", chart, "-n", "ns", "-f-", stdin=values, check=False)


def rendered(chart, values):
    done = template(chart, values)
    assert done.returncode == 0, done.stderr
    return {(o["kind"], o["metadata"]["name"]): o for o in objects_in(done.stdout)}


def container(deployment):
    return deployment["spec"]["template"]["spec"]["containers"][0]


def test_a_hub_that_watches_some_namespaces_may_read_secrets_only_there(tools):
    objects = objects_in(template(HUB, "watchNamespaces: [a]").stdout)

    granting = [o for o in objects if any("secrets" in r["resources"] for r in o.get("rules", ()))]

    assert {(o["kind"], o["metadata"].get("namespace")) for o in granting} == {
        ("Role", "a"),
        ("Role", "ns"),
    }


@pytest.mark.parametrize(
    ("values", "roles", "policies"),
    [
        ("", True, True),
        ("crds: {install: false}", False, True),
        ("{crds: {install: false}, userRoles: {install: true}}", True, True),
        ("{userRoles: {install: false}, admissionPolicies: {install: false}}", False, False),
        ("{userRoles: null, admissionPolicies: null}", True, True),
    ],
)
def test_the_roles_come_with_the_crds_and_the_policies_with_each_hub(
    tools, values, roles, policies
):
    objects = rendered(HUB, values)
    assert (("ClusterRole", "helmspoke-editor") in objects) == roles
    assert (("ValidatingAdmissionPolicy", "helmspoke-approvals.ns") in objects) == policies


def test_the_hub_chart_upgrades_its_crds_and_leaves_them_and_the_ca_behind(spare, tmp_path):
    home = restricted(spare, "hub")
    older = read_files(HUB) | {
        f"definitions/{name}": text.replace(b"- helmspoke\n", b"- older\n")
        for name, text in read_files(MANIFESTS / "crds").items()
    }

    def categories():
        crd = home.get("CustomResourceDefinition", "helmreleases.helmspoke.io")
        return crd["spec"]["names"]["categories"]

    install(home, write_files(tmp_path, older))
    assert "older" in categories()
    home.secret("helmspoke-ca", {"tls.key": "made by the hub"})

    passthrough = {"kind": "Ingress", "host": "hub.example", "enrollHost": "enroll.example"}
    install(home, HUB, passthrough=passthrough, priorityClassName="system-cluster-critical")
    assert "older" not in categories()
    assert home.get("Deployment", "helmspoke-hub")["status"]["readyReplicas"] == 2
    assert len(home.list("Ingress")) == 2
    budget = "PodDisruptionBudget", "helmspoke-hub"
    eventually(lambda: home.get(*budget)["status"]["disruptionsAllowed"] == 1)

    second = restricted(spare, "second-hub")
    install(second, HUB, name="second", crds={"install": False}, service={"type": "NodePort"})

    home.helm("uninstall", "it", "--wait")
    assert home.find("Deployment", "helmspoke-hub") is None
    assert home.find("Secret", "helmspoke-ca")
    definitions = list(MANIFESTS.glob("crds/*.yaml"))
    assert len(home.list("CustomResourceDefinition")) == len(definitions)
    assert second.find("ClusterRole", "helmspoke-hub:second-hub")


def test_the_agent_chart_can_be_narrowed_and_leaves_the_agents_state_behind(sandbox, spare):
    home = restricted(spare, "agent")
    restricted(spare, "team")
    install(home, AGENT, token="t0ken", podDisruptionBudget={"enabled": True})
    assert home.get("Deployment", "helmspoke-agent")["status"]["readyReplicas"] == 1
    assert home.data("Secret", "helmspoke-agent-token") == {"token": "t0ken"}
    agent = Cluster(sandbox.account_kubeconfig("spare", "agent", "helmspoke-agent"))
    assert may(agent, "delete", "secrets", "kube-system")

    install(
        home,
        AGENT,
        rbac={"clusterRole": "edit", "namespaces": ["team"]},
        helm={"storageDriver": "sql", "sqlSecret": {"name": "postgres"}},
        proxy={"url": "http://proxy.example:3128"},
    )
    eventually(lambda: not may(agent, "get", "secrets", "kube-system"))
    assert may(agent, "create", "configmaps", "team")
    assert not may(agent, "impersonate", "serviceaccounts", "kube-system")
    assert agent.get("Namespace", "kube-system")
    agent.within("agent").create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "id"}})

    home.helm("uninstall", "it", "--wait")
    assert [secret["metadata"]["name"] for secret in home.list("Secret")] == ["id"]


def may(client, verb, resource, namespace):
    spec = {"resourceAttributes": {"verb": verb, "resource": resource, "namespace": namespace}}
    path = client.path("SelfSubjectAccessReview")
    return client.request("POST", path, {"spec": spec})["status"]["allowed"]


def test_the_sandboxs_hub_has_only_its_charts_rights(sandbox):
    hub = Cluster(Path(sandbox.processes.get("hub").option("--kubeconfig")))

    assert hub.list("TargetCluster")
    for kind in ("Pod", "ClusterRole", "CustomResourceDefinition", "Lease"):
        with pytest.raises(ApiError, match=r"403.*helmspoke-system:helmspoke-hub"):
            hub.list(kind)


@pytest.mark.parametrize(
    ("values", "address", "enrolment"),
    [
        ("", "helmspoke-hub.ns.svc:8443", "helmspoke-hub.ns.svc:8444"),
        ("address: hub.example:8443", "hub.example:8443", "hub.example:8444"),
        ("{address: 'a.example:1', enrollAddress: 'b.example:2'}", "a.example:1", "b.example:2"),
        (
            "passthrough: {kind: TLSRoute, host: a.example, enrollHost: b.example, "
            "parentRefs: [{name: edge}]}",
            "a.example:443",
            "b.example:443",
        ),
    ],
)
def test_agents_dial_the_address_that_the_values_imply(tools, values, address, enrolment):
    args = container(rendered(HUB, values)["Deployment", "helmspoke-hub"])["args"]
    assert {f"--address={address}", f"--enroll-address={enrolment}"} <= set(args)


@pytest.mark.parametrize(
    ("chart", "values"),
    [
        (HUB, "watchReleaseLabels: [a, b]\nwatchNamespaces: [c]"),
        (
            AGENT,
            "{hubAddress: 'a:1', enrollAddress: 'a:2', concurrency: 3, allowSecretExport: true}",
        ),
    ],
    ids=["hub", "agent"],
)
def test_the_command_knows_every_flag_that_its_chart_passes(tools, chart, values):
    deployment = rendered(chart, values)["Deployment", f"helmspoke-{chart.name}"]
    usage = run(sys.executable, "-m", "helmspoke_cli", *container(deployment)["args"], "--help")
    assert f" {chart.name} " in usage.stdout


@pytest.mark.parametrize("chart", [HUB, AGENT], ids=["hub", "agent"])
def test_the_service_monitor_finds_the_metrics_port(tools, chart):
    objects = rendered(chart, "serviceMonitor: {enabled: true, labels: {team: a}}")
    monitor = objects["ServiceMonitor", f"helmspoke-{chart.name}"]
    service = objects["Service", f"helmspoke-{chart.name}-metrics"]

    assert monitor["metadata"]["labels"]["team"] == "a"
    selector = monitor["spec"]["selector"]["matchLabels"]
    assert selector.items() <= service["metadata"]["labels"].items()
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]


@pytest.mark.parametrize(
    ("chart", "values", "complaint"),
    [
        (HUB, "replica: 3", "replica"),
        (HUB, "address: https://hub.example", "address"),
        (HUB, "passthrough: {kind: Ingress, host: a}", "enrollHost is required"),
        (HUB, "passthrough: {kind: Ingress, host: a, enrollHost: a}", "must differ"),
        (AGENT, "helm: {storageDriver: memory}", "'secret', 'configmap', 'sql'"),
        (AGENT, "helm: {storageDriver: sql}", "set helm.sqlSecret.name"),
        (AGENT, "{token: a, existingSecret: {name: b}}", "keep one"),
    ],
)
def test_a_mistake_in_the_values_is_named(tools, chart, values, complaint):
    done = template(chart, values)
    assert done.returncode != 0
    assert complaint in done.stderr
