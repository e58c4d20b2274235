"""The hub's chart fits OpenShift, mixed nodes and dual-stack clusters."""

import pytest

from helmspoke_sandbox.shipped import MANIFESTS
from tests.harness import objects_in, run

OPENSHIFT = "--api-versions=security.openshift.io/v1"
IDS = {"runAsUser", "runAsGroup", "fsGroup"}


def rendered(values, *flags):
    return objects_in(
        run("helm", "template", MANIFESTS / "hub", "-f-", *flags, stdin=values).stdout
    )


def pods(objects):
    found = [o["spec"]["template"]["spec"] for o in objects if o["kind"] in ("Deployment", "Job")]
    assert len(found) == 2
    return found


@pytest.mark.parametrize(
    ("values", "flags", "ids"),
    [
        ("", [], IDS),
        ("", [OPENSHIFT], set()),
        ("podSecurityContext: {runAsUser: 1000680000}", [OPENSHIFT], {"runAsUser"}),
    ],
)
def test_openshift_chooses_the_user_itself(tools, values, flags, ids):
    for pod in pods(rendered(values, *flags)):
        assert pod["securityContext"].keys() == ids | {"runAsNonRoot", "seccompProfile"}


@pytest.mark.parametrize(
    ("values", "architecture"),
    [("nodeSelector: {pool: a}", "amd64"), ("nodeSelector: {kubernetes.io/arch: null}", None)],
)
def test_the_pods_run_on_nodes_that_fit_the_image(tools, values, architecture):
    for pod in pods(rendered(values)):
        assert pod["nodeSelector"].get("kubernetes.io/arch") == architecture


def test_a_route_passes_tls_through_to_each_port_of_the_service(tools):
    objects = rendered(
        "passthrough: {kind: Route, host: a.example, enrollHost: b.example}\n"
        "service: {ipFamilyPolicy: PreferDualStack, ipFamilies: [IPv6]}"
    )
    routes = [each["spec"] for each in objects if each["kind"] == "Route"]
    services = {o["metadata"]["name"]: o["spec"] for o in objects if o["kind"] == "Service"}
    service = services[routes[0]["to"]["name"]]
    ports = {port["name"]: port["targetPort"] for port in service["ports"]}

    assert {r["host"]: (ports[r["port"]["targetPort"]], r["tls"]) for r in routes} == {
        "a.example": ("sessions", {"termination": "passthrough"}),
        "b.example": ("enroll", {"termination": "passthrough"}),
    }
    assert (service["ipFamilyPolicy"], service["ipFamilies"]) == ("PreferDualStack", ["IPv6"])
