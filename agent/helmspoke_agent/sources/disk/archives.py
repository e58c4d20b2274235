"""Unpacks tar archives, compressed or not. Their publishers are not trusted."""

import codecs
import gzip
import tarfile
import zlib
from io import BufferedIOBase
from pathlib import Path
from typing import IO, cast

from helmspoke_agent.sources.disk.artifact import CHUNK, ArtifactWriter, chunks
from helmspoke_agent.sources.errors import invalid, printable
from helmspoke_core.unpacking import GZIP_MAGIC

_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_TAR_MAGIC = slice(257, 262)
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
    with file.open("rb") as raw:
        stream = _Stream(
            gzip.GzipFile(fileobj=raw) if raw.peek().startswith(GZIP_MAGIC) else raw, writer
        )
        try:
            with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:") as archive:
                while member := archive.next():
                    _add(archive, member, writer)
                    archive.members.clear()  # type: ignore[attr-defined]
            stream.finish()
        except _DAMAGE as error:
            raise invalid(
                f"the archive is damaged or is not tar+gzip ({printable(str(error))}): "
                "publish it again"
            ) from None


def _add(archive: tarfile.TarFile, member: tarfile.TarInfo, writer: ArtifactWriter) -> None:
    if member.size < 0:
        raise ValueError("a size is negative")
    if member.isreg():
        content = archive.extractfile(member)
        assert content
        writer.add_file(member.name, member.size, chunks(content))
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
        """Check that only zeros remain. Reading them also makes gzip verify its checksum."""
        if not self._last and not isinstance(self._stream, gzip.GzipFile):
            raise ValueError("it has no end")
        while self._last:
            if self._last.strip(b"\0"):
                raise ValueError("a header is invalid")
            self.read(tarfile.BLOCKSIZE * 8)

    def _check(self, position: int) -> None:
        if position > self._longest:
            raise self._limits.exceeded("max_artifact_size", "the unpacked size")
