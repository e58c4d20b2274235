"""HTTP for every source but Git: one pool, bounded bodies, and credentials that stay at home.

Callers set the deadline, around a whole lookup or download.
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
from helmspoke_agent.sources.network import credentials as access
from helmspoke_agent.sources.query import Credentials
from helmspoke_agent.sources.threads import in_thread, start_thread
from helmspoke_core.faults import Fault

Response = aiohttp.ClientResponse

_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 10
_MOST_RETRIES = 4
_REMEDIES = {
    401: "check the credentials of secretRef",
    403: "check that the credentials of secretRef may read it",
    404: "check the URL",
    407: "check the proxy's username and password",
}
_loading = threading.Lock()


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # With no bound on the pool, a server that hangs can't use it up.
        connector=aiohttp.TCPConnector(limit=0, resolver=_Resolver()),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        headers={"User-Agent": "helmspoke"},
    )


@dataclass(frozen=True, slots=True)
class Web:
    """Requests with one source's certificates and proxy."""

    session: aiohttp.ClientSession
    credentials: Credentials
    patience: float
    """The source's timeout: a `Retry-After` that is longer is not waited for."""

    def abroad(self) -> "Web":
        return replace(self, credentials=access.abroad(self.credentials))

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
        """The final response. A body is decompressed only if `Accept-Encoding` asks for that."""
        web = self
        for _ in range(_MOST_REDIRECTS):
            with web._explained(url):
                async with await web._send(method, url, headers, form) as response:
                    if not (follow and response.status in _REDIRECTS):
                        yield response
                        return
                    target = linked(url, response.headers.get("Location", ""))
            if not access.same_origin(url, target):
                web, form = web.abroad(), None
                headers = {name: headers[name] for name in headers if name != "Authorization"}
            url = target
        raise unavailable(f"{access.public(url)} redirects without end")

    async def _send(
        self, method: str, url: URL, headers: Mapping[str, str], form: Mapping[str, str] | None
    ) -> Response:
        proxy = access.proxy(self.credentials, url)
        secure = "https" in (url.scheme, proxy and proxy.scheme)
        context = await tls_context(access.tls(self.credentials)) if secure else True
        waited = 0.0
        for attempt in range(_MOST_RETRIES + 1):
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
            pause = _pause(response, attempt)
            if pause is None or attempt == _MOST_RETRIES or waited + pause >= self.patience:
                break
            response.release()
            waited += pause
            await asyncio.sleep(pause)
        return response

    @contextmanager
    def _explained(self, url: URL) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise unavailable(f"{access.public(url)} is not a valid address") from None
        except aiohttp.ClientError as error:
            raise unavailable(f"{access.public(url)}: {self._cause(error)}") from None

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
                return f"the connection failed ({access.redact(str(error), self.credentials)})"
            case aiohttp.ServerDisconnectedError():
                return "the server hung up: it may want a client certificate in certSecretRef"
            case _:
                return f"the response is cut short or is not HTTP ({type(error).__name__})"


def _system_error(error: aiohttp.ClientConnectorError) -> str:
    if error.errno and error.errno > 0:
        return os.strerror(error.errno)
    return error.strerror or "no address answers"


def linked(base: URL, reference: str, *, allow_plain: bool = False) -> URL:
    """A URL that a server named. Its query is kept to the byte, as a signature may cover it."""
    with suppress(ValueError):
        is_encoded = reference.isascii() and reference.isprintable() and " " not in reference
        url = base.with_user(None).join(URL(reference, encoded=is_encoded))
        schemes = ("https", "http" if allow_plain else base.scheme)
        if reference and url.host and url.port and url.scheme in schemes:
            return url
    raise unavailable(f"{access.public(base)} points to an address that is invalid or less secure")


def refused(response: Response, detail: str = "") -> Fault:
    """The fault for a response with a status that the caller can't use."""
    remedy = _REMEDIES.get(response.status, "it will be asked again")
    if response.status == 429:
        remedy = "it limits the rate of requests; use credentials or a longer interval"
    said = f" ({detail})" if detail else ""
    return unavailable(
        f"{access.public(response.url)} answered HTTP {response.status}{said}: {remedy}"
    )


async def read(response: Response, most: int) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > most:
            raise unavailable(f"{access.public(response.url)} sent more than {most} bytes")
    return bytes(body)


async def save(
    response: Response, file: Path, limits: SourceLimits, limit: str, algorithm: str = "sha256"
) -> str:
    """Write a body to disk, within the limit of that name, and return its digest."""
    what = f"the size of {access.public(response.url)}"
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


def _pause(response: Response, attempt: int) -> float | None:
    """How long to wait before asking again, if the server wants that."""
    after = response.headers.get("Retry-After", "")
    if response.status != 429 and not (response.status == 503 and after):
        return None
    if after.isdecimal():
        return float(after)
    if until := header_time(response, "Retry-After"):
        return max(0.0, until - time.time())
    return 0.25 * (1 << attempt)


async def tls_context(tls: access.Tls) -> ssl.SSLContext:
    def load() -> ssl.SSLContext:
        with _loading:  # Or a burst of first requests would each load the system's CAs.
            return _load_context(tls, ssl.get_default_verify_paths())

    return await start_thread(load)


@functools.lru_cache(maxsize=32)
def _load_context(tls: access.Tls, system: ssl.DefaultVerifyPaths) -> ssl.SSLContext:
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


def write_ca_bundle(tls: access.Tls, file: Path) -> Path:
    """The system's CAs and the source's own, for a program that takes one file."""
    system = ssl.get_default_verify_paths().cafile
    file.write_bytes(tls.ca + b"\n" + (Path(system).read_bytes() if system else b""))
    return file


class _Resolver(AbstractResolver):
    """aiohttp's own uses the loop's few threads, which names that never resolve would use up."""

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
