"""Reads a fetched commit through GitPython. Everything here blocks.

Nothing is checked out: files are copied from the object database, so no attribute, filter or hook
of the repository has a say, and each size is known before the bytes are read.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from git import Git, GitError
from git.objects.fun import tree_entries_from_data

from helmspoke_agent.sources.disk.artifact import LONGEST_LINK, ArtifactWriter, chunks, shown
from helmspoke_agent.sources.errors import invalid, printable
from helmspoke_agent.sources.git.client import environment
from helmspoke_agent.sources.limits import SourceLimits

_KIND = 0o170000
_FOLDER, _LINK, _SUBMODULE = 0o040000, 0o120000, 0o160000


@dataclass(frozen=True, slots=True)
class Item:
    """A file, link or submodule of a commit, or a folder that was not asked for."""

    path: str
    sha: str
    kind: int
    wanted: bool

    @property
    def is_submodule(self) -> bool:
        return self.kind == _SUBMODULE


def list_items(
    repository: Path, commit: str, under: str, sparse: Sequence[str], limits: SourceLimits
) -> list[Item]:
    """What a commit holds, with `under` before each path. Sparse folders end in a slash."""
    items: list[Item] = []
    with _opened(repository) as git:
        if git.get_object_header(commit)[1] not in ("commit", b"commit"):
            raise invalid(f"{commit} is not a commit: name the commit itself")
        folders, count = [(under, f"{commit}^{{tree}}")], 0
        while folders:
            folder, tree = folders.pop()
            limits.check("max_artifact_depth", folder.count("/"), f"the depth of {shown(folder)}")
            limits.check("max_source_file_size", git.get_object_header(tree)[2], shown(folder))
            for sha, mode, name in tree_entries_from_data(git.get_object_data(tree)[3]):
                count += 1
                limits.check("max_artifact_files", count, "the number of files")
                path = folder + name
                wanted = not sparse or any(
                    f"{path}/".startswith(chosen) or chosen.startswith(f"{path}/")
                    for chosen in sparse
                )
                if wanted and mode & _KIND == _FOLDER:
                    folders.append((f"{path}/", sha.hex()))
                else:
                    items.append(Item(path, sha.hex(), mode & _KIND, wanted))
    return items


def write_items(repository: Path, items: Sequence[Item], writer: ArtifactWriter) -> None:
    with _opened(repository) as git:
        for item in items:
            if not item.wanted:
                writer.add_gap(item.path, "add its folder to sparseCheckout")
            elif item.is_submodule:
                writer.add_gap(item.path, "it is in a submodule; set recurseSubmodules")
            elif item.kind == _LINK:
                if git.get_object_header(item.sha)[2] > LONGEST_LINK:
                    raise invalid(f"the link {shown(item.path)} has too long a target")
                writer.add_link(item.path, os.fsdecode(git.get_object_data(item.sha)[3]))
            else:
                _, _, size, stream = git.stream_object_data(item.sha)
                try:
                    writer.add_file(item.path, size, chunks(stream))
                except BaseException:
                    # Or the stream would read its whole rest into memory when it is dropped.
                    stream._size = stream._nbr
                    raise


@contextmanager
def _opened(repository: Path) -> Iterator[Git]:
    git = Git(repository)
    git.update_environment(
        **environment({}),
        GIT_DIR=str(repository),
        GIT_OBJECT_DIRECTORY=str(repository / "objects"),
        GIT_ALLOW_PROTOCOL="none",
    )
    try:
        yield git
    except (GitError, ValueError, IndexError) as error:
        raise invalid(f"the commit can't be read: {printable(str(error))}") from None
    finally:
        git.clear_cache()
