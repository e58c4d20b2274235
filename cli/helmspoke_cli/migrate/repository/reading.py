"""Reads the paths of `migrate flux`: through Flux's Kustomizations where they can be found."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from helmspoke_cli import manifest_files
from helmspoke_cli.migrate.flux_collection import FluxObjects, Manifest, collect
from helmspoke_cli.migrate.flux_findings import Doubt, Findings
from helmspoke_cli.migrate.flux_input import manifests_in
from helmspoke_cli.migrate.flux_kinds import flux_kind, why_unreadable
from helmspoke_cli.migrate.flux_unbuilt import FROM_THE_ROOT, has_been_through_flux
from helmspoke_cli.migrate.plan import Severity
from helmspoke_cli.migrate.repository.artifacts import shown
from helmspoke_cli.migrate.repository.clusters import SeveralClusters, choose_entries, named_entries
from helmspoke_cli.migrate.repository.folders import read_folders
from helmspoke_cli.migrate.repository.follow import Followed, follow
from helmspoke_cli.migrate.repository.generated import with_hash_doubts
from helmspoke_cli.migrate.repository.kustomize import KustomizeMissing
from helmspoke_cli.migrate.repository.layout import Entry, Layout, find_root, key_of
from helmspoke_cli.migrate.repository.selection import Selection, listing
from helmspoke_cli.migrate.repository.sources import Sources, git_state
from helmspoke_cli.migrate.repository.substitution import restore
from helmspoke_core.faults import UserError

_OF_FLUX = re.compile(r"(helm|kustomize)\.toolkit\.fluxcd\.io/v")


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """The flags that say how files are read."""

    cluster: str | None = None
    namespace: str | None = None
    root: Path | None = None
    entries: Sequence[Path] = ()
    local_sources: Mapping[str, Path] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)


async def read_paths(paths: Sequence[Path], options: ReadOptions) -> tuple[FluxObjects, Findings]:
    """Flux's objects in these files and folders, as Flux applies them if that can be known."""
    findings = Findings()
    for path in paths:
        try:
            if str(path) != "-":
                path.stat()
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None
    # A pipe can be read only once, and belongs to no folder.
    streams = [path for path in paths if str(path) == "-" or not (path.is_dir() or path.is_file())]
    streams += [path for path in paths if path.is_relative_to("/dev") and path not in streams]
    manifests = [each for path in dict.fromkeys(streams) for each in manifests_in(path, findings)]
    if stored := [path for path in paths if path not in streams]:
        manifests += await _read_stored(Selection(stored, findings), options, findings)
    _note_unfollowed(manifests, findings)
    return collect(with_hash_doubts(manifests), options.namespace, findings), findings


async def _read_stored(
    selection: Selection, options: ReadOptions, findings: Findings
) -> list[Manifest]:
    start = Path(os.path.commonpath(selection.paths))
    start = start if start.is_dir() else start.parent
    if not (root := options.root or find_root(start, selection.flux_files)):
        return await read_folders(selection, findings)
    if not start.is_relative_to(root):
        raise UserError(f"{shown(start)} is not in the --root {root}: name paths inside it")
    git = await git_state(root)
    files = [*manifest_files.files_in(root, lambda _: None), *selection.files]
    layout = Layout(root, dict.fromkeys(files), git)
    is_asked = bool(options.entries) or any(root / file in selection for file in layout.declared)
    try:
        entries = named_entries(layout, options.entries) or choose_entries(
            layout, selection, options.cluster
        )
        own = layout.kustomizations(file for e in entries for file in layout.own_files(e))
        sources = Sources(root, layout.home(own), git, options.local_sources)
        followed = await follow(entries, sources, options.variables)
    except (SeveralClusters, KustomizeMissing) as error:
        if is_asked:
            raise
        findings.add(Severity.INPUT, shown(root), f"its Kustomizations are not followed: {error}")
        return await read_folders(selection, findings)
    read = {file for each in followed for file in each.outcome.files}
    if is_asked or any(file in selection for file in read):
        _note_repository(layout, entries, followed, selection, findings)
        _note_unread(layout, entries, read, selection, findings)
        return [m for each in followed for m in _manifests(each, selection, findings)]
    manifests = await read_folders(selection, findings)
    if not any(entry.is_cluster for entry in layout.entries):
        return manifests
    text = (
        f"no Kustomization that was found in {shown(root)} applies its file. If Flux never "
        "installed it, this spec would: see that the cluster has it"
    )
    return [
        replace(each, doubts=[*each.doubts, Doubt(Severity.DIFFERS, text)]) for each in manifests
    ]


