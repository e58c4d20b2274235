"""Reads an API server's responses, which may also come from a gateway in front of it.

Whatever arrives, the result is the expected shape or a `KubeError`.
"""

import asyncio
import contextlib
from dataclasses import dataclass
from typing import Any

import aiohttp

from helmspoke_core.api.base import Json
from helmspoke_core.kube.depth import parse_shallow
from helmspoke_core.kube.errors import KubeError

MAX_RETRIES = 10
MAX_WAIT_SECONDS = 60
"""How long one request may wait in all, because the server has told it to."""

_RETRIES_UNASKED = 2
"""For a 429 that names no time."""
_LONGEST_RETRY_AFTER = 300


@dataclass(slots=True)
class Retries:
    """The retries of one request. As in kubectl, a 429 or a 5xx with `Retry-After` is retried."""

    count: int = 0
    waited: float = 0

    async def wait(self, error: KubeError) -> bool:
        """Wait until the request may be sent again. Returns False at once if it should not be."""
        most = MAX_RETRIES if error.retry_after else _RETRIES_UNASKED if error.status == 429 else 0
        seconds = error.retry_after or 1
        if self.count >= most or self.waited + seconds > MAX_WAIT_SECONDS:
            return False
        self.count, self.waited = self.count + 1, self.waited + seconds
        await asyncio.sleep(seconds)
        return True


def parse_object(text: bytes, server: str) -> Json:
    with contextlib.suppress(ValueError):
        if isinstance(parsed := parse_shallow(text), dict):
            return parsed
    raise KubeError(0, f"the answer of {server} is not JSON from Kubernetes: check the address")


def check_list(page: Json, server: str) -> None:
    """Refuse what is not a list of objects. Read as an empty list, it would hide them all."""
    if not isinstance(page.get("metadata"), dict) or page.get("kind") == "Status":
        raise KubeError(0, f"the answer of {server} is not a list of objects: check the address")


def parse_event(line: bytes, server: str) -> tuple[str, Json]:
    """The type and the object of one line of a watch."""
    event: Any = None
    with contextlib.suppress(ValueError):
        event = parse_shallow(line)
    match event:
        case {"type": "ERROR", "object": {**status}}:
            details, code = status.get("details"), status.get("code")
            code = code if isinstance(code, int) else 0
            asked = details.get("retryAfterSeconds") if isinstance(details, dict) else None
            message = str(status.get("message", "the watch failed"))
            raise KubeError(code, message, _retry_after(code, str(asked)))
        case {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": str()}}} | {
            "type": "ADDED" | "MODIFIED" | "DELETED",
            "object": {"metadata": {"resourceVersion": str(), "name": str()}},
        }:
            return event["type"], event["object"]
    raise KubeError(0, f"a watch on {server} sent a line that is not an event")


async def read_error(path: str, reply: aiohttp.ClientResponse, server: str) -> KubeError:
    """The error for a response that has a failure status.

    The core API always exists. So a 404 for it that is not a Kubernetes `Status` comes from a
    gateway. It counts as no answer, and not as a missing object.
    """
    status, body = reply.status, await reply.read()
    retry_after = _retry_after(status, reply.headers.get("Retry-After", ""))
    if status == 401:
        remedy = "sign in again, or renew the credentials in the kubeconfig"
        return KubeError(status, f"the API server at {server} says Unauthorized: {remedy}")
    with contextlib.suppress(ValueError, KeyError, TypeError):
        if (answer := parse_shallow(body))["kind"] == "Status":
            return KubeError(status, str(answer["message"]), retry_after)
    text = f"HTTP {status}: {body[:200].decode(errors='replace').strip()}"
    from_gateway = status == 404 and path.startswith("/api/v1/")
    return KubeError(0 if from_gateway else status, text, retry_after)


def no_answer(error: Exception, server: str) -> KubeError:
    cause = str(error) or "timed out"
    if isinstance(error, aiohttp.ClientHttpProxyError):  # Its text may have the proxy's password.
        cause = f"the proxy answered HTTP {error.status}"
    return KubeError(0, f"the API server at {server} did not answer: {cause}")


def _retry_after(status: int, seconds: str) -> float:
    """How long the server wants us to wait, from 1 s up to a limit. 0: it asked for no retry."""
    if (status == 429 or status >= 500) and seconds.isascii() and seconds.isdigit():
        return min(max(float(seconds), 1), _LONGEST_RETRY_AFTER)
    return 0
