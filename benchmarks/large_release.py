"""One generated release for `large_fleet`: its spec, and a full status for each of its fates."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from helmspoke_core.api import status as api
from helmspoke_core.api.base import Json, timestamp
from helmspoke_core.api.kinds import HELM_RELEASE, Key, Kind
from helmspoke_core.faults import Reason

GENERATION = 3
_NO_VOWELS = str.maketrans("ae", "xz")
"""As in the names that Kubernetes generates."""
_SECTIONS = ("image", "resources", "ingress", "autoscaling", "metrics", "config")


@dataclass(frozen=True, slots=True)
class App:
    """A chart that a namespace deploys. Its newest version is `major.minor.0`."""

    namespace: str
    name: str
    major: int
    minor: int

    def version(self, behind: int = 0) -> str:
        return f"{self.major}.{self.minor - behind}.0"

    def revision(self, behind: int = 0) -> str:
        """The ID of the set revision that has that version."""
        return hexadecimal(20, self.namespace, self.name, behind)

    def spec(self, cluster: str, behind: int = 0) -> Json:
        source = {"kind": "HelmRepository", "name": "charts"}
        chart = {"chart": self.name, "version": self.version(behind), "sourceRef": source}
        values = {s: {f"option{n}": f"{cluster}-{s}-{n}" for n in range(5)} for s in _SECTIONS}
        return {
            "chart": {"spec": chart},
            "releaseName": self.name,
            "maxHistory": api.MOST_SNAPSHOTS,
            "valuesRef": [{"kind": "GitRepository", "name": "config", "path": f"{self.name}.yaml"}],
            "values": values,
        }


def hexadecimal(digits: int, *about: object) -> str:
    return hashlib.sha256(repr(about).encode()).hexdigest()[:digits]


def ago(minutes: float) -> str:
    """A time before the start of this hour, so that two calls give equal objects."""
    hour = datetime.now(UTC).replace(minute=0, second=0)
    return timestamp(hour - timedelta(minutes=minutes))


def condition(type_: str, holds: bool | None, reason: str, message: str, since: str) -> Json:
    return {
        "type": type_,
        "status": "Unknown" if holds is None else str(holds),
        "reason": str(reason),
        "message": message,
        "observedGeneration": GENERATION,
        "lastTransitionTime": since,
    }


def stored(kind: Kind, key: Key, labels: dict[str, str], spec: Json, status: Json | None) -> Json:
    """An object with the metadata that an API server adds."""
    fields: Json = {f"f:{part}": {f"f:{name}": {} for name in spec} for part in ("spec", "status")}
    manager = {"manager": "helmspoke", "operation": "Update", "fieldsType": "FieldsV1"}
    metadata = {
        "uid": hexadecimal(36, kind.name, key),
        "resourceVersion": "1",
        "generation": GENERATION,
        "creationTimestamp": ago(90 * 24 * 60),
        "labels": labels,
        "managedFields": [manager | {"apiVersion": kind.api_version, "fieldsV1": fields}],
    }
    body = kind.body(key, metadata, spec=spec)
    return body | {"status": {"observedGeneration": GENERATION, **status}} if status else body


def release(
    app: App,
    name: str,
    cluster: str,
    fate: Reason,
    *,
    behind: int = 0,
    labels: dict[str, str] | None = None,
    waiting_for: str = "",
    **more: object,
) -> Json:
    """A release whose `fate` is the reason of its Ready condition, or `Degraded`."""
    key = Key(app.namespace, name)
    minutes = 5 + int(hexadecimal(3, key), 16)
    history = _history(app, key, behind, minutes, failed=fate == Reason.UPGRADE_FAILED)
    since, newest = history[0]["lastDeployed"], history[0]
    spec = {"cluster": cluster, **app.spec(cluster, behind), **more}
    status = {
        "conditions": _conditions(app, cluster, fate, newest, waiting_for),
        "history": history,
        "sources": sources(app, behind, selector=hexadecimal(16, app)),
        "valuesOrigins": [
            {"input": given_by, "keys": [f"{s}.option{n}" for s in sections for n in range(5)]}
            for given_by, sections in (
                (f"GitRepository {app.namespace}/config {app.name}.yaml", _SECTIONS[:2]),
                ("values", _SECTIONS[2:]),
            )
        ],
        "storageDriver": "secret",
        "lastAttemptedGeneration": GENERATION,
        "lastAttemptedRevision": app.version(behind),
        "lastAttemptedRevisionDigest": f"sha256:{hexadecimal(64, app, behind)}",
        "lastAttemptedConfigDigest": newest["configDigest"],
        "lastAttemptedReleaseAction": "upgrade",
    }
    if fate in (Reason.UPGRADE_SUCCEEDED, Reason.DEGRADED):
        status["readyDigest"] = hexadecimal(32, key)
    if fate == Reason.UPGRADE_FAILED:
        message = status["conditions"][0]["message"]
        failing = {"since": since, "attempt": 2, "reason": str(fate), "message": message}
        status |= {"failing": failing, "failures": 2, "upgradeFailures": 2, "nextRetry": ago(-70)}
    if fate == Reason.SUSPENDED:
        spec["suspend"] = True
    if waiting_for:
        status["waitingFor"] = waiting_for
    if "produces" in spec:
        output = {"name": "endpoint", "kind": "ConfigMap", "copyName": f"{name}-endpoint"}
        status["outputs"] = [output | {"state": "Synced"}]
    return stored(HELM_RELEASE, key, labels or {}, spec, status)


def sources(app: App, behind: int = 0, **more: str) -> list[Json]:
    commit = f"main@sha1:{hexadecimal(40, app.namespace)}"
    revisions = [
        ("HelmRepository", "charts", app.version(behind)),
        ("GitRepository", "config", commit),
    ]
    return [
        {"kind": kind, "name": name, "namespace": app.namespace, "revision": revision, **more}
        for kind, name, revision in revisions
    ]


def _history(app: App, key: Key, behind: int, minutes: int, *, failed: bool) -> list[Json]:
    statuses = ["failed"] * failed + ["deployed"] + ["superseded"] * api.MOST_SNAPSHOTS
    return [
        {
            "name": app.name,
            "namespace": app.namespace,
            "version": 14 - age,
            "status": statuses[age],
            "action": "upgrade",
            "chartName": app.name,
            "chartVersion": app.version(behind + age),
            "appVersion": f"v{app.version(behind + age)}",
            "digest": f"sha256:{hexadecimal(64, key, age)}",
            "configDigest": f"sha256:{hexadecimal(64, age, key)}",
            "firstDeployed": ago(90 * 24 * 60),
            "lastDeployed": ago(minutes + age * 3 * 24 * 60),
            "changes": [
                f"chart {app.version(behind + age + 1)} -> {app.version(behind + age)}",
                "values: image.option0",
            ],
        }
        for age in range(api.MOST_SNAPSHOTS)
    ]


def _conditions(app: App, cluster: str, fate: Reason, newest: Json, waiting_for: str) -> list[Json]:
    workload, since = f"Deployment {app.namespace}/{app.name}", newest["lastDeployed"]
    what = f"{app.namespace}/{app.name}.v{newest['version']} with chart {app.name}"
    what += f"@{newest['chartVersion']}"
    released = (True, Reason.UPGRADE_SUCCEEDED, f"Helm upgrade succeeded for release {what}")
    healthy: tuple[bool | None, Reason, str] = (True, Reason.WORKLOADS_READY, "7 objects are ready")
    suffix = hexadecimal(5, app, cluster).translate(_NO_VOWELS)
    pod = f"Pod {app.name}-{hexadecimal(10, app)}-{suffix}"
    crash = f"{workload}: 0 of 3 replicas are available. {pod}: CrashLoopBackOff, exit code 1"
    ready: tuple[bool | None, Reason, str] = released
    match fate:
        case Reason.UPGRADE_FAILED:
            ready = released = (False, fate, f"Helm upgrade failed for release {what}: {crash}")
        case Reason.DEGRADED:
            healthy = (False, fate, crash)
        case Reason.CLUSTER_OFFLINE:
            ready = healthy = (None, fate, f"Cluster {cluster} is offline: check its agent's log")
        case Reason.DEPENDENCY_NOT_READY:
            ready = (False, fate, f"Waiting for {waiting_for}, which is not Ready")
        case Reason.SOURCE_NOT_READY:
            cause = "the server answered 401: check the credentials in its secretRef"
            ready = (False, fate, f"GitRepository {app.namespace}/config: {cause}")
        case Reason.PROGRESSING:
            ready = (None, fate, f"Upgrading, and waiting for {workload}")
        case Reason.SUSPENDED:
            ready = (False, fate, "The release is suspended")
    found = {api.READY: ready, api.RELEASED: released, api.HEALTHY: healthy}
    return [condition(type_, *facts, since) for type_, facts in found.items()]
