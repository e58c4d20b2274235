"""Hides from kustomize the parts of an object that it would fail on.

- It writes an object as JSON, and reads that back as YAML. That fails for some control characters,
  for an empty or very long key, for `<<`, and for text of several lines that starts with a tab.
- To replace images, it takes every object for a workload. It fails on a custom resource that uses
  a field such as `spec.template` or `containers` for something else.
"""

import re
import secrets
from typing import Any

_UNWRITABLE = re.compile(r"[\x7f-\x9f\u2028\u2029\ufffe\uffff]|\A\t.*\n")
_LONGEST_KEY = 1000
_POD_SPECS = (("spec",), ("spec", "template", "spec"))


class Masks:
    """Replaces keys and strings with random words, and those words with the strings again."""

    def __init__(self, *, for_images: bool) -> None:
        self._for_images = for_images
        self._words: dict[str, str] = {}
        self._texts: dict[str, str] = {}

    def hide(self, node: Any, path: tuple[str, ...] = ()) -> Any:
        match node:
            case dict():
                return {
                    self._key(key, item, path): self.hide(item, (*path, key))
                    for key, item in node.items()
                }
            case list():
                return [self.hide(item, path) for item in node]
            case str() if _UNWRITABLE.search(node):
                return self._word(node)
        return node

    def reveal(self, node: Any) -> Any:
        match node:
            case dict():
                return {self.reveal(key): self.reveal(item) for key, item in node.items()}
            case list():
                return list(map(self.reveal, node))
            case str():
                return self._texts.get(node, node)
        return node

    def _key(self, key: str, value: Any, path: tuple[str, ...]) -> str:
        unwritable = key in ("", "<<") or len(key) > _LONGEST_KEY or _UNWRITABLE.search(key)
        if unwritable or (self._for_images and not _fits_a_workload(key, value, path)):
            return self._word(key)
        return key

    def _word(self, text: str) -> str:
        word = self._words.setdefault(text, f"masked-{secrets.token_hex(8)}")
        self._texts[word] = text
        return word


def _fits_a_workload(key: str, value: Any, path: tuple[str, ...]) -> bool:
    """Whether a field has the shape that kustomize expects when it looks for images."""
    image: type | tuple[type, ...]
    if (*path, key) in (*_POD_SPECS, ("spec", "template")):
        image = object
    elif key in ("containers", "initContainers") and (path in _POD_SPECS or type(value) is list):
        image = (str, int, float)
    elif key == "volumes" and path in _POD_SPECS:
        image = dict
    else:
        return True
    return all(
        isinstance(item, dict) and (item.get("image") is None or isinstance(item["image"], image))
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    )
