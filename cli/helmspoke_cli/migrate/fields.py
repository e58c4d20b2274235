"""Fits a spec of Flux's to one of our models, and notes each field that has no place in it.

The models say which fields exist and what to do about the refused ones, so nothing can be
dropped without a word.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import ValidationError

from helmspoke_cli.migrate.plan import Notes, Weight
from helmspoke_core.api.base import Json, Model, Name, Namespace, explain
from helmspoke_helm.values.paths import Path

_GRAVE = ("preserveValues", "include", "sts", "serviceAccountName")
"""Without these, other values or files would be deployed, or the source can't be read."""

_AS_WE_DO: dict[str, object] = {
    "postRenderStrategy": "combined",
    "chartNameChangeStrategy": "InPlaceUpdate",
    "reconcileStrategy": "Revision",
    "persistentClient": True,
}
"""Refused fields, with the value under which Flux behaves as Helmspoke always does."""

_TOOLS = (
    "fluxcd.io",
    "kubectl.kubernetes.io",
    "meta.helm.sh",
    "config.kubernetes.io",
)
_NO_SUBSTITUTION = "kustomize.toolkit.fluxcd.io/substitute"
_GUARDS = ("kustomize.toolkit.fluxcd.io/prune", _NO_SUBSTITUTION)
"""A person wrote these, and needs them still if a Kustomization applies our objects."""
_VARIABLE = re.compile(r"\$\{#?([A-Za-z_]\w*)[-}:=/^,#%]")


class _Metadata(Model):
    name: Name
    namespace: Namespace
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None


def fit(model: type[Model], given: Any, notes: Notes, path: Path = ("spec",)) -> Any:
    """`given` without what `model` has no field for, and without the fields that are empty."""
    if isinstance(given, list):
        return [fit(model, item, notes, (*path, index)) for index, item in enumerate(given)]
    if not isinstance(given, dict):
        return given
    known = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    kept = {}
    for name, value in given.items():
        if value is None or value == "":
            continue
        if name in known:
            inner = next(_models_in(known[name]), None)
            kept[name] = fit(inner, value, notes, (*path, name)) if inner else value
        elif name not in model.refused:
            notes.add(Weight.HELD, (*path, name), "dropped, as Helmspoke has no such field")
        elif value and value != _AS_WE_DO.get(name):
            weight = Weight.HELD if name in _GRAVE else Weight.DIFFERS
            remedy = model.refused[name].removeprefix("remove it: ")
            notes.add(weight, (*path, name), f"dropped: {remedy}")
    return kept


def _models_in(annotation: Any) -> Iterator[type[Model]]:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def is_valid(model: type[Model], given: Any, notes: Notes, field: str = "spec") -> bool:
    """As strict about types as an API server."""
    try:
        model.model_validate_json(json.dumps(given), strict=True)
    except ValidationError as error:
        notes.add(Weight.LEFT_OUT, (field,), explain(error))
        return False
    return True


def own_metadata(body: Json, name: str, namespace: str, notes: Notes) -> Json:
    """Its labels and annotations, less those that the tools which applied it have added."""
    metadata: Json = {"name": name, "namespace": namespace}
    for field in ("labels", "annotations"):
        pairs = body["metadata"].get(field)
        if isinstance(pairs, dict):
            pairs = {key: value for key, value in pairs.items() if not _is_a_tools(key)}
        if pairs:
            metadata[field] = pairs
    is_valid(_Metadata, metadata, notes, "metadata")
    return metadata


def _is_a_tools(key: str) -> bool:
    if key in _GUARDS:
        return False
    return key == "app.kubernetes.io/managed-by" or key.partition("/")[0].endswith(_TOOLS)


def section(parent: Any, *names: str) -> Json:
    """A nested map of a spec that is not validated yet; an empty one if there is none."""
    for name in names:
        parent = parent.get(name) if isinstance(parent, dict) else None
    return parent if isinstance(parent, dict) else {}


def drop_unverifiable(holder: Json, notes: Notes, path: Path) -> None:
    """Take out a `verify` that needs notation or a keyless signature."""
    verify = section(holder, "verify")
    if verify and (verify.get("provider", "cosign") != "cosign" or not verify.get("secretRef")):
        del holder["verify"]
        notes.add(
            Weight.HELD,
            (*path, "verify"),
            "dropped, so signatures are NOT checked: only cosign with a public key is supported; "
            "name one in verify.secretRef",
        )


def note_unfinished(body: Json, notes: Notes) -> None:
    """What a Kustomization would do to a file. An object with a status has been through that."""
    if body.get("status"):
        return
    if body.get("sops"):
        text = "it is encrypted: migrate from the cluster, or pipe in `sops decrypt`"
        notes.add(Weight.LEFT_OUT, ("sops",), text)
    marks = section(body, "metadata", "labels") | section(body, "metadata", "annotations")
    variable = _VARIABLE.search(json.dumps([body["metadata"], body.get("spec")]))
    if variable and marks.get(_NO_SUBSTITUTION) != "disabled":
        notes.add(
            Weight.HELD,
            ("spec",),
            f"${{{variable[1]}}} may be a variable that a Kustomization fills in; nothing does "
            "here: migrate from the cluster, or pipe in `flux build kustomization`",
        )
