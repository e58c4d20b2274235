"""Generates docs/api.md from the API models. A type that several fields use is described once."""

import inspect
import json
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from generated import ROOT, Files
from generated.markdown import page, prose, table
from helmspoke_core.api.base import Duration, Model, Timestamp
from helmspoke_core.api.crds import DEFINITIONS, Definition

_INTRODUCTION = """\
# API reference

Generated from the API models by `make generate`. `kubectl explain hsr.spec` shows the same text,
and `kubectl get helmspoke` lists every kind except `ReleaseInspection` and `ReleasePlan`. A
duration is such as `90s`, `1h30m` or `2d`, where a day is 24 hours.
Defaults are applied by hub and agent, and are not written into the object."""

_SCALARS = {str: "string", int: "integer", bool: "boolean", float: "number", Any: "any"}
_SPECIAL = {get_args(Duration)[1].metadata[-1]: "duration", get_args(Timestamp)[1]: "time"}


def files() -> Files:
    kinds = table(("Kind", "API version", "Short name", "Scope", "Fields"), map(_kind, DEFINITIONS))
    blocks, seen = [_INTRODUCTION, kinds], set[type[Model]]()
    for definition in DEFINITIONS:
        blocks.append(f"## {definition.kind.name}")
        for model in filter(None, (definition.spec, definition.status)):
            blocks += _sections(model, seen)
    yield ROOT / "docs" / "api.md", page(blocks)


def _kind(definition: Definition) -> tuple[str, ...]:
    kind = definition.kind
    parts = {"spec": definition.spec, "status": definition.status}
    return (
        f"`{kind.name}`",
        f"`{kind.api_version}`",
        f"`{definition.short_name}`",
        "Namespaced" if kind.namespaced else "Cluster",
        ", ".join(f"[{part}](#{model.__name__.lower()})" for part, model in parts.items() if model),
    )


def _sections(model: type[Model], seen: set[type[Model]]) -> Iterator[str]:
    if model in seen:
        return
    if any(other.__name__ == model.__name__ for other in seen):
        raise SystemExit(f"Two API models are named {model.__name__}: rename one.")
    seen.add(model)
    model.model_rebuild()
    fields = model.model_fields
    yield f"### {model.__name__}"
    yield prose(inspect.cleandoc(model.__doc__ or ""))
    yield table(("Field", "Type", "Default", "Meaning"), (_row(*each) for each in fields.items()))
    if model.rules:
        yield "The API server refuses an object with these messages:"
        yield "\n".join(f"- {prose(rule.message)}" for rule in model.rules)
    if model.refused:
        rows = ((f"`{name}`", prose(remedy)) for name, remedy in model.refused.items())
        yield table(("Flux's field that is refused", "What to do"), rows)
    for field in fields.values():
        for inner in _models(field.annotation):
            yield from _sections(inner, seen)


def _row(name: str, field: FieldInfo) -> tuple[str, ...]:
    kind = _special(field.metadata) or _type(field.annotation)
    return f"`{field.alias or name}`", kind, _default(field), prose(field.description or "")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    plain = isinstance(field.default, str | int | float) and field.default != ""
    return f"`{json.dumps(field.default).strip(chr(34))}`" if plain else ""


def _type(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _special(arguments[1:]) or _type(arguments[0])
    if origin in (Union, UnionType):
        return " or ".join(_type(each) for each in arguments if each is not NoneType)
    if origin is Literal:
        return ", ".join(f"`{choice}`" for choice in arguments)
    if origin in (tuple, list):
        return f"list of {_type(arguments[0])}"
    if origin is dict:
        return "object" if arguments[1] is Any else f"map of {_type(arguments[1])}"
    return _SCALARS.get(annotation) or f"[{annotation.__name__}](#{annotation.__name__.lower()})"


def _special(metadata: Any) -> str | None:
    """`duration` or `time` if a string is constrained to that format, or else None."""
    marks = [mark for each in metadata for mark in getattr(each, "metadata", [each])]
    return next((name for mark, name in _SPECIAL.items() if any(m is mark for m in marks)), None)


def _models(annotation: Any) -> Iterator[type[Model]]:
    if inspect.isclass(annotation) and not get_origin(annotation) and issubclass(annotation, Model):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
