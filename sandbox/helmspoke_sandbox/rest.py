"""A small blocking client for a sandbox's API servers, which takes and returns plain dicts.

It shares no code with the client in `helmspoke_core`, so tests do not observe a cluster through the
code that they are testing. It reads only the kubeconfigs that the sandbox writes.
"""

import base64
import copy
import json
import ssl
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlencode

import urllib3

Object = dict[str, Any]
Objects = list[Object]

# Kubernetes 1.29 has only v2beta1.
_DISCOVERY = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
    for version in ("v2", "v2beta1")
)


class ApiError(Exception):
    """An API server refused a request. `status` is the HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


@dataclass(frozen=True, slots=True)
class _Resource:
    api_version: str
    plural: str
    namespaced: bool


class Cluster:
    """A client for one API server.

    A `kind` is a name such as `Secret`, or `Kind.group` if two API groups have that kind.
    """

    def __init__(self, kubeconfig: Path, namespace: str = "default") -> None:
        config = json.loads(kubeconfig.read_text())
        server = config["clusters"][0]["cluster"]
        ca = base64.b64decode(server["certificate-authority-data"]).decode()
        self.name: str = config["clusters"][0]["name"]
        self.url: str = server["server"]
        self.kubeconfig = kubeconfig
        self.namespace = namespace
        self._token = config["users"][0]["user"]["token"]
        self._resources: dict[str, _Resource] = {}
        self._pool = urllib3.PoolManager(
            ssl_context=ssl.create_default_context(cadata=ca),
            maxsize=8,
            timeout=urllib3.Timeout(connect=10, read=90),
            retries=False,
        )

    def within(self, namespace: str) -> Self:
        """A client for the same cluster with another default namespace. `""` means all."""
        other = copy.copy(self)
        other.namespace = namespace
        return other

    def apply(self, body: Object) -> Object:
        """Create or update by server-side apply, refusing unknown fields."""
        path = f"{self._collection(body)}/{quote(body['metadata']['name'])}"
        query = {"fieldManager": "sandbox", "force": "true", "fieldValidation": "Strict"}
        return self.request("PATCH", path, body, query, "application/apply-patch+yaml")

    def create(self, body: Object) -> Object:
        return self.request("POST", self._collection(body), body, {"fieldValidation": "Strict"})

    def get(self, kind: str, name: str) -> Object:
        return self.request("GET", self.path(kind, name))

    def find(self, kind: str, name: str) -> Object | None:
        """Like `get`, but None for an object that doesn't exist."""
        return self._unless_missing("GET", self.path(kind, name))

    def list(self, kind: str, labels: str = "", fields: str = "") -> Objects:
        query = {"labelSelector": labels, "fieldSelector": fields}
        items: Objects = self.request("GET", self.path(kind), query=query)["items"]
        return items

    def patch(self, kind: str, name: str, changes: Object, subresource: str = "") -> Object:
        """A JSON merge patch: None removes a key, and a list replaces the list."""
        path = f"{self.path(kind, name)}/{subresource}".rstrip("/")
        query = {"fieldValidation": "Strict"}
        return self.request("PATCH", path, changes, query, "application/merge-patch+json")

    def delete(self, kind: str, name: str, **options: object) -> None:
        """Request deletion, and don't wait for it. It is not an error if the object is missing."""
        body = {"propagationPolicy": "Background", **options}
        self._unless_missing("DELETE", self.path(kind, name), body)

    def watch(self, kind: str) -> Iterator[tuple[str, Object]]:
        """Yield each object as `ADDED`, then each change, until the server ends the watch."""
        response = self._pool.request(
            "GET",
            f"{self.url}{self.path(kind)}?watch=true&resourceVersion=0",
            headers={"Authorization": f"Bearer {self._token}"},
            timeout=urllib3.Timeout(connect=10, read=None),
            preload_content=False,
        )
        try:
            _check(response)
            for line in response:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event["type"], event["object"]
        finally:
            response.close()

    def serves(self, kind: str) -> bool:
        if kind not in self._resources:
            self._discover()
        return kind in self._resources

    def path(self, kind: str, name: str = "") -> str:
        if not self.serves(kind):
            raise ApiError(404, f"cluster {self.name} has no kind {kind}")
        resource = self._resources[kind]
        root = "apis" if "/" in resource.api_version else "api"
        scope = f"/namespaces/{self.namespace}" if resource.namespaced and self.namespace else ""
        return f"/{root}/{resource.api_version}{scope}/{resource.plural}/{quote(name)}".rstrip("/")

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, str] | None = None,
        content_type: str = "application/json",
        accept: str = "application/json",
    ) -> Object:
        response = self._pool.request(
            method,
            f"{self.url}{path}?{urlencode(query or {})}",
            body=None if body is None else _encode(body),
            headers={
                "Authorization": f"Bearer {self._token}",
                "Content-Type": content_type,
                "Accept": accept,
            },
        )
        _check(response)
        answer: Object = response.json()
        return answer

    def _unless_missing(self, method: str, path: str, body: object = None) -> Object | None:
        try:
            return self.request(method, path, body)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def _collection(self, body: Object) -> str:
        group = body["apiVersion"].rpartition("/")[0]
        namespace = body["metadata"].get("namespace", self.namespace)
        return self.within(namespace).path(f"{body['kind']}.{group}".rstrip("."))

    def _discover(self) -> None:
        groups = [
            group
            for root in ("/api", "/apis")
            for group in self.request("GET", root, accept=_DISCOVERY)["items"]
        ]
        # Flux has kinds with the same names as Helmspoke's. Put Helmspoke's group first, so that a
        # kind without a group means Helmspoke's.
        groups.sort(key=lambda group: "helmspoke.io" not in group["metadata"].get("name", ""))
        for group in groups:
            name = group["metadata"].get("name", "")
            for version in group["versions"]:
                api_version = f"{name}/{version['version']}".lstrip("/")
                for entry in version.get("resources", []):
                    kind = entry.get("responseKind", {}).get("kind")
                    found = _Resource(api_version, entry["resource"], entry["scope"] != "Cluster")
                    self._resources.setdefault(kind, found)
                    self._resources.setdefault(f"{kind}.{name}", found)


def _encode(body: object) -> bytes:
    """Encode as JSON that means the same in YAML, because the server parses an apply as YAML."""
    unsafe_in_yaml = (*range(0x7F, 0xA0), 0x2028, 0x2029, 0xFEFF, 0xFFFE, 0xFFFF)
    escapes = {code: f"\\u{code:04x}" for code in unsafe_in_yaml}
    return json.dumps(body, ensure_ascii=False).translate(escapes).encode()


def _check(response: urllib3.BaseHTTPResponse) -> None:
    if response.status < 400:
        return
    try:
        message = response.json()["message"]
    except (ValueError, KeyError):
        message = response.data.decode(errors="replace")
    raise ApiError(response.status, message)
