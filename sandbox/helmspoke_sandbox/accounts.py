"""Creates the ServiceAccounts of the hub and the agents, with the shipped charts' RBAC rules."""

import functools
from pathlib import Path

import yaml

from helmspoke_sandbox import programs
from helmspoke_sandbox.blocking import output_of
from helmspoke_sandbox.rest import Cluster, Objects
from helmspoke_sandbox.shipped import MANIFESTS

_WANTED = {
    "CustomResourceDefinition",
    "ServiceAccount",
    "Role",
    "RoleBinding",
    "ClusterRole",
    "ClusterRoleBinding",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
}
_YEAR = 365 * 24 * 3600
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@functools.cache
def render(helm: Path, chart: str, namespace: str) -> Objects:
    """The CRDs, ServiceAccounts, RBAC and admission policies of the chart `hub` or `agent`."""
    kubernetes = programs.version("cluster", "kubernetes-server")
    flags = (f"--namespace={namespace}", f"--kube-version={kubernetes}")
    text = output_of(helm, "template", f"helmspoke-{chart}", MANIFESTS / chart, *flags)
    documents = yaml.load_all(text, _Loader)
    return [document for document in documents if document and document["kind"] in _WANTED]


def install(cluster: Cluster, namespace: str, objects: Objects) -> list[str]:
    """Apply the objects from `render`, and return the kinds that their CRDs add."""
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    for each in objects:
        cluster.within(namespace).apply(each)
    crds = [each["spec"] for each in objects if each["kind"] == "CustomResourceDefinition"]
    return [f"{crd['names']['kind']}.{crd['group']}" for crd in crds]


def token(cluster: Cluster, namespace: str, account: str) -> str:
    """A new token for a ServiceAccount."""
    path = cluster.within(namespace).path("ServiceAccount", account)
    answer = cluster.request("POST", f"{path}/token", {"spec": {"expirationSeconds": _YEAR}})
    return str(answer["status"]["token"])
