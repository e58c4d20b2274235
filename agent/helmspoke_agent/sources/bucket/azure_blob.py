"""Reads a container of Azure Blob Storage, with Azure's client."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from azure.core import MatchConditions
from azure.core.credentials import AccessToken
from azure.core.exceptions import AzureError
from azure.core.pipeline.transport import RequestsTransport
from azure.storage.blob import ContainerClient

from helmspoke_agent.sources.bucket.objects import LARGEST_ANSWER, StoredObject, changed
from helmspoke_agent.sources.cloud.exchange import error_code
from helmspoke_agent.sources.cloud.hosts import bucket_endpoint
from helmspoke_agent.sources.errors import printable, refused, unavailable
from helmspoke_agent.sources.limits import MIB
from helmspoke_agent.sources.network import http
from helmspoke_agent.sources.network.credentials import read_line
from helmspoke_agent.sources.network.relay import Answer, Request, Send, relay
from helmspoke_agent.sources.network.relayed_session import RelayedSession
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.remote import RemoteContext
from helmspoke_core.api.sources import BucketSpec
from helmspoke_core.faults import Fault

T = TypeVar("T")

_PART = 4 * MIB
"""A blob is downloaded in parts of this size, each of which is held in memory."""


class AzureBlob:
    """The `ObjectStore` for Azure Blob Storage."""

    def __init__(self, spec: BucketSpec, query: Query, context: RemoteContext) -> None:
        self._spec = spec
        self._limits = context.limits
        self._http = context.http_client(query)
        self._url = bucket_endpoint(spec)
        self._has_answered = False
        self._credential: Any
        secret = query.credentials.auth
        if query.signed_in_as:
            self._credential = _BearerToken(read_line(secret, "bearerToken"))
        elif key := read_line(secret, "accountKey"):
            # An emulator has the account's name in its path.
            account = self._url.path.strip("/") or (self._url.host or "").partition(".")[0]
            self._credential = {"account_name": account, "account_key": key}
        elif signature := read_line(secret, "sasKey"):
            self._credential = None
            self._url = self._url.update_query(parse_qsl(signature.removeprefix("?")))
        else:
            raise refused("the Secret of secretRef needs the key accountKey, sasKey or clientId")

    async def objects(self) -> list[StoredObject]:
        def list_blobs(client: ContainerClient) -> list[StoredObject]:
            objects = []
            for count, blob in enumerate(client.list_blobs(self._spec.prefix), 1):
                self._limits.check("max_artifact_files", count, "the number of objects")
                objects.append(StoredObject(blob.name, blob.etag.strip('"'), int(blob.size)))
            return objects

        return await self._call(list_blobs)

    async def download(self, item: StoredObject, file: Path) -> None:
        def get(client: ContainerClient) -> None:
            unchanged = MatchConditions.IfNotModified
            blob = client.download_blob(
                item.key, etag=f'"{item.etag}"', match_condition=unchanged, decompress=False
            )
            for part in blob.chunks():
                if output.tell() + len(part) > item.size:
                    raise changed(item)
                output.write(part)

        with file.open("wb") as output:
            if item.size:  # An empty blob has no range to ask for.
                await self._call(get, item)
        if file.stat().st_size != item.size:
            raise changed(item)

    async def _call(
        self, work: Callable[[ContainerClient], T], item: StoredObject | None = None
    ) -> T:
        """Run `work` with a client, and send its requests. `item` is the blob that it downloads."""
        try:
            return await relay(lambda send: work(self._client(send)), partial(self._send, item))
        except (AzureError, ValueError, TypeError, AttributeError, KeyError):
            if not self._has_answered:
                raise refused("check endpoint, and that accountKey is as Azure shows it") from None
            raise self._not_azure() from None

    def _client(self, send: Send) -> ContainerClient:
        return ContainerClient(
            str(self._url),
            self._spec.bucket_name,
            self._credential,
            transport=RequestsTransport(session=RelayedSession(send), session_owner=False),
            retry_total=0,
            max_single_get_size=_PART,
            max_chunk_get_size=_PART,
        )

    async def _send(self, item: StoredObject | None, request: Request) -> Answer:
        sending = self._http.request(request.url, request.headers, follow=False)
        async with sending as response:
            body = await http.read_body(response, LARGEST_ANSWER)
        self._has_answered = True
        if item and response.status in (404, 412, 416):
            raise changed(item)
        if response.status == 404:
            name = printable(self._spec.bucket_name)
            raise refused(f"there is no container {name}: check bucketName and endpoint")
        if response.status not in (200, 206):
            raise http.status_fault(response, error_code(body))
        if not (item or b"<EnumerationResults" in body[:256]):
            raise self._not_azure()  # The client would take any other XML for an empty container.
        kept = ("Content-Type", "Content-Length", "Content-Range", "ETag", "x-ms-blob-type")
        headers = {name: response.headers[name] for name in kept if name in response.headers}
        return Answer(response.status, headers, body)

    def _not_azure(self) -> Fault:
        host = printable(self._url.host or "")
        return unavailable(f"{host} did not answer as Azure Blob Storage does: check endpoint")


@dataclass(frozen=True, slots=True)
class _BearerToken:
    """A token that the client can use for one call. It is renewed elsewhere."""

    token: str = field(repr=False)

    def get_token(self, *_: object, **__: object) -> AccessToken:
        return AccessToken(self.token, int(time.time()) + 3600)
