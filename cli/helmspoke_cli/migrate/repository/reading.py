"""Reads the paths of `migrate flux`: through Flux's Kustomizations where they can be found."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from helmspoke_cli import manifest_files
from helmspoke_cli.migrate.flux_collection import FluxObjects, Manifest, collect
from helmspoke_cli.migrate.flux_fields import section
from helmspoke_cli.migrate.flux_findings import Doubt, Findings
from helmspoke_cli.migrate.flux_input import manifests_in
from helmspoke_cli.migrate.flux_kinds import flux_kind
from helmspoke_cli.migrate.plan import Severity
from helmspoke_cli.migrate.repository.artifacts import shown
from helmspoke_cli.migrate.repository.clusters import SeveralClusters, choose_entries, named_entries
from helmspoke_cli.migrate.repository.coverage import note_repository, note_unfollowed, note_unread
from helmspoke_cli.migrate.repository.folders import read_folders
from helmspoke_cli.migrate.repository.follow import Followed, follow
from helmspoke_cli.migrate.repository.generated import with_hash_doubts
from helmspoke_cli.migrate.repository.kustomize import KustomizeMissing
from helmspoke_cli.migrate.repository.layout import Layout, find_root, is_to_follow, key_of
from helmspoke_cli.migrate.repository.selection import Selection
from helmspoke_cli.migrate.repository.sources import Sources, git_state, source_of
from helmspoke_cli.migrate.repository.substitution import restore
from helmspoke_core.faults import UserError

_CHANGES = ("targetNamespace", "namePrefix", "nameSuffix", "patches", "components", "images")
"""The fields with which a Kustomization can change a release, with no sign in its file."""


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
    note_unfollowed(manifests, findings)
    return collect(with_hash_doubts(manifests), options.namespace, findings), findings


async def _read_stored(
    selection: Selection, options: ReadOptions, findings: Findings
) -> list[Manifest]:
    start = Path(os.path.commonpath(selection.paths))
    start = start if start.is_dir() else start.parent
    if not (root := options.root or find_root(start, {*selection.flux_files, *selection.included})):
        return await read_folders(selection, findings)
    if not start.is_relative_to(root):
        raise UserError(f"{shown(start)} is not in the --root {root}: name paths inside it")
    git = await git_state(root)
    files = [*manifest_files.files_in(root, lambda _: None), *selection.files]
    layout = Layout(root, dict.fromkeys(files), git)
    is_asked = bool(options.entries) or any(selection.covers(root / f) for f in layout.declared)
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
    leads_nowhere = not any(each.outcome.files for each in followed if each.body)
    if is_asked and leads_nowhere and not any(e.bootstrap or e.is_cluster for e in entries):
        return await _read_in_spite_of(followed, selection, findings)
    if is_asked or any(file in selection for file in read):
        note_repository(layout, entries, followed, selection, findings)
        note_unread(layout, entries, read, selection, findings)
        manifests = [m for each in followed for m in _manifests(each, selection, findings)]
        return _without_own_sources(manifests, followed)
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


async def _read_in_spite_of(
    followed: Sequence[Followed], selection: Selection, findings: Findings
) -> list[Manifest]:
    """Read a part of a repository in which no Kustomization could be followed."""
    doubts = []
    for each in followed:
        _note_losses(each, findings)
        if fields := ", ".join(filter(each.spec.get, _CHANGES)):
            text = f"{each.name} may change it ({fields}), and could not be followed: see its note"
            doubts.append(Doubt(Severity.SUSPENDED, text))
    return [
        replace(each, doubts=[*each.doubts, *doubts])
        for each in await read_folders(selection, findings)
        if not is_to_follow(each.body)
    ]


def _note_losses(followed: Followed, findings: Findings) -> None:
    for loss in followed.outcome.losses:
        findings.add(Severity.LEFT_OUT, restore(followed.name)[0], restore(loss)[0])


def _manifests(followed: Followed, selection: Selection, findings: Findings) -> Iterator[Manifest]:
    """What a Kustomization applies. All of it is selected if it, or one above it, is."""
    outcome = followed.outcome
    is_selected = any(map(selection.covers, followed.lineage))
    is_touched = is_selected or any(file in selection for file in outcome.files)
    if is_touched:
        _note_losses(followed, findings)
    for each in outcome.applied:
        if flux_kind(each.body) == "Kustomization":
            continue
        body, unknown = restore(each.body)
        yield Manifest(
            body,
            f"{shown(each.origin)}, as {followed.name} builds it" if each.origin else followed.name,
            [*followed.doubts, *each.doubts, *unknown],
            applied=followed.body is not None,
            selected=is_selected
            or (is_touched and (not each.origin or selection.covers(each.origin))),
        )


def _without_own_sources(
    manifests: Sequence[Manifest], followed: Sequence[Followed]
) -> list[Manifest]:
    """Deselect the sources of Kustomizations. They are converted only if a release uses them."""
    theirs = {
        source_of(section(each.spec, "sourceRef"), key_of(each.body).namespace)
        for each in followed
        if each.body
    }
    return [
        replace(each, selected=False)
        if (flux_kind(each.body), key_of(each.body)) in theirs
        else each
        for each in manifests
    ]
