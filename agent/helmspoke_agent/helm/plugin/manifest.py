"""The manifest that Helm gives its post-renderer, as a flat list of objects."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from helmspoke_agent.helm.plugin import documents
from helmspoke_helm.lists import items_of
from helmspoke_helm.values.trees import Json

_TEMPLATE = "postrenderer.helm.sh/postrender-filename"
"""Helm adds this annotation to each document, and needs it back to keep the documents' order."""
_TEMPLATE_NAME = re.compile(re.escape(_TEMPLATE).encode() + rb": '((?:[^']|'')*+)'")
"""It is read from the text: in a document with two maps of annotations, only the last counts."""


class Origin(NamedTuple):
    """The document that an object is in."""

    template: str
    text: bytes


class Manifest:
    """The documents of a manifest. A list stays one document, as it may be one hook."""

    def __init__(self, stream: bytes) -> None:
        self._templates: list[str] = []
        self._documents: list[Json] = []
        self.objects: list[Json] = []
        self.origins: list[Origin] = []
        """One for each of `objects`."""
        for text, document in documents.read(stream):
            found = _TEMPLATE_NAME.search(text)
            self._templates.append(found[1].decode().replace("''", "'") if found else "")
            self._documents.append(_without_template(document))
            for body in objects_in(self._documents[-1]):
                self.objects.append(body)
                self.origins.append(Origin(self._templates[-1], text))

    def write(self, objects: Sequence[Json | None]) -> bytes:
        """The manifest, with one replacement for each of its objects. None removes the object."""
        replacements = iter(objects)
        return documents.write(
            with_metadata(replaced, {"annotations": {_TEMPLATE: template}} if template else {})
            for document, template in zip(self._documents, self._templates, strict=True)
            if (replaced := _replace(document, replacements))
        )


def with_metadata(body: Json, fields: Mapping[str, Mapping[str, str]]) -> Json:
    """An object with more `labels` or `annotations`."""
    metadata = map_at(body, "metadata")
    added = {field: {**map_at(metadata, field), **pairs} for field, pairs in fields.items()}
    return body | {"metadata": metadata | added} if added else body


def map_at(tree: Json, key: str) -> Json:
    found = tree.get(key)
    return found if isinstance(found, dict) else {}


def _without_template(node: Any) -> Any:
    """A copy without Helm's annotation, which an alias may have spread to other maps."""
    if isinstance(node, list):
        return [_without_template(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {key: _without_template(item) for key, item in node.items() if key != _TEMPLATE}


def objects_in(node: Any) -> Iterator[Json]:
    if (items := items_of(node)) is not None:
        for item in items:
            yield from objects_in(item)
    elif isinstance(node, dict):
        yield node


def _replace(node: Any, replacements: Iterator[Json | None]) -> Any:
    if (items := items_of(node)) is not None:
        replaced = (_replace(item, replacements) for item in items)
        return node | {"items": [item for item in replaced if item]}
    return next(replacements) if isinstance(node, dict) else node
