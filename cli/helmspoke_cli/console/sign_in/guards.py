"""Refuses a request that is for another host, or that another site has caused."""

import re
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from yarl import URL

from helmspoke_cli.console.sign_in.public import PROBES, only_reads
from helmspoke_cli.console.web.refusal import Refusal

_HOST = re.compile(r"(?P<name>[a-z0-9.-]+|\[[0-9a-f:]+\])(:(?P<port>[0-9]{1,5}))?")


def is_loopback(host: str | None) -> bool:
    """Whether a host can only be this machine, whatever DNS says."""
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_private(url: URL) -> bool:
    """Whether nobody on the network can read what is sent to `url`."""
    return bool(url.host) and (
        url.scheme == "https" or (url.scheme == "http" and is_loopback(url.host))
    )


def port_of(request: web.Request) -> int:
    """The port as the browser sees it, which a tunnel may have changed."""
    return int(_host_of(request)[1] or 80)


def is_from_another_site(request: web.Request) -> bool:
    """What the browser says. Another port of the same host is another site too."""
    return request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")


def guard(public_url: URL | None) -> Middleware:
    """The middleware for a console at `public_url`, or else on localhost."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.match_info.route.name not in PROBES:  # A kubelet calls the Pod's own address.
            origin = _own_origin(request, public_url)
            if any(sent != origin for sent in request.headers.getall("Origin", ())) or (
                is_from_another_site(request) and not _follows_a_link(request)
            ):
                advice = "Nothing was changed. Open the console in a tab of its own, and try there."
                raise Refusal(403, "Another site has sent this request", advice)
        return await handler(request)

    return check


def _own_origin(request: web.Request, public_url: URL | None) -> str:
    """The origin of the console's pages. Any other Host is refused, which stops DNS rebinding."""
    name, port = _host_of(request)
    if public_url is None:
        if is_loopback(name):
            return f"http://{request.headers['Host'].lower().removesuffix(':80')}"
        advice = "Open the address that helmspoke ui has printed, at 127.0.0.1 or localhost."
    else:
        usual_port = 443 if public_url.scheme == "https" else 80
        if (name, int(port or usual_port)) == (public_url.raw_host, public_url.port):
            return str(public_url.origin())
        advice = (
            "Open its public address. If you run the console, check --public-url, "
            "and that the proxy in front of it passes on the Host header."
        )
    raise Refusal(403, "The console does not answer to this host name", advice)


def _host_of(request: web.Request) -> tuple[str, str]:
    """The name and the port in the Host header. Each is empty if it is missing or not valid."""
    found = _HOST.fullmatch(request.headers.get("Host", "").lower())
    return (found["name"].strip("[]"), found["port"] or "") if found else ("", "")


def _follows_a_link(request: web.Request) -> bool:
    """Whether the answer gets a whole tab. The site that has the link can't read it then."""
    mode, destination = (request.headers.get(f"Sec-Fetch-{name}") for name in ("Mode", "Dest"))
    return only_reads(request) and mode == "navigate" and destination in ("document", None)
