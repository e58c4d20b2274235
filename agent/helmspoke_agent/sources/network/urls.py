"""Validates, compares and displays the URLs of sources."""

import re
from urllib.parse import quote, urlsplit

from yarl import URL

from helmspoke_agent.sources.errors import printable, unavailable

_HOST = re.compile(r"[\w:][\w.:-]*", re.ASCII)
_LONGEST_URL = 2048
_SSH_PORT = 22
_SENT_AS_IS = "%/?:@!$&'()*+,;=[]"


def parse_url(text: str, *schemes: str) -> URL:
    """Parse a URL, and refuse one that a program such as git could mistake for an option.

    The error does not quote the URL, because it may contain a login.
    """
    try:
        url = URL(text)
        usable = (
            url.scheme in schemes
            and url.host
            and len(str(url)) <= _LONGEST_URL
            and _HOST.fullmatch(url.raw_host or "")
            and not (url.user or "").startswith("-")
            and not url.path.lstrip("/").startswith("-")
            and (text + url.path + (url.user or "") + (url.password or "")).isprintable()
        )
    except ValueError:
        usable = False
    if not usable:
        starts = " or ".join(f"{scheme}://" for scheme in schemes)
        raise unavailable(
            f"the URL is not valid: write it as {starts}host[:port]/path, in at most "
            f"{_LONGEST_URL} characters, with no control character, and no part that starts with "
            "a dash"
        )
    return url


def exact_url(text: str) -> URL:
    """Parse a URL and keep its escapes byte for byte, because a signature may cover them.

    Only characters that can't be sent are escaped. Raises `ValueError`.
    """
    parts = urlsplit(text)
    path, query = (
        quote(part, safe=_SENT_AS_IS, errors="surrogateescape")
        for part in (parts.path, parts.query)
    )
    # Only the host is normalised: a name in capitals or in Unicode is the same host.
    authority = URL(f"//{parts.netloc}").raw_authority if parts.netloc else ""
    return URL.build(
        scheme=parts.scheme, authority=authority, path=path, query_string=query, encoded=True
    )


def join(base: URL, link: URL) -> URL:
    """Resolve a link. `URL.join` alone would decode the escapes in the path of `base`."""
    if link.raw_path and not (link.scheme or link.absolute or link.raw_path.startswith("/")):
        folder = base.raw_path.rpartition("/")[0]
        path, query = f"{folder}/{link.raw_path}", link.raw_query_string
        link = URL.build(path=path, query_string=query, encoded=True)
    return base.join(link)


def display_url(url: URL) -> str:
    """A URL for a message, without the login and the query, which may contain credentials."""
    return printable(str(url.with_user(None).with_query(None).with_fragment(None)))


def same_origin(one: URL, other: URL) -> bool:
    """Whether two URLs have the same scheme, host and port."""
    # yarl fills in the default port for http and https, but not for ssh.
    return len({(url.scheme, url.host, url.port or _SSH_PORT) for url in (one, other)}) == 1


def is_within_host(url: URL, home: URL) -> bool:
    """Whether `url` is on the host of `home` or on one of its subdomains, at any port."""
    return f".{url.raw_host}".endswith(f".{home.raw_host}")
