"""Opens a gRPC channel to the hub, directly or through the proxy that the environment names.

gRPC has its own rules for the proxy variables. They are switched off here, so that the hub is
reached by the same rules as the API server and the sources.
"""

import base64
import contextlib
import os
import ssl
from collections.abc import AsyncIterator

import grpc
from yarl import URL

from helmspoke_core.faults import UserError
from helmspoke_core.proxy import proxy_from_environment
from helmspoke_core.relay import Relay
from helmspoke_core.settings import host_and_port, join_host_port
from helmspoke_core.wire import CHANNEL_OPTIONS

_Options = list[tuple[str, str | int]]


@contextlib.asynccontextmanager
async def open_channel(
    address: str, credentials: grpc.ChannelCredentials
) -> AsyncIterator[grpc.aio.Channel]:
    """A channel with a connection of its own to `address`, which is `HOST:PORT`."""
    target, url = _target(address)
    async with _proxy_options(url) as proxy:
        options = [*CHANNEL_OPTIONS, ("grpc.use_local_subchannel_pool", 1), *proxy]
        async with grpc.aio.secure_channel(target, credentials, options) as channel:
            yield channel


def _target(address: str) -> tuple[str, URL]:
    """The address for gRPC, and as a URL. As in gRPC, `dns:///` may lead and the port is 443.

    The URL spells an IPv6 address in its shortest form. gRPC needs that, because it compares the
    address with the certificate's as text.
    """
    plain = address.removeprefix("dns:///")
    has_port = ":" in plain.rpartition("]")[2]
    host, port = host_and_port(plain if has_port else f"{plain}:443", "the hub's address")
    try:
        url = URL.build(scheme="https", host=host, port=port)
    except ValueError:
        raise UserError(f"the hub's address {address!r} has no valid host: correct it") from None
    return f"dns:///{join_host_port(url.raw_host or host, port)}", url


@contextlib.asynccontextmanager
async def _proxy_options(hub: URL) -> AsyncIterator[_Options]:
    if (chosen := proxy_from_environment(hub)) is None:
        yield [("grpc.enable_http_proxy", 0)]
        return
    proxy, host, port = _parse_proxy(chosen)
    # gRPC would still apply `no_proxy` by its own rules, unless this variable is set.
    if os.environ.get("no_grpc_proxy") != "":  # noqa: SIM112
        os.environ["no_grpc_proxy"] = ""  # noqa: SIM112
    options: _Options = []
    if proxy.user or proxy.password:  # In the URL, gRPC would misread a password with an `@`.
        login = base64.b64encode(f"{proxy.user or ''}:{proxy.password or ''}".encode()).decode()
        options.append(("grpc.http_connect_headers", f"Proxy-Authorization:Basic {login}"))
    async with contextlib.AsyncExitStack() as stack:
        if proxy.scheme == "https":  # gRPC speaks only plain HTTP to a proxy, so a relay adds TLS.
            tls = ssl.create_default_context()
            tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            relay = await stack.enter_async_context(contextlib.aclosing(Relay(tls)))
            relay.point_at((host, port))
            await relay.listen("127.0.0.1", 0)
            host, port = "127.0.0.1", relay.port or 0
        yield [*options, ("grpc.http_proxy", f"http://{join_host_port(host, port)}")]


def _parse_proxy(text: str) -> tuple[URL, str, int]:
    with contextlib.suppress(ValueError):
        if (url := URL(text)).scheme in ("http", "https") and url.raw_host and url.port:
            return url, url.raw_host, url.port
    raise UserError(
        "HTTPS_PROXY is not an http:// or https:// URL: correct it, or add the hub to NO_PROXY"
    )
