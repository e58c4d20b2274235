"""Finds Flux's objects: in manifests, read as kubectl reads them, or in a cluster."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from helmspoke_cli import manifest_files
from helmspoke_cli.manifest_files import STDIN
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key, Kind
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_helm.values import ValuesLimits
from helmspoke_helm.values.documents import MalformedValues
from helmspoke_helm.values.parsing import parse_document

RELEASES = "helm.toolkit.fluxcd.io"
SOURCES = "source.toolkit.fluxcd.io"

_SOURCE_KINDS = ("GitRepository", "OCIRepository", "HelmRepository", "Bucket", "HelmChart")
_LIMITS = ValuesLimits(max_size=256 * 2**20, max_nodes=20_000_000)
_BUILD = "If kustomize builds these files, pipe `kustomize build` into `-f -`"
_SYNC_CHANGES = ("targetNamespace", "namePrefix", "nameSuffix", "patches", "components")
"""The fields with which a Kustomization of Flux's can alter a release or a source."""

FluxObjects = dict[tuple[str, Key], Json]
"""Flux's objects, by kind and key."""


def from_files(paths: Sequence[Path], namespace: str | None) -> FluxObjects:
    """Flux's objects in these files. `namespace` is used for the objects that name none."""
    found: FluxObjects = {}
    places: dict[tuple[str, Key], str] = {}
    texts = dict(_texts(paths))
    lists = _resources(texts)
    for name, text in texts.items():
        for place, body in objects_in(text, name):
            if name != STDIN:
                _check_sync(body, place)
            if not _is_flux_object(body, place):
                continue
            _check_listed(name, lists)
            identity = body["kind"], _key(body, place, namespace)
            if found.setdefault(identity, body) != body:
                raise UserError(
                    f"{' '.join(map(str, identity))} is both in {places[identity]} and in "
                    f"{place}, and they differ. {_BUILD}"
                )
            places[identity] = place
    return found


def objects_in(text: str, name: str) -> Iterator[tuple[str, Json]]:
    """Each object, with the place where its document starts. A List gives its items."""
    try:
        for line, document in manifest_files.documents_in(text):
            for _, item in manifest_files.items_of(parse_document(document, line, _LIMITS)):
                if item and isinstance(item, dict):
                    yield f"{name}, line {line}", item
    except MalformedValues as error:
        problem = manifest_files.explain(error, text)
        raise UserError(f"{name}, line {error.line}: {problem}") from None


def _texts(paths: Sequence[Path]) -> Iterator[tuple[str, str]]:
    for path in paths:
        if not path.is_dir():
            yield _read(path)
            continue
        for name, text in map(_read, manifest_files.files_in(path, _refuse)):
            if "fluxcd.io/" in text or _is_kustomization(name):
                yield name, text


def _is_kustomization(name: str) -> bool:
    return Path(name).stem == "kustomization"


def _resources(texts: Mapping[str, str]) -> dict[Path, set[Path]]:
    """The files that each folder's kustomization lists. One that also edits them is refused."""
    lists = {}
    for name in filter(_is_kustomization, texts):
        folder = Path(name).parent.resolve()
        for _, body in objects_in(texts[name], name):
            if not str(body.get("apiVersion", "kustomize.config")).startswith("kustomize.config"):
                continue
            if body.keys() - {"apiVersion", "kind", "metadata", "resources"}:
                raise UserError(f"{name} changes the objects that Flux applies. {_BUILD}")
            entries = body["resources"] if isinstance(body.get("resources"), list) else ()
            lists[folder] = {Path(os.path.normpath(folder / str(entry))) for entry in entries}
    return lists


def _check_listed(name: str, lists: Mapping[Path, set[Path]]) -> None:
    """A release that is commented out of its kustomization must not be installed."""
    folder = Path(name).parent.resolve()
    listed = any(folder / Path(name).name in files for files in lists.values())
    if name != STDIN and folder in lists and not listed:
        raise UserError(
            f"the kustomization beside {name} does not list it, so Flux does not apply it. {_BUILD}"
        )


