"""The HTTP client for every kind of source except Git.

All requests share one connection pool, and each response body has a size limit. A redirect to
another host does not get the source's credentials. There is no timeout here: callers set a deadline
around a whole lookup or download.
"""

import asyncio
import functools
import hashlib
import os
import socket
import ssl
import tempfile
import threading
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from pathlib import Path

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from helmspoke_agent.sources.errors import unavailable
from helmspoke_agent.sources.limits import MIB, SourceLimits
from helmspoke_agent.sources.network.credentials import (
    Tls,
    choose_proxy,
    for_other_host,
    read_tls,
    redact_credentials,
)
from helmspoke_agent.sources.network.urls import display_url, same_origin
from helmspoke_agent.sources.query import Credentials
from helmspoke_agent.sources.threads import in_thread, start_thread
from helmspoke_core.faults import Fault

Response = aiohttp.ClientResponse

_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 10
_MAX_RETRIES = 4
_REMEDIES = {
    401: "check the credentials of secretRef",
    403: "check that the credentials of secretRef may read it",
    404: "check the URL",
    407: "check the proxy's username and password",
}
_loading = threading.Lock()


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # The pool has no limit, so a server that hangs cannot use it up.
        connector=aiohttp.TCPConnector(limit=0, resolver=_Resolver()),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        headers={"User-Agent": "helmspoke"},
    )


@dataclass(frozen=True, slots=True)
class HttpClient:
    """Sends HTTP requests with one source's certificates and proxy."""

    session: aiohttp.ClientSession
    credentials: Credentials
    timeout: float
    """The source's timeout, in seconds. A longer `Retry-After` is not waited for."""

    def for_other_host(self) -> "HttpClient":
        """A client with only the credentials that are safe to use with another host."""
        return replace(self, credentials=for_other_host(self.credentials))

    @asynccontextmanager
    async def request(
        self,
        url: URL,
        headers: Mapping[str, str],
        *,
        method: str = "GET",
        form: Mapping[str, str] | None = None,
        follow: bool = True,
    ) -> AsyncIterator[Response]:
        """Send a request, follow redirects, and yield the final response.

        The body is decompressed only if `headers` has `Accept-Encoding`.
        """
        client = self
        for _ in range(_MAX_REDIRECTS):
            with client._as_faults(url):
                async with await client._send(method, url, headers, form) as response:
                    if not (follow and response.status in _REDIRECTS):
                        yield response
                        return
                    target = resolve_link(url, response.headers.get("Location", ""))
            if not same_origin(url, target):
                client, form = client.for_other_host(), None
                headers = {name: headers[name] for name in headers if name != "Authorization"}
            url = target
        raise unavailable(f"{display_url(url)} redirects without end")

    async def _send(
        self, method: str, url: URL, headers: Mapping[str, str], form: Mapping[str, str] | None
    ) -> Response:
        proxy = choose_proxy(self.credentials, url)
        secure = "https" in (url.scheme, proxy and proxy.scheme)
        context = await tls_context(read_tls(self.credentials)) if secure else True
        waited = 0.0
        for attempt in range(_MAX_RETRIES + 1):
            response = await self.session.request(
                method,
                url.with_user(None),
                headers={"Accept-Encoding": "identity", **headers},
                data=form,
                allow_redirects=False,
                auto_decompress="Accept-Encoding" in headers,
                proxy=proxy,
                ssl=context,
            )
            delay = _retry_delay(response, attempt)
            if delay is None or attempt == _MAX_RETRIES or waited + delay >= self.timeout:
                break
            response.release()
            waited += delay
            await asyncio.sleep(delay)
        return response

    @contextmanager
    def _as_faults(self, url: URL) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise unavailable(f"{display_url(url)} is not a valid address") from None
        except aiohttp.ClientError as error:
            raise unavailable(f"{display_url(url)}: {self._cause(error)}") from None

    def _cause(self, error: aiohttp.ClientError) -> str:
        match error:
            case aiohttp.ClientConnectorCertificateError():
                why = getattr(error.certificate_error, "verify_message", "")
                return f"its certificate is not trusted ({why}): give its CA in certSecretRef"
            case aiohttp.ClientSSLError():
                why = getattr(error.os_error, "reason", "")
                return f"TLS failed ({why}): if the server speaks plain HTTP, say so in the source"
            case aiohttp.ClientHttpProxyError():
                remedy = _REMEDIES[407] if error.status == 407 else "check that it may reach this"
                return f"the proxy answered HTTP {error.status}: {remedy}"
            case aiohttp.ClientProxyConnectionError():
                return f"cannot connect to the proxy ({_system_error(error)})"
            case aiohttp.ClientConnectorError():
                return f"cannot connect ({_system_error(error)})"
            case aiohttp.ClientOSError():
                return f"the connection failed ({redact_credentials(str(error), self.credentials)})"
            case aiohttp.ServerDisconnectedError():
                return "the server hung up: it may want a client certificate in certSecretRef"
            case _:
                return f"the response is cut short or is not HTTP ({type(error).__name__})"


