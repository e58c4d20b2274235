"""Reads one repository of an OCI registry, and checks every digest and size.

The oras library provides the URLs and the media types. Its HTTP client is not used, because its
requests have no timeout, can't be cancelled, retry with blocking sleeps, read the user's Docker
config, and drop the digest that a poll needs.
"""

import hashlib
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oras import defaults
from oras.container import Container
from yarl import URL

from helmspoke_agent.sources.errors import Refused, invalid, printable, refused, unavailable
from helmspoke_agent.sources.limits import MIB
from helmspoke_agent.sources.network import http
from helmspoke_agent.sources.network.credentials import read_registry_logins
from helmspoke_agent.sources.network.login import Login
from helmspoke_agent.sources.network.urls import display_url, same_origin
from helmspoke_agent.sources.oci.auth import Authorization, Authorizer, read_challenges
from helmspoke_agent.sources.oci.responses import (
    LARGEST_DOCUMENT,
    header_list,
    parse_json,
    status_fault,
)
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.remote import DIGEST, RemoteContext
from helmspoke_core.faults import Fault

_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_COMPONENT = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_REPOSITORY = re.compile(rf"{_COMPONENT}(?:/{_COMPONENT})*")
_LINK = re.compile(r"<([^<>]+)>([^<]*)")
_ACCEPT = ", ".join(defaults.default_manifest_accepted_media_types)
_LARGEST_TAG_LIST = 16 * MIB
_PAGE = 1000
_MOST_MANIFESTS = 32
"""The limit for one index, with the indexes in it."""
_LOGIN_REFUSED = (400, 401, 403)
"""What registries answer to a token that is no longer good. Amazon's public one says 400."""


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
        self._logins = read_registry_logins(query.credentials.auth, url)
        self._context = context
        self._http = context.http_client(query)
        self._authorizer = Authorizer(self.origin, path, self._http, bool(query.signed_in_as))
        self._authorization_key = context.key(query, "authorization", self.name)

    @property
    def login(self) -> Login | None:
        """The login that last worked, or else the first one to try."""
        known: Authorization | None = self._context.hints.get(self._authorization_key)
        return known.login if known else next(iter(self._logins), None)

    async def tags(self) -> list[str]:
        tags: list[str] = []
        url = first = self._url(self._container.tags_url(_PAGE))
        left = _LARGEST_TAG_LIST
        asked = set()
        while url not in asked:
            asked.add(url)
            async with self._request(url) as response:
                if response.status == 400 and url == first and url.query:
                    url = first = first.with_query(None)  # It allows only smaller pages.
                    continue
                if response.status != 200:
                    raise await self._status_fault(response)
                body = await http.read_body(response, left)
            page = parse_json(body).get("tags") or []
            if not isinstance(page, list):
                raise unavailable(f"{self.name} sent a list of tags that is not one")
            tags += [tag for tag in page if isinstance(tag, str) and _TAG.fullmatch(tag)]
            left -= len(body)
            if following := _next_page(response):
                url = following
            elif len(page) == _PAGE and url.query.get("last") != page[-1]:
                url = first.update_query(last=str(page[-1]))  # Not every registry sends a link.
            else:
                return tags
        raise unavailable(f"the pages of the tags of {self.name} link to each other without end")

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
            if response.status in (401, 407, 429) or response.status in range(502, 505):
                raise await self._status_fault(response)
        manifest = await self._manifest(tag)  # Helm sends no HEAD, so a registry may not know it.
        return None if manifest is None else f"sha256:{hashlib.sha256(manifest).hexdigest()}"

    async def manifests(self, digest: str) -> list[list[Layer]]:
        """The layers of a manifest, or those of each manifest in an index."""
        found = []
        digests = [digest]
        for each in digests:  # An index adds to the list.
            document = await self._verified_manifest(each)
            try:
                if "manifests" in document:
                    digests += _children(document)
                else:
                    found.append([_layer(layer) for layer in document["layers"]])
            except (KeyError, TypeError, ValueError, AttributeError):
                what = "manifests" if "manifests" in document else "layers"
                raise invalid(f"the manifest {each} has no valid list of {what}") from None
            if len(digests) > _MOST_MANIFESTS + 1:
                raise invalid(
                    f"{digest} is an index of more than {_MOST_MANIFESTS} manifests: select one "
                    "by its digest"
                )
        return found

    async def _verified_manifest(self, digest: str) -> dict[str, Any]:
        body = await self._manifest(digest)
        if body is None:
            raise refused(f"{self.name} has no manifest {digest}: it may have been deleted")
        algorithm, _, expected = digest.partition(":")
        if hashlib.new(algorithm, body).hexdigest() != expected:
            raise invalid(f"{self.name} sent a manifest that does not match the digest {digest}")
        return parse_json(body)

    async def download(self, layer: Layer, file: Path) -> None:
        limits = self._context.limits
        url = self._url(self._container.get_blob_url(layer.digest))
        async with self._request(url, allow_plain=True) as response:  # The digest protects it.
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
            return await http.read_body(response, LARGEST_DOCUMENT)

    @asynccontextmanager
    async def _request(
        self, url: URL, method: str = "GET", *, allow_plain: bool = False
    ) -> AsyncIterator[http.Response]:
        """Send a request with the authorization that last worked.

        If there is none, or it is refused, answer the registry's challenge with each login in turn.
        """

        def send(authorization: Authorization | None) -> AbstractAsyncContextManager[http.Response]:
            headers = {"Accept": _ACCEPT}
            headers |= {"Authorization": authorization.header} if authorization else {}
            client = self._http if same_origin(url, self.origin) else self._http.for_other_host()
            return client.request(url, headers, method=method, allow_plain=allow_plain)

        known: Authorization | None = self._context.hints.get(self._authorization_key)
        if known and known.renew_at > time.time() and same_origin(url, self.origin):
            async with send(known) as response:
                if not self._refuses(response):
                    yield response
                    return
            self._context.hints.pop(self._authorization_key, None)
        async with send(None) as response:
            challenges = read_challenges(response)
            challenged = response.status == 401 and same_origin(response.url, self.origin)
            if not (challenged and (self._logins or "bearer" in challenges)):
                yield response
                return
        url = response.url
        logins: Sequence[Login | None] = self._logins or [None]
        for login in logins:
            is_last = login == logins[-1]
            try:
                authorization = await self._authorizer.answer(challenges, login)
            except Refused as fault:
                if is_last or fault.retry_after:
                    raise
                continue
            async with send(authorization) as response:
                if not self._refuses(response):
                    self._context.remember(self._authorization_key, authorization)
                elif not is_last:
                    continue
                yield response
                return

    def _refuses(self, response: http.Response) -> bool:
        return response.status in _LOGIN_REFUSED and same_origin(response.url, self.origin)

    async def _status_fault(self, response: http.Response) -> Fault:
        return await status_fault(response, self.origin, has_login=bool(self._logins))


def _next_page(response: http.Response) -> URL | None:
    """The address in the header `Link`, which need not say `rel="next"`."""
    for address, parameters in _LINK.findall(header_list(response, "Link")):
        if re.search(r'rel\s*=\s*"?next', parameters, re.I) or "rel" not in parameters.lower():
            # Behind a proxy that ends TLS, a registry may take its own address for plain HTTP.
            own = f"http://{response.url.host_port_subcomponent}/"
            path = f"/{address.removeprefix(own)}" if address.startswith(own) else address
            return http.resolve_link(response.url, path)
    return None


def _children(index: dict[str, Any]) -> list[str]:
    """The digests of an index's manifests, without the attestations that Docker adds."""
    digests = [
        entry["digest"]
        for entry in index["manifests"]
        if "vnd.docker.reference.type" not in (entry.get("annotations") or {})
    ]
    if not all(DIGEST.fullmatch(digest) for digest in digests):
        raise ValueError
    return list(dict.fromkeys(digests))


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
