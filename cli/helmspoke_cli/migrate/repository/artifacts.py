"""The files that a source gives to a Kustomization. Flux calls them an artifact.

A path in an artifact is relative to its root and normalised. The root itself is `.`.
"""

import os
import posixpath
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath

from pathspec import PathSpec, Pattern

from helmspoke_cli.migrate.flux_input import read_text
from helmspoke_core.faults import UserError

MAX_FILES = 200_000

_IGNORE_FILE = ".sourceignore"
_ALWAYS_IGNORED = (".git/", ".gitignore", ".gitmodules", ".gitattributes")
_IGNORED_BY_DEFAULT = (
    *("*.jpg", "*.jpeg", "*.gif", "*.png", "*.wmv", "*.flv", "*.tar.gz", "*.zip"),
    *(".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml"),
    *("cloudbuild.yaml", "codeship-services.yml", "codeship-steps.yml"),
    *(".goreleaser.yml", ".sops.yaml", ".flux.yaml"),
)
"""Flux drops this whole list as soon as a source has one pattern of its own."""


class TooManyFiles(UserError):
    """A folder is too large to search."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"{folder} has more than {MAX_FILES} files: use a clean checkout, or name a smaller "
            "root with --root"
        )


def within_root(path: object) -> str:
    """A Kustomization's `path` as a path in its artifact. As in Flux, it can't leave the root."""
    return posixpath.normpath(f"/x/../{path or ''}").lstrip("/") or "."


def is_under(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(f"{folder}/")


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


class Artifact(ABC):
    """A tree of files, each of which is somewhere on the user's disk."""

    @abstractmethod
    def file(self, path: str) -> Path | None: ...

    @abstractmethod
    def files(self, folder: str) -> Iterator[str]:
        """The files under a folder, at any depth."""

    def is_folder(self, path: str) -> bool:
        return next(self.files(path), None) is not None

    def why_absent(self, path: str) -> str:
        return "is not in the source"

    def name(self, path: str) -> str:
        """What messages call a file."""
        return shown(real) if (real := self.file(path)) else path


def shown(path: Path) -> str:
    """An absolute path as messages give it: relative, if it is under the working folder."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


class Disk(Artifact):
    """Every file under a folder."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def file(self, path: str) -> Path | None:
        return self.root / path if os.path.isfile(self.root / path) else None  # noqa: PTH113

    def files(self, folder: str) -> Iterator[str]:
        return filter(self.file, self._walk(folder))

    def check_size(self) -> None:
        """Raises `TooManyFiles`. It opens no file, so it is quick."""
        deque(self._walk("."), maxlen=0)

    def _walk(self, folder: str) -> Iterator[str]:
        count = 0
        for parent, folders, names in os.walk(self.root / folder):
            folders[:] = sorted(set(folders) - {".git"})
            if (count := count + len(names)) > MAX_FILES:
                raise TooManyFiles(self.root / folder)
            relative = os.path.relpath(parent, self.root)
            yield from (join(relative, name) for name in sorted(names))

    def why_absent(self, path: str) -> str:
        return "does not exist"

    def name(self, path: str) -> str:
        return shown(self.root / path)


class Checkout(Disk):
    """A repository as source-controller packs it: without symbolic links and ignored files."""

    def __init__(self, root: Path, ignore: str = "") -> None:
        """`root` has no symbolic link in it. `ignore` is the source's `spec.ignore`."""
        super().__init__(root)
        self._last = _patterns(ignore.splitlines())
        self._always, self._default = _patterns(_ALWAYS_IGNORED), _patterns(_IGNORED_BY_DEFAULT)
        self._by_folder: dict[str, list[Pattern]] = {}
        self._known: dict[str, Path | None] = {}

    def file(self, path: str) -> Path | None:
        if path not in self._known:
            real = super().file(path)
            is_packed = real and not self._is_link(path) and not self._is_ignored(path)
            self._known[path] = real if is_packed else None
        return self._known[path]

    def why_absent(self, path: str) -> str:
        if self._is_link(path):
            return "is behind a symbolic link, which Flux leaves out of a source"
        if os.path.exists(self.root / path):  # noqa: PTH110
            return f"is empty, or {_IGNORE_FILE}, the source's ignore or Flux's defaults exclude it"
        return super().why_absent(path)

    def _is_link(self, path: str) -> bool:
        return "\0" not in path and os.path.realpath(self.root / path) != str(self.root / path)

    def _is_ignored(self, path: str) -> bool:
        scopes = [(".", self._last)]
        scopes += [(str(up), self._own(str(up))) for up in PurePosixPath(path).parents]
        for folder, patterns in [*scopes, (".", self._always)]:
            if patterns and (verdict := _verdict(patterns, path, folder)) is not None:
                return verdict
        return bool(_verdict(self._default, path, ".")) and not self._has_patterns

    def _own(self, folder: str) -> list[Pattern]:
        if folder not in self._by_folder:
            file = super().file(join(folder, _IGNORE_FILE))
            self._by_folder[folder] = _patterns(read_text(file).splitlines()) if file else []
        return self._by_folder[folder]

    @cached_property
    def _has_patterns(self) -> bool:
        lists = (path for path in self._walk(".") if posixpath.basename(path) == _IGNORE_FILE)
        return bool(self._last) or any(self._own(folder_of(path)) for path in lists)


def _patterns(lines: Iterable[str]) -> list[Pattern]:
    patterns: list[Pattern] = []
    for line in lines:
        try:
            patterns += PathSpec.from_lines("gitignore", [line]).patterns
        except ValueError:
            continue  # In Flux too, an invalid pattern matches nothing.
    return [pattern for pattern in patterns if pattern.include is not None]


def _verdict(patterns: list[Pattern], path: str, folder: str) -> bool | None:
    """What the last pattern says that matches a file or a folder above it: True is "ignore".

    So, unlike Git, Flux can take a file back from an ignored folder.
    """
    relative = PurePosixPath(path).relative_to(folder)
    forms = [str(relative), *(f"{up}/" for up in relative.parents[:-1])]
    matching = (each for each in reversed(patterns) if any(map(each.match_file, forms)))
    return next((each.include for each in matching), None)


class Assembly(Artifact):
    """Files that Flux copies together from other artifacts."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        self._files = dict(sorted(files.items()))

    def file(self, path: str) -> Path | None:
        return self._files.get(path)

    def files(self, folder: str) -> Iterator[str]:
        return (path for path in self._files if path != folder and is_under(path, folder))
