"""Unpacks tar archives, compressed or not. Their publishers are not trusted."""

import codecs
import gzip
import posixpath
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO, cast

from helmspoke_agent.sources.disk.artifact import CHUNK, ArtifactWriter, chunks
from helmspoke_agent.sources.errors import invalid, printable
from helmspoke_core.unpacking import GZIP_MAGIC

_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_TAR_MAGIC = slice(257, 262)
_AFTER_GZIP = "Not a gzipped file"
"""Python's error for bytes after a gzip stream, whose checksum it has verified by then."""
_DAMAGE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, RecursionError)


def is_archive(file: Path) -> bool:
    head = _head(file)
    return head.startswith(GZIP_MAGIC) or head[_TAR_MAGIC] == b"ustar"


def is_binary(file: Path) -> bool:
    """Whether a file is binary: true for an archive in any format, false for text, even UTF-16."""
    head = _head(file)
    return is_archive(file) or (b"\0" in head and not head.startswith(_UTF16))


def _head(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(tarfile.BLOCKSIZE)


def unpack(file: Path, writer: ArtifactWriter) -> None:
    with _opened(file, writer) as archive:
        for member in _members(archive):
            _add(archive, member, writer)


def unpack_chart(file: Path, writer: ArtifactWriter) -> None:
    """Unpack a chart's archive as Helm reads it.

    Helm ignores the first part of each path, so all files go to the folder that has `Chart.yaml`.
    It takes a link for an empty file. An archive that Helm finds no chart in is unpacked as it is.
    """
    if (folder := _chart_folder(file, writer)) is None:
        unpack(file, writer)
        return
    with _opened(file, writer) as archive:
        for member in _members(archive):
            if member.isdir() or not (path := _split(member.name)[1]):
                writer.count()
            elif member.isreg():
                _add_file(archive, member, f"{folder}/{path}", writer)
            else:
                writer.add_file(f"{folder}/{path}", 0, ())


def _chart_folder(file: Path, writer: ArtifactWriter) -> str | None:
    counter = ArtifactWriter(writer.root, writer.limits)
    folder, is_flat = None, False
    with _opened(file, writer) as archive:
        for member in _members(archive):
            counter.count()
            first, path = _split(member.name)
            is_flat |= first == "Chart.yaml"
            if path == "Chart.yaml":
                folder = first.rpartition("/")[2] or "."
    return None if is_flat else folder


def _split(name: str) -> tuple[str, str]:
    """A path's first part, and the rest. A path with any backslash is split only at those."""
    first, *rest = name.split("\\" if "\\" in name else "/")
    return first, posixpath.normpath("/".join(rest)) if rest else ""


@contextmanager
def _opened(file: Path, writer: ArtifactWriter) -> Iterator[tarfile.TarFile]:
    """An archive, of which the block must read all members."""
    with file.open("rb") as raw:
        stream = _Stream(
            gzip.GzipFile(fileobj=raw) if raw.peek().startswith(GZIP_MAGIC) else raw, writer
        )
        try:
            with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:") as archive:
                yield archive
            stream.finish()
        except _DAMAGE as error:
            raise invalid(
                f"the archive is damaged or is not tar+gzip ({printable(str(error))}): "
                "publish it again"
            ) from None


def _members(archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    while member := archive.next():
        if member.size < 0:
            raise ValueError("a size is negative")
        yield member
        archive.members.clear()  # type: ignore[attr-defined]


def _add_file(
    archive: tarfile.TarFile, member: tarfile.TarInfo, path: str, writer: ArtifactWriter
) -> None:
    content = archive.extractfile(member)
    assert content
    writer.add_file(path, member.size, chunks(content))


def _add(archive: tarfile.TarFile, member: tarfile.TarInfo, writer: ArtifactWriter) -> None:
    if member.isreg():
        _add_file(archive, member, member.name, writer)
    elif member.issym():
        writer.add_link(member.name, member.linkname)
    elif member.islnk():
        depth = sum(part not in ("", ".") for part in member.name.split("/")) - 1
        to_root = "" if member.linkname.startswith("/") else "../" * depth
        writer.add_link(member.name, to_root + member.linkname)
    elif member.isdir():
        writer.count()
    else:
        writer.add_placeholder(member.name, "it is a device or a pipe")


class _Stream:
    """The stream that `tarfile` reads from, with checks that `tarfile` lacks.

    Without them, `tarfile` would load a header of any size, and would treat a damaged header as the
    end of the archive.
    """

    def __init__(self, stream: BufferedIOBase, writer: ArtifactWriter) -> None:
        self._stream = stream
        self._limits = writer.limits
        self._last = b""
        self._longest = self._limits.max_artifact_size + (
            self._limits.max_artifact_files * 4 * tarfile.BLOCKSIZE + tarfile.RECORDSIZE
        )

    def read(self, size: int) -> bytes:
        if not 0 <= size <= CHUNK:
            raise ValueError("a header is too large")
        self._check(self.tell() + size)
        self._last = self._stream.read(size)
        return self._last

    def seek(self, position: int) -> int:
        if position < self.tell():
            raise ValueError("entries overlap")
        self._check(position)
        return self._stream.seek(position)

    def tell(self) -> int:
        return self._stream.tell()

    def seekable(self) -> bool:
        return True

    def finish(self) -> None:
        """Check that the archive ended properly, and make gzip verify its checksum.

        Two blocks of zeros end an archive. As in Helm and in tar, what follows them is ignored.
        """
        if not self._last and not isinstance(self._stream, gzip.GzipFile):
            raise ValueError("it has no end")
        try:
            if self._last.strip(b"\0") or self.read(tarfile.BLOCKSIZE).strip(b"\0"):
                raise ValueError("a header is invalid")
            while self.read(tarfile.BLOCKSIZE * 8):
                pass
        except gzip.BadGzipFile as error:
            if not str(error).startswith(_AFTER_GZIP):
                raise

    def _check(self, position: int) -> None:
        if position > self._longest:
            raise self._limits.exceeded("max_artifact_size", "the unpacked size")
