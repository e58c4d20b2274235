"""The OpenID Connect provider: where a user signs in, and who it then says that they are."""

import asyncio
import base64
import contextlib
import ssl
import time
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import aiohttp
from pydantic import BaseModel, ValidationError
from yarl import URL

from helmspoke_cli.console.settings import TeamSettings
from helmspoke_cli.console.sign_in.attempts import Attempt
from helmspoke_cli.console.sign_in.guards import is_private
from helmspoke_cli.console.sign_in.id_token import verified_claims
from helmspoke_core.faults import UserError
from helmspoke_core.proxy import proxy_from_environment

M = TypeVar("M", bound=BaseModel)

_REQUEST_SECONDS = 10
_DISCOVERY_SECONDS = 600
_LONGEST_ANSWER = 2**20


class ProviderError(UserError):
    """The provider did not answer as it should. That is not the user's fault."""


class _Discovery(BaseModel):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    scopes_supported: list[str] | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None


class _Tokens(BaseModel):
    id_token: str


class _Keys(BaseModel):
    keys: list[dict[str, Any]]


class _Error(BaseModel):
    error: str


class Provider:
    """A client of the provider. It asks nothing until someone signs in, so that may start later."""

    def __init__(self, settings: TeamSettings, callback: URL) -> None:
        """Raises `UserError` for settings that can't work."""
        if not _is_private(settings.oidc_issuer):
            raise UserError(f"--oidc-issuer is {settings.oidc_issuer!r}: give an https:// URL")
        if not settings.oidc_client_id:
            raise UserError("--oidc-issuer needs --oidc-client-id: register the console there")
        self._settings, self._callback = settings, str(callback)
        self._tls = _tls_context(settings.oidc_ca_file)
        self._client_secret()
        self._discovered: tuple[_Discovery, float] | None = None

    async def sign_in_page(self, attempt: Attempt, state: str) -> URL:
        """The address to send the browser to."""
        provider = await self._discovery()
        offered = ["groups"] if "groups" in (provider.scopes_supported or ()) else []
        scopes = self._settings.oidc_scopes or ("email", "profile", *offered)
        return URL(provider.authorization_endpoint).update_query(
            response_type="code",
            client_id=self._settings.oidc_client_id,
            redirect_uri=self._callback,
            scope=" ".join(dict.fromkeys(("openid", *scopes))),
            state=state,
            nonce=attempt.nonce,
            code_challenge=attempt.challenge,
            code_challenge_method="S256",
        )

    async def claims(self, code: str, attempt: Attempt) -> dict[str, Any]:
        """Redeem a code. Raises `UserError` unless that gives a valid ID token."""
        provider, client_id = await self._discovery(), self._settings.oidc_client_id
        form, headers = self._credentials(provider)
        form |= {
            "grant_type": "authorization_code",
            "code": code,
            "code_verifier": attempt.verifier,
            "redirect_uri": self._callback,
        }
        token = (await self._ask(provider.token_endpoint, _Tokens, form, headers)).id_token
        # Sign-ins are rare. With no cache, a new key counts at once, and a withdrawn one doesn't.
        keys = (await self._ask(provider.jwks_uri, _Keys)).keys
        return verified_claims(
            token, keys, issuer=provider.issuer, client_id=client_id, nonce=attempt.nonce
        )

    async def _discovery(self) -> _Discovery:
        if self._discovered and time.monotonic() < self._discovered[1]:
            return self._discovered[0]
        issuer = self._settings.oidc_issuer
        address = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
        found = await self._ask(address, _Discovery)
        if found.issuer != issuer:
            raise ProviderError(
                f"the provider calls itself {found.issuer[:200]!r}, not {issuer!r}: "
                "set --oidc-issuer to exactly its name"
            )
        for endpoint in (found.authorization_endpoint, found.token_endpoint, found.jwks_uri):
            if not _is_private(endpoint):
                raise ProviderError(f"{address} names {endpoint[:200]!r}: it must use https://")
        self._discovered = found, time.monotonic() + _DISCOVERY_SECONDS
        return found

    def _credentials(self, provider: _Discovery) -> tuple[dict[str, str], dict[str, str]]:
        """The fields and the headers that tell the provider which client asks."""
        client_id, secret = self._settings.oidc_client_id, self._client_secret()
        methods = provider.token_endpoint_auth_methods_supported or ()
        if not secret:
            return {"client_id": client_id}, {}
        if "client_secret_post" in methods and "client_secret_basic" not in methods:
            return {"client_id": client_id, "client_secret": secret}, {}
        pair = f"{quote(client_id, safe='')}:{quote(secret, safe='')}"
        return {}, {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}

    def _client_secret(self) -> str:
        """It is read for each sign-in, so a new secret needs no restart."""
        if not (file := self._settings.oidc_client_secret_file):
            return ""
        try:
            if secret := file.read_text(errors="replace").strip():
                return secret
            problem = "It is empty"
        except OSError as error:
            problem = str(error.strerror)
        raise UserError(f"cannot use {file}: {problem}. Check --oidc-client-secret-file.")

    async def _ask(
        self,
        address: str,
        model: type[M],
        form: dict[str, str] | None = None,
        headers: dict[str, str] | None = None,
    ) -> M:
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_REQUEST_SECONDS)) as session,
                session.request(
                    "POST" if form else "GET",
                    address,
                    data=form,
                    headers={"Accept": "application/json", **(headers or {})},
                    ssl=self._tls,
                    proxy=proxy_from_environment(URL(address)),
                    allow_redirects=False,
                ) as reply,
            ):
                try:
                    body = await reply.content.readexactly(_LONGEST_ANSWER)
                except asyncio.IncompleteReadError as whole:
                    body = whole.partial
        except (aiohttp.ClientError, OSError) as error:
            raise ProviderError(f"{address} did not answer: {_remedy(error)}") from None
        with contextlib.suppress(ValidationError):
            if reply.status == 200:
                return model.model_validate_json(body)
            if form and reply.status < 500:
                raise UserError(
                    f"the provider refused the code ({_Error.model_validate_json(body).error:.80})"
                    ": if that happens again, check the client's ID and secret"
                )
        raise ProviderError(
            f"the answer of {address} (HTTP {reply.status}) is not OpenID Connect: "
            "check --oidc-issuer, and that the provider is up"
        )


def _is_private(address: str) -> bool:
    try:
        return is_private(url := URL(address)) and not (url.user or url.password)
    except ValueError:
        return False


def _tls_context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise UserError(
            f"cannot read a PEM certificate from {ca_file}: check --oidc-ca-file"
        ) from None
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # As in Go, it may be an intermediate.
    return context


def _remedy(error: Exception) -> str:
    """The library's own text is not passed on: it may have a proxy's password."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its certificate is not trusted. Name its CA with --oidc-ca-file"
    return "check that the provider is up, and that the console can reach it"
