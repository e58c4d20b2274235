"""An artifact's files on disk: written within limits, and read without ever leaving them.

No link on disk leads anywhere. An artifact's own links are stored as notes, in symbolic links
that the system can't follow, and `Artifact` resolves them itself. A *gap*, which stands for
something that exists but was not fetched, is stored likewise: what is in it is unknown, not
missing.
"""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from urllib.parse import quote, unquote

from helmspoke_agent.sources.errors import invalid, printable, some
from helmspoke_agent.sources.limits import SourceLimits
from helmspoke_agent.sources.threads import checkpoint
from helmspoke_core.faults import Fault, Missing, Reason

CHUNK = 2**16
LONGEST_LINK = 1024
_LINK = "/dev/null/link="
_GAP = "/dev/null/gap="
_MOST_LINKS = 40
_BAD_NAME = {errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG}


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def chunks(stream: Readable) -> Iterator[bytes]:
    while chunk := stream.read(CHUNK):
        yield chunk


def shown(path: str) -> str:
    return printable(path) or "."


@dataclass(slots=True)
class _Spent:
    entries: int = 0
    size: int = 0


class ArtifactWriter:
    """Fills an empty folder. Its methods block."""

    def __init__(self, root: Path, limits: SourceLimits, spent: _Spent | None = None) -> None:
        self.root = root
        self.limits = limits
        self._folders = {root}
        self._spent = spent or _Spent()

    def beside(self, root: Path) -> "ArtifactWriter":
        """A writer for another folder, which counts against the same limits."""
        return ArtifactWriter(root, self.limits, self._spent)

    def add_file(self, path: str, size: int, content: Iterable[bytes]) -> None:
        self._spent.size += size
        self.limits.check("max_artifact_size", self._spent.size, "the unpacked size")
        with self._placing(path) as place, place.open("xb") as file:
            file.writelines(content)
            if file.tell() != size:
                raise invalid(f"{shown(path)} is cut short: publish the artifact again")

    def add_copy(self, path: str, original: Path) -> None:
        with original.open("rb") as file:
            self.add_file(path, original.stat().st_size, chunks(file))

    def add_link(self, path: str, target: str) -> None:
        if len(os.fsencode(target)) > LONGEST_LINK:
            raise invalid(f"the link {shown(path)} has too long a target")
        self._add_note(path, _LINK, target)

    def add_gap(self, path: str, why: str) -> None:
        self._add_note(path, _GAP, why)

    def count(self) -> None:
        """Count one entry against the limit."""
        checkpoint()
        self._spent.entries += 1
        self.limits.check("max_artifact_files", self._spent.entries, "the number of files")

    def _add_note(self, path: str, kind: str, text: str) -> None:
        with self._placing(path) as place:
            place.symlink_to(kind + quote(text, safe="", errors="surrogateescape"))

    @contextmanager
    def _placing(self, path: str) -> Iterator[Path]:
        parts = [part for part in path.split("/") if part not in ("", ".")]
        if not parts or path.startswith("/") or ".." in parts or "\0" in path:
            raise invalid(f"the path {shown(path)} leaves the artifact: publish it without that")
        self.limits.check("max_artifact_depth", len(parts) - 1, f"the depth of {shown(path)}")
        self.count()
        try:
            place = self.root
            for part in parts:
                if place not in self._folders:
                    self.count()
                    place.mkdir(exist_ok=True)
                    self._folders.add(place)
                place /= part
            place.unlink(missing_ok=True)
            yield place
        except UnicodeEncodeError:
            raise invalid(f"the path {shown(path)} is not valid text") from None
        except OSError as error:
            if error.errno not in _BAD_NAME:
                raise
            raise invalid(
                f"the path {shown(path)} is too long, or lies under a link or a file: "
                "publish the artifact without it"
            ) from None


@dataclass(frozen=True, slots=True)
class Artifact:
    """Reads what an `ArtifactWriter` wrote. Its methods block."""

    root: Path
    limits: SourceLimits
    prefix: str = ""
    """Paths that don't start with this were not fetched."""
    packaged: bool = False
    """It is a chart as `helm package` made it."""

    def locate(self, path: str, start: Path | None = None) -> Path:
        """The file or folder that a path leads to, from the root or from the folder `start`."""
        here = start or self.root
        # Each step to take, and whether a link asked for it. The next is last.
        steps = [(part, False) for part in reversed(path.split("/"))]
        links = 0
        while steps:
            part, linked = steps.pop()
            if part == "..":
                if here == self.root:
                    raise _leaves(path, linked)
                here = here.parent
                continue
            mode = _mode(here / part)
            if mode is None:
                raise self._absent(path, start or self.root, here, linked)
            if not stat.S_ISLNK(mode):
                here /= part
                continue
            target = _target(here / part, path)
            links += 1
            if links > _MOST_LINKS:
                raise invalid(f"{shown(path)} leads through a loop of links")
            if target.startswith("/"):
                raise _leaves(path, linked=True)
            steps += [(step, True) for step in reversed(target.split("/"))]
        return here

    def read(self, path: str, start: Path | None = None) -> bytes:
        file = self.locate(path, start)
        if file.is_dir():
            raise invalid(f"{shown(path)} is a folder, not a file; it holds {_listing(file)}")
        self.limits.check("max_source_file_size", file.stat().st_size, shown(path))
        return file.read_bytes()

    def read_if_present(self, path: str, start: Path | None = None) -> bytes | None:
        try:
            return self.read(path, start)
        except Missing:
            return None

    def _absent(self, path: str, start: Path, nearest: Path, linked: bool) -> Fault:
        if linked:
            return invalid(f"{shown(path)} leads through a link whose target does not exist")
        whole = os.path.normpath(f"{start.relative_to(self.root)}/{path}")
        if whole.partition("/")[0] == "..":
            return _leaves(path, linked)
        if not self.root.is_dir():
            return invalid("the artifact was removed from the agent's cache while in use")
        folder = nearest if nearest.is_dir() else nearest.parent
        where = "/".join(folder.relative_to(self.root).parts)
        if not (where.startswith(self.prefix) or whole.startswith(self.prefix)):
            return invalid(f"{shown(path)} is outside the prefix {shown(self.prefix)}")
        return Missing(
            Reason.ARTIFACT_FAILED,
            f"{shown(path)} does not exist; {printable(where) or 'the top folder'} "
            f"holds {_listing(folder)}",
        )


def _mode(place: Path) -> int | None:
    try:
        return place.lstat().st_mode
    except ValueError:
        raise invalid("a path holds a character that no file name can") from None
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
            return None
        raise


def _target(link: Path, path: str) -> str:
    note = str(link.readlink())
    text = unquote(note.partition("=")[2], errors="surrogateescape")
    if note.startswith(_GAP):
        raise invalid(f"{shown(path)} was not fetched: {text}")
    return text


def _leaves(path: str, linked: bool) -> Fault:
    how = "leads through a link that leaves" if linked else "leaves"
    return invalid(f"{shown(path)} {how} the artifact: only files inside it can be used")


def _listing(folder: Path) -> str:
    return some(sorted(child.name for child in folder.iterdir()))
