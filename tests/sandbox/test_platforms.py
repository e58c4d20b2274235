"""What the charts do for OpenShift, mixed nodes, Autopilot and older versions of Kubernetes."""

import pytest
from kubernetes.utils import parse_quantity

from helmspoke_agent.sources.limits import SourceLimits
from helmspoke_sandbox.shipped import MANIFESTS
from tests.harness import objects_in, run

OPENSHIFT = "--api-versions=security.openshift.io/v1"
IDS = {"runAsUser", "runAsGroup", "fsGroup"}
each_chart = pytest.mark.parametrize("chart", ["hub", "agent"])


def rendered(chart, *flags):
    return objects_in(run("helm", "template", MANIFESTS / chart, *flags).stdout)


def pods(chart, *flags):
    found = [o for o in rendered(chart, *flags) if o["kind"] in ("Deployment", "Job")]
    assert found
    return [each["spec"]["template"]["spec"] for each in found]


@each_chart
def test_openshift_chooses_the_ids_unless_the_values_do(tools, chart):
    for pod in pods(chart):
        assert pod["securityContext"].keys() >= IDS
    for pod in pods(chart, OPENSHIFT):
        assert pod["securityContext"].keys() == {"runAsNonRoot", "seccompProfile"}
    for pod in pods(chart, OPENSHIFT, "--set=podSecurityContext.runAsUser=1000700000"):
        assert pod["securityContext"].keys() & IDS == {"runAsUser"}


@each_chart
def test_pods_go_to_nodes_that_can_run_the_image(tools, chart):
    linux, amd64 = {"kubernetes.io/os": "linux"}, {"kubernetes.io/arch": "amd64"}
    for pod in pods(chart, "--set=nodeSelector.pool=system"):
        assert pod["nodeSelector"] == linux | amd64 | {"pool": "system"}
    for pod in pods(chart, r"--set=nodeSelector.kubernetes\.io/arch=null"):
        assert pod["nodeSelector"] == linux


def test_the_agent_asks_for_room_for_a_full_cache_and_a_download_that_is_being_unpacked(tools):
    (pod,) = pods("agent")
    asked = parse_quantity(pod["containers"][0]["resources"]["requests"]["ephemeral-storage"])
    limits = SourceLimits()
    assert asked > limits.source_cache_size + 2 * limits.max_artifact_size


@pytest.mark.parametrize(
    ("version", "is_new"),
    [("1.29.4", False), ("1.29.15-eks-4096722", False), ("1.30.0-gke.1", True)],
)
def test_the_hubs_chart_has_only_what_the_cluster_knows(tools, version, is_new):
    objects = rendered("hub", f"--kube-version={version}")
    definitions = [each for each in objects if each["kind"] == "CustomResourceDefinition"]
    assert any("selectableFields" in d["spec"]["versions"][0] for d in definitions) == is_new
    assert any(each["kind"] == "ValidatingAdmissionPolicy" for each in objects) == is_new
