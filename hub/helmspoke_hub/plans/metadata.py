"""Works out which labels and annotations an object has after its file is applied. It is pure."""

import contextlib
import json
from collections.abc import Mapping
from typing import Literal

from helmspoke_core.api.base import Json

Field = Literal["labels", "annotations"]

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_CONTENT = ("f:spec", "f:data", "f:binaryData")


def after_apply(stored: Json, field: Field, wanted: Mapping[str, str]) -> dict[str, str]:
    """An apply removes what an earlier version of the file has set, and keeps what others have."""
    from_file = _last_applied(stored, field) | _owned_only_by_applier(stored, field)
    present = stored["metadata"].get(field) or {}
    kept = {key: value for key, value in present.items() if key not in from_file}
    kept.pop(_LAST_APPLIED, None)
    return kept | dict(wanted)


def _last_applied(stored: Json, field: Field) -> set[str]:
    """The keys that kubectl's client-side apply has noted."""
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        return set(json.loads(stored["metadata"]["annotations"][_LAST_APPLIED])["metadata"][field])
    return set()


def _owned_only_by_applier(stored: Json, field: Field) -> set[str]:
    """The applier is Helm, or whoever has applied the object's content on the server side."""
    own: set[str] = set()
    others: set[str] = set()
    for entry in stored["metadata"].get("managedFields") or ():
        owned = entry.get("fieldsV1", {})
        applies = entry.get("operation") == "Apply" or entry.get("manager") == "helm"
        keys = owned.get("f:metadata", {}).get(f"f:{field}", ())
        is_applier = applies and any(name in owned for name in _CONTENT)
        (own if is_applier else others).update(key.removeprefix("f:") for key in keys)
    return own - others
