"""Reads the files of a fetched commit with GitPython. All of it blocks.

Nothing is checked out. Files are copied from the object database, so the repository's attributes,
filters and hooks have no effect, and each file's size is known before it is read.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from git import Git, GitError
from git.objects.fun import tree_entries_from_data

from helmspoke_agent.sources.disk.artifact import LONGEST_LINK, ArtifactWriter, chunks, display_path
from helmspoke_agent.sources.errors import invalid, printable
from helmspoke_agent.sources.git.settings import environment
from helmspoke_agent.sources.limits import SourceLimits

_KIND = 0o170000
_FOLDER, _LINK, _SUBMODULE = 0o040000, 0o120000, 0o160000


@dataclass(frozen=True, slots=True)
class TreeEntry:
    """A file, link or submodule of a commit, or a folder that sparse checkout leaves out."""

    path: str
    sha: str
    kind: int
    wanted: bool

    @property
    def is_submodule(self) -> bool:
        return self.kind == _SUBMODULE


def list_entries(
    repository: Path, commit: str, under: str, sparse: Sequence[str], limits: SourceLimits
) -> list[TreeEntry]:
    """The entries of a commit, with `under` before each path. Sparse folders end in a slash."""
    entries: list[TreeEntry] = []
    with _opened(repository) as git:
        if git.get_object_header(commit)[1] not in ("commit", b"commit"):
            raise invalid(f"{commit} is not a commit: name the commit itself")
        folders, count = [(under, f"{commit}^{{tree}}")], 0
        while folders:
            folder, tree = folders.pop()
            limits.check(
                "max_artifact_depth", folder.count("/"), f"the depth of {display_path(folder)}"
            )
            limits.check(
                "max_source_file_size", git.get_object_header(tree)[2], display_path(folder)
            )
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
                    entries.append(TreeEntry(path, sha.hex(), mode & _KIND, wanted))
    return entries


def write_entries(repository: Path, entries: Sequence[TreeEntry], writer: ArtifactWriter) -> None:
    with _opened(repository) as git:
        for entry in entries:
            if not entry.wanted:
                writer.add_placeholder(entry.path, "add its folder to sparseCheckout")
            elif entry.is_submodule:
                writer.add_placeholder(entry.path, "it is in a submodule; set recurseSubmodules")
            elif entry.kind == _LINK:
                if git.get_object_header(entry.sha)[2] > LONGEST_LINK:
                    raise invalid(f"the link {display_path(entry.path)} has too long a target")
                writer.add_link(entry.path, os.fsdecode(git.get_object_data(entry.sha)[3]))
            else:
                _, _, size, stream = git.stream_object_data(entry.sha)
                try:
                    writer.add_file(entry.path, size, chunks(stream))
                except BaseException:
                    # Otherwise the stream would read all its remaining bytes into memory when it is
                    # dropped.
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
