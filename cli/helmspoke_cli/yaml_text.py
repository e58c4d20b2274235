"""Writes YAML in which Kubernetes, Helm and PyYAML all read every string back as that string.

PyYAML quotes only what it would misread itself, so it leaves `y`, `0089` and `12e3` unquoted.
"""

import sys
from collections.abc import Iterable

import yaml

from helmspoke_helm.values.scalars import resolve_plain, without_surrogates


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    text = without_surrogates(text)
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, _style(text))


def _style(text: str) -> str | None:
    if not text.replace("\n", "").isprintable():
        return '"'
    if "\n" in text:
        return "|" if text.strip() and not text.endswith("\n\n") else '"'
    return None if isinstance(resolve_plain(text), str) else '"'


_Dumper.add_representer(str, _represent_text)


def dump(document: object) -> str:
    return yaml.dump(
        document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize
    )


def dump_all(documents: Iterable[object]) -> str:
    return "".join(f"---\n{dump(document)}" for document in documents)