def _manifests(followed: Followed, selection: Selection, findings: Findings) -> Iterator[Manifest]:
    """What a Kustomization applies. All of it is selected if it, or one above it, is."""
    outcome = followed.outcome
    is_selected = any(path in selection for path in followed.lineage)
    is_touched = is_selected or any(file in selection for file in outcome.files)
    for loss in outcome.losses if is_touched else ():
        findings.add(Severity.LEFT_OUT, restore(followed.name)[0], restore(loss)[0])
    for each in outcome.applied:
        if flux_kind(each.body) == "Kustomization":
            continue
        body, unknown = restore(each.body)
        yield Manifest(
            body,
            f"{shown(each.origin)}, as {followed.name} builds it" if each.origin else followed.name,
            [*followed.doubts, *each.doubts, *unknown],
            applied=followed.body is not None,
            selected=is_selected or (each.origin in selection if each.origin else is_touched),
        )


def _note_repository(
    layout: Layout,
    entries: Sequence[Entry],
    followed: Sequence[Followed],
    selection: Selection,
    findings: Findings,
) -> None:
    subject = shown(layout.checkout.root)
    count = sum(each.body is not None for each in followed)
    text = (
        f"followed {count} Kustomization{'s' * (count != 1)} from "
        f"{', '.join(entry.folder for entry in entries)}, with the files as they are on this disk"
    )
    if others := [e.folder for e in layout.entries if e.is_cluster and e not in entries]:
        text += f". --entry chooses another cluster: {', '.join(others)}"
    findings.add(Severity.INPUT, subject, text)
    if unbooted := [e.folder for e in entries if not (e.bootstrap or e.is_cluster)]:
        text = (
            f"no Kustomization in these files applies {', '.join(unbooted)}. If one does from "
            f"elsewhere, its patches and variables are missing: {FROM_THE_ROOT}"
        )
        findings.add(Severity.INPUT, subject, text)
    if any(
        each.spec.get("dependsOn")
        for each in followed
        if any(path in selection for path in (*each.lineage, *each.outcome.files))
    ):
        text = (
            "the dependsOn of Kustomizations is not carried over. Adoption doesn't need it, but a "
            "new cluster may: then add dependsOn to the releases"
        )
        findings.add(Severity.INPUT, subject, text)


def _note_unread(
    layout: Layout,
    entries: Sequence[Entry],
    read: set[Path],
    selection: Selection,
    findings: Findings,
) -> None:
    """Name the selected files that have releases or Kustomizations, and that no cluster reads."""
    root = layout.checkout.root
    others = (e for e in layout.entries if e.is_cluster and e not in entries)
    read = read | {root / path for entry in others for path in layout.closure(entry)}
    unread = [
        file
        for file, text in selection.flux_files.items()
        if file not in read and _OF_FLUX.search(text) and file.stem.lower() != "kustomization"
    ]
    for file in unread:
        if "kustomize.toolkit" in selection.flux_files[file]:  # It may be a broken entry point.
            for each in manifests_in(Path(shown(file)), findings):
                if problem := why_unreadable(each.body):
                    findings.add(Severity.LEFT_OUT, each.place, problem)
    if unread:
        text = (
            "these files are not converted, as no Kustomization that was followed applies them: "
            f"{listing(unread)}. To convert one anyway, name it or its folder alone"
        )
        findings.add(Severity.INPUT, shown(root), text)


def _note_unfollowed(manifests: Sequence[Manifest], findings: Findings) -> None:
    """Say which input Flux may still change, and which of its Kustomizations lead to more."""
    unbuilt = [
        each
        for each in manifests
        if flux_kind(each.body) == "HelmRelease" and each.selected
        if not (each.applied or has_been_through_flux(each.body))
    ]
    if unbuilt:
        names = sorted({key_of(each.body).name for each in unbuilt})
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        text = (
            "these may not have been through Flux. A Flux Kustomization can patch a release, set "
            f"its namespace and fill in variables, or not apply it at all. If one applies these "
            f"files, {FROM_THE_ROOT}"
        )
        findings.add(Severity.INPUT, f"Releases named {', '.join(names[:5])}{more}", text)
    for each in manifests:
        if flux_kind(each.body) == "Kustomization" and each.selected:
            text = f"it is not followed, so what it applies or changes is missing: {FROM_THE_ROOT}"
            findings.add(Severity.INPUT, f"Kustomization {key_of(each.body)}", text)
