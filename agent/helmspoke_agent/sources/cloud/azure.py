"""Tokens from Microsoft Entra ID, through azure-identity: for ACR, Blob Storage and DevOps."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlencode

import jwt
from azure.core.credentials import TokenCredential
from azure.core.pipeline.transport import RequestsTransport
from azure.identity import (
    CertificateCredential,
    ChainedTokenCredential,
    ClientAssertionCredential,
    ClientSecretCredential,
    EnvironmentCredential,
    ManagedIdentityCredential,
    WorkloadIdentityCredential,
)
from yarl import URL

from helmspoke_agent.sources.cloud import hosts
from helmspoke_agent.sources.cloud.exchange import Exchange, Token, annotation, no_token
from helmspoke_agent.sources.errors import refused
from helmspoke_agent.sources.network.credentials import read_line
from helmspoke_agent.sources.network.relay import Request, Send
from helmspoke_agent.sources.network.relayed_session import RelayedSession
from helmspoke_agent.sources.network.urls import parse_url
from helmspoke_agent.sources.query import SecretData

_CLIENT, _TENANT = "azure.workload.identity/client-id", "azure.workload.identity/tenant-id"
_ID_PATTERN = r"[0-9A-Za-z][-.0-9A-Za-z]{0,252}"
_NO_ID = "00000000-0000-0000-0000-000000000000"
_AUDIENCE = "api://AzureADTokenExchange"
_REGISTRY_SCOPE = "https://containerregistry.azure.net/.default"
_STORAGE_SCOPE = "https://storage.azure.com/.default"
_DEVOPS_SCOPE = "499b84ac-1321-427f-aa17-267ca6975798/.default"

_Credential = Callable[..., TokenCredential]
"""Makes a credential, given the options of its HTTP client."""


async def for_registry(exchange: Exchange, url: URL) -> Token:
    """The registry trades Entra's token for a password of its own."""
    entra = await _token(exchange, _REGISTRY_SCOPE, *await _of_identity(exchange))
    form = {"grant_type": "access_token", "service": url.host}
    form |= {"access_token": entra.secret["bearerToken"]}
    request = Request(
        "POST",
        url.origin() / "oauth2/exchange",
        {"Content-Type": "application/x-www-form-urlencoded"},
        urlencode(form).encode(),
    )
    granted = await exchange.ask_source(request, "give the identity the role AcrPull there")
    if not isinstance(password := granted.get("refresh_token"), str):
        raise no_token(request.url)
    expires = entra.expires
    with suppress(jwt.PyJWTError, KeyError, TypeError, ValueError):
        expires = float(jwt.decode(password, options={"verify_signature": False})["exp"])
    return Token({"username": _NO_ID, "password": password}, expires)


async def for_bucket(exchange: Exchange, url: URL) -> Token:
    has_secret = bool(exchange.query.credentials.auth)
    chosen = _of_secret(exchange) if has_secret else await _of_identity(exchange)
    return await _token(exchange, _STORAGE_SCOPE, *chosen)


async def for_git(exchange: Exchange, url: URL) -> Token:
    return await _token(exchange, _DEVOPS_SCOPE, *await _of_identity(exchange))


async def _token(exchange: Exchange, scope: str, credential: _Credential, remedy: str) -> Token:
    def get(send: Send) -> Token:
        transport = RequestsTransport(session=RelayedSession(send), session_owner=False)
        granted = credential(transport=transport, retry_total=0).get_token(scope)
        return Token({"bearerToken": granted.token}, granted.expires_on)

    return await exchange.run(get, remedy)


async def _of_identity(exchange: Exchange) -> tuple[_Credential, str]:
    """The credential of the agent or of a ServiceAccount, and the remedy if it is refused."""
    if (account := exchange.account) is None:
        return _of_agent, (
            f"give the agent's ServiceAccount the annotation {_CLIENT}, and its Pod the label "
            "azure.workload.identity/use. Check the identity's federated credential"
        )
    annotations = {_TENANT: os.environ.get("AZURE_TENANT_ID", ""), **await account.annotations()}
    client = annotation(annotations, _CLIENT, _ID_PATTERN, _NO_ID)
    tenant = annotation(annotations, _TENANT, _ID_PATTERN, _NO_ID)
    proof = await account.token(_AUDIENCE)
    return (
        partial(ClientAssertionCredential, tenant, client, lambda: proof),
        f"check that the identity {client} has a federated credential for this account and cluster",
    )


def _of_agent(**options: Any) -> TokenCredential:
    """Unlike `DefaultAzureCredential`, this runs no program such as `az`."""
    if "AZURE_FEDERATED_TOKEN_FILE" in os.environ:
        of_pod: TokenCredential = WorkloadIdentityCredential(**options)
    else:
        of_pod = ManagedIdentityCredential(client_id=os.environ.get("AZURE_CLIENT_ID"), **options)
    return ChainedTokenCredential(EnvironmentCredential(**options), of_pod)


def _of_secret(exchange: Exchange) -> tuple[_Credential, str]:
    secret = exchange.query.credentials.auth
    tenant, client = read_line(secret, "tenantId"), read_line(secret, "clientId")
    if tenant and (password := read_line(secret, "clientSecret")):
        return (
            partial(ClientSecretCredential, tenant, client, password, **_authority(secret)),
            "check the Secret's tenantId, clientId and clientSecret",
        )
    if tenant and secret.get("clientCertificate"):
        with_chain = read_line(secret, "clientCertificateSendChain").lower() in ("1", "true")
        certificate = partial(
            CertificateCredential,
            tenant,
            client,
            certificate_data=secret["clientCertificate"],
            password=read_line(secret, "clientCertificatePassword") or None,
            send_certificate_chain=with_chain,
            **_authority(secret),
        )
        return certificate, "check the Secret's tenantId, clientId and clientCertificate"
    if exchange.account:
        raise refused(
            "a Secret with only clientId names an identity of the agent's node, which a release "
            "with an account of its own may not use: add tenantId and clientSecret, or remove "
            f"secretRef and give the account the annotation {_CLIENT}"
        )
    remedy = "check that the agent's node has the managed identity that clientId names"
    return partial(ManagedIdentityCredential, client_id=client), remedy


def _authority(secret: SecretData) -> dict[str, Any]:
    if not (address := read_line(secret, "authorityHost")):
        return {}
    url = parse_url(address if "://" in address else f"https://{address}", "https")
    if not hosts.ENTRA.has(url):
        raise refused(f"the Secret's authorityHost must be like {hosts.ENTRA.example}")
    return {"authority": url.host}
