"""Names for Kubernetes objects: kinds, keys, and the metadata that controllers read."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self
from urllib.parse import quote

from helmspoke_core.api.base import Json

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
"""kubectl's copy of a whole object. It is large, and can contain a Secret's data."""


class Key(NamedTuple):
    """An object's namespace and name. The namespace of a cluster-scoped object is empty."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @classmethod
    def of(cls, body: Json) -> Self:
        return cls(body["metadata"].get("namespace", ""), body["metadata"]["name"])


class Ref(NamedTuple):
    """A reference to one object: the name of its kind, and its key."""

    kind: str
    key: Key

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"


@dataclass(frozen=True, slots=True)
class Kind:
    """A kind of Kubernetes object, with what is needed to build its URLs."""

    api_version: str
    name: str
    plural: str
    namespaced: bool = True

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str = "", name: str = "") -> str:
        """The URL path of an object, or of a collection."""
        parts = [api_path(self.api_version)]
        if namespace and self.namespaced:
            parts += ["namespaces", quote(namespace, safe="")]
        parts.append(self.plural)
        if name:
            parts.append(quote(name, safe=""))
        return "/".join(parts)

    def body(self, key: Key, metadata: Json | None = None, **fields: object) -> Json:
        """A new object of this kind."""
        names = {"name": key.name} | ({"namespace": key.namespace} if self.namespaced else {})
        head = {"apiVersion": self.api_version, "kind": self.name}
        return {**head, "metadata": names | (metadata or {}), **fields}


def api_path(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"


@dataclass(frozen=True, slots=True)
class Meta:
    """The parts of an object's `metadata` that controllers read."""

    key: Key
    uid: str
    resource_version: str
    generation: int
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    finalizers: tuple[str, ...]
    deleting: bool

    @classmethod
    def of(cls, body: Json, earlier: "Meta | None" = None) -> Self:
        """To save memory, it shares the key and the UID with an `earlier` version of the object."""
        meta = body["metadata"]
        annotations = dict(meta.get("annotations") or {})
        annotations.pop(LAST_APPLIED, None)
        uid = meta.get("uid", "")
        return cls(
            key=earlier.key if earlier else Key.of(body),
            uid=earlier.uid if earlier and earlier.uid == uid else uid,
            resource_version=meta.get("resourceVersion", ""),
            generation=meta.get("generation", 0),
            labels=meta.get("labels") or _NONE,
            annotations=annotations or _NONE,
            finalizers=_shared(tuple(meta.get("finalizers") or ())),
            deleting="deletionTimestamp" in meta,
        )


_NONE: Mapping[str, str] = {}


@lru_cache(256)
def _shared(finalizers: tuple[str, ...]) -> tuple[str, ...]:
    return finalizers


CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
SECRET = Kind("v1", "Secret", "secrets")
EVENT = Kind("v1", "Event", "events")
POD = Kind("v1", "Pod", "pods")
NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
CRD = Kind(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
    namespaced=False,
)

TARGET_CLUSTER = Kind("helmspoke.io/v1", "TargetCluster", "targetclusters", namespaced=False)
HELM_RELEASE = Kind("helmspoke.io/v1", "HelmRelease", "helmreleases")
HELM_RELEASE_SET = Kind("helmspoke.io/v1", "HelmReleaseSet", "helmreleasesets")
APPROVAL = Kind("helmspoke.io/v1", "Approval", "approvals")
RELEASE_INSPECTION = Kind("helmspoke.io/v1", "ReleaseInspection", "releaseinspections")
RELEASE_PLAN = Kind("helmspoke.io/v1", "ReleasePlan", "releaseplans")
GIT_REPOSITORY = Kind("sources.helmspoke.io/v1", "GitRepository", "gitrepositories")
OCI_REPOSITORY = Kind("sources.helmspoke.io/v1", "OCIRepository", "ocirepositories")
HELM_REPOSITORY = Kind("sources.helmspoke.io/v1", "HelmRepository", "helmrepositories")
BUCKET = Kind("sources.helmspoke.io/v1", "Bucket", "buckets")
RECEIVER = Kind("notifications.helmspoke.io/v1", "Receiver", "receivers")
PROVIDER = Kind("notifications.helmspoke.io/v1", "Provider", "providers")
ALERT = Kind("notifications.helmspoke.io/v1", "Alert", "alerts")

SOURCE_KINDS = {k.name: k for k in (GIT_REPOSITORY, OCI_REPOSITORY, HELM_REPOSITORY, BUCKET)}
CUSTOM_KINDS = {k.name: k for k in (TARGET_CLUSTER, HELM_RELEASE, HELM_RELEASE_SET)} | SOURCE_KINDS
NOTIFICATION_KINDS = {k.name: k for k in (RECEIVER, PROVIDER, ALERT)}
DATA_KINDS = {k.name: k for k in (CONFIG_MAP, SECRET)}
