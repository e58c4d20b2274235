"""Reads one repository of an OCI registry, and checks every digest and size.

oras gives the addresses, the media types and the reading of a challenge. Its requests are not
used: they have no timeout, can't be cancelled, retry with blocking sleeps, read the user's Docker
config, and drop the digest that a poll is after.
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
from helmspoke_agent.sources.network import credentials as access
from helmspoke_agent.sources.network import http as web
from helmspoke_agent.sources.query import Query
from helmspoke_agent.sources.remote import DIGEST, Context
from helmspoke_agent.sources.threads import load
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
    media_type: str
    digest: str
    size: int
    title: str
    is_folder: bool
    """oras made it from a folder."""


class Registry:
    def __init__(self, url: URL, insecure: bool, query: Query, context: Context) -> None:
        host, path = url.with_user(None).raw_authority, url.path.strip("/")
        if not _REPOSITORY.fullmatch(path):
            raise unavailable(
                f"{access.public(url)} is not a repository's name: write oci://host/name in "
                "lower case, and give a tag or digest in ref"
            )
        if host in (defaults.registry.index_name, defaults.registry.index_hostname):
            host = defaults.registry.default_v2_registry["host"]
            path = path if "/" in path else f"library/{path}"
        # oras knows a host only by its dot or port, so it is told the real one afterwards.
        self._container = Container(f"{defaults.registry.index_name}/{path}")
        self._container.registry = host
        self.name = f"{host}/{path}"
        self.origin = URL(f"{'http' if insecure else 'https'}://{host}")
        self.login = access.registry_login(query.credentials.auth, url)
        self._context = context
        self._web = context.web(query)
        self._hint = context.key(query, "authorization", self.name)

    async def tags(self) -> list[str]:
        tags: list[str] = []
        url = first = self._url(self._container.tags_url(_PAGE))
        left = _LARGEST_TAG_LIST
        while True:
            async with self._request(url) as response:
                if response.status != 200:
                    raise await self._refused(response)
                body = await web.read(response, left)
            page = _document(body).get("tags") or []
            if not isinstance(page, list):
                raise unavailable(f"{self.name} sent a list of tags that is not one")
            tags += [tag for tag in page if isinstance(tag, str) and _TAG.fullmatch(tag)]
            left -= len(body)
            if following := _NEXT.search(",".join(response.headers.getall("Link", []))):
                url = web.linked(url, following[1])
            elif len(page) == _PAGE and url.query.get("last") != page[-1]:
                url = first.update_query(last=str(page[-1]))  # Not every registry sends a link.
            else:
                return tags

    async def digest(self, tag: str) -> str | None:
        """What a tag points at, if it exists. Registries don't count a HEAD as a pull."""
        if not _TAG.fullmatch(tag):
            raise unavailable(f"{printable(tag)} is not a valid tag")
        url = self._url(self._container.manifest_url(tag))
        async with self._request(url, "HEAD") as response:
            told = response.headers.get("Docker-Content-Digest", "")
            if response.status == 200 and DIGEST.fullmatch(told):
                return told
            if response.status not in (200, 404, 405):
                raise await self._refused(response)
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
                raise await self._refused(response)
            algorithm = layer.digest.partition(":")[0]
            digest = await web.save(response, file, limits, "max_artifact_size", algorithm)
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
                raise await self._refused(response)
            return await web.read(response, _LARGEST_DOCUMENT)

    @asynccontextmanager
    async def _request(self, url: URL, method: str = "GET") -> AsyncIterator[web.Response]:
        """Ask with the authorization that worked last, and once more if that is challenged."""
        headers = {"Accept": _ACCEPT}
        at_home = access.same_origin(url, self.origin)
        client = self._web if at_home else self._web.abroad()
        if at_home and (known := self._context.hints.get(self._hint)):
            headers["Authorization"] = known
        async with client.request(url, headers, method=method) as response:
            challenge = response.headers.get("WWW-Authenticate", "")
            challenged = response.status == 401 and access.same_origin(response.url, self.origin)
            if not (challenged and (self.login or challenge.lower().startswith("bearer"))):
                if response.status in (401, 403):
                    self._context.hints.pop(self._hint, None)
                yield response
                return
        headers["Authorization"] = await self._answer(challenge)
        self._context.remember(self._hint, headers["Authorization"])
        async with self._web.request(response.url, headers, method=method) as response:
            yield response

    async def _answer(self, challenge: str) -> str:
        if self.login and not challenge.lower().startswith("bearer"):
            return f"Basic {self.login.basic}"
        await load("oras.auth.utils")
        from oras.auth.utils import parse_auth_header

        asked = parse_auth_header(challenge)
        realm = web.linked(self.origin, asked.realm or "")
        wanted = {"scope": asked.scope or f"repository:{self._container.api_prefix}:pull"}
        wanted |= {"service": asked.service} if asked.service else {}
        if self.login and self.login.identity_token:
            grant = {"grant_type": "refresh_token", "refresh_token": self.login.identity_token}
            form = wanted | grant | {"client_id": "helmspoke"}
            request = self._web.request(realm, {}, method="POST", form=form)
        else:
            headers = {"Authorization": f"Basic {self.login.basic}"} if self.login else {}
            request = self._web.request(realm.update_query(wanted), headers)
        async with request as response:
            if response.status != 200:
                raise await self._refused(response)
            granted = _document(await web.read(response, _LARGEST_DOCUMENT))
        token = granted.get("token") or granted.get("access_token")
        if not (isinstance(token, str) and _TOKEN.fullmatch(token)):
            raise unavailable(f"{access.public(realm)} granted no token")
        return f"Bearer {token}"

    async def _refused(self, response: web.Response) -> Fault:
        """Of the registry's own words, only its error code is repeated."""
        code = re.search(rb'"code": ?"([A-Z_]{1,32})"', await response.content.read(4096))
        details = [code[1].decode()] if code else []
        if response.status in (401, 403) and not self.login:
            details.append(f"there are no credentials for {self.origin.host_port_subcomponent}")
        return web.refused(response, "; ".join(details))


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
