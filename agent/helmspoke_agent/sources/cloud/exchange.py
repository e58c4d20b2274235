"""One exchange of an identity for a token: its requests, and the faults that say why it failed."""

import asyncio
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from yarl import URL

from helmspoke_agent.sources.errors import Unavailable, printable, refused, unavailable
from helmspoke_agent.sources.limits import MIB
from helmspoke_agent.sources.network import http
from helmspoke_agent.sources.network.relay import Answer, Request, Send, relay
from helmspoke_agent.sources.network.retries import parse_retry_after
from helmspoke_agent.sources.network.urls import display_url
from helmspoke_agent.sources.query import Credentials, Identity, Query, WorkloadAccount
from helmspoke_core.accounts import AgentAccount
from helmspoke_core.faults import Fault

T = TypeVar("T")

_REQUEST_SECONDS = 20
"""Where there is no metadata service, a request to its address may get no answer at all."""
_ERROR_CODES = (
    rb"(AADSTS[0-9]{1,9})",
    rb'(?:<Code>|"(?:__type|error|status|code)": ?"(?:[\w.]{1,64}#)?)([A-Za-z_]{1,48})[<"]',
)
_PASSING_CODES = ("Throttling", "ThrottlingException", "IDPCommunicationError")
"""AWS sends these with the status 400."""


@dataclass(frozen=True, slots=True)
class Token:
    """A login that expires."""

    secret: Mapping[str, str] = field(repr=False)
    """The login, under the keys that a Secret for the same source would have."""
    expires: float
    """In seconds since 1970."""


@dataclass(slots=True)
class Exchange:
    """Sends the requests for one token. No message quotes more of an answer than its error code."""

    query: Query
    client: http.HttpClient
    """The source's own client, with its certificates."""
    _failure: str = ""

    @property
    def identity(self) -> Identity:
        if self.query.identity is None:
            raise refused("the source has no identity to log in with: set secretRef")
        return self.query.identity

    @property
    def account(self) -> WorkloadAccount | None:
        """The ServiceAccount to act as. None means the agent's own identity."""
        return None if isinstance(identity := self.identity, AgentAccount) else identity

    async def run(self, work: Callable[[Send], T], remedy: str) -> T:
        """Run a vendor's library. `remedy` is for the case that it gets no token."""
        try:
            return await relay(work, partial(self._send_for_library, remedy))
        except Fault:
            raise
        except Exception as error:  # Its text may quote a token, or a file of the agent.
            if self._failure:
                raise refused(f"{self._failure}: {remedy}") from None
            cause = f"the cloud's library found none ({type(error).__name__})"
            raise unavailable(f"{cause}: {remedy}") from None

    async def ask_source(self, request: Request, remedy: str) -> dict[str, Any]:
        """The JSON with which the source's own server answers."""
        answer = await self.send(request)
        if answer.status not in (200, 201):
            raise refused(f"{self._failure}: {remedy}")
        try:
            return dict(json.loads(answer.body))
        except (ValueError, TypeError, RecursionError):
            raise no_token(request.url) from None

    async def send(self, request: Request, client: http.HttpClient | None = None) -> Answer:
        """The answer to a request. A failure that may pass is raised, and a refusal is returned."""
        sending = (client or self.client).request(
            request.url, request.headers, method=request.method, form=request.body, follow=False
        )
        try:
            async with asyncio.timeout(_REQUEST_SECONDS), sending as response:
                body = await http.read_body(response, MIB)
        except TimeoutError:
            raise unavailable(
                f"{display_url(request.url)} did not answer within {_REQUEST_SECONDS} s: check "
                "that the agent may reach it"
            ) from None
        code = error_code(body) if response.status >= 300 else ""
        if response.status in (407, 408) or response.status >= 500:
            raise http.status_fault(response, code)
        failure = f"{display_url(request.url)} answered HTTP {response.status}"
        failure += f" ({code})" if code else ""
        if response.status == 429 or code in _PASSING_CODES:
            retry_after = parse_retry_after(response.headers.get("Retry-After", ""))
            raise unavailable(f"{failure}: it will be asked again", retry_after or 0)
        self._failure = failure if response.status >= 300 else ""
        return Answer(response.status, response.headers, body)

    async def _send_for_library(self, remedy: str, request: Request) -> Answer:
        """Whoever wrote the source must not be able to read this request.

        So the source's CA is not trusted, and its proxy only tunnels TLS. Plain HTTP is for the
        metadata service of the agent's node.
        """
        is_metadata = request.url.scheme == "http"
        proxy = {} if is_metadata else self.query.credentials.proxy
        client = http.HttpClient(self.client.session, Credentials(proxy=proxy), self.client.timeout)
        try:
            return await self.send(request, client)
        except Unavailable as fault:
            message = fault.message.replace("certSecretRef", "the agent's SSL_CERT_FILE")
            hint = f"; if the node has no such service, {remedy}" if is_metadata else ""
            raise replace(fault, message=message + hint) from None


def error_code(body: bytes) -> str:
    """The word by which a cloud names an error, if the body has one."""
    found = (re.search(pattern, body[:8192]) for pattern in _ERROR_CODES)
    return next((code[1].decode() for code in found if code), "")


def no_token(url: URL) -> Fault:
    return unavailable(f"{display_url(url)} answered without a token: check what answers there")


def annotation(annotations: Mapping[str, str], name: str, pattern: str, example: str) -> str:
    """The value of a ServiceAccount's annotation. A tenant may have written it."""
    if not (value := annotations.get(name, "").strip()):
        raise refused(f"it lacks the annotation {name}: add it, as in {example}")
    if not re.fullmatch(pattern, value, re.ASCII):
        raise refused(f"its annotation {name} must be like {example}, not {printable(value)}")
    return value
