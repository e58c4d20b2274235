"""The disk cache for artifacts, built charts and repository indexes.

An entry is built in a scratch folder and then renamed into place, so it is complete or absent.
Nothing is synced to disk. Instead, an entry from before a restart is measured on first use, and
fetched again if its size is wrong, as it may be after a power failure.
"""

import asyncio
import errno
import hmac
import json
import os
import secrets
import shutil
import tempfile
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from helmspoke_agent.sources.single_flight import SingleFlight
from helmspoke_agent.sources.threads import in_thread
from helmspoke_core.faults import Fault

T = TypeVar("T")

_FORMAT = "v1"
_BLOCK = 4096
_SALT_SIZE = 32
_RESERVE = 64 * 2**20
"""Bytes of the volume that are kept free for Helm's own files, up to a tenth of the volume."""
_FULL = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))

EntryNotes = Mapping[str, str]
"""Facts about an entry, which are stored with it."""
Fill = Callable[[Path], Awaitable[EntryNotes]]
"""Writes an entry's content to an empty folder, and returns the entry's notes."""


@dataclass(frozen=True, slots=True)
class CacheEntry:
    """One cached folder, with its notes and its size in bytes."""

    content: Path
    notes: EntryNotes
    size: int


class DiskCache:
    """Folders on disk, by key. The least recently used are evicted to stay within `capacity`."""

    def __init__(self, folder: Path, capacity: int) -> None:
        self._root = folder.absolute() / _FORMAT
        self._entries_folder = self._root / "entries"
        self._scratch = self._root / "scratch"
        self._capacity = capacity
        self._salt = b""
        self._entries: OrderedDict[str, CacheEntry] = OrderedDict()  # Least recently used first.
        self._size = 0
        self._unchecked: set[str] = set()
        self._users: Counter[str] = Counter()
        self._flights = SingleFlight()
        self._removals: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        await in_thread(self._load)
        self._trim()

    async def close(self) -> None:
        await self._flights.close()
        await asyncio.gather(*self._removals)

    def key(self, *parts: object) -> str:
        """A key for JSON-like parts. It is a salted hash, because the parts include credentials."""
        text = json.dumps(parts, sort_keys=True, default=bytes.hex)
        return hmac.digest(self._salt, text.encode(), "sha256").hex()

    def has(self, key: str) -> bool:
        return self._use(key) is not None

    @asynccontextmanager
    async def open(self, key: str, fill: Fill) -> AsyncIterator[CacheEntry]:
        """The entry for `key`, which cannot be evicted during the block.

        If it is absent, `fill` creates it, once for all the callers that are waiting.
        """
        with self.protect(key):
            yield self._use(key) or await self._flights.share(key, lambda: self._obtain(key, fill))

    @contextmanager
    def protect(self, key: str) -> Iterator[None]:
        """Prevent the eviction of `key` and of every `key.suffix`, even one that is added later."""
        family = _family(key)
        self._users[family] += 1
        try:
            yield
        finally:
            self._users[family] -= 1
            if not self._users[family]:
                del self._users[family]
                self._trim()

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        """A private folder that is deleted after the block, or at the latest on the next start."""
        folder = self._new_scratch()
        try:
            yield folder
        finally:
            await in_thread(shutil.rmtree, folder, ignore_errors=True)

    async def retry_if_full(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run `work`. Each time that it fails on a full volume, evict entries and run it again.

        The volume can fill up because it may be smaller than `capacity`, or shared.
        """
        while True:
            try:
                return await work()
            # Match the text, because Git and `split_index` report a full volume only as a message.
            except (OSError, Fault) as error:
                if not (any(words in str(error) for words in _FULL) and self._unused()):
                    raise
            self._shrink_to(self._size * 3 // 4, self._unused())
            await asyncio.gather(*map(asyncio.shield, self._removals))

    def _new_scratch(self) -> Path:
        self._make_folders()
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def _make_folders(self) -> None:
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._entries_folder.mkdir(exist_ok=True)
        self._scratch.mkdir(exist_ok=True)

    def _use(self, key: str) -> CacheEntry | None:
        entry = self._entries.get(key)
        if entry is None or key in self._unchecked:
            return None
        try:
            os.utime(entry.content)  # Record the use on disk, for after a restart.
        except FileNotFoundError:
            self._remove(key)
            return None
        self._entries.move_to_end(key)
        return entry

    async def _obtain(self, key: str, fill: Fill) -> CacheEntry:
        if key in self._unchecked:
            old = self._entries[key]
            if await in_thread(disk_usage, old.content) != old.size:
                self._remove(key)
            self._unchecked.discard(key)
        return self._use(key) or await self.retry_if_full(lambda: self._fill(key, fill))

    async def _fill(self, key: str, fill: Fill) -> CacheEntry:
        async with self.scratch() as scratch:
            content = scratch / key / "content"
            content.mkdir(parents=True)
            notes = await fill(content)
            size = await in_thread(disk_usage, content)
            content.with_name("entry.json").write_text(json.dumps({"size": size, "notes": notes}))
            content.parent.rename(self._entries_folder / key)
            entry = self._add(key, notes, size)
            self._trim()
        self._keep_reserve()
        return entry

    def _add(self, key: str, notes: EntryNotes, size: int) -> CacheEntry:
        entry = self._entries[key] = CacheEntry(self._entries_folder / key / "content", notes, size)
        self._size += size
        return entry

    def _trim(self) -> None:
        if self._size > self._capacity:
            # Keep the latest entry even if it alone is too large. Otherwise each use would fetch it
            # again.
            latest = next(reversed(self._entries))
            self._shrink_to(self._capacity, [key for key in self._unused() if key != latest])

    def _keep_reserve(self) -> None:
        volume = shutil.disk_usage(self._root)
        lacking = min(_RESERVE, volume.total // 10) - volume.free
        if lacking > 0 and not self._removals:
            self._shrink_to(self._size - lacking, self._unused())

    def _unused(self) -> list[str]:
        return [key for key in self._entries if _family(key) not in self._users]

    def _shrink_to(self, size: int, evictable: list[str]) -> None:
        for key in evictable:
            self._remove(key)
            if self._size <= size:
                return

    def _remove(self, key: str) -> None:
        if (entry := self._entries.pop(key, None)) is None:
            return
        self._size -= entry.size
        self._unchecked.discard(key)
        # Rename first, so that the key can be used again while the files are being deleted.
        trash = self._scratch / secrets.token_hex()
        with suppress(OSError):
            self._make_folders()
            (self._entries_folder / key).rename(trash)
        removal = asyncio.create_task(in_thread(shutil.rmtree, trash, ignore_errors=True))
        self._removals.add(removal)
        removal.add_done_callback(self._removals.discard)

    def _load(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._make_folders()
        salt = self._root / "salt"
        if not salt.exists() or salt.stat().st_size != _SALT_SIZE:
            salt.write_bytes(secrets.token_bytes(_SALT_SIZE))
        self._salt = salt.read_bytes()
        found = []
        for folder in self._entries_folder.iterdir():
            try:
                saved = json.loads((folder / "entry.json").read_bytes())
                used = (folder / "content").stat().st_mtime_ns
                found.append((used, folder.name, saved["notes"], saved["size"]))
            except (OSError, ValueError, KeyError):
                shutil.rmtree(folder, ignore_errors=True)
        for _, key, notes, size in sorted(found):
            self._add(key, notes, size)
        self._unchecked = set(self._entries)


def _family(key: str) -> str:
    """The part of a key before its first dot. `protect` applies to all keys of a family."""
    return key.partition(".")[0]


def disk_usage(folder: Path) -> int:
    """The bytes of all files, and one block more for each file, link and folder."""
    total = 0
    for parent, _, names in os.walk(folder):
        total += _BLOCK
        for name in names:
            with suppress(FileNotFoundError):
                total += _BLOCK + Path(parent, name).lstat().st_size
    return total
