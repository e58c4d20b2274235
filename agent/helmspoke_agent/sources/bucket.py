"""The source kind `Bucket`: the objects of an S3-compatible bucket, read with the MinIO client.

The client runs in a thread, where it signs requests and parses responses. Its requests are sent
from the event loop, so they get the same TLS, proxy, limits and cancellation as those of any other
source.
"""

import asyncio
import hashlib
import io
import queue
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import urllib3
from minio import Minio
from minio.error import MinioException, S3Error
from yarl import URL

from helmspoke_agent.sources.disk.artifact import ArtifactWriter
from helmspoke_agent.sources.errors import printable, unavailable
from helmspoke_agent.sources.limits import MIB
from helmspoke_agent.sources.network import http
from helmspoke_agent.sources.network.credentials import read_line, redact_credentials
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.remote import ArtifactLayout, RemoteContext, split_revision
from helmspoke_agent.sources.threads import in_thread, start_thread
from helmspoke_core.api.sources import BucketSpec

T = TypeVar("T")

_LARGEST_ANSWER = 16 * MIB
_AT_ONCE = 8
_KEYS = "check accesskey and secretkey in the Secret of secretRef"
_REMEDIES = {
    "AccessDenied": "secretRef must hold keys that may list and read the bucket",
    "InvalidAccessKeyId": _KEYS,
    "SignatureDoesNotMatch": _KEYS,
    "NoSuchBucket": "check bucketName",
    "NoSuchKey": "an object was deleted during the download",
    "PreconditionFailed": "an object changed during the download",
    "AuthorizationHeaderMalformed": "check region",
    "PermanentRedirect": "check region and endpoint",
}


@dataclass(frozen=True, slots=True, order=True)
class _Object:
    key: str
    etag: str
    size: int


