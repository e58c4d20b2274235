"""Undoes what Helm changes in a manifest on its way to any post-renderer.

Helm parses each document and writes it again. A `|` block that ends a document can then arrive as
`|-`, without the line break that Helm would otherwise apply. Nothing in the manifest tells it from
a real `|-`, so the chart is rendered once more, with no post-renderer.

That rendering has no cluster, and draws new random values. So it only shows where line breaks,
nulls and aliases were. No content is taken from it.
"""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from typing import Any

import yaml

from helmspoke_agent.helm.plugin import documents
from helmspoke_agent.helm.plugin.manifest import Manifest, map_at, objects_in, with_metadata
from helmspoke_helm.values.events import events
from helmspoke_helm.values.trees import Json

_ENVIRONMENT = {"KUBECONFIG": os.devnull, "HELM_DRIVER": "secret", "GOGC": "100"}
_SOURCE = re.compile(rb"^---\n# Source: (.*)\n", re.MULTILINE)
_UNFIT_FOR_A_BLOCK = re.compile(r"[^ -~]| $")
"""Go may write a block that has such text in double quotes."""
_LINE_BREAKS = re.compile(r"\n+")


class _Doubt(Enum):
    """Why a document may differ from what the chart rendered."""

    ENDS_IN_A_BLOCK = auto()
    OTHER_FORM = auto()


def restored(manifest: Manifest, helm_template: Sequence[str]) -> list[Json]:
    """The manifest's objects, as Helm would apply them with no post-renderer.

    `helm_template` is the command that renders the chart. It runs only if a document is in doubt.
    """
    doubts = {origin: _doubt_about(origin.text) for origin in set(manifest.origins)}
    templates = {origin.template for origin, doubt in doubts.items() if doubt}
    if not (helm_template and templates):
        return manifest.objects
    plain = defaultdict(list)
    for template, body in _render(helm_template, templates):
        plain[_identity(template, body)].append(body)
    results = []
    for origin, body in zip(manifest.origins, manifest.objects, strict=True):
        doubt, twins = doubts[origin], plain[_identity(origin.template, body)]
        if doubt and twins:
            twin = next((each for each in twins if _hook(each) == _hook(body)), twins[0])
            results.append(_restored_object(body, twin, doubt))
        else:
            results.append(body)
    return results


def _doubt_about(text: bytes) -> _Doubt | None:
    other, last, in_flow = False, None, [False]
    for event in events(text.decode(), 1):
        other |= bool(getattr(event, "anchor", None))
        if isinstance(event, yaml.CollectionStartEvent):
            in_flow.append(bool(event.flow_style))
        elif isinstance(event, yaml.CollectionEndEvent):
            in_flow.pop()
        elif isinstance(event, yaml.ScalarEvent):
            other |= event.style == ">" and "\n" in event.value.strip()
            other |= event.style == "'" and in_flow[-1] and not event.value
            last = event
    if last and last.style in ("|", ">") and not last.value.endswith("\n"):
        return _Doubt.ENDS_IN_A_BLOCK
    if last and last.style == '"' and _UNFIT_FOR_A_BLOCK.search(last.value):
        other = True
    return _Doubt.OTHER_FORM if other or (last and last.value.endswith("\n\n")) else None


def _render(command: Sequence[str], templates: Collection[str]) -> Iterator[tuple[str, Json]]:
    """The objects of some templates. There are none if the chart needs a cluster to render."""
    done = subprocess.run(command, capture_output=True, env=os.environ | _ENVIRONMENT, check=False)
    _, *parts = _SOURCE.split(b"" if done.returncode else done.stdout)
    for path, text in zip(parts[::2], parts[1::2], strict=True):
        if (template := path.decode(errors="replace")) in templates:
            for _, document in documents.read(text):
                yield from ((template, body) for body in objects_in(document))


def _identity(template: str, body: Json) -> tuple[str, ...]:
    metadata = map_at(body, "metadata")
    return template, str(body.get("kind")), *(str(metadata.get(k)) for k in ("namespace", "name"))


def _hook(body: Json) -> object:
    return map_at(map_at(body, "metadata"), "annotations").get("helm.sh/hook")


def _restored_object(body: Json, plain: Json, doubt: _Doubt) -> Json:
    body = _restored_value(body, plain, is_cut=doubt is _Doubt.ENDS_IN_A_BLOCK)
    # Helm drops `annotations: *alias`, but leaves the map that has the anchor.
    own, aliased = (map_at(map_at(each, "metadata"), "annotations") for each in (body, plain))
    is_dropped = aliased and not own and _has_map(body, aliased)
    return with_metadata(body, {"annotations": aliased} if is_dropped else {})


def _restored_value(value: Any, plain: Any, *, is_cut: bool) -> Any:
    """`is_cut`: the value ends in the block that ends the document, whose text may be random."""
    match value, plain:
        case dict(), dict():
            last = next(reversed(value), None)
            return {
                key: _restored_value(item, plain.get(key, item), is_cut=is_cut and key == last)
                for key, item in value.items()
            }
        case list(), list() if len(value) == len(plain):
            return [
                _restored_value(item, plain[n], is_cut=is_cut and n == len(value) - 1)
                for n, item in enumerate(value)
            ]
        case "", None:
            return None
        case str(), str() if _without_empty_lines(value) == _without_empty_lines(plain):
            return plain
        case str(), str() if is_cut and plain.endswith("\n") and not value.endswith("\n"):
            return f"{value}\n"
    return value


def _without_empty_lines(text: str) -> str:
    return _LINE_BREAKS.sub("\n", text).rstrip("\n")


def _has_map(node: Any, wanted: Json) -> bool:
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return node == wanted or any(_has_map(child, wanted) for child in children)
