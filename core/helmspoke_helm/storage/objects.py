"""The `secret` and `configmap` drivers: one Kubernetes object for each revision."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Sequence

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import SECRET, Key, Kind
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.kube.data import data_fields, read_data
from helmspoke_helm.offload import off_loop_if_large
from helmspoke_helm.storage.record import RECORD_TYPE, Entry, Record, StoredRecord

_HELMS_LABELS = ("name", "owner", "status", "version", "createdAt", "modifiedAt")
_PAGE_SIZE = 100
"""Entries in one page of a list. It is small because each may have 256 KiB of annotations."""


class Listing:
    """A `RecordSource` with all the records of one release, as one list request gave them."""

    def __init__(self, records: Iterable[StoredRecord]) -> None:
        self._records = {record.entry.storage_name: record for record in records}

    async def entries(self, namespace: str, name: str) -> AsyncIterator[Entry]:
        for record in self._records.values():
            yield record.entry

    async def fetch(self, namespace: str, entries: Sequence[Entry]) -> list[StoredRecord]:
        return [self._records[entry.storage_name] for entry in entries]


class ObjectStorage:
    """A `Storage` that keeps each record in a Secret or a ConfigMap."""

    def __init__(self, kube: Kube, kind: Kind) -> None:
        self._kube = kube
        self._kind = kind

    async def entries(self, namespace: str, name: str) -> AsyncIterator[Entry]:
        async for page in self._kube.pages(
            self._kind, namespace, labels=_selector(name), metadata_only=True, limit=_PAGE_SIZE
        ):
            for body in page["items"]:
                yield self._entry(body)

    async def fetch(self, namespace: str, entries: Sequence[Entry]) -> list[StoredRecord]:
        async def fetch(entry: Entry) -> StoredRecord | None:
            body = await self._kube.get(self._kind, Key(namespace, entry.storage_name))
            return self._stored(body) if body else None

        return list(filter(None, await asyncio.gather(*map(fetch, entries))))

    async def listing(self, namespace: str, name: str, not_before: str = "") -> Listing | None:
        """All records of a release, with one request. None if they are too large for that.

        With `not_before`, the resourceVersion of some Secret, a list of Secrets may be as old as
        that write. The API server then answers from its cache, and doesn't read every Secret of
        the namespace from etcd.
        """
        query = {"labelSelector": _selector(name)}
        if not_before and self._kind == SECRET:
            query |= {"resourceVersion": not_before, "resourceVersionMatch": "NotOlderThan"}
        else:
            query["limit"] = str(_PAGE_SIZE)
        page = await self._kube.small_list(self._kind, namespace, query)
        if page is None or page["metadata"].get("continue"):
            return None
        return Listing(map(self._stored, page["items"]))

    async def put(self, namespace: str, record: Record) -> None:
        labels = {
            **record.labels,
            "modifiedAt": str(int(time.time())),
            "name": record.key.name,
            "owner": "helm",
            "status": record.status,
            "version": str(record.revision),
        }
        packed = await off_loop_if_large(record.size, record.encode)
        fields = data_fields(self._kind, {"release": packed.encode()})
        if self._kind == SECRET:
            fields["type"] = RECORD_TYPE
        body = self._kind.body(Key(namespace, record.storage_name), {"labels": labels}, **fields)
        try:
            await self._kube.replace(self._kind, body)
        except KubeError as error:
            if error.status != 404:
                raise
            await self._kube.create(self._kind, body)

    async def delete(self, namespace: str, record: Record | Entry) -> None:
        await self._kube.delete(self._kind, Key(namespace, record.storage_name))

    def takes_labels(self, record_name: str) -> bool:
        return True

    def _stored(self, body: Json) -> StoredRecord:
        return StoredRecord(self._entry(body), read_data(self._kind, body).get("release", b""))

    def _entry(self, body: Json) -> Entry:
        labels = body["metadata"].get("labels") or {}
        revision = labels.get("version", "")
        return Entry(
            f"{self._kind.name} {Key.of(body)}",
            body["metadata"]["name"],
            {name: value for name, value in labels.items() if name not in _HELMS_LABELS},
            int(revision) if revision.isdecimal() else 0,
            labels.get("status", ""),
            int(body["metadata"]["resourceVersion"]),
        )


def _selector(name: str) -> str:
    return f"owner=helm,name={name}"