def _check_sync(body: Json, place: str) -> None:
    spec = body.get("spec")
    if not (str(body.get("apiVersion")).startswith("kustomize.toolkit") and isinstance(spec, dict)):
        return
    if fields := ", ".join(filter(spec.get, _SYNC_CHANGES)):
        raise UserError(
            f"{place}: this Kustomization changes the objects that Flux applies ({fields}). "
            "Migrate from the cluster, or pipe `flux build kustomization` into `-f -`"
        )


def _read(path: Path) -> tuple[str, str]:
    name = STDIN if str(path) == "-" else str(path)
    try:
        return name, manifest_files.read_text(str(path), _LIMITS.max_size)
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}") from None
    except MalformedValues as error:
        raise UserError(f"{name}, line {error.line}: {error.problem}") from None


def _refuse(error: OSError) -> None:
    raise UserError(f"cannot read {error.filename}: {error.strerror}")


def _is_flux_object(body: Json, place: str) -> bool:
    """Whether an object is a Flux release or source.

    An object that resembles one but is invalid is an error, so that it is not skipped silently.
    """
    kind, version = body.get("kind"), body.get("apiVersion")
    if not (kind and version and isinstance(kind, str) and isinstance(version, str)):
        if "fluxcd.io" in str(body) or "spec" in body:
            raise UserError(f"{place}: an object needs both apiVersion and kind")
        return False
    group = version.partition("/")[0]
    if group == RELEASES or (kind == "HelmRelease" and group != "helmspoke.io"):
        if (group, kind) != (RELEASES, "HelmRelease"):
            raise UserError(f"{place}: {kind} of {version} is not a HelmRelease of {RELEASES}")
        return True
    return group == SOURCES and kind in _SOURCE_KINDS


def _key(body: Json, place: str, namespace: str | None) -> Key:
    metadata = body.get("metadata")
    if not isinstance(metadata, dict) or not isinstance(metadata.get("name"), str):
        raise UserError(f"{place}: a {body['kind']} needs a string as its metadata.name")
    namespace = metadata.get("namespace") or namespace
    if not isinstance(namespace, str):
        raise UserError(
            f"{place}: {body['kind']} {metadata['name']} names no namespace, and a wrong one would "
            f"install it a second time: give it with -n. {_BUILD}"
        )
    return Key(namespace, metadata["name"])


async def from_cluster(kube: Kube, namespace: str, labels: str) -> FluxObjects:
    """The releases of a namespace, or of all, and the sources that they use."""
    served = await _served(kube, RELEASES) | await _served(kube, SOURCES)
    if "HelmRelease" not in served:
        raise UserError(
            f"this cluster serves no HelmReleases of {RELEASES}: choose Flux's cluster with "
            "--context or --kubeconfig, or read manifests with -f"
        )
    releases = await kube.list(served["HelmRelease"], namespace, labels=labels)
    found: FluxObjects = {("HelmRelease", Key.of(body)): body for body in releases}
    pending = list(releases)
    while pending:
        body = pending.pop()
        spec = body.get("spec", {})
        ref = spec.get("chartRef") or spec.get("sourceRef") or spec["chart"]["spec"]["sourceRef"]
        kind, key = ref["kind"], Key(ref.get("namespace") or Key.of(body).namespace, ref["name"])
        is_new = kind in served and (kind, key) not in found
        if is_new and (source := await kube.get(served[kind], key)):
            found[kind, key] = source
            if kind == "HelmChart":
                pending.append(source)
    return found


async def _served(kube: Kube, group: str) -> dict[str, Kind]:
    """Each of a group's kinds, in the newest version that has it. Flux's kinds differ in that."""
    try:
        versions = (await kube.request("GET", f"/apis/{group}"))["versions"]
    except KubeError as error:
        if error.status != 404:
            raise
        return {}
    kinds: dict[str, Kind] = {}
    for version in (entry["groupVersion"] for entry in versions):
        for entry in (await kube.request("GET", f"/apis/{version}"))["resources"]:
            if "/" not in entry["name"] and entry["kind"] in ("HelmRelease", *_SOURCE_KINDS):
                kinds.setdefault(entry["kind"], Kind(version, entry["kind"], entry["name"]))
    return kinds
