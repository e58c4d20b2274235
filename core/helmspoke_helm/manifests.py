"""Reads the Kubernetes objects in a manifest that Helm has rendered."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.faults import Fault, Reason
from helmspoke_helm.folding import LARGE, FoldedValues
from helmspoke_helm.lists import items_of
from helmspoke_helm.offload import THREAD_THRESHOLD, off_loop_if_large
from helmspoke_helm.values import ValuesBudget, ValuesLimits, parse_values

_SEPARATOR = re.compile(r"^---(?:[ \t]*|[ \t]+#.*)\r?$", re.MULTILINE)
_OTHER_SEPARATOR = re.compile(r"(?:---|\.\.\.)(?<![^\n\r\x85\u2028\u2029]...)")
"""Text that some YAML parser might read as the start of another document."""
_LIMITS = ValuesLimits(max_size=64 * 2**20, max_depth=500, max_nodes=2_000_000)
MAX_OBJECTS = 20_000
"""The limit on objects in one release. An empty document counts as one object."""
_DOCUMENT_COST = 100
"""The fixed cost of parsing a document, even an empty one, expressed in bytes of text."""

HOOK = "helm.sh/hook"
_RELEASE_NAME = "meta.helm.sh/release-name"
_RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"


class ObjectRef(NamedTuple):
    """The identity of one object in a manifest."""

    api_version: str
    kind: str
    namespace: str
    """The release's namespace, if the manifest names none. A cluster-scoped kind ignores it."""
    name: str

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)

    @property
    def group_and_kind(self) -> tuple[str, str]:
        return self.api_version.rpartition("/")[0], self.kind

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Document(NamedTuple):
    """One YAML document of a manifest, and the objects in it."""

    text: str
    objects: dict[ObjectRef, Json]
    plain: bool
    """Whether it is certain that Helm finds only `objects` in this document."""


async def read_objects(manifest: str, namespace: str) -> dict[ObjectRef, Json]:
    """The objects in a manifest. `namespace` is the default for objects that name none."""
    documents = ManifestReader(namespace).documents(manifest)
    objects = (pair for document in documents for pair in document.objects.items())
    return await off_loop_if_large(_cost_of([manifest]), lambda: dict(objects))


async def read_folded_objects(manifest: str, namespace: str) -> Mapping[ObjectRef, Json]:
    """Like `read_objects`, but of a large manifest only one document is unfolded at a time."""
    if len(manifest) < LARGE:
        return await read_objects(manifest, namespace)
    objects = FoldedValues[ObjectRef, Json]()
    await ManifestReader(namespace).fold_into(objects, manifest)
    return objects


async def read_documents(manifests: Sequence[str], namespace: str) -> list[list[Document]]:
    """The documents of each manifest. The size limits apply to all the manifests together."""
    reader = ManifestReader(namespace)
    return await off_loop_if_large(
        _cost_of(manifests), lambda: [list(reader.documents(each)) for each in manifests]
    )


def _cost_of(manifests: Sequence[str]) -> int:
    # YAML aliases can make a short text slow to parse.
    if any("&" in manifest and "*" in manifest for manifest in manifests):
        return THREAD_THRESHOLD
    return sum(len(each) + _DOCUMENT_COST * (each.count("---") + 1) for each in manifests)


class ManifestReader:
    """Parses in Helm's dialect of YAML, so that the objects are those that Helm applied.

    The size limits apply to all that one reader reads. `where` names that in error messages.
    """

    def __init__(self, namespace: str, where: str = "the release's manifest") -> None:
        self._namespace = namespace
        self._where = where
        excess = f"has over {MAX_OBJECTS} objects or {_LIMITS.max_nodes} values: split the chart"
        self._budget = ValuesBudget(_LIMITS.max_nodes, _LIMITS.max_size, excess)
        self._count = 0

    def documents(self, manifest: str) -> Iterator[Document]:
        """Each document is parsed when it is asked for. This blocks."""
        start = 0
        for separator in _SEPARATOR.finditer(manifest):
            yield self._read(manifest[start : separator.start()])
            start = separator.end()
        yield self._read(manifest[start:])

    async def fold_into(self, objects: FoldedValues[ObjectRef, Json], manifest: str) -> None:
        def fold() -> None:
            for document in self.documents(manifest):
                objects.add(document.objects)

        await off_loop_if_large(_cost_of([manifest]), fold)

    def _read(self, text: str) -> Document:
        where = self._where
        tree = parse_values(text.encode(errors="replace"), where, secret=True, limits=_LIMITS)
        self._budget.spend(tree, where)
        bodies = list(_flatten(tree)) if tree else []
        self._count += max(len(bodies), 1)
        if self._count > MAX_OBJECTS:
            raise Fault(Reason.VALUES_ERROR, f"{where} {self._budget.excess}")
        objects = {ref: body for body in bodies if (ref := _ref_of(body, self._namespace))}
        lists = any(key.lower() == "items" for body in objects.values() for key in body)
        may_hide_objects = len(objects) < len(bodies) or lists or _OTHER_SEPARATOR.search(text)
        return Document(text, objects, not may_hide_objects)


def _flatten(body: Any) -> Iterator[Any]:
    if (items := items_of(body)) is not None:
        for item in items:
            yield from _flatten(item)
    else:
        yield body


def _ref_of(body: Any, namespace: str) -> ObjectRef | None:
    match body:
        case {"apiVersion": str(version), "kind": str(kind), "metadata": {"name": name}} if name:
            own_namespace = body["metadata"].get("namespace") or namespace
            return ObjectRef(version, kind, str(own_namespace), str(name))
    return None


def helm_ownership(release: Key) -> Json:
    """The labels and annotations that tell Helm that an object belongs to `release`."""
    return {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {_RELEASE_NAME: release.name, _RELEASE_NAMESPACE: release.namespace},
    }


def belongs_to(body: Json, release: Key) -> bool:
    """Whether an object's annotations say that it belongs to the Helm release `release`."""
    annotations = metadata_map(body, "annotations")
    return (annotations.get(_RELEASE_NAMESPACE), annotations.get(_RELEASE_NAME)) == release


def helm_owner(body: Json) -> Key | None:
    """The Helm release that an object's annotations name, if they name one."""
    annotations = metadata_map(body, "annotations")
    namespace, name = annotations.get(_RELEASE_NAMESPACE), annotations.get(_RELEASE_NAME)
    return Key(namespace, name) if namespace and name else None


def metadata_map(body: Json, field: str) -> Json:
    """An object's `labels` or `annotations`. Empty if the manifest has no map there."""
    found = body["metadata"].get(field)
    return found if isinstance(found, dict) else {}


def kind_defined_by(crd: Json) -> tuple[str, str]:
    """The group and the kind of a CRD's objects."""
    match crd:
        case {"spec": {"group": str(group), "names": {"kind": str(kind)}}}:
            return group, kind
    return "", ""


def is_encrypted(body: Json) -> bool:
    """Whether an object is as SOPS has written it."""
    return isinstance(body.get("sops"), dict) and "mac" in body["sops"]


def is_kept(body: Json) -> bool:
    """Whether an object has `helm.sh/resource-policy: keep`, so that Helm never deletes it."""
    return (
        str(metadata_map(body, "annotations").get("helm.sh/resource-policy")).strip().lower()
        == "keep"
    )
