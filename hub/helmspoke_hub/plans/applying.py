"""Works out what an object holds after its file is applied. It is pure.

An apply removes what an earlier version of the file has set, and keeps what others have set, such
as `helmspoke suspend` or `kubectl label`. kubectl's annotation and `managedFields` tell them apart.
"""

import contextlib
import json
from collections.abc import Mapping
from typing import Any

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import LAST_APPLIED
from helmspoke_helm.values import merge

_CONTENT = ("spec", "data", "binaryData")
_SET_BY_COMMANDS = ("suspend", "paused")


def after_apply(stored: Json, file: Json) -> Json:
    """`file`, with what stays of the stored object."""
    metadata = {key: dict(stored["metadata"].get(key) or {}) for key in ("labels", "annotations")}
    own, others = _managed_fields(stored)
    with contextlib.suppress(KeyError, ValueError, RecursionError):
        last_applied = _as_fields(json.loads(metadata["annotations"].pop(LAST_APPLIED)))
        own, others = merge(own, last_applied), {}  # kubectl removes these, whoever else set them.
    content = {field: stored[field] for field in _CONTENT if field in stored}
    if not own:  # It was created and never applied. Take all its content to come from the file.
        spec = stored.get("spec", {})
        content = {"spec": {k: spec[k] for k in _SET_BY_COMMANDS if k in spec}} if spec else {}
    return _merged({"metadata": metadata, **content}, file, own, others)


def lacks_something(file: Any, stored: Any) -> bool:
    """Whether `stored` has a key that `file` doesn't, at any depth."""
    if not (isinstance(file, Mapping) and isinstance(stored, Mapping)):
        return False
    return any(key not in file or lacks_something(file[key], stored[key]) for key in stored)


def _managed_fields(stored: Json) -> tuple[Json, Json]:
    """The fields of those who apply the content, on the server or by Helm, and those of others."""
    own: Json = {}
    others: Json = {}
    for entry in stored["metadata"].get("managedFields") or ():
        fields = entry.get("fieldsV1", {})
        applies = entry.get("operation") == "Apply" or entry.get("manager") == "helm"
        if applies and any(f"f:{name}" in fields for name in _CONTENT):
            own = merge(own, fields)
        else:
            others = merge(others, fields)
    return own, others


def _as_fields(tree: Any) -> Json:
    """The keys of a document, as `managedFields` writes them."""
    return {f"f:{k}": _as_fields(v) for k, v in tree.items()} if isinstance(tree, dict) else {}


def _merged(stored: Json, file: Json, own: Json, others: Json) -> Json:
    """`own` and `others` are the managed fields at this place. A list is always replaced whole."""
    merged = dict(file)
    for key, value in stored.items():
        its_own, of_others = own.get(f"f:{key}"), others.get(f"f:{key}")
        if key not in file and its_own is not None and of_others is None:
            continue
        if isinstance(value, dict) and isinstance(wanted := file.get(key, {}), dict):
            merged[key] = _merged(value, wanted, its_own or {}, of_others or {})
        elif key not in file:
            merged[key] = value
    return merged
