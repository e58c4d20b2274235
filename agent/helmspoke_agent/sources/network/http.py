"""The HTTP client for every kind of source except Git.

All requests share one connection pool, and each response body has a size limit. A redirect to
another host does not get the source's credentials. There is no timeout here: callers set a deadline
around a whole lookup or download.
"""

import hashlib
import os
import socket
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from helmspoke_agent.sources.errors import unavailable
from helmspoke_agent.sources.limits import MIB, SourceLimits
from helmspoke_agent.sources.network.credentials import (
    choose_proxy,
    for_other_host,
    read_login,
    read_tls,
    redact_credentials,
)
from helmspoke_agent.sources.network.retries import Retries, fault_for_status
from helmspoke_agent.sources.network.tls import tls_context
from helmspoke_agent.sources.network.urls import (
    display_url,
    exact_url,
    is_within_host,
    join,
    same_origin,
)
from helmspoke_agent.sources.query import Credentials
from helmspoke_agent.sources.threads import in_thread, start_thread
from helmspoke_core.faults import Fault

Response = aiohttp.ClientResponse

REDIRECTS = (301, 302, 303, 307, 308)
MAX_REDIRECTS = 10
_LONGEST_HEADER = 128 * 2**10
_MAX_HEADERS = 256
_DROPPED = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError)
_REMEDIES = {
    401: "check the credentials of secretRef",
    403: "check that the credentials of secretRef may read it",
    407: "check the proxy's username and password",
    429: "it limits the rate of requests; use credentials or a longer interval",
}


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # The pool has no limit, so a server that hangs cannot use it up.
        connector=aiohttp.TCPConnector(limit=0, resolver=_Resolver()),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        headers={"User-Agent": "helmspoke"},
        # Servers label archives with `Content-Encoding: gzip`, but a digest is of the packed file.
        auto_decompress=False,
        max_line_size=_LONGEST_HEADER,
        max_field_size=_LONGEST_HEADER,
        max_headers=_MAX_HEADERS,
    )


@dataclass(frozen=True, slots=True)
class HttpClient:
    """Sends HTTP requests with one source's certificates and proxy."""

    session: aiohttp.ClientSession
    credentials: Credentials
    timeout: float
    """The source's timeout, in seconds."""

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
        form: Mapping[str, str] | bytes | None = None,
        follow: bool = True,
        allow_plain: bool = False,
        login_within_host: bool = False,
    ) -> AsyncIterator[Response]:
        """Send a request, follow redirects, and yield the final response. Its body is not decoded.

        `allow_plain` permits a redirect from HTTPS to HTTP, for content whose digest the caller
        checks. With `login_within_host`, `Authorization` follows a redirect to another port or a
        subdomain of the host, as it does in Helm's client for chart repositories.
        """
        client, first = self, url
        for _ in range(MAX_REDIRECTS):
            with client._as_faults(url):
                async with await client._send(method, url, headers, form) as response:
                    if not (follow and response.status in REDIRECTS):
                        yield response
                        return
                    location = response.headers.get("Location", "")
            target = resolve_link(url, location, allow_plain=allow_plain)
            if not same_origin(url, target):
                client, form = client.for_other_host(), None
                as_secure = target.scheme in ("https", url.scheme)
                if not (login_within_host and as_secure and is_within_host(target, first)):
                    headers = {name: headers[name] for name in headers if name != "Authorization"}
            url = target
        raise unavailable(f"{display_url(url)} redirects without end")

    async def _send(
        self,
        method: str,
        url: URL,
        headers: Mapping[str, str],
        form: Mapping[str, str] | bytes | None,
    ) -> Response:
        proxy = choose_proxy(self.credentials, url)
        secure = "https" in (url.scheme, proxy and proxy.scheme)
        context = await tls_context(read_tls(self.credentials)) if secure else True
        own_login = read_login({}, url)
        defaults = {"Authorization": f"Basic {own_login.basic}"} if own_login else {}
        retries = Retries(self.timeout)
        while True:
            try:
                response = await self.session.request(
                    method,
                    url.with_user(None),
                    headers={"Accept-Encoding": "identity", **defaults, **headers},
                    data=form,
                    allow_redirects=False,
                    proxy=proxy,
                    ssl=context,
                )
            except _DROPPED as error:
                if isinstance(error, aiohttp.ClientConnectorError) or not await retries.wait():
                    raise
                continue
            retry_after = response.headers.get("Retry-After", "")
            with ExitStack() as unless_returned:
                unless_returned.callback(response.release)
                if not await retries.wait_after_status(response.status, retry_after):
                    unless_returned.pop_all()
                    return response

    @contextmanager
    def _as_faults(self, url: URL) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise unavailable(f"{display_url(url)} is not a valid address") from None
        except aiohttp.ClientHttpProxyError as error:
            remedy = _REMEDIES[407] if error.status == 407 else "check that it may reach this"
            message = f"{display_url(url)}: the proxy answered HTTP {error.status}: {remedy}"
            raise fault_for_status(error.status, "", message) from None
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
            case aiohttp.ClientProxyConnectionError():
                return f"cannot connect to the proxy ({_system_error(error)})"
            case aiohttp.ClientConnectorError():
                return f"cannot connect ({_system_error(error)})"
            case aiohttp.ClientOSError():
                return f"the connection failed ({redact_credentials(str(error), self.credentials)})"
            case aiohttp.ServerDisconnectedError():
                return "the server hung up: it may want a client certificate in certSecretRef"
            case aiohttp.ClientResponseError():
                return (
                    f"the response is not valid HTTP, has more than {_MAX_HEADERS} headers, "
                    f"or has one of more than {_LONGEST_HEADER >> 10} KiB"
                )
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
        url = join(base.with_user(None), exact_url(reference))
        schemes = ("https", "http" if allow_plain else base.scheme)
        if reference and url.host and url.port and url.scheme in schemes:
            return url
    raise unavailable(f"{display_url(base)} points to an address that is invalid or less secure")


def status_fault(response: Response, detail: str = "") -> Fault:
    """The fault for a response with a status that the caller can't use."""
    otherwise = "it will be asked again" if response.status >= 500 else "check the URL"
    remedy = _REMEDIES.get(response.status, otherwise)
    suffix = f" ({detail})" if detail else ""
    message = f"{display_url(response.url)} answered HTTP {response.status}{suffix}: {remedy}"
    return fault_for_status(response.status, response.headers.get("Retry-After", ""), message)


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
