"""The schema of a whole object: its CRD's, with what the API server itself requires of metadata."""

import functools

from pydantic import TypeAdapter

from helmspoke_core.api import crds
from helmspoke_core.api.base import DNS_LABEL, DataKey, Json, Name, Namespace
from helmspoke_core.api.kinds import CONFIG_MAP

RULES = "x-kubernetes-validations"
FREE_FORM = "x-kubernetes-preserve-unknown-fields"
INT_OR_STRING = "x-kubernetes-int-or-string"

_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
LABEL_KEY = rf"^({DNS_LABEL}(\.{DNS_LABEL})*/)?{_WORD}$"
_ANY_CASE = "[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?"
ANNOTATION_KEY = rf"^({_ANY_CASE}(\.{_ANY_CASE})*/)?{_WORD}$"
LABEL_VALUE = f"^({_WORD})?$"

_TEXT: Json = {"type": "string"}
_ANYTHING: Json = {FREE_FORM: True}
_OTHER_METADATA = (
    "generateName finalizers ownerReferences uid resourceVersion generation creationTimestamp "
    "deletionTimestamp deletionGracePeriodSeconds managedFields selfLink"
)


@functools.lru_cache(maxsize=32)
def schema_of(kind: str) -> Json | None:
    """The schema for the name of one of our kinds, or for `ConfigMap`. Don't modify it."""
    if kind == CONFIG_MAP.name:
        data = _map_of(TypeAdapter(DataKey).json_schema()["pattern"], _TEXT)
        fields = {"data": data, "binaryData": data, "immutable": {"type": "boolean"}}
        return _whole_object({"type": "object", "properties": fields})
    for definition in crds.DEFINITIONS:
        if definition.kind.name == kind:
            (version,) = crds.crd(definition)["spec"]["versions"]
            return _whole_object(version["schema"]["openAPIV3Schema"])
    return None


def refusal_in(schema: Json) -> str | None:
    """For a field that is always refused: why, and what to do instead."""
    return next((str(r["message"]) for r in schema.get(RULES, ()) if r["rule"] == "false"), None)


def _whole_object(root: Json) -> Json:
    fields = root["properties"] | {"apiVersion": _TEXT, "kind": _TEXT, "metadata": _metadata()}
    if "status" in fields:
        fields["status"] = _ANYTHING | {
            "description": "Written by the hub. In a file, it is ignored."
        }
    return root | {"properties": fields, "required": ["metadata", *root.get("required", ())]}


def _metadata() -> Json:
    return {
        "type": "object",
        "required": ["name"],
        "properties": {
            "name": TypeAdapter(Name).json_schema(),
            "namespace": _or_empty(TypeAdapter(Namespace).json_schema()),
            "labels": _map_of(LABEL_KEY, _TEXT | {"pattern": LABEL_VALUE}),
            "annotations": _map_of(ANNOTATION_KEY, _TEXT),
            **dict.fromkeys(_OTHER_METADATA.split(), _ANYTHING),
        },
    }


def _or_empty(schema: Json) -> Json:
    return schema | {"pattern": schema["pattern"] + "|^$"}


def _map_of(key_pattern: str, value: Json) -> Json:
    keys = {"pattern": key_pattern}
    return {"type": "object", "propertyNames": keys, "additionalProperties": value}
