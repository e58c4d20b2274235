"""What is not drift: the paths that the user ignores, and the fields that a controller sets."""

from collections.abc import Iterator

from helmspoke_agent.cluster.outputs import copied_whole
from helmspoke_agent.cluster.target import Target
from helmspoke_agent.lifecycle.context import SpecContext
from helmspoke_agent.lifecycle.drift.pointers import value_at
from helmspoke_agent.lifecycle.selectors import selects
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Kind
from helmspoke_core.api.names import DRIFT_DETECTION
from helmspoke_core.kube.client import KubeError
from helmspoke_helm.manifests import ObjectRef, metadata_map

REPLICAS = "/spec/replicas"

_EXEMPTIONS = (DRIFT_DETECTION, "helm.toolkit.fluxcd.io/driftDetection")
_AUTOSCALER = Kind("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", True)
_INJECTS_CA = (
    *(f"cert-manager.io/inject-{what}" for what in ("ca-from", "ca-from-secret", "apiserver-ca")),
    "service.beta.openshift.io/inject-cabundle",
)
_CA_PLACEHOLDERS = (None, "", "Cg==")
"""The last is a line break in base64, which kubebuilder used to write."""


def ignored_paths(context: SpecContext, ref: ObjectRef, manifest: Json) -> list[str]:
    """The JSON pointers that the user doesn't want compared. The empty one is the whole object."""
    if is_exempt(manifest):
        return [""]
    rules = context.spec.drift_detection.ignore
    paths = [p for r in rules if not r.target or selects(r.target, ref, manifest) for p in r.paths]
    namespace = context.target.release.namespace
    produced = {(p.kind, p.namespace or namespace, p.name) for p in copied_whole(context.spec)}
    # A Job or an operator is meant to fill an output, so its data is not drift.
    return [*paths, "/data", "/binaryData"] if ref[1:] in produced else paths


def is_exempt(body: Json) -> bool:
    found = metadata_map(body, "labels") | metadata_map(body, "annotations")
    return any(found.get(name) == "disabled" for name in _EXEMPTIONS)


def filled_by_controllers(ref: ObjectRef, manifest: Json, live: Json) -> Iterator[str]:
    """The paths of `live` at which the manifest has no more than a placeholder."""
    if ref.kind == "ClusterRole" and manifest.get("aggregationRule"):
        yield "/rules"
    if ref.kind == "PersistentVolumeClaim" and not value_at(manifest, "/spec/volumeName"):
        yield "/spec/volumeName"
    match ref.kind:
        case "APIService":
            yield from _if_injected(manifest, manifest, "", "/spec/caBundle")
        case "CustomResourceDefinition":
            path = "/spec/conversion/webhook/clientConfig/caBundle"
            yield from _if_injected(manifest, manifest, "", path)
        case "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration":
            given = {value_at(each, "/name"): each for each in manifest.get("webhooks") or ()}
            for index, webhook in enumerate(live.get("webhooks") or ()):
                part, prefix = given.get(webhook["name"], {}), f"/webhooks/{index}"
                yield from _if_injected(manifest, part, prefix, "/clientConfig/caBundle")


def _if_injected(manifest: Json, part: Json, prefix: str, path: str) -> Iterator[str]:
    annotations = metadata_map(manifest, "annotations")
    if value_at(part, path) in _CA_PLACEHOLDERS or any(name in annotations for name in _INJECTS_CA):
        yield prefix + path


async def is_autoscaled(target: Target, ref: ObjectRef, live: Json) -> bool:
    """Whether a HorizontalPodAutoscaler sets an object's replicas."""
    try:
        autoscalers = await target.kube.list(_AUTOSCALER, ref.namespace)
    except KubeError as error:
        if error.status != 403:
            raise
        return any(
            (entry.get("manager"), entry.get("subresource")) == ("kube-controller-manager", "scale")
            for entry in live["metadata"].get("managedFields") or ()
        )
    return any(_scales(each, ref, live) for each in autoscalers)


def _scales(autoscaler: Json, ref: ObjectRef, live: Json) -> bool:
    """An autoscaler neither sets nor undoes 0 replicas. But its owner may, as KEDA does."""
    spec = autoscaler["spec"]
    if (spec["scaleTargetRef"]["kind"], spec["scaleTargetRef"]["name"]) != (ref.kind, ref.name):
        return False
    may_be_zero = spec.get("minReplicas") == 0 or "ownerReferences" in autoscaler["metadata"]
    return may_be_zero or value_at(live, REPLICAS) != 0
