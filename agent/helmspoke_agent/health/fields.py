"""Reads the fields of a live object. Any controller can write any status, so none is trusted."""

from typing import Any

from helmspoke_core.api.base import Json

_LONGEST_TEXT = 1000


def as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def is_integer(value: Any) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def conditions(status: Json) -> list[Json]:
    listed = status.get("conditions")
    return [as_dict(each) for each in listed] if isinstance(listed, list) else []


def condition(status: Json, type_: str) -> Json:
    return next((each for each in conditions(status) if each.get("type") == type_), {})


def holds(status: Json, type_: str) -> bool:
    return condition(status, type_).get("status") == "True"


def cause(found: Json) -> str:
    """A condition's reason and message.

    A long one is left out and not cut, because half of a secret would get past the redactor.
    """
    parts = (str(part) for name in ("reason", "message") if (part := found.get(name)))
    text = ": ".join(part for part in parts if len(part) <= _LONGEST_TEXT)
    return text or f"its condition {found.get('type')} is {found.get('status')}"


def deletion(metadata: Json) -> str:
    """What an object that has a `deletionTimestamp` is waiting for."""
    finalizers = ", ".join(metadata.get("finalizers") or ())
    return f"being deleted, held by {finalizers}" if finalizers else "being deleted"
