"""Reads how much memory the agent's cgroup has left, on cgroups v2 and v1."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from helmspoke_core.faults import UserError

_NO_LIMIT = 2**62
"""Version 1 writes "no limit" as a number above this."""
_SELF = Path("/proc/self")


class _Version(NamedTuple):
    """The names that one version of cgroups gives to its files and statistics."""

    usage: str
    limits: Sequence[str]
    reclaimable: Sequence[str]
    """Not `file` or `cache`: those include tmpfs, which the kernel can't drop."""


_V2 = _Version(
    "memory.current",
    ("memory.max", "memory.high"),
    ("active_file", "inactive_file", "slab_reclaimable"),
)
_V1 = _Version(
    "memory.usage_in_bytes",
    ("memory.limit_in_bytes",),
    ("total_active_file", "total_inactive_file"),
)


class Memory(NamedTuple):
    """A memory limit, and the part of it that is unused or only holds caches. Both are in bytes."""

    limit: int
    free: int


@dataclass(frozen=True, slots=True)
class Cgroup:
    """A cgroup and its visible ancestors. The limit of each applies."""

    folders: Sequence[Path] = ()

    @classmethod
    def at(cls, folder: Path) -> Self:
        if not any((folder / version.usage).is_file() for version in (_V2, _V1)):
            raise UserError(
                f"{folder} has neither {_V2.usage} nor {_V1.usage}: set --memory-cgroup to the "
                "folder of a cgroup that has the memory controller, or unset it"
            )
        return cls([folder])

    @classmethod
    def of_process(cls, proc: Path = _SELF) -> Self:
        """The cgroup of the process with this folder in /proc. Without one, there is no limit."""
        try:
            memberships, mounts = (
                (proc / name).read_text(errors="surrogateescape").splitlines()
                for name in ("cgroup", "mountinfo")
            )
        except OSError:
            return cls()
        return cls(list(dict.fromkeys(_folders(memberships, mounts))))

    def memory(self) -> Memory | None:
        """The limit that has the least room now. None: there is no limit that can be read."""
        found = (_read(folder, version) for folder in self.folders for version in (_V2, _V1))
        return min(filter(None, found), key=lambda memory: memory.free, default=None)


def _folders(memberships: Sequence[str], mounts: Sequence[str]) -> Iterator[Path]:
    paths = {}
    for line in memberships:
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or "memory" in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in mounts:
        mount, _, filesystem = (part.split(" ") for part in line.partition(" - "))
        own, options = paths.get(filesystem[0]), filesystem[-1].split(",")
        if own is None or (filesystem[0] == "cgroup" and "memory" not in options):
            continue
        root, mount_point = map(_unescaped, mount[3:5])
        # In a container, the mount often shows only the container's own part of the tree.
        if own.is_relative_to(root) and ".." not in own.parts:
            below = own.relative_to(root)
            yield from (Path(mount_point, each) for each in (below, *below.parents))


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), field)


def _read(folder: Path, version: _Version) -> Memory | None:
    limit = min(_number(folder / name) for name in version.limits)
    if limit >= _NO_LIMIT or (usage := _number(folder / version.usage)) >= _NO_LIMIT:
        return None
    statistics = (line.partition(" ") for line in _text(folder / "memory.stat").splitlines())
    caches = sum(
        int(size)
        for name, _, size in statistics
        if name in version.reclaimable and size.isdecimal()
    )
    return Memory(limit, limit - max(usage - caches, 0))


def _number(file: Path) -> int:
    text = _text(file).strip()
    return int(text) if text.isdecimal() else _NO_LIMIT


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="replace")
    except OSError:
        return ""