class Bucket:
    """The `Remote` for a bucket. Its revision is a digest of the objects' keys and ETags."""

    def __init__(self, spec: BucketSpec, query: Query, context: RemoteContext) -> None:
        self._spec = spec
        self._context = context
        self._http = context.http_client(query)
        self._region_key = context.key(query, "region")
        if "://" in spec.endpoint or "@" in spec.endpoint:
            raise unavailable("endpoint must be host or host:port; for plain HTTP, set insecure")
        auth = query.credentials.auth
        self._keys = [read_line(auth, key) for key in ("accesskey", "secretkey", "sessiontoken")]
        if auth and not all(self._keys[:2]):
            raise unavailable("the Secret of secretRef needs the keys accesskey and secretkey")

    async def newest(self) -> str:
        return _revision(await self._call(self._list))

    async def fetch(self, revision: str, writer: ArtifactWriter) -> ArtifactLayout:
        objects = await self._call(self._list)
        if split_revision(revision)[1] != _revision(objects):
            raise unavailable(
                f"{printable(revision)} is gone: a bucket keeps no history, and it is now at "
                f"{_revision(objects)}"
            )
        size = sum(item.size for item in objects)
        writer.limits.check("max_artifact_size", size, "the size of the objects")
        async with self._context.cache.scratch() as scratch:
            for start in range(0, len(objects), _AT_ONCE):
                batch = {
                    scratch / str(number): item
                    for number, item in enumerate(objects[start : start + _AT_ONCE])
                }
                downloads = [self._download(item, file) for file, item in batch.items()]
                for outcome in await asyncio.gather(*downloads, return_exceptions=True):
                    if outcome:
                        raise outcome
                await in_thread(_add, batch, writer)
        return ArtifactLayout(prefix=self._spec.prefix or "")

    def _list(self, client: Minio) -> list[_Object]:
        objects = []
        listing = client.list_objects(self._spec.bucket_name, self._spec.prefix, recursive=True)
        for count, item in enumerate(listing, 1):
            self._context.limits.check("max_artifact_files", count, "the number of objects")
            if item.object_name and not item.object_name.endswith("/"):
                objects.append(_Object(item.object_name, item.etag or "", item.size or 0))
        return sorted(objects)

    async def _download(self, item: _Object, file: Path) -> None:
        def get(client: Minio) -> str:
            answer = client.get_object(
                self._spec.bucket_name, item.key, request_headers={"If-Match": f'"{item.etag}"'}
            )
            return answer.headers.get("ETag", "").strip('"')

        if await self._call(get, into=file) != item.etag or file.stat().st_size != item.size:
            raise unavailable(f"{printable(item.key)} changed during the download")

    async def _call(self, work: Callable[[Minio], T], into: Path | None = None) -> T:
        """Run `work` with a MinIO client, and send its requests. An object is saved to `into`."""
        spec, relay = self._spec, _Relay()
        access_key, secret_key, session_token = self._keys
        try:
            client = Minio(
                endpoint=spec.endpoint,
                access_key=access_key,
                secret_key=secret_key,
                session_token=session_token,
                secure=not spec.insecure,
                region=spec.region or self._context.hints.get(self._region_key),
                http_client=relay,
            )
            result = await relay.serve(partial(work, client), partial(self._send, into))
        except S3Error as error:
            self._context.hints.pop(self._region_key, None)
            code = redact_credentials(error.code or "an error", self._http.credentials)
            remedy = _REMEDIES.get(code, "it will be asked again")
            raise unavailable(f"{printable(spec.endpoint)} answered {code}: {remedy}") from None
        except (MinioException, SyntaxError, ValueError) as error:
            if not relay.answered:
                raise unavailable(redact_credentials(str(error), self._http.credentials)) from None
            raise unavailable(
                f"{printable(spec.endpoint)} did not answer as S3 does: check endpoint and insecure"
            ) from None
        if region := client._region_map.get(spec.bucket_name):
            self._context.remember(self._region_key, region)
        return result

    async def _send(
        self, into: Path | None, method: str, url: str, headers: Mapping[str, str]
    ) -> urllib3.HTTPResponse:
        target, body = URL(url, encoded=True), b""
        async with self._http.request(target, headers, method=method, follow=False) as response:
            is_busy = response.status in (407, 429) or response.status >= 500
            if is_busy and "xml" not in response.content_type:  # It came from a gateway, not S3.
                raise http.status_fault(response)
            if into and response.status == 200 and not target.query_string:
                await http.save_body(response, into, self._context.limits, "max_artifact_size")
            else:
                body = await http.read_body(response, _LARGEST_ANSWER)
        kept = {key: response.headers.get(key, "") for key in ("Content-Type", "ETag")}
        return urllib3.HTTPResponse(io.BytesIO(body), kept, response.status)


_Send = Callable[[str, str, Mapping[str, str]], Awaitable[urllib3.HTTPResponse]]


class _Relay(urllib3.PoolManager):
    """Passes the requests of the blocking MinIO client to the asyncio task that waits for it."""

    def __init__(self) -> None:
        super().__init__()
        self.answered = False
        self._loop = asyncio.get_running_loop()
        self._requests: asyncio.Queue[tuple[str, str, Mapping[str, str]] | None] = asyncio.Queue()
        self._answers: queue.SimpleQueue[urllib3.HTTPResponse | None] = queue.SimpleQueue()

    async def serve(self, work: Callable[[], T], send: _Send) -> T:
        running = start_thread(work)
        running.add_done_callback(lambda _: self._requests.put_nowait(None))
        try:
            while request := await self._requests.get():
                self._answers.put(await send(*request))
                self.answered = True
            return running.result()
        finally:
            running.cancel()
            self._answers.put(None)

    def urlopen(self, method: str, url: str, *_: Any, **options: Any) -> urllib3.HTTPResponse:
        request = (method, url, dict(options["headers"]))
        self._loop.call_soon_threadsafe(self._requests.put_nowait, request)
        if (answer := self._answers.get()) is None:
            raise ConnectionAbortedError
        return answer


def _revision(objects: list[_Object]) -> str:
    lines = "".join(f"{item.key} {item.etag}\n" for item in objects)
    return f"sha256:{hashlib.sha256(lines.encode()).hexdigest()}"


def _add(downloaded: Mapping[Path, _Object], writer: ArtifactWriter) -> None:
    for file, item in downloaded.items():
        writer.add_copy(item.key, file)
