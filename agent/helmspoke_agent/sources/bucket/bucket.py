"""The `Remote` for a bucket, whichever service stores it."""

import asyncio
import hashlib
from collections.abc import Mapping
from pathlib import Path

from helmspoke_agent.sources.bucket.objects import ObjectStore, StoredObject
from helmspoke_agent.sources.disk.artifact import ArtifactWriter
from helmspoke_agent.sources.errors import printable, unavailable
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.remote import ArtifactLayout, RemoteContext, split_revision
from helmspoke_agent.sources.threads import import_in_thread, in_thread
from helmspoke_core.api.sources import BucketSpec

_AT_ONCE = 8


class Bucket:
    """The `Remote` for a bucket. Its revision is a digest of the objects' keys and ETags."""

    def __init__(self, spec: BucketSpec, query: Query, context: RemoteContext) -> None:
        self._spec = spec
        self._query = query
        self._context = context

    async def newest(self) -> str:
        return _revision(await _list(await self._store()))

    async def fetch(self, revision: str, writer: ArtifactWriter) -> ArtifactLayout:
        store = await self._store()
        objects = await _list(store)
        if split_revision(revision)[1] != _revision(objects):
            raise unavailable(
                f"{printable(revision)} is gone: a bucket keeps no history, and it is now at "
                f"{_revision(objects)}"
            )
        objects = await in_thread(_files, objects)
        size = sum(item.size for item in objects)
        writer.limits.check("max_artifact_size", size, "the size of the objects")
        async with self._context.cache.scratch() as scratch:
            for start in range(0, len(objects), _AT_ONCE):
                batch = {
                    scratch / str(number): item
                    for number, item in enumerate(objects[start : start + _AT_ONCE])
                }
                downloads = [store.download(item, file) for file, item in batch.items()]
                for outcome in await asyncio.gather(*downloads, return_exceptions=True):
                    if outcome:
                        raise outcome
                await in_thread(_add, batch, writer)
        return ArtifactLayout(prefix=self._spec.prefix or "")

    async def _store(self) -> ObjectStore:
        """The client of the bucket's service. Its library is imported when it is first needed."""
        arguments = (self._spec, self._query, self._context)
        if self._spec.provider == "gcp":
            from helmspoke_agent.sources.bucket.gcs import GoogleStorage

            return GoogleStorage(*arguments)
        if self._spec.provider == "azure":
            await import_in_thread(f"{__package__}.azure_blob")
            from helmspoke_agent.sources.bucket.azure_blob import AzureBlob

            return AzureBlob(*arguments)
        await import_in_thread(f"{__package__}.s3")
        from helmspoke_agent.sources.bucket.s3 import S3

        return S3(*arguments)


async def _list(store: ObjectStore) -> list[StoredObject]:
    return sorted(item for item in await store.objects() if item.key and item.key[-1] != "/")


def _files(objects: list[StoredObject]) -> list[StoredObject]:
    """The objects that can be files.

    Some tools mark the folder of `env/a.yaml` with an object `env`. And no path leads to a key
    such as `/a`, `./a` or `../a`. Neither must keep the other objects from being read.
    """
    folders = set()
    for item in objects:
        folder = item.key
        while (folder := folder.rpartition("/")[0]) and folder not in folders:
            folders.add(folder)
    return [
        item
        for item in objects
        if item.key not in folders
        and item.key[0] != "/"
        and {".", ".."}.isdisjoint(item.key.split("/"))
    ]


def _revision(objects: list[StoredObject]) -> str:
    lines = "".join(f"{item.key} {item.etag}\n" for item in objects)
    return f"sha256:{hashlib.sha256(lines.encode(errors='replace')).hexdigest()}"


def _add(downloaded: Mapping[Path, StoredObject], writer: ArtifactWriter) -> None:
    for file, item in downloaded.items():
        writer.add_copy(item.key, file)
