"""Answers a registry's challenge, with a login or with a token from its token service."""

import re
import time
from dataclasses import dataclass, field
from math import inf

from yarl import URL

from helmspoke_agent.sources.errors import refused, unavailable
from helmspoke_agent.sources.network import http
from helmspoke_agent.sources.network.login import Login
from helmspoke_agent.sources.network.urls import display_url, same_origin
from helmspoke_agent.sources.oci.responses import (
    LARGEST_DOCUMENT,
    header_list,
    parse_json,
    status_fault,
)

_CHALLENGE_PART = re.compile(r'([\w-]+)(?:\s*=\s*(?:"((?:\\.|[^"\\])*)"|([^\s,]*)))?')
_TOKEN = re.compile(r"[!-~]+")
_DEFAULT_LIFETIME = 60
"""What the token protocol says for an answer without `expires_in`."""
_USED_LIFETIME = 0.8

Challenges = dict[str, dict[str, str]]
"""The parameters of each scheme that a server offers. Schemes and names are in lower case."""


@dataclass(frozen=True, slots=True)
class Authorization:
    """An `Authorization` header, and the login that it was made from."""

    header: str = field(repr=False)
    login: Login | None
    renew_at: float = inf


def read_challenges(response: http.Response) -> Challenges:
    challenges: Challenges = {}
    parameters: dict[str, str] = {}
    for part in _CHALLENGE_PART.finditer(header_list(response, "WWW-Authenticate")):
        name, quoted, bare = part.groups()
        if quoted is None and bare is None:
            parameters = challenges.setdefault(name.lower(), {})
        else:
            parameters[name.lower()] = bare or re.sub(r"\\(.)", r"\1", quoted or "")
    return challenges


@dataclass(frozen=True, slots=True)
class Authorizer:
    """Makes the `Authorization` for one repository."""

    origin: URL
    repository: str
    client: http.HttpClient
    has_cloud_token: bool

    async def answer(self, challenges: Challenges, login: Login | None) -> Authorization:
        """This may request a token. Without a login, `challenges` must offer `bearer`."""
        if login and login.registry_token:
            return _bearer(login.registry_token, login, inf, "the pull Secret's registrytoken is")
        if login and "bearer" not in challenges:
            return Authorization(f"Basic {login.basic}", login)
        return await self._request_token(challenges["bearer"], login)

    async def _request_token(self, challenge: dict[str, str], login: Login | None) -> Authorization:
        realm = http.resolve_link(self.origin, challenge.get("realm", ""))
        if self.has_cloud_token and not same_origin(realm, self.origin):
            raise refused(
                f"the registry wants its login sent to {display_url(realm)}, but a cloud's token "
                "goes only to the registry itself: use secretRef instead of provider"
            )
        offered = challenge.get("scope", "").split()
        scopes = list(dict.fromkeys([*offered, f"repository:{self.repository}:pull"]))
        service = {"service": challenge["service"]} if challenge.get("service") else {}
        if login and login.identity_token:
            grant = {"grant_type": "refresh_token", "refresh_token": login.identity_token}
            form = service | grant | {"scope": " ".join(scopes), "client_id": "helmspoke"}
            request = self.client.request(realm, {}, method="POST", form=form)
        else:
            headers = {"Authorization": f"Basic {login.basic}"} if login else {}
            request = self.client.request(realm.update_query(service | {"scope": scopes}), headers)
        asked_at = time.time()
        async with request as response:
            if response.status != 200:
                raise await status_fault(response, self.origin, has_login=login is not None)
            granted = parse_json(await http.read_body(response, LARGEST_DOCUMENT))
        lifetime = granted.get("expires_in")
        if not (isinstance(lifetime, int | float) and 0 < lifetime < 2**63):
            lifetime = _DEFAULT_LIFETIME
        token = granted.get("access_token") or granted.get("token")
        renew_at = asked_at + lifetime * _USED_LIFETIME
        return _bearer(token, login, renew_at, f"{display_url(realm)} granted")


def _bearer(token: object, login: Login | None, renew_at: float, origin: str) -> Authorization:
    if not (isinstance(token, str) and _TOKEN.fullmatch(token)):
        raise unavailable(f"{origin} no token")
    return Authorization(f"Bearer {token}", login, renew_at)
