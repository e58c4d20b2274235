"""The access rules: which namespace may deploy to a cluster, as whom, and what it may read."""

from collections.abc import Sequence

from helmspoke_core.accounts import Account, AgentAccount, ServiceAccount
from helmspoke_core.api.cluster import Access, ClusterSpec
from helmspoke_core.api.kinds import Meta
from helmspoke_core.api.names import is_shared, missing_or_not_shared
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.faults import Fault, Missing, Reason
from helmspoke_core.kube.cache import Resource


def entry_for(namespace: str, name: str, cluster: ClusterSpec) -> Access:
    """The entry of `spec.access` that lets a namespace deploy to a cluster. Or raises `Fault`."""
    if (entry := cluster.access_for(namespace)) is None:
        raise Fault(
            Reason.ACCESS_DENIED,
            f"Namespace {namespace} may not deploy to TargetCluster {name}: "
            "an administrator can add it to the cluster's spec.access",
        )
    return entry


def is_confined(namespace: str, cluster: Resource[ClusterSpec] | None) -> bool:
    """Whether a namespace has fewer rights on a cluster than the agent, as a tenant's does."""
    spec = cluster.parsed if cluster else None
    entry = spec.access_for(namespace) if isinstance(spec, ClusterSpec) else None
    return entry is None or entry.service_account is not None


def account_of(spec: ReleaseSpec, namespace: str, cluster: ClusterSpec) -> Account:
    """The account that a release acts as. Raises `Fault` if it has none."""
    entry = entry_for(namespace, spec.cluster, cluster)
    asked, forced = spec.service_account_name, entry.service_account
    if not entry.allows_account(asked):
        raise Fault(
            Reason.ACCESS_DENIED,
            f"TargetCluster {spec.cluster} makes releases of namespace {namespace} act as "
            f"{forced}, not {asked}: remove serviceAccountName",
        )
    if forced:
        return ServiceAccount(*forced.split("/"))
    return ServiceAccount(namespace, asked) if asked else AgentAccount()


def check_shared(what: str, meta: Meta, reader: str) -> None:
    """Raise `Fault` unless the object is in the namespace `reader`, or is shared with it."""
    if not may_read(meta, reader):
        raise Fault(Reason.ACCESS_DENIED, missing_or_not_shared(what, reader))


def may_read(meta: Meta, reader: str) -> bool:
    return meta.key.namespace == reader or is_shared(meta.annotations, reader)


def absent_elsewhere(what: str, reader: str) -> Missing:
    """The fault for a missing object of another namespace.

    Its text is that of `check_shared`, so that it doesn't reveal whether the object exists.
    """
    return Missing(Reason.ACCESS_DENIED, missing_or_not_shared(what, reader))


def check_watched(what: str, namespace: str, watched: Sequence[str]) -> None:
    """Raise `Fault` for a namespace that is not watched, where an object may exist unseen."""
    if watched and namespace not in watched:
        raise Fault(
            Reason.ACCESS_DENIED,
            f"{what} is outside the hub's --watch-namespaces: add {namespace} to them",
        )


def check_not_hub(what: str, namespace: str, hub_namespace: str) -> None:
    if namespace == hub_namespace:
        raise Fault(
            Reason.ACCESS_DENIED,
            f"{what} is in the hub's own namespace, which holds its CA and is closed to "
            "releases: use another namespace",
        )
