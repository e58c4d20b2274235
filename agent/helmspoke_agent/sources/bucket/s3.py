"""Reads a bucket of S3, or of a compatible service, with the MinIO client."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import urllib3
from minio import Minio
from minio.error import MinioException, S3Error
from yarl import URL

from helmspoke_agent.sources.bucket.objects import LARGEST_ANSWER, StoredObject, changed
from helmspoke_agent.sources.cloud import hosts
from helmspoke_agent.sources.cloud.exchange import error_code
from helmspoke_agent.sources.errors import printable, refused, unavailable
from helmspoke_agent.sources.network import http
from helmspoke_agent.sources.network.credentials import read_line, redact_credentials
from helmspoke_agent.sources.network.relay import Answer, Request, Send, relay
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.remote import RemoteContext
from helmspoke_core.api.sources import BucketSpec
from helmspoke_core.faults import Fault

T = TypeVar("T")

_KEYS = "check accesskey and secretkey in the Secret of secretRef"
_LOGIN = "check the credentials of secretRef"
_REFUSALS = {
    "AccessDenied": "check that the credentials of secretRef may list and read the bucket",
    "InvalidAccessKeyId": _KEYS,
    "SignatureDoesNotMatch": _KEYS,
    "ExpiredToken": "renew the credentials of secretRef",
    "InvalidToken": _LOGIN,
    "RequestTimeTooSkewed": "set the clock of the agent's node",
    "NoSuchBucket": "check bucketName",
    "AuthorizationHeaderMalformed": "check region",
    "PermanentRedirect": "check region and endpoint",
}
_PASSING = {
    "NoSuchKey": "an object was deleted during the download",
    "PreconditionFailed": "an object changed during the download",
    "RequestTimeout": "it will be asked again",
    "SlowDown": "it will be asked again",
}
_NO_LOCATION = ("AccessDenied", "MethodNotAllowed", "NotImplemented", 403, 405, 501)
"""The answers of a service that won't tell a bucket's region, but may still list its objects.

A status counts only for an answer without a code, such as a gateway's.
"""
_EMPTY_LOCATION = Answer(200, {}, b"<LocationConstraint/>")
"""The client takes this for us-east-1."""
_WRONG_REGION = (301, 307, 400)
_REGION = re.compile(rb"<Region>([\w-]{1,63})</Region>")


class S3:
    """The `ObjectStore` for S3. Unless the spec has a region, it finds and remembers that."""

    def __init__(self, spec: BucketSpec, query: Query, context: RemoteContext) -> None:
        self._spec = spec
        self._context = context
        self._http = context.http_client(query)
        self._has_cloud_token = bool(query.signed_in_as)
        self._region_key = context.key(query, "region")
        self._region: str | None = spec.region or context.hints.get(self._region_key)
        self._named_region: str | None = None
        """The region that the service's last error named."""
        self._has_answered = False
        if "://" in spec.endpoint or "@" in spec.endpoint:
            raise refused("endpoint must be host or host:port; for plain HTTP, set insecure")
        auth = query.credentials.auth
        self._keys = [read_line(auth, key) for key in ("accesskey", "secretkey", "sessiontoken")]
        if auth and not all(self._keys[:2]):
            raise refused("the Secret of secretRef needs the keys accesskey and secretkey")

    async def objects(self) -> list[StoredObject]:
        self._context.hints.pop(self._region_key, None)  # A failure forgets it.
        try:
            objects = await self._call(self._list)
        except Fault:
            if self._spec.region or self._named_region in (None, self._region):
                raise
            self._region = self._named_region
            objects = await self._call(self._list)
        self._context.remember(self._region_key, self._region)
        return objects

    async def download(self, item: StoredObject, file: Path) -> None:
        def get(client: Minio) -> str:
            answer = client.get_object(
                self._spec.bucket_name, item.key, request_headers={"If-Match": f'"{item.etag}"'}
            )
            return answer.headers.get("ETag", "").strip('"')

        if await self._call(get, into=file) != item.etag or file.stat().st_size != item.size:
            raise changed(item)

    def _list(self, client: Minio) -> list[StoredObject]:
        objects = []
        listing = client.list_objects(self._spec.bucket_name, self._spec.prefix, recursive=True)
        for count, item in enumerate(listing, 1):
            self._context.limits.check("max_artifact_files", count, "the number of objects")
            objects.append(StoredObject(item.object_name or "", item.etag or "", item.size or 0))
        self._region = client._region_map.get(self._spec.bucket_name, self._region)
        return objects

    async def _call(self, work: Callable[[Minio], T], into: Path | None = None) -> T:
        """Run `work` with a MinIO client, and send its requests. An object is saved to `into`."""
        endpoint, credentials = printable(self._spec.endpoint), self._http.credentials
        try:
            return await relay(lambda send: work(self._client(send)), partial(self._send, into))
        except S3Error as error:
            code = redact_credentials(error.code or "an error", credentials)
            if code in _PASSING:
                raise unavailable(f"{endpoint} answered {code}: {_PASSING[code]}") from None
            remedy = _REFUSALS.get(code, "check bucketName, and the credentials of secretRef")
            if remedy == _KEYS and self._has_cloud_token:
                remedy = _LOGIN
            raise refused(f"{endpoint} answered {code}: {remedy}") from None
        except (MinioException, SyntaxError, ValueError) as error:
            if not self._has_answered:
                raise refused(redact_credentials(str(error), credentials)) from None
            raise unavailable(
                f"{endpoint} did not answer as S3 does: check endpoint and insecure"
            ) from None

    def _client(self, send: Send) -> Minio:
        access_key, secret_key, session_token = self._keys
        return Minio(
            endpoint=self._spec.endpoint,
            access_key=access_key,
            secret_key=secret_key,
            session_token=session_token,
            secure=not self._spec.insecure,
            region=self._region,
            http_client=_RelayedPool(send),
        )

    async def _send(self, into: Path | None, request: Request) -> Answer:
        if self._has_cloud_token:  # The client puts the bucket's name and region into the host.
            hosts.S3.check(request.url)
        url, body = request.url, b""
        sending = self._http.request(url, request.headers, method=request.method, follow=False)
        async with sending as response:
            if into and response.status == 200 and not url.query_string:
                await http.save_body(response, into, self._context.limits, "max_artifact_size")
            else:
                body = await http.read_body(response, LARGEST_ANSWER)
        self._has_answered = True
        if response.status in _WRONG_REGION:
            in_body = _REGION.search(body)
            named = response.headers.get("x-amz-bucket-region")
            self._named_region = named or (in_body[1].decode() if in_body else None)
        if response.status >= 300:
            if "location" in url.query and (error_code(body) or response.status) in _NO_LOCATION:
                return _EMPTY_LOCATION
            is_xml = "xml" in response.content_type  # Otherwise it came from a gateway, not S3.
            if response.status in (407, 429) or response.status >= 500 or not is_xml:
                raise http.status_fault(response, error_code(body))
        headers = {"Content-Type": "application/xml", "ETag": response.headers.get("ETag", "")}
        return Answer(response.status, headers, body)


class _RelayedPool(urllib3.PoolManager):
    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send = send

    def urlopen(self, method: str, url: str, *_: Any, **options: Any) -> urllib3.HTTPResponse:
        request = Request(method, URL(url, encoded=True), dict(options["headers"]))
        return self._send(request).for_urllib3()
