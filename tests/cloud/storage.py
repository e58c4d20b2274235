"""Stand-ins for Azure Blob Storage and Google Cloud Storage. Each lists two objects a page."""

import hashlib
import re
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from tests.cloud.clouds import as_json
from tests.sources.servers import Reply


class _Storage:
    """A rule that serves `files` as the bucket `charts`, to the requests that `admits` accepts."""

    def __init__(self, files, admits):
        self.files = files
        self.admits = admits

    def __call__(self, request, _):
        url = urlsplit(request.path)
        if not self.admits(request):
            return Reply(403, body=b"<Error><Code>AuthorizationFailure</Code></Error>")
        if not (found := re.fullmatch(self.PATH, url.path)):
            return Reply(404)
        asked = dict(parse_qsl(url.query))
        return self._get(unquote(found[1]), asked, request) if found[1] else self._list(asked)

    def _version(self, key):
        return hashlib.sha256(self.files[key]).hexdigest()[:12]

    def _page(self, prefix, after):
        keys = sorted(key for key in self.files if key.startswith(prefix) and key > after)
        return keys[:2], keys[1] if keys[2:] else ""


class AzureStorage(_Storage):
    PATH = r"(?:/emulated)?/charts(?:/(.+))?"

    def _list(self, asked):
        keys, marker = self._page(asked.get("prefix", ""), asked.get("marker", ""))
        blobs = "".join(
            f"<Blob><Name>{escape(key)}</Name><Properties><Etag>{self._version(key)}</Etag>"
            f"<Content-Length>{len(self.files[key])}</Content-Length>"
            "<BlobType>BlockBlob</BlobType></Properties></Blob>"
            for key in keys
        )
        xml = (
            '\ufeff<?xml version="1.0" encoding="utf-8"?>'
            '<EnumerationResults ContainerName="charts">'
            f"<Prefix>{asked.get('prefix', '')}</Prefix><Blobs>{blobs}</Blobs>"
            f"<NextMarker>{escape(marker)}</NextMarker></EnumerationResults>"
        )
        return Reply(200, {"Content-Type": "application/xml"}, xml.encode())

    def _get(self, key, asked, request):
        if request.headers["If-Match"] != (etag := f'"{self._version(key)}"'):
            return Reply(412)
        first, last = map(int, re.findall(r"\d+", request.headers["x-ms-range"]))
        part = self.files[key][first : last + 1]
        span = f"bytes {first}-{first + len(part) - 1}/{len(self.files[key])}"
        return Reply(
            206, {"ETag": etag, "Content-Range": span, "x-ms-blob-type": "BlockBlob"}, part
        )


class GoogleStorage(_Storage):
    PATH = r"/storage/v1/b/charts/o(?:/([^/]+))?"

    def _list(self, asked):
        keys, token = self._page(asked.get("prefix", ""), asked.get("pageToken", ""))
        items = [
            {"name": key, "size": str(len(self.files[key]))}
            | dict.fromkeys(("etag", "generation"), self._version(key))
            for key in keys
        ]
        more = {"items": items} if items else {}
        return as_json(
            kind="storage#objects", **more, **({"nextPageToken": token} if token else {})
        )

    def _get(self, key, asked, request):
        is_same = (asked["alt"], asked["ifGenerationMatch"]) == ("media", self._version(key))
        return Reply(200, body=self.files[key]) if is_same else Reply(412)
