"""A `requests` session whose requests go through a `relay`, for Azure's and Google's libraries."""

from typing import Any

import requests
from requests.adapters import HTTPAdapter
from yarl import URL

from helmspoke_agent.sources.network.relay import Request, Send


class RelayedSession(requests.Session):
    """Opens no connection, follows no redirect, and reads neither proxy variables nor `.netrc`."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self.trust_env = False
        self.headers.clear()
        self._send = send

    def send(self, request: requests.PreparedRequest, **_: Any) -> requests.Response:
        body = request.body.encode() if isinstance(request.body, str) else request.body
        headers = {name: str(value) for name, value in request.headers.items()}
        url = URL(str(request.url), encoded=True)
        answer = self._send(Request(str(request.method), url, headers, body or None))
        return HTTPAdapter().build_response(request, answer.for_urllib3())
