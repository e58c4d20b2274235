"""Objects to judge: one of each built-in kind, and many with a generated status."""

import base64
import copy
import random
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.health.support import GROUP

_CONTAINERS = {"containers": [{"name": "main", "image": "example"}]}
_ROLE = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "nothing"}
_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
_NO_RULES = {"apiGroups": ["none.example.test"], "apiVersions": ["v1"], "resources": ["none"]}
_NOW = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _workload(name, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": _CONTAINERS}
    return {"selector": {"matchLabels": {"app": name}}, "template": template, **spec}


def _job():
    return {"template": {"spec": _CONTAINERS | {"restartPolicy": "Never"}}}


def _signing_request():
    builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([]))
    request = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    return base64.b64encode(request.public_bytes(serialization.Encoding.PEM)).decode()


def built_in(name):
    """For each built-in kind, the least that the API server takes. None affects another test."""
    group = f"{name}.example.test"
    crd_version = {"name": "v1", "served": True, "storage": True}
    policy = {
        "matchConstraints": {"resourceRules": [_NO_RULES | {"operations": ["CREATE"]}]},
        "validations": [{"expression": "true"}],
    }
    specs = {
        "APIService": {"group": f"api-{group}", "version": "v1"}
        | {"groupPriorityMinimum": 1, "versionPriority": 1},
        "CSIDriver": {},
        "CSINode": {"drivers": []},
        "CertificateSigningRequest": {"request": _signing_request(), "usages": ["client auth"]}
        | {"signerName": "example.test/nobody"},
        "CronJob": {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": _job()}},
        "CustomResourceDefinition": {"group": group, "scope": "Cluster"}
        | {"names": {"kind": "Sample", "plural": "samples"}}
        | {"versions": [crd_version | {"schema": {"openAPIV3Schema": {"type": "object"}}}]},
        "DaemonSet": _workload("daemons"),
        "Deployment": _workload("deployment"),
        "DeviceClass": {},
        "FlowSchema": {"priorityLevelConfiguration": {"name": "global-default"}},
        "HorizontalPodAutoscaler": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"}
        }
        | {"maxReplicas": 1},
        "IPAddress": {"parentRef": {"resource": "services", "name": "none"}},
        "Ingress": {"defaultBackend": {"service": {"name": "none", "port": {"number": 80}}}},
        "IngressClass": {"controller": "example.test/nobody"},
        "Job": _job(),
        "LimitRange": {"limits": []},
        "NetworkPolicy": {"podSelector": {}},
        "PersistentVolume": {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Mi"}}
        | {"hostPath": {"path": "/none"}},
        "PersistentVolumeClaim": _CLAIM,
        "Pod": _CONTAINERS,
        "PodDisruptionBudget": {"minAvailable": 1},
        "PriorityLevelConfiguration": {"type": "Limited"}
        | {"limited": {"nominalConcurrencyShares": 0, "limitResponse": {"type": "Reject"}}},
        "ReplicaSet": _workload("replicas"),
        "ReplicationController": {"template": _workload("controller")["template"]},
        "ResourceClaim": {},
        "ResourceClaimTemplate": {"spec": {}},
        "ResourceSlice": {"driver": "example.test", "allNodes": True}
        | {"pool": {"name": "none", "generation": 1, "resourceSliceCount": 1}},
        "Service": {"type": "LoadBalancer", "ports": [{"port": 80}]},
        "ServiceCIDR": {"cidrs": ["192.0.2.0/28"]},
        "StatefulSet": _workload("stateful"),
        "ValidatingAdmissionPolicy": policy,
        "ValidatingAdmissionPolicyBinding": {"policyName": name, "validationActions": ["Warn"]},
        "VolumeAttachment": {"attacher": "example.test", "nodeName": name}
        | {"source": {"persistentVolumeName": name}},
    }
    plain = (
        *("ClusterRole", "ConfigMap", "Endpoints", "Lease", "MutatingWebhookConfiguration"),
        *("Namespace", "Node", "ResourceQuota", "Role", "Secret", "ServiceAccount"),
        "ValidatingWebhookConfiguration",
    )
    bodies = {kind: {"spec": spec} for kind, spec in specs.items()} | {kind: {} for kind in plain}
    bodies |= {
        "CSIStorageCapacity": {"storageClassName": "none"},
        "ClusterRoleBinding": {"roleRef": _ROLE},
        "ControllerRevision": {"revision": 1, "data": {}},
        "EndpointSlice": {"addressType": "IPv4"},
        "Event": {"involvedObject": {"kind": "Pod", "namespace": name, "name": "none"}},
        "PodTemplate": {"template": {"spec": _CONTAINERS}},
        "PriorityClass": {"value": 1},
        "RoleBinding": {"roleRef": _ROLE},
        "RuntimeClass": {"handler": "none"},
        "StorageClass": {"provisioner": "example.test/nobody"},
        "VolumeAttributesClass": {"driverName": "example.test", "parameters": {"a": "b"}},
    }
    names = {
        "APIService": f"v1.api-{group}",
        "CustomResourceDefinition": f"samples.{group}",
        "IPAddress": "198.51.100.7",
        "Namespace": f"{name}-sample",
    }
    return {
        kind: {"kind": kind, "metadata": {"name": names.get(kind, name)}, **body}
        for kind, body in bodies.items()
    }


def _condition(type, status="True", reason=None):
    return {"type": type, "status": status} | ({"reason": reason} if reason else {})


def _container(reason):
    state = {"waiting": {"reason": reason}}
    return [{"name": "main", "image": "x", "imageID": "", "restartCount": 0, "state": state}]


_ANY_KIND = [
    {"observedGeneration": 0},
    {"observedGeneration": 2},
    {"conditions": []},
    {"conditions": [_condition("Stalled")]},
    {"conditions": [_condition("Reconciling"), _condition("Stalled")]},
    {"conditions": [_condition("Ready", "False")]},
]
_AVAILABLE = _condition("Available")
_ROLLED_OUT = _condition("Progressing", reason="NewReplicaSetAvailable")
_SHORT = [
    {"replicas": 3},
    {"readyReplicas": 1, "availableReplicas": 1},
    {"availableReplicas": 1},
]
_TWO = {"observedGeneration": 1, "replicas": 2, "readyReplicas": 2, "availableReplicas": 2}

# For each kind: a status that is current, variants of the spec, and changes to that status.
_WORKLOADS = {
    "Deployment": (
        _TWO | {"updatedReplicas": 2, "conditions": [_AVAILABLE, _ROLLED_OUT]},
        [{}, {"replicas": 0}, {"paused": True}, {"progressDeadlineSeconds": 2**31 - 1}],
        [
            *_SHORT,
            {"updatedReplicas": 1},
            {"conditions": [_AVAILABLE]},
            {"conditions": [_ROLLED_OUT]},
            {"conditions": [_AVAILABLE, _condition("Progressing", reason="ReplicaSetUpdated")]},
            {"conditions": [_condition("Progressing", "False", "ProgressDeadlineExceeded")]},
        ],
    ),
    "StatefulSet": (
        _TWO | {"updatedReplicas": 2, "currentReplicas": 2},
        [
            {},
            {"updateStrategy": {"type": "OnDelete"}},
            {"updateStrategy": {"type": "RollingUpdate"}},
            {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 1}}},
        ],
        [
            *_SHORT,
            *({"updatedReplicas": count} for count in (0, 1)),
            {"currentReplicas": 1},
            {"updateRevision": "next"},
        ],
    ),
    "ReplicaSet": (
        _TWO | {"fullyLabeledReplicas": 2},
        [{}],
        [*_SHORT, {"fullyLabeledReplicas": 1}, {"conditions": [_condition("ReplicaFailure")]}],
    ),
    "DaemonSet": (
        {"observedGeneration": 1, "desiredNumberScheduled": 2, "currentNumberScheduled": 2}
        | {"updatedNumberScheduled": 2, "numberAvailable": 2, "numberReady": 2},
        [{}],
        [
            {"desiredNumberScheduled": 0},
            *({name: 1} for name in ("currentNumberScheduled", "updatedNumberScheduled")),
            *({name: 1} for name in ("numberAvailable", "numberReady")),
        ],
    ),
}
_CRASHING = {"phase": "Running", "containerStatuses": _container("CrashLoopBackOff")}
_PODS = [
    *({"phase": phase} for phase in ("Pending", "Running", "Succeeded", "Failed", "Unknown")),
    {"phase": "Running", "conditions": [_condition("Ready")]},
    {"phase": "Pending", "containerStatuses": _container("ImagePullBackOff")},
    {"phase": "Pending", "conditions": [_condition("PodScheduled", "False", "SchedulingGated")]},
    _CRASHING,
]
_JOBS = [
    {"startTime": _NOW, "active": 1},
    {"startTime": _NOW, "completionTime": _NOW, "succeeded": 1}
    | {"conditions": [_condition("SuccessCriteriaMet"), _condition("Complete")]},
    {"startTime": _NOW, "conditions": [_condition("FailureTarget"), _condition("Failed")]},
    {"startTime": _NOW, "conditions": [_condition("Failed", "False")]},
    {"conditions": [_condition("Suspended")]},
]
_TURBINES = [
    *_ANY_KIND,
    *("text", ["list"], {}),
    *({"observedGeneration": each} for each in (1, -1, "1", 1.5, True, None)),
    *({"conditions": each} for each in (None, "text", {"Ready": "True"}, ["Ready"], [None], [{}])),
    *({"conditions": [_condition("Ready", each)]} for each in ("True", "Unknown", "false", False)),
    {"conditions": [_condition("Ready"), _condition("Ready", "False")]},
    {"conditions": [_condition("Ready", "maybe"), _condition("Ready", "False")]},
    {"conditions": [_condition("Ready"), _condition("Stalled"), _condition("Reconciling")]},
    {"conditions": [_condition("Stalled", "False"), _condition("Available", "False")]},
    {"conditions": [_condition("Ready", reason=7)]},
    {"conditions": [_condition("Ready") | {"message": {"a": "b"}}]},
    {"conditions": [_condition("Ready") | {"lastTransitionTime": 7}]},
    {"observedGeneration": 2, "conditions": "text"},
    {"phase": "Failed", "ready": False, "replicas": 2, "readyReplicas": 0},
]


