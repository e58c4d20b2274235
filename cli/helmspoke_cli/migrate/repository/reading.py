"""Reads the paths of `migrate flux`: through Flux's Kustomizations where they can be found."""

from collections import defaultdict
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
from helmspoke_cli.migrate.repository.artifacts import Disk, TooManyFiles, shown
from helmspoke_cli.migrate.repository.clusters import SeveralClusters, choose_entries, named_entries
from helmspoke_cli.migrate.repository.coverage import note_repository, note_unfollowed, note_unread
from helmspoke_cli.migrate.repository.folders import read_folders
from helmspoke_cli.migrate.repository.follow import Followed, follow
from helmspoke_cli.migrate.repository.generated import with_hash_doubts
from helmspoke_cli.migrate.repository.kustomize import KustomizeMissing
from helmspoke_cli.migrate.repository.layout import (
    Layout,
    find_root,
    is_to_follow,
    key_of,
    objects_of,
)
from helmspoke_cli.migrate.repository.selection import Selection
from helmspoke_cli.migrate.repository.sources import Sources, git_state, source_of
from helmspoke_cli.migrate.repository.substitution import restore
from helmspoke_core.api.base import Json
from helmspoke_core.faults import UserError

_CHANGES = ("targetNamespace", "namePrefix", "nameSuffix", "patches", "components")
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
        for root, selection in _by_root(Selection(stored, findings), options, findings):
            if root:
                manifests += await _read_repository(root, selection, options, findings)
            else:
                manifests += await read_folders(selection, findings)
    note_unfollowed(manifests, findings)
    return collect(with_hash_doubts(manifests), options.namespace, findings), findings


def _by_root(
    selection: Selection, options: ReadOptions, findings: Findings
) -> Iterator[tuple[Path | None, Selection]]:
    """The selected paths of each repository, and then those that are in none."""
    roots = [options.root] if options.root else []
    for path in () if options.root else selection.paths:
        if not any(map(path.is_relative_to, roots)):
            one = selection if len(selection.paths) == 1 else Selection([path], findings)
            start = path if path.is_dir() else path.parent
            roots += filter(None, [find_root(start, {*one.flux_files, *one.included})])
    if options.root and not any(p.is_relative_to(options.root) for p in selection.paths):
        where = shown(selection.paths[0])
        raise UserError(f"{where} is not in the --root {options.root}: name paths inside it")
    if options.entries and not roots:
        raise UserError(
            "--entry needs a repository's root, and none was found: name it with --root"
        )
    groups: dict[Path | None, list[Path]] = defaultdict(list)
    for path in selection.paths:
        groups[min(filter(path.is_relative_to, roots), default=None)].append(path)
    for root, paths in groups.items():
        yield root, selection if len(groups) == 1 else Selection(paths, findings)


async def _read_repository(
    root: Path, selection: Selection, options: ReadOptions, findings: Findings
) -> list[Manifest]:
    """Follow a repository's Kustomizations or, if that can't be done, read the selected files."""
    try:
        return await _read_through_flux(root, selection, options, findings)
    except (SeveralClusters, KustomizeMissing, TooManyFiles) as error:
        named = [
            section(body, "spec")
            for file in {*selection.flux_files, *selection.included}
            for body in objects_of(file, "Kustomization")
            if is_to_follow(body)
        ]
        is_ambiguous = named and isinstance(error, SeveralClusters)
        if options.entries or is_ambiguous or any(map(_changes, named)):
            raise
        findings.add(Severity.INPUT, shown(root), f"its Kustomizations are not followed: {error}")
        return await _read_in_spite_of([], selection, findings)


async def _read_through_flux(
    root: Path, selection: Selection, options: ReadOptions, findings: Findings
) -> list[Manifest]:
    Disk(root).check_size()
    git = await git_state(root)
    files = [*manifest_files.files_in(root, lambda _: None), *selection.files]
    layout = Layout(root, dict.fromkeys(files), git)
    is_asked = bool(options.entries) or any(selection.covers(root / f) for f in layout.declared)
    entries = named_entries(layout, options.entries) or choose_entries(
        layout, selection, options.cluster
    )
    own = layout.kustomizations(file for e in entries for file in layout.own_files(e))
    sources = Sources(root, layout.home(own), git, options.local_sources)
    followed = await follow(entries, sources, options.variables)
    read = {file for each in followed for file in each.outcome.files}
    leads_nowhere = not any(each.outcome.files for each in followed if each.body)
    if is_asked and leads_nowhere and not any(e.bootstrap or e.is_cluster for e in entries):
        return await _read_in_spite_of(followed, selection, findings)
    readers = [each for each in followed if any(file in selection for file in each.outcome.files)]
    if not is_asked and readers and not any(each.outcome.applied for each in readers):
        return await _read_in_spite_of(readers, selection, findings)
    if is_asked or readers:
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
    return [each.doubted(Doubt(Severity.DIFFERS, text)) for each in manifests]


async def _read_in_spite_of(
    failed: Sequence[Followed], selection: Selection, findings: Findings
) -> list[Manifest]:
    """Read the selected files without the Kustomizations that could not be followed."""
    doubts = []
    for each in failed:
        _note_losses(each, each.outcome.losses, Severity.INPUT, findings)
        if fields := _changes(each.spec):
            text = f"{each.name} may change it ({fields}), and could not be followed: see its note"
            doubts.append(Doubt(Severity.SUSPENDED, text))
    manifests = await read_folders(selection, findings)
    return [each.doubted(*doubts) for each in manifests if not is_to_follow(each.body)]


def _changes(spec: Json) -> str:
    return ", ".join(filter(spec.get, _CHANGES))


def _note_losses(
    followed: Followed, losses: Sequence[str], severity: Severity, findings: Findings
) -> None:
    for loss in losses:
        findings.add(severity, restore(followed.name)[0], restore(loss)[0])


def _manifests(followed: Followed, selection: Selection, findings: Findings) -> Iterator[Manifest]:
    """What a Kustomization applies. All of it is selected if it, or one above it, is."""
    outcome = followed.outcome
    is_selected = any(map(selection.covers, followed.lineage))
    is_touched = is_selected or any(file in selection for file in outcome.files)
    if is_touched:
        _note_losses(followed, outcome.losses, Severity.LEFT_OUT, findings)
        severity = Severity.LEFT_OUT if is_selected else Severity.INPUT
        _note_losses(followed, outcome.remote_losses, severity, findings)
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
