"""Reads a bucket of Google Cloud Storage, through its JSON API."""

import json
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from urllib.parse import quote

from yarl import URL

from helmspoke_agent.sources.bucket.objects import LARGEST_ANSWER, StoredObject, changed
from helmspoke_agent.sources.cloud.hosts import bucket_endpoint
from helmspoke_agent.sources.errors import printable, refused, unavailable
from helmspoke_agent.sources.network import http
from helmspoke_agent.sources.network.credentials import read_line
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.remote import RemoteContext
from helmspoke_core.api.sources import BucketSpec

_FIELDS = "kind,nextPageToken,items(name,etag,size,generation)"


class GoogleStorage:
    """The `ObjectStore` for Google Cloud Storage. The query must have a token."""

    def __init__(self, spec: BucketSpec, query: Query, context: RemoteContext) -> None:
        self._spec = spec
        self._limits = context.limits
        self._http = context.http_client(query)
        self._token = read_line(query.credentials.auth, "bearerToken")
        self._url = f"{bucket_endpoint(spec).origin()}/storage/v1/b/{_segment(spec.bucket_name)}/o"

    async def objects(self) -> list[StoredObject]:
        objects: list[StoredObject] = []
        asked = {"prefix": self._spec.prefix or "", "fields": _FIELDS}
        while True:
            async with self._get(self._url, asked) as response:
                if response.status == 404:
                    name = printable(self._spec.bucket_name)
                    raise refused(f"the bucket {name} does not exist: check bucketName")
                if response.status != 200:
                    raise http.status_fault(response)
                items, following = _page(await http.read_body(response, LARGEST_ANSWER))
            objects += items
            self._limits.check("max_artifact_files", len(objects), "the number of objects")
            if not following:
                return objects
            asked["pageToken"] = following

    async def download(self, item: StoredObject, file: Path) -> None:
        """The size may differ from the listed one: Google unpacks an object stored with gzip."""
        asked = {"alt": "media", "ifGenerationMatch": item.generation}
        async with self._get(f"{self._url}/{_segment(item.key)}", asked) as response:
            if response.status in (404, 412):
                raise changed(item)
            if response.status != 200:
                raise http.status_fault(response)
            await http.save_body(response, file, self._limits, "max_artifact_size")

    def _get(self, url: str, query: dict[str, str]) -> AbstractAsyncContextManager[http.Response]:
        headers = {"Authorization": f"Bearer {self._token}"}
        return self._http.request(URL(url, encoded=True).with_query(query), headers, follow=False)


def _segment(name: str) -> str:
    return quote(name, safe="", errors="replace")


def _page(body: bytes) -> tuple[list[StoredObject], str]:
    """The objects of one page, and the token of the next. Other JSON is never an empty page."""
    try:
        page = json.loads(body)
        if page["kind"] != "storage#objects":
            raise ValueError
        return [
            StoredObject(str(i["name"]), str(i["etag"]), int(i["size"]), str(i["generation"]))
            for i in page.get("items", [])
        ], str(page.get("nextPageToken") or "")
    except (ValueError, KeyError, TypeError, RecursionError):
        raise unavailable("the answer is not a list of objects: check endpoint") from None