def with_statuses(seed):
    """Pairs of an object and the status that it is to get."""
    rng, pairs = random.Random(seed), []

    def add(api_version, kind, spec, status):
        name = f"sample-{len(pairs)}"
        spec = spec(name) if callable(spec) else spec
        body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}
        pairs.append((copy.deepcopy(body), status))

    for kind, (current, specs, changes) in _WORKLOADS.items():
        changes = [{}, *changes, *_ANY_KIND]
        cases = [({}, change) for change in changes]
        cases += [(spec, change) for spec in specs[1:] for change in changes[: -len(_ANY_KIND)]]
        cases += [(rng.choice(specs), rng.choice(changes) | rng.choice(changes)) for _ in range(5)]
        for spec, change in cases:
            full = spec if kind == "DaemonSet" else {"replicas": 2} | spec
            add("apps/v1", kind, lambda name, full=full: _workload(name, **full), current | change)
    for status in _PODS:
        add("v1", "Pod", _CONTAINERS, status)
    for status in _JOBS:
        add("batch/v1", "Job", _job(), status)
    for phase in ("Bound", "Lost"):
        add("v1", "PersistentVolumeClaim", _CLAIM, {"phase": phase})
    for status in _TURBINES:
        add(f"{GROUP}/v1", "Turbine", {}, status)
    return pairs


def crashing_pod(workload):
    """A Pod of a live workload, and a status that puts it in a crash loop."""
    name, uid = workload["metadata"]["name"], workload["metadata"]["uid"]
    owner = {"apiVersion": "apps/v1", "kind": workload["kind"], "name": name, "uid": uid}
    metadata = {"name": f"{name}-0", "labels": {"app": name}, "ownerReferences": [owner]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": _CONTAINERS}, _CRASHING
