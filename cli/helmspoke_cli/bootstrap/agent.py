"""Finds the management cluster's agent, or installs it with the user's Helm."""

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from helmspoke_cli.agent_install import agent_release, helm_command, shared_values
from helmspoke_cli.bootstrap.objects import DEFAULT_CLUSTER
from helmspoke_core import process
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import NAMESPACE, SECRET, TARGET_CLUSTER, Key, Kind, Meta
from helmspoke_core.api.names import owner_record_name
from helmspoke_core.digests import canonical
from helmspoke_core.faults import UserError
from helmspoke_core.installation.enrolment import enrolment_of, invitation_of, issue_token
from helmspoke_core.kube.client import Kube
from helmspoke_core.kube.data import read_data
from helmspoke_core.token import Token
from helmspoke_helm.values import merge

_SERVICE = Kind("v1", "Service", "services")
_DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
_HUB_SERVICE = "helmspoke-hub"
_PORTS = {"hubAddress": "tls-sessions", "enrollAddress": "tls-enroll"}
_TOKEN_SECRET = "helmspoke-agent-token"
_VALUES_LABEL = "helmspoke.io/bootstrap"
"""On the Helm revisions that bootstrap makes: a digest of their values, without the token."""
_TOKEN_SECONDS = 3600
_HELM_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Management:
    """The management cluster, as one installation of the hub knows it."""

    name: str
    """The name of its TargetCluster, which may not exist yet."""
    installation: str
    hub_namespace: str
    meta: Meta | None
    is_enrolled: bool


async def find_management(
    kube: Kube, hub_namespace: str, installation: str, name: str | None
) -> Management:
    """Without `name`, a cluster keeps the name that its agent has, or is about to enrol with."""
    system = await kube.get_meta(NAMESPACE, Key("", "kube-system"))
    metas = map(Meta.of, await kube.list(TARGET_CLUSTER, metadata_only=True))
    clusters = {meta.key.name: meta for meta in metas}
    uids = {n: e.cluster_uid for n, m in clusters.items() if (e := enrolment_of(m, installation))}
    own = [each for each, uid in uids.items() if system and uid == system.uid]
    if not name and own:
        name = DEFAULT_CLUSTER if DEFAULT_CLUSTER in own else own[0]
    name = name or await _invited_as(kube, installation, clusters) or DEFAULT_CLUSTER
    if own and name not in own:
        raise UserError(f"the management cluster is enrolled as {own[0]}: leave out --cluster")
    if name in uids and not own:
        raise UserError(
            f"TargetCluster {name} is enrolled, and is not the cluster that the hub runs in: "
            "choose another name with --cluster"
        )
    return Management(name, installation, hub_namespace, clusters.get(name), bool(own))


async def _invited_as(kube: Kube, installation: str, clusters: Mapping[str, Meta]) -> str | None:
    """The cluster in the installed agent's token, if this hub has issued that token."""
    token = await _installed_token(kube, agent_release(installation).namespace)
    if token is None or token.cluster not in clusters:
        return None
    issued = invitation_of(clusters[token.cluster], installation)
    return token.cluster if issued and issued.matches(token.id) else None


@dataclass(frozen=True, slots=True)
class ChartAgent:
    """An agent whose chart is still to be installed, or whose installation was interrupted."""

    kube: Kube
    kubeconfig: Path | None
    cluster: Management
    values: Json = field(repr=False)
    token: str | None = field(repr=False)
    """The token of an earlier run, if no new one is needed."""
    lock: Meta | None
    """The pending revision of an earlier run, for which Helm would refuse to act."""

    async def install(self) -> str:
        """Run Helm, and return a sentence that says so."""
        kube, cluster = self.kube, self.cluster
        token = self.token or await issue_token(
            kube, cluster.hub_namespace, cluster.name, _TOKEN_SECONDS
        )
        if self.lock:
            await kube.delete(SECRET, self.lock.key, resource_version=self.lock.resource_version)
        argv = helm_command(cluster.installation)
        argv += ["--values=-", f"--labels={_VALUES_LABEL}={_digest(self.values)}"]
        argv += [f"--kubeconfig={self.kubeconfig}"] if self.kubeconfig else []
        argv += [f"--kube-context={kube.context}"] if kube.context else []
        # Helm's own variables could send it to another cluster, or keep its history elsewhere.
        env = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
        values = json.dumps(self.values | {"token": token}).encode()
        try:
            done = await process.run(argv, timeout=_HELM_SECONDS, env=env, stdin=values)
            said = done.stderr.replace(token, "[token]").strip() or "it was ended"
            problem = said if done.code else ""
        except TimeoutError:
            problem = f"it took over {_HELM_SECONDS} seconds"
        if problem:
            raise UserError(
                f"Helm could not install the agent: {problem}\nFix that, and run this again"
            )
        return f"Installed the agent in namespace {agent_release(cluster.installation).namespace}"


