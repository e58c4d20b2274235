"""Finds and reads the files in a chart's `crds/` folders, as Helm does for an install."""

import asyncio
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.lifecycle.context import InputsContext
from helmspoke_agent.lifecycle.empty_chart import render_without_templates
from helmspoke_agent.lifecycle.run_helm import HelmError
from helmspoke_core.api.base import Json
from helmspoke_core.faults import Fault
from helmspoke_helm.folding import FoldedValues
from helmspoke_helm.manifests import ManifestReader, ObjectRef
from helmspoke_helm.values.writing import write_values

_SUFFIXES = (".yaml", ".yml", ".json")
_SPACE = re.compile(r"\s*")


def may_have_files(chart: Path) -> bool:
    """False for a chart with no `crds/` and no subchart. This is too quick to need a thread."""
    return (chart / "crds").exists() or (chart / "charts").exists()


def own_files(chart: Path) -> list[Path]:
    files = (chart / "crds").rglob("*")
    return sorted(file for file in files if file.suffix.lower() in _SUFFIXES and file.is_file())


def subchart_files(chart: Path) -> list[Path]:
    """The files of all subcharts, enabled or not."""
    subcharts = sorted((chart / "charts").glob("*"))
    return [file for each in subcharts for file in (*own_files(each), *subchart_files(each))]


async def enabled_subchart_files(context: InputsContext) -> list[Path] | HelmError:
    """Helm alone knows which subcharts are enabled. It is given a number in place of each file."""
    chart = context.inputs.chart.path
    if not (files := await asyncio.to_thread(subchart_files, chart)):
        return []
    numbers = {file.relative_to(chart): b"# file %d\n" % n for n, file in enumerate(files)}
    emptied = {file.relative_to(chart): b"" for file in await asyncio.to_thread(own_files, chart)}
    flags = ["--include-crds", "--skip-schema-validation"]
    printed = await render_without_templates(context, flags, numbers | emptied)
    if isinstance(printed, HelmError):
        return printed
    enabled = set(re.findall(r"^# file (\d+)$", printed, re.MULTILINE))
    return [file for n, file in enumerate(files) if str(n) in enabled]


async def objects_in_crds(context: InputsContext) -> FoldedValues[ObjectRef, Json] | HelmError:
    """The objects in the `crds/` folders of the chart and of its enabled subcharts."""
    if not may_have_files(chart := context.inputs.chart.path):
        return FoldedValues()
    if isinstance(nested := await enabled_subchart_files(context), HelmError):
        return nested
    files = [*await asyncio.to_thread(own_files, chart), *nested]
    try:
        return await read_files(context.target, files, context.target.release.namespace)
    except Fault as fault:
        return HelmError(fault.message)


async def read_files(
    target: Target, files: Sequence[Path], namespace: str
) -> FoldedValues[ObjectRef, Json]:
    """The objects in some files, which together have the limits of one manifest."""
    objects = FoldedValues[ObjectRef, Json]()
    reader = ManifestReader(namespace, "a document in the chart's crds/")
    for file in files:
        async with await target.room_for(file.stat().st_size):
            await reader.fold_into(objects, await asyncio.to_thread(_as_manifest, file))
    return objects


def _as_manifest(file: Path) -> str:
    """A file's text. Helm also takes JSON objects that follow each other, with no `---`."""
    content = file.read_bytes()
    text = content.decode(json.detect_encoding(content), "replace")
    try:
        return "---\n".join(write_values(body).decode() for body in _json_objects(text))
    except (ValueError, RecursionError):
        return text


def _json_objects(text: str) -> Iterator[object]:
    position, decoder = 0, json.JSONDecoder()
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        body, position = decoder.raw_decode(text, space.end())
        yield body
