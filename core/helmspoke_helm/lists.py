"""Opens a document that is a list of objects, such as a `List` or a `ConfigMapList`."""

from typing import Any


def items_of(body: Any) -> list[Any] | None:
    """The items of a list, or None for anything else.

    As in Kubernetes, an item with neither `apiVersion` nor `kind` takes them from the list.
    """
    match body:
        case {"kind": str(kind), "items": list() | None as items} if kind.endswith("List"):
            implied = {"apiVersion": body.get("apiVersion"), "kind": kind.removesuffix("List")}
            return [
                implied | item if isinstance(item, dict) and not item.keys() & implied else item
                for item in items or ()
            ]
    return None
