"""The token of a GitHub App's installation, for Git."""

import re
import time
from datetime import datetime

import jwt
from yarl import URL

from helmspoke_agent.sources.cloud.exchange import Exchange, Token, no_token
from helmspoke_agent.sources.errors import Refused, refused
from helmspoke_agent.sources.network.credentials import read_line
from helmspoke_agent.sources.network.relay import Request
from helmspoke_agent.sources.network.urls import display_url, parse_url, same_origin
from helmspoke_agent.sources.query import SecretData
from helmspoke_agent.sources.threads import in_thread

_APP, _KEY, _API = "githubAppID", "githubAppPrivateKey", "githubAppBaseURL"
_INSTALLATION, _OWNER = "githubAppInstallationID", "githubAppInstallationOwner"
_CHECK_APP = f"check the Secret's {_APP} and {_KEY}"


async def for_git(exchange: Exchange, url: URL) -> Token:
    secret = exchange.query.credentials.auth
    api = _api(secret, url)
    app, installation, owner = (_name(secret, key) for key in (_APP, _INSTALLATION, _OWNER))
    if not (app and secret.get(_KEY)) or bool(installation) == bool(owner):
        raise refused(
            f"the Secret needs the keys {_APP} and {_KEY}, and either {_INSTALLATION} or {_OWNER}"
        )
    headers = {
        "Authorization": f"Bearer {await in_thread(_proof, app, secret[_KEY])}",
        "Accept": "application/vnd.github+json",
    }
    installation = installation or str(await _installation_of(owner, exchange, api, headers))
    request = Request("POST", api / f"app/installations/{installation}/access_tokens", headers)
    granted = await exchange.ask_source(request, f"{_CHECK_APP}, and where the App is installed")
    try:
        login = {"username": "x-access-token", "password": granted["token"]}
        return Token(login, datetime.fromisoformat(granted["expires_at"]).timestamp())
    except (KeyError, TypeError, ValueError):
        raise no_token(request.url) from None


def _api(secret: SecretData, repository: URL) -> URL:
    """The API that the Secret names. The repository must be on the same GitHub."""
    api = parse_url(read_line(secret, _API).strip() or "https://api.github.com", "https", "http")
    host = api.host or ""
    has_own_host = re.fullmatch(r"api\.(github\.com|[-a-z0-9]+\.ghe\.com)", host)
    site = URL(f"https://{has_own_host[1]}") if has_own_host else api.origin()
    if not same_origin(repository, site) or api.scheme != site.scheme:
        raise refused(
            f"the App's token is for {display_url(site)}, so {display_url(repository)} doesn't get "
            f"it: correct url, or for GitHub Enterprise set the Secret's {_API} to "
            "https://HOST/api/v3"
        )
    return api


def _name(secret: SecretData, key: str) -> str:
    """An ID or an account's name. It becomes part of a URL."""
    if not re.fullmatch(r"(\w[\w.-]{0,99})?", name := read_line(secret, key).strip(), re.ASCII):
        raise refused(f"the Secret's key {key} must hold one word of letters and digits")
    return name


def _proof(app: str, key: bytes) -> str:
    issued = int(time.time()) - 30  # GitHub's clock may be behind.
    try:
        return jwt.encode({"iss": app, "iat": issued, "exp": issued + 120}, key, "RS256")
    except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
        raise refused(
            f"the Secret's key {_KEY} must hold the App's private key, an RSA key in PEM"
        ) from None


async def _installation_of(
    owner: str, exchange: Exchange, api: URL, headers: dict[str, str]
) -> int:
    """The ID of the App's installation for an organization, or else for a user."""

    async def ask(kind: str) -> int:
        request = Request("GET", api / f"{kind}/{owner}/installation", headers)
        remedy = f"{_CHECK_APP}, and that the App is installed for {_OWNER}"
        if not isinstance(found := (await exchange.ask_source(request, remedy)).get("id"), int):
            raise no_token(request.url)
        return found

    try:
        return await ask("orgs")
    except Refused:
        return await ask("users")
