"""A large fleet, as its API server would return it. The same arguments give the same objects.

    exhibit.put(*large_fleet(Weather.TROUBLED))    1,000 clusters and 10,000 releases
    large_fleet(Weather.CALM, clusters=40)         40 clusters and 400 releases

Nine in ten releases are children of sets, such as `platform/ingress` on every cluster. Each
depends on `cert-manager` in its own cluster. The other releases are chains across clusters in
`data`, such as `db-0`, `api-0`, `web-0` and `probe-0`.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from benchmarks.large_release import App, ago, condition, hexadecimal, release, sources, stored
from helmspoke_core.api import kinds, names
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.status import CONNECTED, READY
from helmspoke_core.faults import Reason

RELEASES_PER_CLUSTER = 10


class Weather(StrEnum):
    """How the fleet is doing."""

    CALM = "calm"
    """All is Ready. `shop/storefront` waits for an approval, and so has two versions."""
    TROUBLED = "troubled"
    """About 5% of the releases are failed, degraded, offline, waiting, changing or suspended."""
    FAILING = "failing"
    """Every release has failed, each with a message of its own."""
    OFFLINE = "offline"
    """Every cluster is offline."""


class _Cluster(NamedTuple):
    name: str
    labels: dict[str, str]
    connected: bool

    @property
    def wave(self) -> str:
        return self.labels["ring"]


_REGIONS = ("eu-west", "eu-north", "us-east", "us-west", "ap-south")
_WAVES = ("canary", "early", "rest")
_TROUBLES = (
    *(Reason.UPGRADE_FAILED, Reason.UPGRADE_FAILED, Reason.DEGRADED, Reason.DEGRADED),
    *(Reason.SOURCE_NOT_READY, Reason.PROGRESSING, Reason.SUSPENDED),
)
_EVERYWHERE = (
    *("platform/ingress", "platform/cert-manager", "platform/external-dns", "platform/policies"),
    *("observability/metrics", "observability/logs", "shop/storefront"),
)
_REGIONAL = ("payments/gateway", "shop/checkout")
"""Each of these is one set for each region."""
_AWAITING_APPROVAL = "storefront"
_NEEDED_BY_ALL = "cert-manager"
_CHAIN = ("db", "api", "web", "probe")
NAMESPACES = ("data", "observability", "payments", "platform", "shop")


def large_fleet(
    weather: Weather = Weather.CALM, clusters: int = 1000, seed: int = 1
) -> Iterator[Json]:
    """Clusters, sources, sets and releases, one at a time."""
    chance = random.Random(seed)
    fleet = [_new_cluster(number, weather, chance) for number in range(clusters)]
    yield from map(_cluster, fleet)
    for namespace in NAMESPACES:
        yield from _sources(namespace)
    selectors: dict[str, dict[str, str]] = {path: {} for path in _EVERYWHERE}
    selectors |= {f"{path}-{r}": {"region": r} for path in _REGIONAL for r in _REGIONS}
    for path, labels in selectors.items():
        namespace, _, name = path.partition("/")
        app = App(namespace, name, chance.randint(1, 5), chance.randint(12, 30))
        members = [each for each in fleet if labels.items() <= each.labels.items()]
        yield from _set(app, labels, {c.name: (c, _fate(c, weather, chance)) for c in members})
    standalone = clusters * (RELEASES_PER_CLUSTER - len(_EVERYWHERE) - len(_REGIONAL))
    yield from _chains(standalone, fleet, weather, chance)


def _new_cluster(number: int, weather: Weather, chance: random.Random) -> _Cluster:
    region = _REGIONS[number % len(_REGIONS)]
    ring = "canary" if number % 51 == 0 else "early" if number % 7 == 1 else "rest"
    labels = {"region": region, "ring": ring, "env": "staging" if ring == "canary" else "prod"}
    is_lost = weather == Weather.TROUBLED and chance.random() < 0.01
    return _Cluster(f"{region}-{number:04}", labels, not is_lost and weather != Weather.OFFLINE)


def _fate(cluster: _Cluster, weather: Weather, chance: random.Random) -> Reason:
    if not cluster.connected:
        return Reason.CLUSTER_OFFLINE
    if weather == Weather.FAILING:
        return Reason.UPGRADE_FAILED
    is_hit = weather == Weather.TROUBLED and chance.random() < 0.04
    return chance.choice(_TROUBLES) if is_hit else Reason.UPGRADE_SUCCEEDED


def _cluster(cluster: _Cluster) -> Json:
    reason = Reason.AGENT_CONNECTED if cluster.connected else Reason.CLUSTER_OFFLINE
    offline = "The agent of installation default is offline: check its log"
    message = "The agent is connected" if cluster.connected else offline
    agent = {
        "installation": "default",
        "connected": cluster.connected,
        "lastSeen": ago(40),
        "version": "0.1.0" if cluster.name.endswith("99") else "0.2.0",
        "helmVersion": "v4.0.4",
        "kubernetesVersion": "v1.34.3" if cluster.wave == "canary" else "v1.33.7",
        "ca": hexadecimal(16, "ca"),
    }
    connected = condition(CONNECTED, cluster.connected, reason, message, ago(40))
    spec = {"access": [{"namespace": n} for n in NAMESPACES], "vars": {"domain": "example.com"}}
    status = {"conditions": [connected], "agents": [agent]}
    return stored(kinds.TARGET_CLUSTER, Key("", cluster.name), cluster.labels, spec, status)


def _sources(namespace: str) -> Iterator[Json]:
    charts = {"url": f"https://charts.example.com/{namespace}"}
    yield stored(kinds.HELM_REPOSITORY, Key(namespace, "charts"), {}, charts, None)
    config = {"url": f"https://git.example.com/{namespace}/config", "ref": {"branch": "main"}}
    yield stored(kinds.GIT_REPOSITORY, Key(namespace, "config"), {}, config, None)


def _set(
    app: App, labels: dict[str, str], members: dict[str, tuple[_Cluster, Reason]]
) -> Iterator[Json]:
    waits, failures = app.name == _AWAITING_APPROVAL, []
    for cluster, fate in members.values():
        behind = int(waits and cluster.wave == _WAVES[-1])
        child = release(
            app,
            names.child_name(app.name, cluster.name),
            cluster.name,
            fate,
            behind=behind,
            labels={names.SET: app.name},
            setRevision=app.revision(behind),
            **_needs(app, cluster.name),
        )
        if fate in (Reason.UPGRADE_FAILED, Reason.SOURCE_NOT_READY):
            cause = {key: child["status"]["conditions"][0][key] for key in ("reason", "message")}
            failures.append({"cluster": cluster.name, "revision": app.revision(behind), **cause})
        yield child
    waves: list[Json] = [
        {"name": ring, "clusterSelector": {"matchLabels": {"ring": ring}}, "soak": "30m"}
        for ring in _WAVES[:-1]
    ]
    if waits:
        everyone: Json = {"name": "production", "clusterSelector": {}, "approval": "Manual"}
        waves.append(everyone)
    spec = {
        "clusterSelector": {"matchLabels": labels},
        "template": {"spec": app.spec("${cluster.name}") | _needs(app, "${cluster.name}")},
        "rollout": {"waves": waves, "maxUnavailable": "25%"},
    }
    status = _set_status(app, list(members.values()), failures[:10], waits=waits)
    yield stored(kinds.HELM_RELEASE_SET, Key(app.namespace, app.name), {}, spec, status)


def _needs(app: App, cluster: str) -> Json:
    needed = {"name": f"{_NEEDED_BY_ALL}-{cluster}", "namespace": "platform"}
    return {} if app.name == _NEEDED_BY_ALL else {"dependsOn": [needed]}


def _set_status(
    app: App, members: Sequence[tuple[_Cluster, Reason]], failures: list[Json], *, waits: bool
) -> Json:
    revision, waves = app.revision(), []
    for ring in _WAVES:
        is_closed = waits and ring == _WAVES[-1]
        counts = _counts([fate for cluster, fate in members if cluster.wave == ring])
        closed = {"name": "production", "state": "AwaitingApproval", "updated": 0}
        waves.append({"name": ring, "state": "Done", **counts, **(closed if is_closed else {})})
    totals = {name: sum(wave[name] for wave in waves) for name in _counts([])}
    ready: tuple[bool | None, str, str]
    if waits:
        command = f"helmspoke approve set/{app.name} -n {app.namespace} --wave production"
        message = f"Wave production waits for an approval of revision {revision}: `{command}`"
        ready = (False, Reason.AWAITING_APPROVAL, message)
    elif failures:
        ready = (False, failures[0]["reason"], "{cluster}: {message}".format(**failures[0]))
    elif totals["offline"] == totals["clusters"]:
        ready = (None, Reason.CLUSTER_OFFLINE, "Every cluster is offline or suspended")
    else:
        ready = (True, Reason.ROLLOUT_SUCCEEDED, f"Every cluster is Ready on revision {revision}")
    holds, reason, message = ready
    history = [
        {
            "number": 14 - age,
            "revision": app.revision(age),
            "started": ago(180 + age * 3 * 24 * 60),
            "changes": [f"chart {app.version(age + 1)} -> {app.version(age)}"],
            "sources": sources(app, age),
            "result": "InProgress",
        }
        for age in range(10)
    ]
    for age, entry in list(enumerate(history))[waits:]:
        entry |= {"result": "Succeeded", "proven": True, "finished": ago(60 + age * 3 * 24 * 60)}
    return {
        **totals,
        "conditions": [condition(READY, holds, reason, message, ago(60))],
        "revision": revision,
        "lastGoodRevision": app.revision(waits),
        "sources": sources(app),
        "waves": waves,
        "history": history,
        **({"wave": "production"} if waits else {}),
        **({"failures": failures} if failures else {}),
    }


def _counts(fates: Sequence[Reason]) -> Json:
    of = Counter(fates)
    return {
        "clusters": len(fates),
        "updated": len(fates),
        "ready": of[Reason.UPGRADE_SUCCEEDED] + of[Reason.DEGRADED],
        "failed": of[Reason.UPGRADE_FAILED] + of[Reason.SOURCE_NOT_READY],
        "healthy": len(fates) - of[Reason.DEGRADED] - of[Reason.CLUSTER_OFFLINE],
        "degraded": of[Reason.DEGRADED],
        "offline": of[Reason.CLUSTER_OFFLINE],
        "suspended": of[Reason.SUSPENDED],
    }


def _chains(
    count: int, fleet: Sequence[_Cluster], weather: Weather, chance: random.Random
) -> Iterator[Json]:
    """Releases that each read an output of the one before, and wait while that is not Ready."""
    before, is_blocked = "", False
    for index in range(count):
        number, link = divmod(index, len(_CHAIN))
        app, cluster = App("data", _CHAIN[link], 2, 20), chance.choice(fleet)
        name, fate, waiting_for = f"{app.name}-{number}", _fate(cluster, weather, chance), ""
        produces = [{"kind": "ConfigMap", "name": "endpoint", "as": f"{name}-endpoint"}]
        more: Json = {"releaseName": name, "produces": produces}
        if link:
            read = {"kind": "HelmRelease", "name": before, "output": "endpoint", "valuesKey": "url"}
            more["valuesFrom"] = [read | {"targetPath": "upstream"}]
            if is_blocked and fate == Reason.UPGRADE_SUCCEEDED:
                fate, waiting_for = Reason.DEPENDENCY_NOT_READY, f"HelmRelease data/{before}"
        if app.name == "web":
            more["dependsOn"] = [{"name": f"db-{number}", "healthy": True}]
        behind = int(chance.random() < 0.1)
        yield release(app, name, cluster.name, fate, behind=behind, waiting_for=waiting_for, **more)
        before, is_blocked = name, fate not in (Reason.UPGRADE_SUCCEEDED, Reason.DEGRADED)
