"""Releases and sets as the command reads them from the hub, for tests with no cluster."""

from datetime import UTC, datetime

from helmspoke_cli.output import render
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER, Key
from helmspoke_core.fleet.objects import HubObject

NOW = datetime(2030, 1, 1, 12, 5, tzinfo=UTC)
NOON = "2030-01-01T12:00:00Z"

_STATUSES = {"Fine": "True", "Progressing": "Unknown", "ClusterOffline": "Unknown"}
_HEALTH = {"WorkloadsReady": "True", "Degraded": "False"}


def item(
    kind, name, reason="Fine", *, spec=None, meta=None, stalled=None, seen=1, health=None, **status
):
    """One object with a status. `seen` is the generation that the status describes.

    `health` is the reason of its Healthy condition.
    """
    stamp = {"observedGeneration": seen, "lastTransitionTime": NOON, "message": f"About {name}"}
    type_ = "Connected" if kind == TARGET_CLUSTER else "Ready"
    conditions = [{"type": type_, "status": _STATUSES.get(reason, "False"), "reason": reason}]
    if stalled:
        conditions.append({"type": "Stalled", "status": "True", "reason": stalled})
    if health:
        healthy = {"type": "Healthy", "status": _HEALTH.get(health, "Unknown"), "reason": health}
        conditions.append(healthy | {"message": f"Pods of {name}"})
    status |= {"observedGeneration": seen, "conditions": [stamp | c for c in conditions]}
    metadata = {"generation": 1, "uid": name, "creationTimestamp": NOON, **(meta or {})}
    return HubObject(kind, kind.body(Key("apps", name), metadata, spec=spec or {}, status=status))


def release(name="web", reason="Fine", *, cluster="east", needs=(), spec=None, **more):
    depends = [need if isinstance(need, dict) else {"name": need} for need in needs]
    spec = {"cluster": cluster, "dependsOn": depends, **(spec or {})}
    return item(HELM_RELEASE, name, reason, spec=spec, **more)


def release_set(name="web", reason="Fine", **more):
    return item(HELM_RELEASE_SET, name, reason, **more)


def member(of, cluster, reason="Fine", **more):
    meta = {"labels": {"helmspoke.io/set": of}}
    return release(f"{of}-{cluster}", reason, cluster=cluster, meta=meta, **more)


class Cached:
    """An `ObjectReader` with no API server. The user may not read the `hidden` names."""

    def __init__(self, objects, hidden=()):
        self.objects, self.hidden = {each.ref: each for each in objects}, hidden

    async def look_up(self, refs):
        return [
            HubObject.forbidden(ref)
            if ref.key.name in self.hidden
            else self.objects.get(ref) or HubObject.absent(ref)
            for ref in refs
        ]

    async def children_of(self, release_set):
        return [each for each in self.objects.values() if each.parent == release_set.ref]


def text(lines):
    return "".join(f"{render(line)}\n" for line in lines)
