"""Chooses the entry points of one cluster, in a repository that may have several."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from helmspoke_cli.migrate.repository.artifacts import is_under
from helmspoke_cli.migrate.repository.layout import Entry, Layout
from helmspoke_cli.migrate.repository.selection import Selection
from helmspoke_core.faults import UserError


class SeveralClusters(UserError):
    """The files don't say which of a repository's clusters is meant."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        super().__init__(
            "the repository has several clusters, and --cluster is the name of no one folder among "
            f"{', '.join(entry.folder for entry in entries)}: choose with --entry FOLDER"
        )


def named_entries(layout: Layout, folders: Sequence[Path]) -> list[Entry]:
    """The entry points of `--entry`. A folder is in the root, or else in the working folder."""
    root, known, entries = layout.checkout.root, {e.folder: e for e in layout.entries}, []
    for folder in folders:
        real = (root / folder if (root / folder).is_dir() else folder).resolve()
        if not (real.is_dir() and real.is_relative_to(root)):
            raise UserError(f"--entry {folder} is not a folder in {root}: correct it, or --root")
        path = real.relative_to(root).as_posix()
        entries.append(known.get(path) or Entry(path, is_cluster=True))
    return entries


def choose_entries(layout: Layout, selection: Selection, cluster: str | None) -> list[Entry]:
    """The entry points of the cluster that uses the selected files. Raises `SeveralClusters`."""
    root = layout.checkout.root
    inside = [entry for entry in layout.entries if root / entry.folder in selection]
    candidates = inside or [
        entry
        for entry in layout.entries
        if any(root / path in selection for path in layout.closure(entry))
    ]
    clusters = [entry for entry in candidates if entry.is_cluster]
    if not clusters and not _overlap(layout, candidates):
        # They are parts of one cluster. The other parts may have their sources and variables.
        is_all = not any(e.is_cluster for e in layout.entries) and not _overlap(
            layout, layout.entries
        )
        return layout.entries if candidates and is_all else candidates
    named = [e for e in candidates if cluster in PurePosixPath(e.folder).parts]
    for group in ([e for e in named if e.is_cluster], named, clusters):
        outermost = [
            entry
            for entry in group
            if not any(e != entry and is_under(entry.folder, e.folder) for e in group)
        ]
        if len(group) == 1 or (group is named and len(outermost) == 1):
            return outermost
        if group is named and named and not clusters and not _overlap(layout, named):
            return named
    raise SeveralClusters(clusters or candidates)


def _overlap(layout: Layout, entries: Sequence[Entry]) -> bool:
    """Whether two entry points have a Kustomization of the same name, as two clusters would."""
    names = [{each.key for each in layout.kustomizations(layout.own_files(e))} for e in entries]
    return sum(map(len, names)) > len(set().union(*names))
