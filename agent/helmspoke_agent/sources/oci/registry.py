"""Reads one repository of an OCI registry, and checks every digest and size.

The oras library provides the URLs, the media types and the parser for authentication challenges.
Its HTTP client is not used, because its requests have no timeout, can't be cancelled, retry with
blocking sleeps, read the user's Docker config, and drop the digest that a poll needs.
"""

import hashlib
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oras import defaults
from oras.container import Container
from yarl import URL

from helmspoke_agent.sources.errors import invalid, printable, unavailable
from helmspoke_agent.sources.limits import MIB
from helmspoke_agent.sources.network import http
from helmspoke_agent.sources.network.credentials import read_registry_login
from helmspoke_agent.sources.network.urls import display_url, same_origin
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.remote import DIGEST, RemoteContext
from helmspoke_agent.sources.threads import import_in_thread
from helmspoke_core.faults import Fault

_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_COMPONENT = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_REPOSITORY = re.compile(rf"{_COMPONENT}(?:/{_COMPONENT})*")
_NEXT = re.compile(r'<([^<>]+)>[^,<]*rel="?next')
_TOKEN = re.compile(r"[!-~]+")
_ACCEPT = ", ".join(defaults.default_manifest_accepted_media_types)
_LARGEST_DOCUMENT = 4 * MIB
_LARGEST_TAG_LIST = 16 * MIB
_PAGE = 1000


@dataclass(frozen=True, slots=True)
class Layer:
    """One layer in the manifest of an OCI artifact."""

    media_type: str
    digest: str
    size: int
    title: str
    is_folder: bool
    """Whether `oras push` made it from a folder."""


