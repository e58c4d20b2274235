"""Reads what a registry or its token service answers: headers, JSON documents and errors."""

import json
import re
from typing import Any

from yarl import URL

from helmspoke_agent.sources.errors import unavailable
from helmspoke_agent.sources.limits import MIB
from helmspoke_agent.sources.network import http
from helmspoke_core.faults import Fault

LARGEST_DOCUMENT = 4 * MIB
_LONGEST_HEADER = 2**16


def header_list(response: http.Response, name: str) -> str:
    """The values of a header that may be repeated, cut to a length that is quick to parse."""
    return ",".join(response.headers.getall(name, []))[:_LONGEST_HEADER]


def parse_json(body: bytes) -> dict[str, Any]:
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise unavailable("the server's answer is not JSON: check that it is an OCI registry")
    return document


async def status_fault(response: http.Response, registry: URL, *, has_login: bool) -> Fault:
    """The fault for a failed response. Of the registry's text, it quotes only the error code."""
    code = re.search(rb'"code": ?"([A-Z_]{1,32})"', await response.content.read(4096))
    details = [code[1].decode()] if code else []
    if response.status in (401, 403) and not has_login:
        details.append(f"there are no credentials for {registry.host_port_subcomponent}")
    return http.status_fault(response, "; ".join(details))
