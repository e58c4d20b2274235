"""Connections to an API server through a SOCKS5 proxy, such as that of `ssh -D`."""

import asyncio
import ssl
from typing import Any

import aiohttp
from aiohttp.connector import Connection
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError
from yarl import URL

_DEFAULT_PORT = 1080
_FAILURES = (ProxyConnectionError, ProxyError, ProxyTimeoutError, asyncio.IncompleteReadError)


class SocksConnector(ProxyConnector):
    """Lets the proxy resolve the server's name, as kubectl does, and raises aiohttp's errors."""

    def __init__(self, proxy: URL, tls: ssl.SSLContext, server_name: str) -> None:
        if server_name:  # The library takes the name from the URL, whatever the request says.
            wrap = tls.wrap_bio
            tls.wrap_bio = lambda *bios, **_: wrap(*bios, server_hostname=server_name)  # type: ignore[method-assign, misc]
        host, port = proxy.raw_host or "", proxy.port or _DEFAULT_PORT
        super().__init__(
            host, port, username=proxy.user, password=proxy.password, rdns=True, ssl=tls, limit=0
        )

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        try:
            return await super().connect(*args, **kwargs)
        except _FAILURES as error:
            raise aiohttp.ClientConnectionError(f"the SOCKS proxy failed: {error}") from None