class Registry:
    """A client for one repository in an OCI registry."""

    def __init__(self, url: URL, insecure: bool, query: Query, context: RemoteContext) -> None:
        host, path = url.with_user(None).raw_authority, url.path.strip("/")
        if not _REPOSITORY.fullmatch(path):
            raise unavailable(
                f"{display_url(url)} is not a repository's name: write oci://host/name in "
                "lower case, and give a tag or digest in ref"
            )
        if host in (defaults.registry.index_name, defaults.registry.index_hostname):
            host = defaults.registry.default_v2_registry["host"]
            path = path if "/" in path else f"library/{path}"
        # oras recognises a host only if it has a dot or a port, so the real host is set afterwards.
        self._container = Container(f"{defaults.registry.index_name}/{path}")
        self._container.registry = host
        self.name = f"{host}/{path}"
        self.origin = URL(f"{'http' if insecure else 'https'}://{host}")
        self.login = read_registry_login(query.credentials.auth, url)
        self._context = context
        self._http = context.http_client(query)
        self._authorization_key = context.key(query, "authorization", self.name)

    async def tags(self) -> list[str]:
        tags: list[str] = []
        url = first = self._url(self._container.tags_url(_PAGE))
        left = _LARGEST_TAG_LIST
        while True:
            async with self._request(url) as response:
                if response.status != 200:
                    raise await self._status_fault(response)
                body = await http.read_body(response, left)
            page = _document(body).get("tags") or []
            if not isinstance(page, list):
                raise unavailable(f"{self.name} sent a list of tags that is not one")
            tags += [tag for tag in page if isinstance(tag, str) and _TAG.fullmatch(tag)]
            left -= len(body)
            if following := _NEXT.search(",".join(response.headers.getall("Link", []))):
                url = http.resolve_link(url, following[1])
            elif len(page) == _PAGE and url.query.get("last") != page[-1]:
                url = first.update_query(last=str(page[-1]))  # Not every registry sends a link.
            else:
                return tags

    async def digest(self, tag: str) -> str | None:
        """The digest that a tag points at, or None if there is no such tag.

        This tries a HEAD request first, which registries don't count as a pull.
        """
        if not _TAG.fullmatch(tag):
            raise unavailable(f"{printable(tag)} is not a valid tag")
        url = self._url(self._container.manifest_url(tag))
        async with self._request(url, "HEAD") as response:
            reported = response.headers.get("Docker-Content-Digest", "")
            if response.status == 200 and DIGEST.fullmatch(reported):
                return reported
            if response.status not in (200, 404, 405):
                raise await self._status_fault(response)
        manifest = None if response.status == 404 else await self._manifest(tag)
        return None if manifest is None else f"sha256:{hashlib.sha256(manifest).hexdigest()}"

    async def layers(self, digest: str) -> list[Layer]:
        body = await self._manifest(digest)
        if body is None:
            raise unavailable(f"{self.name} has no manifest {digest}: it may have been deleted")
        algorithm, _, expected = digest.partition(":")
        if hashlib.new(algorithm, body).hexdigest() != expected:
            raise invalid(f"{self.name} sent a manifest that does not match the digest {digest}")
        manifest = _document(body)
        if "manifests" in manifest:
            raise invalid(f"{digest} is an index of several manifests: select one by ref.digest")
        try:
            return [_layer(layer) for layer in manifest["layers"]]
        except (KeyError, TypeError, ValueError, AttributeError):
            raise invalid(f"the manifest {digest} has no valid list of layers") from None

    async def download(self, layer: Layer, file: Path) -> None:
        limits = self._context.limits
        async with self._request(self._url(self._container.get_blob_url(layer.digest))) as response:
            if response.status != 200:
                raise await self._status_fault(response)
            algorithm = layer.digest.partition(":")[0]
            digest = await http.save_body(response, file, limits, "max_artifact_size", algorithm)
        if (digest, file.stat().st_size) != (layer.digest, layer.size):
            raise invalid(
                f"{self.name} sent a layer that does not match the digest {layer.digest} and "
                f"size {layer.size}: push the artifact again"
            )

    def _url(self, address: str) -> URL:
        return URL(f"{self.origin.scheme}://{address}")

    async def _manifest(self, reference: str) -> bytes | None:
        async with self._request(self._url(self._container.manifest_url(reference))) as response:
            if response.status == 404:
                return None
            if response.status != 200:
                raise await self._status_fault(response)
            return await http.read_body(response, _LARGEST_DOCUMENT)

    @asynccontextmanager
    async def _request(self, url: URL, method: str = "GET") -> AsyncIterator[http.Response]:
        """Send a request with the authorization that last worked.

        Retry once if it is challenged.
        """
        headers = {"Accept": _ACCEPT}
        is_own_server = same_origin(url, self.origin)
        client = self._http if is_own_server else self._http.for_other_host()
        if is_own_server and (known := self._context.hints.get(self._authorization_key)):
            headers["Authorization"] = known
        async with client.request(url, headers, method=method) as response:
            challenge = response.headers.get("WWW-Authenticate", "")
            challenged = response.status == 401 and same_origin(response.url, self.origin)
            if not (challenged and (self.login or challenge.lower().startswith("bearer"))):
                if response.status in (401, 403):
                    self._context.hints.pop(self._authorization_key, None)
                yield response
                return
        headers["Authorization"] = await self._authorize(challenge)
        self._context.remember(self._authorization_key, headers["Authorization"])
        async with self._http.request(response.url, headers, method=method) as response:
            yield response

    async def _authorize(self, challenge: str) -> str:
        """The `Authorization` header that answers a challenge. This may request a token."""
        if self.login and not challenge.lower().startswith("bearer"):
            return f"Basic {self.login.basic}"
        await import_in_thread("oras.auth.utils")
        from oras.auth.utils import parse_auth_header

        parsed = parse_auth_header(challenge)
        realm = http.resolve_link(self.origin, parsed.realm or "")
        wanted = {"scope": parsed.scope or f"repository:{self._container.api_prefix}:pull"}
        wanted |= {"service": parsed.service} if parsed.service else {}
        if self.login and self.login.identity_token:
            grant = {"grant_type": "refresh_token", "refresh_token": self.login.identity_token}
            form = wanted | grant | {"client_id": "helmspoke"}
            request = self._http.request(realm, {}, method="POST", form=form)
        else:
            headers = {"Authorization": f"Basic {self.login.basic}"} if self.login else {}
            request = self._http.request(realm.update_query(wanted), headers)
        async with request as response:
            if response.status != 200:
                raise await self._status_fault(response)
            granted = _document(await http.read_body(response, _LARGEST_DOCUMENT))
        token = granted.get("token") or granted.get("access_token")
        if not (isinstance(token, str) and _TOKEN.fullmatch(token)):
            raise unavailable(f"{display_url(realm)} granted no token")
        return f"Bearer {token}"

    async def _status_fault(self, response: http.Response) -> Fault:
        """The fault for a failed response.

        Of the registry's text, it quotes only the error code.
        """
        code = re.search(rb'"code": ?"([A-Z_]{1,32})"', await response.content.read(4096))
        details = [code[1].decode()] if code else []
        if response.status in (401, 403) and not self.login:
            details.append(f"there are no credentials for {self.origin.host_port_subcomponent}")
        return http.status_fault(response, "; ".join(details))


def _document(body: bytes) -> dict[str, Any]:
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise unavailable("the server's answer is not JSON: check that it is an OCI registry")
    return document


def _layer(descriptor: dict[str, Any]) -> Layer:
    annotations = descriptor.get("annotations") or {}
    size = descriptor["size"]
    if not (DIGEST.fullmatch(descriptor["digest"]) and isinstance(size, int) and size >= 0):
        raise ValueError
    return Layer(
        media_type=str(descriptor["mediaType"]),
        digest=descriptor["digest"],
        size=size,
        title=str(annotations.get(defaults.annotation_title, "")),
        is_folder=annotations.get(defaults.annotation_unpack) == "true",
    )
