"""Objects for the tests of the grid and the lists."""

from helmspoke_cli.console.fleet.rights import Rights
from helmspoke_core.api import names
from helmspoke_core.api.kinds import CUSTOM_KINDS, GIT_REPOSITORY, TARGET_CLUSTER, Key
from tests.cli.hub_objects import NOON, item, release

COMMIT = "sha1:" + "abcdef0123" * 4


def snapshot(version, status="deployed", **more):
    made = {"version": 1, "status": status, "lastDeployed": NOON}
    return made | {"chartName": "nginx", "chartVersion": version} | more


def running(name, version="1.0", reason="Fine", **more):
    return release(name, reason, **{"history": [snapshot(version)]} | more)


def child(of, cluster, version="1.0", reason="Fine", *, revision="new", namespace="apps", **more):
    meta = {"labels": {names.SET: of}, "namespace": namespace}
    spec = {"setRevision": revision} | more.pop("spec", {})
    name = names.child_name(of, cluster)
    return running(name, version, reason, cluster=cluster, meta=meta, spec=spec, **more)


def cluster(name, reason="Fine", labels=(), **more):
    return item(TARGET_CLUSTER, name, reason, meta={"labels": dict(labels)}, **more)


def source(name, kind=GIT_REPOSITORY, namespace="apps", **spec):
    return kind.body(Key(namespace, name), {"generation": 1}, spec=spec)


def tenant(*namespaces, without=(), clusters=False):
    """The rights to read `namespaces`."""
    kinds = [kind for kind in CUSTOM_KINDS.values() if kind.namespaced and kind not in without]
    scopes = {(kind.name, namespace) for kind in kinds for namespace in namespaces}
    return Rights(frozenset(scopes | ({(TARGET_CLUSTER.name, "")} if clusters else set())))
