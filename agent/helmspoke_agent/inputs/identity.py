"""Whose identity in a cloud a release's source uses, and the ServiceAccount behind it.

A release that has an account of its own never gets the agent's identity.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.sources.errors import prefix_faults, refused, unavailable
from helmspoke_agent.sources.network.credentials import read_tls
from helmspoke_agent.sources.network.pull_secrets import lent_by
from helmspoke_agent.sources.query import Credentials, Identity
from helmspoke_core.accounts import Account, AgentAccount, ServiceAccount
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import SECRET, Key, Kind
from helmspoke_core.api.sources import GENERIC
from helmspoke_core.assignment import Source
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_core.kube.data import read_data

_SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
_TOKEN_SECONDS = 600
"""The shortest life that Kubernetes gives a token. It is used once, at once."""
_MOST_PULL_SECRETS = 16


@dataclass(frozen=True, slots=True)
class TargetAccount:
    """The `WorkloadAccount` for a ServiceAccount of the target cluster."""

    name: Key
    asker: Account
    """Whose rights `kube` has."""
    kube: Kube = field(repr=False, compare=False)

    def __str__(self) -> str:
        return f"ServiceAccount {self.name}"

    @property
    def key(self) -> str:
        return f"{self.name} for {self.asker.on_wire or 'the agent'}"

    async def read(self) -> Json:
        with self._as_faults("get it"):
            body = await self.kube.get(_SERVICE_ACCOUNT, self.name)
        if body is None:
            raise refused("it does not exist in the target cluster: create it")
        return body

    async def annotations(self) -> Mapping[str, str]:
        return (await self.read())["metadata"].get("annotations") or {}

    async def token(self, audience: str) -> str:
        request = {
            "apiVersion": "authentication.k8s.io/v1",
            "kind": "TokenRequest",
            "spec": {"audiences": [audience], "expirationSeconds": _TOKEN_SECONDS},
        }
        path = f"{_SERVICE_ACCOUNT.path(self.name.namespace, self.name.name)}/token"
        with self._as_faults("create serviceaccounts/token for it"):
            return str((await self.kube.request("POST", path, request))["status"]["token"])

    @contextmanager
    def _as_faults(self, right: str) -> Iterator[None]:
        try:
            yield
        except KubeError as error:
            if error.status != 403:
                raise unavailable(f"the target cluster's API server failed: {error}") from None
            who = f"the account {self.asker.on_wire}" if self.asker.on_wire else "the agent"
            raise refused(
                f"{who} may not {right}: grant that right in the target cluster"
            ) from None


def identity_for(source: Source, credentials: Credentials, target: Target) -> Identity | None:
    """The identity that a source's provider uses for a release, if that provider is a cloud."""
    if source.parsed.provider in (GENERIC, "github"):
        return None
    is_shared = source.namespace != target.hub_key.namespace
    if is_shared and credentials.proxy and read_tls(credentials).ca:
        raise Fault(
            Reason.ACCESS_DENIED,
            f"{source.key} has both a proxy and a CA of its own, with which its author could read "
            "the tokens of this release's identity: remove one, or copy the source to the "
            "release's namespace",
        )
    return _account_of(source, target) or AgentAccount()


async def lent_pull_secrets(source: Source, target: Target) -> dict[str, bytes]:
    """The Docker configs in the `imagePullSecrets` of the account that a source names.

    As the kubelet does, this skips a Secret that doesn't exist.
    """
    is_lent = source.parsed.provider == GENERIC and _named_account(source)
    if not (is_lent and (account := _account_of(source, target))):
        return {}
    with prefix_faults(f"{account}, which {source.key} names"):
        listed = (await account.read()).get("imagePullSecrets") or []
    lent: dict[str, bytes] = {}
    for name in [entry.get("name") for entry in listed[:_MOST_PULL_SECRETS]]:
        if name and (body := await target.kube.get(SECRET, Key(account.name.namespace, name))):
            lent |= lent_by(name, read_data(SECRET, body))
    return lent


def _named_account(source: Source) -> str | None:
    return getattr(source.parsed, "service_account_name", None)


def _account_of(source: Source, target: Target) -> TargetAccount | None:
    """The account that the source names, or else the release's own. None means the agent's."""
    own, name = target.account, _named_account(source)
    if isinstance(own, ServiceAccount) and name in (None, own.name):
        # The release already acts as this account, which so needs no right to its own tokens.
        as_agent = target.cluster.target(
            target.hub_key, target.release, AgentAccount(), for_plan=target.for_plan
        )
        return TargetAccount(Key(own.namespace, own.name), as_agent.account, as_agent.kube)
    return TargetAccount(Key(target.release.namespace, name), own, target.kube) if name else None
