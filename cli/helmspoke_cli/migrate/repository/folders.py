"""Reads folders and files for which no Flux Kustomization is known.

A file that a kustomization uses is built with it. The other files are read as they are.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from helmspoke_cli.migrate.flux_collection import Manifest
from helmspoke_cli.migrate.flux_findings import Doubt, Findings
from helmspoke_cli.migrate.flux_input import UnreadableFile, manifests_in
from helmspoke_cli.migrate.flux_kinds import CONVERTED, flux_kind
from helmspoke_cli.migrate.plan import Severity
from helmspoke_cli.migrate.repository.artifacts import shown
from helmspoke_cli.migrate.repository.building import mentions_flux, remote_notes
from helmspoke_cli.migrate.repository.kustomize import (
    BuildFailed,
    Kustomize,
    KustomizeMissing,
    parse,
)
from helmspoke_cli.migrate.repository.selection import Selection
from helmspoke_cli.migrate.repository.tracing import FILE_NAMES, Inputs

_IS_FLUXS = re.compile(r"^apiVersion: .*fluxcd", re.MULTILINE)
_ONLY_LISTS = {"apiVersion", "kind", "metadata", "resources"}


async def read_folders(selection: Selection, findings: Findings) -> list[Manifest]:
    unread = {file for file in selection.flux_files if not _is_kustomization(file, selection)}
    manifests: list[Manifest] = []
    kustomize, files = Kustomize(), set(unread)
    for folder, inputs in selection.kustomizations.items():
        if _is_part_of_another(inputs, selection):
            continue
        if inputs.real_files & files or (selection.has_kustomization(folder) and _matters(inputs)):
            unread -= inputs.real_files
            manifests += await _build(inputs, selection, kustomize, findings)
    for file in sorted(unread):
        found = manifests_in(Path(shown(file)), findings)
        above = [up for up in file.parents if up == file.parent or up in selection]
        if not (folder_above := next(filter(selection.kustomizations.get, above), None)):
            manifests += found
        elif not (inputs := selection.kustomizations[folder_above]).kustomizations:
            findings.add(Severity.LEFT_OUT, shown(file), f"it can't be built: {inputs.problems[0]}")
        elif any(flux_kind(each.body) in CONVERTED for each in found):
            text = (
                f"it is not converted: the kustomization of {shown(folder_above)} does not list "
                "it, so `kustomize build` leaves it out and Flux does not apply it"
            )
            findings.add(Severity.INPUT, shown(file), text)
    return manifests


def _is_kustomization(file: Path, selection: Selection) -> bool:
    """Some people give that name to the file of a Flux Kustomization."""
    return file.name in FILE_NAMES and not _IS_FLUXS.search(selection.flux_files[file])


def _is_part_of_another(inputs: Inputs, selection: Selection) -> bool:
    """In a cycle, none is a part: each is built, and kustomize names the cycle."""
    return any(
        inputs.folder in other.kustomizations and other.folder not in inputs.kustomizations
        for other in selection.kustomizations.values()
        if inputs.kustomizations
    )


def _matters(inputs: Inputs) -> bool:
    """Whether a build may have an object of Flux's."""
    is_unknown = bool(inputs.problems or inputs.remote_resources)
    return is_unknown or any(mentions_flux(inputs.artifact.file(p)) for p in inputs.manifests)


async def _build(
    inputs: Inputs, selection: Selection, kustomize: Kustomize, findings: Findings
) -> Sequence[Manifest]:
    folder = Path("/", inputs.folder)
    losses, doubts = remote_notes(inputs)
    for loss in losses:
        findings.add(Severity.LEFT_OUT, shown(folder), loss)
    try:
        return [
            Manifest(
                parse(each.text),
                f"{shown(each.origin)}, as {shown(folder)} builds it"
                if each.origin
                else shown(folder),
                doubts,
                selected=not each.origin or selection.covers(each.origin),
            )
            for each in await kustomize.build(inputs)
        ]
    except (BuildFailed, UnreadableFile, KustomizeMissing) as error:
        if inputs.manifests and all(
            b.keys() <= _ONLY_LISTS for b in inputs.kustomizations.values()
        ):
            return _as_listed(inputs, selection, findings, error)
        if isinstance(error, KustomizeMissing):
            raise
        findings.add(Severity.LEFT_OUT, shown(folder), f"it can't be built: {error}")
        return []


def _as_listed(
    inputs: Inputs, selection: Selection, findings: Findings, error: Exception
) -> list[Manifest]:
    """The objects of kustomizations that only list files. Those can be read without kustomize."""
    folder = Path("/", inputs.folder)
    if not isinstance(error, KustomizeMissing):
        text = f"it can't be built, so its files are read one by one: {error}"
        findings.add(Severity.LEFT_OUT, shown(folder), text)
    text = "kustomize was not used to read this: install it, or fix the build, and run this again"
    return [
        replace(each, doubts=[*each.doubts, Doubt(Severity.SUSPENDED, text)] if each.doubts else ())
        for file in (Path("/", path) for path in sorted(inputs.manifests))
        if selection.covers(file) and mentions_flux(file)
        for each in manifests_in(Path(shown(file)), findings)
    ]
