"""Reading Kubernetes objects: selectors, drift, and why an object is not ready."""

import pytest

from helmspoke_agent.health.readiness import why_not_ready
from helmspoke_agent.lifecycle.drift import differences, keep_live_value
from helmspoke_agent.lifecycle.selectors import selects
from helmspoke_core.api.actions import Selector
from helmspoke_core.faults import Fault
from helmspoke_helm.manifests import ObjectRef

WEB = ObjectRef("apps/v1", "Deployment", "shop", "web")
BODY = {"metadata": {"labels": {"app": "web", "a.b/c": ""}, "annotations": {"tier": "front"}}}


@pytest.mark.parametrize(
    ("selector", "selected"),
    [
        ({}, True),
        ({"group": "apps", "version": "v1", "kind": "Deployment|Job", "namespace": "s.*"}, True),
        ({"name": "we"}, False),
        ({"group": "batch"}, False),
        ({"labelSelector": "app=web, a.b/c"}, True),
        ({"labelSelector": "app==web,a.b/c="}, True),
        ({"labelSelector": "app!=web"}, False),
        ({"labelSelector": "other!=web,!other"}, True),
        ({"labelSelector": "!app"}, False),
        ({"labelSelector": "app in (db, web),other notin (x)"}, True),
        ({"labelSelector": "app notin (web)"}, False),
        ({"labelSelector": "tier"}, False),
        ({"annotationSelector": "tier=front"}, True),
    ],
)
def test_selectors(selector, selected):
    assert selects(Selector.model_validate(selector), WEB, BODY) is selected


@pytest.mark.parametrize("selector", [{"name": "("}, {"labelSelector": "app in web"}])
def test_a_malformed_selector_is_named(selector):
    with pytest.raises(Fault, match=r"driftDetection\.ignore"):
        selects(Selector.model_validate(selector), WEB, BODY)


@pytest.mark.parametrize(
    ("one", "other", "pointers"),
    [
        ({"a": [1, {"b": 2}]}, {"a": [1, {"b": 2}]}, []),
        ({"a": [1, {"b": 2}]}, {"a": [1, {"b": 3}]}, ["/a/1/b"]),
        ({"a": [1]}, {"a": [1, 2]}, ["/a"]),
        ({"a/b": 1, "c~": 1}, {}, ["/a~1b", "/c~0"]),
    ],
)
def test_differences_are_json_pointers(one, other, pointers):
    assert list(differences(one, other)) == pointers


@pytest.mark.parametrize(
    ("wanted", "live", "pointer", "result"),
    [
        ({"s": {"n": 1}}, {"s": {"n": 0}}, "/s/n", {"s": {"n": 0}}),
        ({"s": {}}, {"s": {"n": 5}}, "/s/n", {"s": {}}),
        ({"s": {"n": 1}}, {}, "/s/n", {"s": {}}),
        ({"a/b": [1, 2]}, {"a/b": [3, 4]}, "/a~1b/1", {"a/b": [1, 4]}),
        ({"l": [1]}, {"l": []}, "/l/0", {"l": [1]}),
        ({"l": [1]}, {"l": [2]}, "/l/x/y", {"l": [1]}),
    ],
)
def test_an_ignored_path_keeps_its_live_value(wanted, live, pointer, result):
    keep_live_value(wanted, live, pointer)
    assert wanted == result


def conditions(type_, status, reason=None, message=None):
    return {"conditions": [{"type": type_, "status": status, "reason": reason, "message": message}]}


PULLING = {"name": "db", "state": {"waiting": {"reason": "ErrImagePull", "message": "private"}}}
TWO = {"replicas": 2, "readyReplicas": 2}


@pytest.mark.parametrize(
    ("kind", "spec", "status", "why"),
    [
        ("Deployment", {"replicas": 2}, TWO | {"updatedReplicas": 2}, None),
        ("Deployment", {"replicas": 0}, {}, None),
        ("Deployment", {"replicas": 3}, TWO, "2 of 3 replicas are ready"),
        (
            "StatefulSet",
            {"replicas": 2},
            TWO | {"updatedReplicas": 1},
            "its rollout is not finished",
        ),
        ("DaemonSet", {}, {"desiredNumberScheduled": 2}, "0 of 2 replicas are ready"),
        ("Job", {}, conditions("Complete", "True"), None),
        ("Job", {}, conditions("Failed", "True", "DeadlineExceeded"), "DeadlineExceeded"),
        ("Pod", {}, conditions("Ready", "True"), None),
        ("Pod", {}, {"initContainerStatuses": [PULLING]}, "container db is ErrImagePull"),
        ("Pod", {}, conditions("PodScheduled", "False", "Full", "no node"), "Full: no node"),
        ("PersistentVolumeClaim", {}, {"phase": "Pending"}, "not bound to a volume"),
        ("Service", {"type": "LoadBalancer"}, {}, "no address yet"),
        ("Service", {}, {}, None),
        ("Widget", {}, conditions("Ready", "Unknown", "Slow", "soon"), "Slow: soon"),
        ("Widget", {}, {"observedGeneration": -1}, "its controller has not seen this change"),
    ],
)
def test_why_an_object_is_not_ready(kind, spec, status, why):
    body = {"kind": kind, "metadata": {"generation": 1}, "spec": spec, "status": status}
    assert why_not_ready(body) == why
