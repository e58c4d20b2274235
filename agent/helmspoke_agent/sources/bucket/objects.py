"""What each storage service gives to the source kind `Bucket`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from helmspoke_agent.sources.errors import printable, unavailable
from helmspoke_agent.sources.limits import MIB
from helmspoke_core.faults import Fault

LARGEST_ANSWER = 16 * MIB
"""The limit for a response that is read into memory, such as one page of a listing."""


@dataclass(frozen=True, slots=True, order=True)
class StoredObject:
    """One object in the listing of a bucket."""

    key: str
    etag: str
    size: int
    generation: str = ""
    """Google's name for this content of the object."""


class ObjectStore(Protocol):
    """Reads one bucket of one storage service."""

    async def objects(self) -> list[StoredObject]:
        """All objects under the prefix, within the limit on their number."""

    async def download(self, item: StoredObject, file: Path) -> None:
        """Save the content that was listed, or fail."""


def changed(item: StoredObject) -> Fault:
    return unavailable(f"{printable(item.key)} changed during the download")