def _system_error(error: aiohttp.ClientConnectorError) -> str:
    if error.errno and error.errno > 0:
        return os.strerror(error.errno)
    return error.strerror or "no address answers"


def resolve_link(base: URL, reference: str, *, allow_plain: bool = False) -> URL:
    """Resolve a URL that a server gave, and refuse one that is less secure than `base`.

    The query is kept byte for byte, because a signature may cover it.
    """
    with suppress(ValueError):
        is_encoded = reference.isascii() and reference.isprintable() and " " not in reference
        url = base.with_user(None).join(URL(reference, encoded=is_encoded))
        schemes = ("https", "http" if allow_plain else base.scheme)
        if reference and url.host and url.port and url.scheme in schemes:
            return url
    raise unavailable(f"{display_url(base)} points to an address that is invalid or less secure")


def status_fault(response: Response, detail: str = "") -> Fault:
    """The fault for a response with a status that the caller can't use."""
    remedy = _REMEDIES.get(response.status, "it will be asked again")
    if response.status == 429:
        remedy = "it limits the rate of requests; use credentials or a longer interval"
    suffix = f" ({detail})" if detail else ""
    return unavailable(
        f"{display_url(response.url)} answered HTTP {response.status}{suffix}: {remedy}"
    )


async def read_body(response: Response, max_size: int) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > max_size:
            raise unavailable(f"{display_url(response.url)} sent more than {max_size} bytes")
    return bytes(body)


async def save_body(
    response: Response, file: Path, limits: SourceLimits, limit: str, algorithm: str = "sha256"
) -> str:
    """Write the body to `file`, within the limit named `limit`, and return its digest."""
    what = f"the size of {display_url(response.url)}"
    limits.check(limit, response.content_length or 0, what)
    digest, size, pending = hashlib.new(algorithm), 0, bytearray()
    with file.open("wb") as output:

        def flush() -> None:
            digest.update(pending)
            output.write(pending)
            pending.clear()

        async for chunk in response.content.iter_any():
            size += len(chunk)
            limits.check(limit, size, what)
            pending += chunk
            if len(pending) >= MIB:
                await in_thread(flush)
        await in_thread(flush)
    return f"{algorithm}:{digest.hexdigest()}"


def header_time(response: Response, name: str) -> float | None:
    try:
        return parsedate_to_datetime(response.headers.get(name, "")).timestamp()
    except (ValueError, OverflowError):
        return None


def _retry_delay(response: Response, attempt: int) -> float | None:
    """The seconds to wait before a retry, or None if the server did not ask for a retry."""
    after = response.headers.get("Retry-After", "")
    if response.status != 429 and not (response.status == 503 and after):
        return None
    if after.isdecimal():
        return float(after)
    if until := header_time(response, "Retry-After"):
        return max(0.0, until - time.time())
    return 0.25 * (1 << attempt)


async def tls_context(tls: Tls) -> ssl.SSLContext:
    def load() -> ssl.SSLContext:
        with _loading:  # Otherwise many first requests at once would each load the system's CAs.
            return _load_context(tls, ssl.get_default_verify_paths())

    return await start_thread(load)


@functools.lru_cache(maxsize=32)
def _load_context(tls: Tls, system: ssl.DefaultVerifyPaths) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if system.cafile or system.capath:
        context.load_verify_locations(system.cafile, system.capath)
    try:
        if tls.ca:
            context.load_verify_locations(cadata=tls.ca.decode("ascii", errors="ignore"))
    except (ssl.SSLError, ValueError):
        raise unavailable("the Secret's key ca.crt holds no PEM certificate") from None
    if tls.certificate:
        with tempfile.NamedTemporaryFile() as pair:
            pair.write(tls.certificate + b"\n" + tls.key)
            pair.flush()
            try:
                context.load_cert_chain(pair.name, password=b"")
            except ssl.SSLError:
                raise unavailable(
                    "the Secret's tls.crt and tls.key are not a PEM certificate and its plain key"
                ) from None
    return context


def write_ca_bundle(tls: Tls, file: Path) -> Path:
    """Write the source's CA and the system's CAs to one file, for a program that takes only one."""
    system = ssl.get_default_verify_paths().cafile
    file.write_bytes(tls.ca + b"\n" + (Path(system).read_bytes() if system else b""))
    return file


class _Resolver(AbstractResolver):
    """A DNS resolver that runs each lookup in its own thread.

    aiohttp's default resolver uses the event loop's small thread pool, which lookups that hang
    would use up.
    """

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await start_thread(socket.getaddrinfo, host, port, family, socket.SOCK_STREAM)
        return [
            ResolveResult(
                hostname=host,
                host=str(address[0]),
                port=port,
                family=kind,
                proto=protocol,
                flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
            )
            for kind, _, protocol, _, address in found
        ]

    async def close(self) -> None:
        pass
