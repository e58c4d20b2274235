"""Reads folders and files for which no Flux Kustomization is known.

A file that a kustomization uses is built with it. The other files are read as they are.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from helmspoke_cli.migrate.flux_collection import Manifest
from helmspoke_cli.migrate.flux_findings import Doubt, Findings
from helmspoke_cli.migrate.flux_input import UnreadableFile, manifests_in
from helmspoke_cli.migrate.flux_kinds import CONVERTED, flux_kind
from helmspoke_cli.migrate.plan import Severity
from helmspoke_cli.migrate.repository.artifacts import Disk, shown
from helmspoke_cli.migrate.repository.building import remote_notes
from helmspoke_cli.migrate.repository.kustomize import (
    BuildFailed,
    Kustomize,
    KustomizeMissing,
    parse,
)
from helmspoke_cli.migrate.repository.overlay import inputs_of
from helmspoke_cli.migrate.repository.selection import Selection
from helmspoke_cli.migrate.repository.tracing import FILE_NAMES, Inputs, kustomization_file

_DISK = Disk(Path("/"))
_ONLY_LISTS = {"apiVersion", "kind", "metadata", "resources"}


async def read_folders(selection: Selection, findings: Findings) -> list[Manifest]:
    files = {file for file in selection.flux_files if not _is_kustomization(file, selection)}
    builds = _outermost(selection)
    manifests: list[Manifest] = []
    kustomize, unread = Kustomize(), set(files)
    for inputs in builds.values():
        if used := inputs.real_files & files:
            unread -= used
            manifests += await _build(inputs, selection, kustomize, findings)
    for file in sorted(unread):
        found = manifests_in(Path(shown(file)), findings)
        above = [
            up for up in file.parents if up in builds and (up == file.parent or up in selection)
        ]
        if not above:
            manifests += found
        elif problems := builds[above[0]].problems if not builds[above[0]].kustomizations else ():
            findings.add(Severity.LEFT_OUT, shown(file), f"it can't be built: {problems[0]}")
        elif any(flux_kind(each.body) in CONVERTED for each in found):
            text = (
                f"it is not converted: the kustomization of {shown(above[0])} does not list it, so "
                "`kustomize build` leaves it out and Flux does not apply it"
            )
            findings.add(Severity.INPUT, shown(file), text)
    return manifests


def _is_kustomization(file: Path, selection: Selection) -> bool:
    return file.name in FILE_NAMES and "toolkit.fluxcd.io/v" not in selection.flux_files[file]


def _outermost(selection: Selection) -> dict[Path, Inputs]:
    """The kustomizations in and above the selection. One that another includes has no inputs."""
    folders = {up for file in selection.files for up in file.parents}
    traced = {
        folder: inputs_of(_DISK, _within(folder), {})
        for folder in sorted(folders)
        if kustomization_file(_DISK, _within(folder))
    }
    inner = {
        name
        for inputs in traced.values()
        for name in inputs.kustomizations
        if name != inputs.folder
    }
    return {
        folder: replace(inputs, manifests=set(), others=set())
        if _is_part(inputs, inner, traced)
        else inputs
        for folder, inputs in traced.items()
    }


def _is_part(inputs: Inputs, inner: set[str], traced: dict[Path, Inputs]) -> bool:
    """Whether it is built only as a part of another. In a cycle, each is built and fails."""
    if inputs.folder not in inner:
        return False
    users = (each for each in traced.values() if inputs.folder in each.kustomizations)
    return any(user.folder not in inputs.kustomizations for user in users)


def _within(path: Path) -> str:
    return path.relative_to("/").as_posix()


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
                selected=folder in selection or not each.origin or each.origin in selection,
            )
            for each in await kustomize.build(inputs)
        ]
    except (BuildFailed, UnreadableFile, KustomizeMissing) as error:
        if all(body.keys() <= _ONLY_LISTS for body in inputs.kustomizations.values()):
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
        for file in sorted(inputs.real_files)
        if folder in selection or file in selection
        for each in manifests_in(Path(shown(file)), findings)
    ]
