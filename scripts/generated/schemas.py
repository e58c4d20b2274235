"""Generates JSON Schemas of our kinds, for editors, from the schemas that `helmspoke check` uses.

They are of draft 7, which yaml-language-server knows best. They can't hold the CEL rules.
"""

import json

from generated import ROOT, Files
from helmspoke_core.admission.schemas import FREE_FORM, INT_OR_STRING, refusal_in, schema_of
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import CUSTOM_KINDS, Kind

_FOLDER = ROOT / "manifests" / "schemas"
_HEAD = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "$comment": "Generated from the API models by `make generate`.",
}


def files() -> Files:
    schemas = {name: _kind_schema(kind) for name, kind in CUSTOM_KINDS.items()}
    for name, schema in schemas.items():
        yield _FOLDER / f"{name.lower()}.json", _text(schema)
    yield _FOLDER / "all.json", _text(_any_of_ours(schemas))


def _text(schema: Json) -> str:
    return json.dumps(_HEAD | schema, indent=1) + "\n"


def _kind_schema(kind: Kind) -> Json:
    structural = schema_of(kind.name)
    assert structural
    schema = _converted(structural)
    schema["properties"] |= {
        "apiVersion": {"const": kind.api_version},
        "kind": {"const": kind.name},
    }
    schema["required"] = ["apiVersion", "kind", *schema["required"]]
    return {"title": kind.name} | schema


def _any_of_ours(schemas: dict[str, Json]) -> Json:
    """A schema that chooses by `kind`. It accepts other tools' objects, which may share a file."""
    ours = {"type": "string", "pattern": r"^(sources\.)?helmspoke\.io/"}
    choices = [
        {"if": _having(kind={"const": name}), "then": {"$ref": f"#/definitions/{name}"}}
        for name in schemas
    ]
    return {
        "title": "Helmspoke",
        "if": _having(apiVersion=ours),
        "then": _having(kind={"enum": list(schemas)}) | {"allOf": choices},
        "definitions": schemas,
    }


def _having(**fields: Json) -> Json:
    return {"type": "object", "properties": fields, "required": list(fields)}


def _converted(structural: Json, *, nullable: bool = False) -> Json:
    """A structural schema as a JSON Schema. The API server drops an optional field's null."""
    if refusal := refusal_in(structural):
        # Only a null is accepted. `errorMessage` and `doNotSuggest` are for editors.
        hints = {"description": refusal, "errorMessage": refusal, "doNotSuggest": True}
        return {"type": "null"} | hints
    schema = {key: value for key, value in structural.items() if not key.startswith("x-")}
    if structural.get(INT_OR_STRING):
        schema |= {"type": ["integer", "string", *["null"] * nullable], "minimum": 1}
    elif nullable and "type" in schema:
        schema["type"] = [schema["type"], "null"]
        if "enum" in schema:
            schema["enum"] = [*schema["enum"], None]
    if "properties" in schema and not structural.get(FREE_FORM):
        required = schema.get("required", ())
        schema["properties"] = {
            name: _converted(inner, nullable=name not in required)
            for name, inner in schema["properties"].items()
        }
        schema["additionalProperties"] = False
    elif "additionalProperties" in schema:
        schema["additionalProperties"] = _converted(schema["additionalProperties"], nullable=True)
    if "items" in schema:
        schema["items"] = _converted(schema["items"])
    return schema
