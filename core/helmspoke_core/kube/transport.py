"""The HTTP connections to one API server: their TLS, their proxy and their credentials."""

import contextlib
import json
import ssl
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

import aiohttp
from kubernetes.aio.client import Configuration
from kubernetes.aio.client.rest import RESTClientObject
from multidict import CIMultiDict
from yarl import URL

from helmspoke_core.json_in_yaml import escape_for_yaml
from helmspoke_core.kube.credentials import Credential, Credentials, authority_of
from helmspoke_core.kube.kubeconfig import Cluster, Context, Unusable, User
from helmspoke_core.proxy import proxy_from_environment

_HEADER_NAME_SAFE = "!#$&'*+^`|"


class Transport:
    """Sends requests to the cluster of a context, as its user. Raises `Unusable` for a bad one."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._server = _server_of(context.cluster)
        self._proxy = _proxy_of(context.cluster, self._server)
        self._authority = authority_of(context.cluster) if self._server.scheme == "https" else b""
        self._impersonation = _impersonation(context.user)
        self.credentials = Credentials(context)
        self._pools: dict[tuple[bytes, bytes], Any] = {}
        """The official client's connections, by client certificate and key. The newest is last."""
        self._requests: Counter[tuple[bytes, bytes]] = Counter()

    @property
    def address(self) -> str:
        """The API server's URL, without any user name or password."""
        return str(self._server.with_user(None)).rstrip("/")

    async def sign_in(self) -> None:
        """Get the first credential and check it, so that no prompt runs against a deadline."""
        self._pool(await self.credentials.current())

    async def aclose(self) -> None:
        await self.credentials.aclose()
        while self._pools:
            await self._pools.popitem()[1].close()

    @contextlib.asynccontextmanager
    async def send(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: object,
        credential: Credential,
        as_user: str | None,
        seconds: float,
        as_groups: Sequence[str] = (),
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Send one request. `target` is its path and query.

        `as_user` replaces all of the kubeconfig's own impersonation, so that this user never gets
        the groups that were meant for another. It gets `as_groups`.
        """
        sent = CIMultiDict({**headers, "User-Agent": "helmspoke"})
        if credential.authorization:
            sent["Authorization"] = credential.authorization
        elif login := aiohttp.BasicAuth.from_url(self._server):
            sent["Authorization"] = login.encode()
        sent.extend([("Impersonate-User", as_user)] if as_user else self._impersonation)
        sent.extend(("Impersonate-Group", group) for group in as_groups)
        if body is not None and "yaml" in sent["Content-Type"]:
            # With a parameter on its type, the official client leaves the body as it is.
            sent["Content-Type"] += "; charset=utf-8"
            body = escape_for_yaml(json.dumps(body, ensure_ascii=False)).encode()
        pool, identity = self._pool(credential), (credential.certificate, credential.key)
        timeout = aiohttp.ClientTimeout(total=seconds)
        self._requests[identity] += 1
        try:
            answer = await pool.request(method, self.address + target, sent, body, None, timeout)
            async with answer.response as reply:
                yield reply
        finally:
            self._requests -= Counter([identity])
            await self._close_replaced_pools()

    def _pool(self, credential: Credential) -> Any:
        """A connection keeps the certificate that it began with, so each has its own pool."""
        identity = (credential.certificate, credential.key)
        self._pools[identity] = self._pools.pop(identity, None) or self._new_pool(credential)
        return self._pools[identity]

    async def _close_replaced_pools(self) -> None:
        unused = [each for each in list(self._pools)[:-1] if each not in self._requests]
        for pool in [self._pools.pop(each) for each in unused]:
            await pool.close()

    def _new_pool(self, credential: Credential) -> Any:
        cluster, configuration = self._context.cluster, Configuration()
        configuration.ca_cert_data = self._authority.decode("ascii", "ignore") or None
        configuration.verify_ssl = not cluster.insecure_skip_tls_verify
        configuration.disable_strict_ssl_verification = True
        configuration.tls_server_name = cluster.tls_server_name or None
        # No limit here: each watch needs a connection, and the client limits the other requests.
        configuration.connection_pool_maxsize = 0
        configuration.client_session_kwargs = {"trust_env": False}
        try:
            pool = RESTClientObject(configuration)
        except ssl.SSLError:
            raise Unusable("its certificate-authority has no certificate in PEM form") from None
        # Like Go, trust the given CA even if it is an intermediate, whose root we don't have.
        pool.ssl_context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if credential.certificate:
            _load_certificate(pool.ssl_context, credential)
        pool.proxy = self._proxy and str(self._proxy)
        if self._proxy and self._proxy.scheme.startswith("socks"):
            from helmspoke_core.kube.socks import SocksConnector  # Few need its library.

            connector = SocksConnector(self._proxy, pool.ssl_context, cluster.tls_server_name)
            configuration.client_session_kwargs["connector"], pool.proxy = connector, None
        return pool


def _server_of(cluster: Cluster) -> URL:
    with contextlib.suppress(ValueError):
        if (url := URL(cluster.server)).scheme in ("http", "https") and url.host and url.port:
            return url.with_query(None).with_fragment(None)
    raise Unusable("its server is not a URL such as https://api.example.com:6443")


def _proxy_of(cluster: Cluster, server: URL) -> URL | None:
    if not (proxy := cluster.proxy_url or proxy_from_environment(server)):
        return None
    with contextlib.suppress(ValueError):
        if (url := URL(proxy)).scheme in ("http", "https", "socks5", "socks5h") and url.host:
            return url
    setting = "its proxy-url" if cluster.proxy_url else f"{server.scheme.upper()}_PROXY"
    raise Unusable(f"{setting} is not an http://, https:// or socks5:// URL")


def _load_certificate(context: ssl.SSLContext, credential: Credential) -> None:
    """`ssl` reads a key only from a file, so one exists for a moment."""
    try:
        with tempfile.NamedTemporaryFile() as file:
            file.write(credential.certificate + b"\n" + credential.key)
            file.flush()
            context.load_cert_chain(file.name, password="")
    except ssl.SSLError:
        raise Unusable("its client certificate and key are not a pair in PEM form") from None
    except OSError as error:
        raise Unusable(f"its client certificate needs a temporary file: {error}") from None


def _impersonation(user: User) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, _HEADER_NAME_SAFE)}", v) for v in values]
    return [(name, value) for name, value in headers if value]
