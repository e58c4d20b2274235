"""Chooses the HTTP proxy for a URL from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.

The rules are those of Go's `net/http`, which kubectl, Helm and cosign follow. So one environment
means the same to Helmspoke and to the programs that it runs. Python's `urllib` has other rules:
for example, it knows no networks such as `10.0.0.0/8`.
"""

import os
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL


def proxy_from_environment(url: URL) -> str | None:
    """The address of the proxy for `url`, or None if `url` must be reached directly.

    The URL's scheme selects the variable. A proxy that is given as `host:port` speaks plain HTTP.
    """
    proxy = _variable(f"{url.scheme.upper()}_PROXY") if url.scheme in ("http", "https") else ""
    if not proxy or _is_direct(url):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_direct(url: URL) -> bool:
    address = _ip_address(url.raw_host or "")
    if url.host == "localhost" or (address and address.is_loopback):
        return True
    entries = (entry.strip() for entry in _variable("NO_PROXY").lower().split(","))
    return any(_matches(entry, url, address) for entry in entries if entry)


def _matches(entry: str, url: URL, address: IPv4Address | IPv6Address | None) -> bool:
    """Whether one entry of `NO_PROXY` covers `url`. An entry that is not valid covers nothing."""
    if entry == "*":
        return True
    host = entry.removesuffix(f":{url.port}")
    if address:
        if entry.partition("/")[2].isdigit():
            with suppress(ValueError):
                return address in ip_network(entry, strict=False)
        return address == (_ip_address(entry) or _ip_address(host.strip("[]")))
    names = (url.host or "", url.raw_host or "")  # An international name has two spellings.
    if host.startswith((".", "*.")):  # Only subdomains.
        return any(name.endswith(host.removeprefix("*")) for name in names)
    return bool(host) and any(f".{name}".endswith(f".{host}") for name in names)


def _ip_address(host: str) -> IPv4Address | IPv6Address | None:
    """The address that `host` spells, if any. `::ffff:10.0.0.1` is the same as `10.0.0.1`."""
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
