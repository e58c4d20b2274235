"""Queries with a provider and an identity."""

from dataclasses import dataclass, field, replace

from cryptography.hazmat.primitives import serialization

from helmspoke_core.accounts import AgentAccount
from tests.cloud.clouds import REGISTRIES, kubernetes_token
from tests.sources.queries import query

AGENT = "helmspoke/agent"
PROVIDERS = list(REGISTRIES)
ROLE = "eks.amazonaws.com/role-arn"
CLIENT, TENANT = "azure.workload.identity/client-id", "azure.workload.identity/tenant-id"
ANNOTATIONS = {ROLE: "arn:aws:iam::123456789012:role/shop", CLIENT: "shop", TENANT: "tenant"}


@dataclass
class Account:
    """A `WorkloadAccount` for the tests without a cluster."""

    key: str = "shop/deployer"
    annotated: dict = field(default_factory=ANNOTATIONS.copy)
    tokens: list = field(default_factory=list)

    def __str__(self):
        return f"ServiceAccount {self.key}"

    async def annotations(self):
        return self.annotated

    async def token(self, audience):
        self.tokens.append(kubernetes_token(self.key, audience))
        return self.tokens[-1]


def cloud_query(kind, provider, identity=None, **spec):
    return replace(query(kind, provider=provider, **spec), identity=identity or AgentAccount())


def in_registry(provider, repo, identity=None, host=None, **spec):
    url = f"oci://{host or REGISTRIES[provider]}/{repo.name}"
    return cloud_query("OCIRepository", provider, identity, url=url, **spec)


def pem(key):
    formats = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL)
    return key.private_bytes(*formats, serialization.NoEncryption())
