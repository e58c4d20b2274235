"""Compares an object with a structural schema, and runs the schema's CEL rules.

One walk does what the API server does in three: it drops nulls, checks each field, and gives each
rule its `self` and `oldSelf`. A JSON Schema library would do only the second, and more slowly.
"""

import contextlib
import json
from typing import Any

from helmspoke_core.admission import scalars
from helmspoke_core.admission.problem import FieldPath, Problem
from helmspoke_core.admission.schemas import FREE_FORM, INT_OR_STRING, RULES, refusal_in
from helmspoke_core.api.base import Json
from helmspoke_core.cel import ExpressionError, language
from helmspoke_core.spelling import did_you_mean, nearest

MOST_PROBLEMS = 100
"""For one object. The walk ends there."""

_TYPE_WORDS = {
    "object": "a map",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a fraction or a very large number",
    "boolean": "true or false",
    "null": "empty",
}


def problems_in(schema: Json, body: Json, stored: Json | None) -> list[Problem]:
    """The problems of `body`. For an update, `stored` is the object as it is now."""
    walk = _Walk()
    old = stored and _Walk(checking=False).visit(schema, stored, None, ())
    with contextlib.suppress(_Enough):
        walk.visit(schema, body, old, ())
    return walk.problems


class _Enough(Exception):
    """`MOST_PROBLEMS` were found."""


class _Walk:
    """Collects the problems of one object."""

    def __init__(self, *, checking: bool = True) -> None:
        self.problems: list[Problem] = []
        self._checking = checking
        self._malformed = 0

    def visit(self, schema: Json, value: Any, old: Any, path: FieldPath) -> Any:
        """Check a value, and return it as rules see it. `old` is the stored one, in that form."""
        malformed, actual = self._malformed, _type_of(value)
        if refusal := refusal_in(schema):
            self._report(path, refusal)
            return None
        if wrong := _type_problem(schema, actual):
            self._report(path, wrong)
            return None
        if schema.get(FREE_FORM):
            # A rule can't look inside, and can only compare. So a large value is not copied.
            return {"hash": hash(json.dumps(value, sort_keys=True))}
        if actual == "object":
            value = self._map(schema, value, old or {}, path)
        elif actual == "array":
            value = self._list(schema, value, path)
        elif actual == "string":
            self._report(path, scalars.string_problem(schema, value))
        elif actual == "integer":
            value = int(value)
            self._report(path, scalars.number_problem(schema, value))
        if self._checking and self._malformed == malformed:
            self._run_rules(schema, value, old, path)
        return value

    def _map(self, schema: Json, entries: Json, old: Json, path: FieldPath) -> Json:
        known, seen = schema.get("properties", {}), {}
        for name, value in entries.items():
            inner = known.get(name) or schema.get("additionalProperties")
            if not inner:
                self._report((*path, name), _unknown(name, known))
            elif value is not None:
                if wrong := scalars.string_problem(schema.get("propertyNames", {}), name):
                    self._report((*path, name), f"the key {wrong}")
                seen[name] = self.visit(inner, value, old.get(name), (*path, name))
        for name in schema.get("required", ()):
            if name not in seen and not _is_mistyped(name, entries, known):
                self._report((*path, name), "is required. Add it")
        self._limit(schema.get("maxProperties"), len(seen), path)
        return seen

    def _list(self, schema: Json, items: list[Any], path: FieldPath) -> list[Any]:
        self._limit(schema.get("maxItems"), len(items), path)
        inner = schema["items"]
        return [self.visit(inner, item, None, (*path, index)) for index, item in enumerate(items)]

    def _limit(self, most: int | None, count: int, path: FieldPath) -> None:
        if most is not None and count > most:
            self._report(path, f"must have at most {most} entries, and has {count}")

    def _run_rules(self, schema: Json, value: Any, old: Any, path: FieldPath) -> None:
        for rule in schema.get(RULES, ()):
            variables = {"self": value}
            if "oldSelf" in rule["rule"]:
                if old is None:
                    continue
                variables["oldSelf"] = old
            if not _holds(rule["rule"], variables):
                self._add(Problem(path, rule["message"]))

    def _report(self, path: FieldPath, message: str | None) -> None:
        """Note a malformed field, if there is a message. The rules above it are then not run."""
        if message and self._checking:
            self._malformed += 1
            self._add(Problem(path, message))

    def _add(self, problem: Problem) -> None:
        self.problems.append(problem)
        if len(self.problems) == MOST_PROBLEMS:
            raise _Enough


def _holds(rule: str, variables: Json) -> bool:
    try:
        return language.evaluate(rule, variables) is True
    except ExpressionError:  # The API server also refuses an object on which a rule fails.
        return False


def _type_of(value: object) -> str:
    match value:
        case bool():
            return "boolean"
        case str():
            return "string"
        case dict():
            return "object"
        case list() | tuple():
            return "array"
        case int() | float():
            return "integer" if -(2**63) <= value < 2**63 and value == int(value) else "number"
    return "null"


def _type_problem(schema: Json, actual: str) -> str | None:
    wanted = schema.get("type", actual)
    if schema.get(INT_OR_STRING):
        wanted = "string" if actual == "string" else "integer"
    if wanted == actual:
        return None
    if wanted == "string" and (no_number := scalars.string_problem(schema, "1")):
        return no_number  # Quotes would not help.
    if wanted == "string" and actual in ("boolean", "integer", "number"):
        read_as = "true or false" if actual == "boolean" else "a number"
        return f"must be text, and YAML reads it as {read_as}. Put it in quotes"
    remedy = ""
    if wanted == "array" and actual != "null":
        remedy = ". Begin each item with '- '"
    elif wanted in ("boolean", "integer") and actual == "string":
        remedy = ". Write it without quotes"
    return f"must be {_TYPE_WORDS[wanted]}, and is {_TYPE_WORDS[actual]}{remedy}"


def _usable(known: Json) -> Json:
    return {name: inner for name, inner in known.items() if not refusal_in(inner)}


def _unknown(name: str, known: Json) -> str:
    homes = [field for field, inner in known.items() if name in inner.get("properties", ())]
    if len(homes) == 1 and not nearest(name, known, cutoff=0.8):
        return f"there is no such field. Move it into {homes[0]}"
    remedy = did_you_mean(name, _usable(known), "Remove it, or correct its indentation")
    return f"there is no such field. {remedy}"


def _is_mistyped(name: str, entries: Json, known: Json) -> bool:
    """Whether an unknown field was meant to be this one. One mistake is then reported once."""
    return any(nearest(key, _usable(known)) == name for key in entries if key not in known)
