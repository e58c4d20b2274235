"""The engine gives each object the status that Helm's own wait gives it.

One release has all the objects. The cluster's controllers are stopped, and the test writes each
status. Helm's wait then times out, and its error names every object that is not current.
"""

import asyncio
import json
import re
from collections import Counter

import pytest

from helmspoke_agent.cluster.discovery import Discovery
from helmspoke_agent.cluster.kind_watches import KindWatches
from helmspoke_agent.cluster.target import Cluster
from helmspoke_agent.health.expected import expected_objects
from helmspoke_agent.health.expressions import Judge
from helmspoke_agent.health.tracker import Tracker
from helmspoke_agent.health.waiting import awaited
from helmspoke_agent.settings import AgentSettings
from helmspoke_core.accounts import AgentAccount
from helmspoke_core.api.kinds import Key
from helmspoke_core.kube.client import connect
from helmspoke_helm.storage.record import Record
from tests.health import samples

_LINE = re.compile(r"resource (\w+)/[^/]*/(\S+) not ready\. status: (\w+),")
_FAST = ("--qps=1000", "--burst-limit=2000", "--disable-openapi-validation")


def built_in_kinds(east):
    """The API version of each kind that a chart can create, and that is not from a CRD."""
    custom = {crd["spec"]["group"] for crd in east.list("CustomResourceDefinition")}
    rows = east.kubectl("api-resources", "--verbs=create,watch", "--no-headers").splitlines()
    kinds = {}
    for *_, api_version, _, kind in map(str.split, rows):
        if api_version.partition("/")[0] not in custom:
            kinds.setdefault(kind, api_version)
    return kinds


def helms_statuses(east, chart, ours, *flags):
    """Helm also says `Unknown` of an object that it has not had the time to read."""
    for seconds in (2, 6, 20):
        options = ("--wait", f"--timeout={seconds}s", *flags, *_FAST)
        error = east.run("helm", "upgrade", "all", chart, *options, check=False).stderr
        assert "context deadline exceeded" in error, error
        found = {(kind, name): status for kind, name, status in _LINE.findall(error)}
        if all(ours.get(key) == "Unknown" for key in found if found[key] == "Unknown"):
            break
    return found


async def our_statuses(east, manifest):
    """The statuses without, and with, waiting for Jobs."""
    key = Key(east.namespace, "all")
    record = Record({"name": "all", "namespace": east.namespace, "manifest": manifest}, {})
    async with connect(east.kubeconfig) as kube:
        cluster = Cluster(kube, Discovery(kube), None, None, AgentSettings(), "in-process")
        target = cluster.target(key, key, AgentAccount())
        tracker = Tracker(target, Judge((), cluster.cel, ""), KindWatches(kube), lambda: None)
        tracker.track(await expected_objects([record]))
        await tracker.refresh()
    assert not any(each.error for each in tracker)
    found = (awaited(tracker, jobs=jobs) for jobs in (False, True))
    return [{(ref.kind, ref.name): str(v.state) for ref, v in each.items()} for each in found]


@pytest.fixture
def east(fleet, turbines):
    """East, where nothing but the test writes a status."""
    with fleet.stopped("controllers-east"), fleet.stopped("nodes"):
        try:
            yield fleet.east
        finally:
            fleet.east.helm("uninstall", "all", "--ignore-not-found", *_FAST[:2])


def test_each_object_gets_the_status_that_helm_gives_it(east, tmp_path):
    kinds, built_in = built_in_kinds(east), samples.built_in(east.namespace)
    assert built_in.keys() == kinds.keys()
    pairs = samples.with_statuses(seed=1)
    objects = [body | {"apiVersion": kinds[kind]} for kind, body in built_in.items()]
    objects += [body for body, _ in pairs]
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: all\nversion: 1.0.0\n")
    (tmp_path / "templates/all.json").write_text("\n---\n".join(map(json.dumps, objects)))
    east.helm("install", "all", tmp_path, *_FAST)

    def set_status(body, status):
        patch = [{"op": "add", "path": "/status", "value": status}]
        path = east.path(body["kind"], body["metadata"]["name"]) + "/status"
        return east.request("PATCH", path, patch, content_type="application/json-patch+json")

    for number, (body, status) in enumerate(pairs):
        live = set_status(body, status)
        if body["apiVersion"] == "apps/v1" and number % 3 == 0:
            pod, crashing = samples.crashing_pod(live)
            set_status(east.create(pod), crashing)
    held = pairs[-1][0]["metadata"]["name"]
    east.patch("Turbine", held, {"metadata": {"finalizers": ["example.test/hold"]}})
    east.delete("Turbine", held)

    try:
        ours = asyncio.run(our_statuses(east, east.helm("get", "manifest", "all")))
        helms = [
            helms_statuses(east, tmp_path, ours[0]),
            helms_statuses(east, tmp_path, ours[1], "--wait-for-jobs"),
        ]
    finally:
        east.patch("Turbine", held, {"metadata": {"finalizers": None}})

    assert ours[0] == helms[0]
    assert ours[1] == helms[1]
    assert helms[0] != helms[1]
    assert set(helms[0].values()) == {"InProgress", "Failed", "Terminating", "Unknown"}
    not_current = Counter(kind for kind, name in helms[0] if name.startswith("sample-"))
    for kind, count in Counter(body["kind"] for body, _ in pairs).items():
        assert 0 < not_current[kind] < count, kind
