"""Reads YAML documents as Helm applies them, and writes them so that all parsers agree on them.

Helm applies objects with one YAML parser, and post-renders with another, which kustomize uses too.
They differ on `no`, on dates, on repeated keys and on merge keys. What is written here has none of
those: every string that could be read as something else is quoted.
"""

import re
from collections.abc import Iterable, Iterator

import yaml

from helmspoke_helm.values import ValuesLimits
from helmspoke_helm.values.documents import decode
from helmspoke_helm.values.parsing import parse_document
from helmspoke_helm.values.scalars import TAG_PREFIX, resolve_plain
from helmspoke_helm.values.trees import Json

_SEPARATOR = re.compile(rb"^---\n", re.MULTILINE)
_LIMITS = ValuesLimits(max_size=64 * 2**20, max_depth=200, max_nodes=2_000_000)
_YEAR = re.compile(r"[0-9]{4}-")
_OTHER_LINE_BREAK = re.compile("[\r\x85\u2028\u2029]")
_NO_FOLDING = 2**30


def read(stream: bytes) -> Iterator[tuple[bytes, Json]]:
    """The text and the content of each document that Helm or kustomize wrote, if it has any.

    Raises `MalformedValues` for a document over the limits.
    """
    for text in _SEPARATOR.split(stream):
        if tree := parse_document(decode(text), 1, _LIMITS):
            yield text, tree


def write(documents: Iterable[Json]) -> bytes:
    return yaml.dump_all(
        documents,
        Dumper=_Dumper,
        encoding="utf-8",
        allow_unicode=True,
        explicit_start=True,
        sort_keys=False,
        width=_NO_FOLDING,
    )


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar(f"{TAG_PREFIX}str", text, _style(text))


def _style(text: str) -> str | None:
    """None leaves the choice to libyaml, which quotes what YAML's syntax or version 1.1 needs."""
    if _OTHER_LINE_BREAK.search(text):
        return '"'
    if "\n" in text:
        # Helm trims the space around a document, and Go misplaces a block that starts with space.
        return "|" if text.strip() == text.removesuffix("\n") else '"'
    return '"' if _YEAR.match(text) or not isinstance(resolve_plain(text), str) else None


_Dumper.add_representer(str, _represent_text)
