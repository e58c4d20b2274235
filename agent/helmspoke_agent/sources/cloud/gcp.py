"""Tokens from Google Cloud, through google-auth: for Artifact Registry and Cloud Storage."""

import json
import os
from collections.abc import Callable
from datetime import UTC
from math import inf
from typing import Any

import google.auth
from google.auth import compute_engine, identity_pool
from google.auth.transport.requests import Request as GoogleTransport
from google.oauth2 import service_account
from yarl import URL

from helmspoke_agent.sources.cloud.exchange import Exchange, Token, annotation
from helmspoke_agent.sources.errors import refused
from helmspoke_agent.sources.network.relay import Request, Send
from helmspoke_agent.sources.network.relayed_session import RelayedSession
from helmspoke_agent.sources.query import WorkloadAccount

_GOOGLE_ACCOUNT = "iam.gke.io/gcp-service-account"
_EMAIL_PATTERN = r"[-\w.]{1,100}@[-\w.]{1,100}\.gserviceaccount\.com"
_PROVIDER = "gcp.auth.fluxcd.io/workload-identity-provider"
_PROVIDER_FORM = "projects/{}/locations/global/workloadIdentityPools/{}/providers/{}"
_SCOPES = [
    f"https://www.googleapis.com/auth/{name}" for name in ("cloud-platform", "userinfo.email")
]
_KEY = "serviceaccount"
_KEY_FILE = "GOOGLE_APPLICATION_CREDENTIALS"
_CLUSTER_METADATA = (
    "project/project-id",
    "instance/attributes/cluster-location",
    "instance/attributes/cluster-name",
)

_Credentials = Callable[[GoogleTransport], Any]
"""Makes Google's credentials. Loading the agent's own may take requests."""


async def for_registry(exchange: Exchange, url: URL) -> Token:
    token = await _token(exchange, *await _of_identity(exchange))
    login = {"username": "oauth2accesstoken", "password": token.secret["bearerToken"]}
    return Token(login, token.expires)


async def for_bucket(exchange: Exchange, url: URL) -> Token:
    has_secret = bool(exchange.query.credentials.auth)
    return await _token(
        exchange, *(_of_key(exchange) if has_secret else await _of_identity(exchange))
    )


async def _token(exchange: Exchange, make: _Credentials, remedy: str) -> Token:
    def get(send: Send) -> Token:
        transport = GoogleTransport(RelayedSession(send))
        credentials = make(transport)
        credentials.refresh(transport)
        expires = credentials.expiry.replace(tzinfo=UTC).timestamp() if credentials.expiry else inf
        return Token({"bearerToken": credentials.token}, expires)

    return await exchange.run(get, remedy)


async def _of_identity(exchange: Exchange) -> tuple[_Credentials, str]:
    """The credentials of the agent or of a ServiceAccount, and the remedy if they are refused."""
    if account := exchange.account:
        return await _of_account(exchange, account)
    if os.environ.get(_KEY_FILE):
        remedy = f"check the file that the agent's variable {_KEY_FILE} names"
        return lambda transport: google.auth.default(_SCOPES, transport)[0], remedy
    return (
        lambda _: compute_engine.Credentials(scopes=_SCOPES),
        f"turn on Workload Identity for the cluster, or set the agent's variable {_KEY_FILE}",
    )


async def _of_account(exchange: Exchange, account: WorkloadAccount) -> tuple[_Credentials, str]:
    annotations = await account.annotations()
    remedy, impersonation = "check that the workload identity pool trusts this cluster", None
    if _GOOGLE_ACCOUNT in annotations:
        example = "NAME@PROJECT.iam.gserviceaccount.com"
        email = annotation(annotations, _GOOGLE_ACCOUNT, _EMAIL_PATTERN, example)
        remedy += f", and that this account has roles/iam.workloadIdentityUser on {email}"
        impersonation = (
            "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/"
            f"{email}:generateAccessToken"
        )
    if _PROVIDER in annotations:
        pattern = _PROVIDER_FORM.format(r"[0-9]{1,30}", r"[-\w]{1,100}", r"[-\w]{1,100}")
        example = _PROVIDER_FORM.format("NUMBER", "POOL", "NAME")
        provider = annotation(annotations, _PROVIDER, pattern, example)
        pool = audience = f"//iam.googleapis.com/{provider}"
    else:
        pool, audience = await _of_gke_cluster(exchange)
    proof = _KubernetesToken(await account.token(pool))
    return (
        lambda _: identity_pool.Credentials(
            audience,
            "urn:ietf:params:oauth:token-type:jwt",
            subject_token_supplier=proof,
            service_account_impersonation_url=impersonation,
            scopes=_SCOPES,
        ),
        remedy,
    )


async def _of_gke_cluster(exchange: Exchange) -> tuple[str, str]:
    """The cluster's identity pool, and the name by which Google's token service knows it."""
    service = URL(f"http://{os.environ.get('GCE_METADATA_HOST') or 'metadata.google.internal'}")

    def read(send: Send) -> tuple[str, str]:
        urls = (service / "computeMetadata/v1" / path for path in _CLUSTER_METADATA)
        answers = (send(Request("GET", url, {"Metadata-Flavor": "Google"})) for url in urls)
        project, location, name = (a.body.decode() for a in answers if a.status == 200)
        pool = f"{project}.svc.id.goog"
        cluster = f"projects/{project}/locations/{location}/clusters/{name}"
        return pool, f"identitynamespace:{pool}:https://container.googleapis.com/v1/{cluster}"

    return await exchange.run(read, f"outside GKE, give the account the annotation {_PROVIDER}")


def _of_key(exchange: Exchange) -> tuple[_Credentials, str]:
    """A Google service account's key.

    Only the key is taken. Google's format can also name URLs to call, files to read and programs
    to run, and a tenant may have written it.
    """
    try:
        file = json.loads(exchange.query.credentials.auth[_KEY])
        key = {name: file[name] for name in ("type", "client_email", "private_key")}
        key["private_key_id"] = file.get("private_key_id")
    except (ValueError, KeyError, TypeError, RecursionError):
        key = {}
    if key.get("type") != "service_account":
        raise refused(
            f"the Secret needs the key {_KEY}, with a JSON key of the type service_account. For "
            "workload identity, remove secretRef"
        )
    key["token_uri"] = "https://oauth2.googleapis.com/token"
    return (
        lambda _: service_account.Credentials.from_service_account_info(key, scopes=_SCOPES),
        f"check that the key in the Secret's {_KEY} is complete, and has not been deleted",
    )


class _KubernetesToken(identity_pool.SubjectTokenSupplier):
    def __init__(self, token: str) -> None:
        self._token = token

    def get_subject_token(self, context: object, request: object) -> str:
        return self._token