async def chart_agent(
    kube: Kube, kubeconfig: Path | None, cluster: Management, own_values: Json
) -> ChartAgent | None:
    """None if Helm has nothing to do. It only reads. Raises `UserError` if Helm must not run."""
    release = agent_release(cluster.installation)
    revisions = await _revisions(kube, release)
    latest = revisions[-1] if revisions else None
    status = latest.labels.get("status", "") if latest else ""
    is_ours = bool(latest and _VALUES_LABEL in latest.labels)
    if is_ours and await kube.get_meta(
        SECRET, Key(release.namespace, owner_record_name(release.name))
    ):
        is_ours = False  # A HelmRelease has adopted it, and may be upgrading it now.
    is_locked = is_ours and status.startswith("pending")
    is_unfinished = is_locked or (is_ours and status == "failed" and len(revisions) == 1)
    if cluster.is_enrolled and not is_unfinished:
        return None

    values = merge(
        await shared_values(kube, cluster.hub_namespace), await _addresses(kube, cluster)
    )
    values = merge(values, own_values)
    token = await _installed_token(kube, release.namespace)
    is_for_us = token is not None and token.cluster == cluster.name
    is_usable = token is not None and is_for_us and (cluster.is_enrolled or _works(token, cluster))
    if not is_ours and await kube.get_meta(_DEPLOYMENT, release):
        if is_usable:
            return None
        raise UserError(
            f"namespace {release.namespace} has an agent that is not enrolled with this hub, and "
            "may work for another. Uninstall it, or enrol it with `helmspoke cluster add "
            f"{cluster.name}` or `helmspoke cluster token {cluster.name} --command`"
        )
    is_current = latest and latest.labels.get(_VALUES_LABEL) == _digest(values)
    if is_usable and is_current and status == "deployed":
        return None
    if not shutil.which("helm"):
        raise UserError("helm is needed to install the agent, and is not on PATH. Nothing changed")
    reused = token.encode() if token and is_usable else None
    return ChartAgent(kube, kubeconfig, cluster, values, reused, latest if is_locked else None)


async def _revisions(kube: Kube, release: Key) -> list[Meta]:
    """Helm's records, with the newest last."""
    labels = f"owner=helm,name={release.name}"
    records = await kube.list(SECRET, release.namespace, labels=labels, metadata_only=True)
    return sorted(map(Meta.of, records), key=lambda meta: int(meta.labels.get("version", 0)))


async def _addresses(kube: Kube, cluster: Management) -> Json:
    """The hub's Service. Its public address may have no DNS entry yet, or no route from inside."""
    service = await kube.get(_SERVICE, Key(cluster.hub_namespace, _HUB_SERVICE)) or {}
    ports = {port.get("name"): port["port"] for port in service.get("spec", {}).get("ports", ())}
    host = f"{_HUB_SERVICE}.{cluster.hub_namespace}.svc"
    return {value: f"{host}:{ports[port]}" for value, port in _PORTS.items() if port in ports}


async def _installed_token(kube: Kube, namespace: str) -> Token | None:
    with contextlib.suppress(KeyError, ValueError):
        if secret := await kube.get(SECRET, Key(namespace, _TOKEN_SECRET)):
            text = read_data(SECRET, secret)["token"].decode()
            with contextlib.suppress(UserError):
                return Token.decode(text)
    return None


def _works(token: Token, cluster: Management) -> bool:
    """Whether the hub would still enrol an agent with this token."""
    issued = cluster.meta and invitation_of(cluster.meta, cluster.installation)
    return bool(issued and issued.matches(token.id) and issued.expires > datetime.now(UTC))


def _digest(values: Json) -> str:
    return hashlib.sha256(canonical(values)).hexdigest()[:16]
