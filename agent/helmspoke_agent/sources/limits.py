"""Limits on the disk space and memory that a source may use on the agent."""

from dataclasses import dataclass

from helmspoke_agent.sources.errors import invalid
from helmspoke_core.faults import Fault

MIB = 2**20


@dataclass(frozen=True, slots=True)
class SourceLimits:
    """The limits on sources. Each field is an agent flag of the same name."""

    max_artifact_size: int = 512 * MIB
    """Bytes in one download, and in one artifact or chart once it is unpacked."""
    max_artifact_files: int = 100_000
    """Files, folders and links in one artifact or chart."""
    max_artifact_depth: int = 64
    """Levels of folders in a path."""
    max_artifact_nesting: int = 10
    """Levels of subcharts, or of Git submodules."""
    max_source_file_size: int = 16 * MIB
    """Bytes in a file that the agent reads itself, such as a values file."""
    max_index_size: int = 256 * MIB
    """Bytes in a Helm repository's index, once it is decompressed."""
    source_cache_size: int = 2048 * MIB
    """Bytes on disk, beyond which the least recently used artifacts are removed."""

    def check(self, limit: str, amount: int, what: str) -> None:
        """Raise a fault about `what` if `amount` exceeds the field named `limit`."""
        if amount > getattr(self, limit):
            raise self.exceeded(limit, what)

    def exceeded(self, limit: str, what: str) -> Fault:
        flag = "--" + limit.replace("_", "-")
        return invalid(
            f"{what} is over the limit of {flag}={getattr(self, limit)}: "
            "make it smaller, or raise that flag on the agent"
        )
