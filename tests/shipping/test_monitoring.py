"""Metrics, alerts, the dashboard, probes and logs, against the running services."""

import contextlib
import json
import re
import subprocess
from functools import cache

import grpc
import pytest
import urllib3
import yaml
from grpc_health.v1 import health_pb2, health_pb2_grpc

from helmspoke_core.api.kinds import HELM_RELEASE_SET, Key
from helmspoke_core.api.rollback import RollbackRequest
from helmspoke_core.api.status import Condition
from helmspoke_core.metrics import readiness
from helmspoke_hub.metrics import MOST_NAMED, ReleaseSummary, of_releases, waiting_at_gates
from helmspoke_sandbox.services import free_address
from helmspoke_sandbox.shipped import MANIFESTS
from tests.check.objects import release_set
from tests.harness import eventually, run
from tests.harness.hub_state import FilledHub
from tests.harness.scraping import Scrape, get, scrape
from tests.shipping import prometheus as server
from tests.shipping.pages import ROOT

PAGE = (ROOT / "docs" / "monitoring.md").read_text()
AGENT = "agent-east"


@cache
def rendered(chart, template, option):
    options = (f"--show-only=templates/{template}", f"--set={option}.enabled=true")
    return yaml.safe_load(run("helm", "template", MANIFESTS / chart, *options).stdout)


def rule_groups():
    specs = (rendered(chart, "alerts.yaml", "prometheusRule")["spec"] for chart in ("hub", "agent"))
    return [group for spec in specs for group in spec["groups"]]


def dashboard():
    (text,) = rendered("hub", "dashboard.yaml", "grafanaDashboard")["data"].values()
    return json.loads(text)


def panel_queries():
    targets = (target for panel in dashboard()["panels"] for target in panel.get("targets", ()))
    return [target["expr"].replace("$cluster", ".*") for target in targets]


def address(sandbox, service):
    if service not in sandbox.processes.names():
        pytest.skip(f"HELMSPOKE_TEST_CLUSTERS leaves out {service}")
    return sandbox.processes.get(service).option("--metrics-listen")


@pytest.fixture(scope="module")
def spare_address():
    """Prometheus scrapes it, whether or not anything listens."""
    return free_address()


@pytest.fixture(scope="module")
def prometheus(sandbox, programs, spare_address, tmp_path_factory):
    program, folder = programs("prometheus") / "prometheus", tmp_path_factory.mktemp("prometheus")
    targets = {service: address(sandbox, service) for service in ("hub", AGENT)}
    targets["spare"] = spare_address
    with server.running(program, folder, targets, rule_groups()) as started:
        yield started


@pytest.fixture
def troubled(fleet):
    """Releases in each state that a metric counts."""
    fleet.release("broken", values={"broken": "on purpose"})
    fleet.release("paused", suspend=True)
    fleet.release("astray", cluster="no-such-cluster")
    template = {"spec": fleet.echo.spec()}
    fleet.hub.create(
        fleet.manifest("none")
        | {
            "kind": "HelmReleaseSet",
            "spec": {"clusterSelector": {"matchLabels": {"no": "such"}}, "template": template},
        }
    )
    crashed = fleet.release("crashed", values={"workload": "ready"})
    drifted = fleet.release("drifted", driftDetection={"mode": "warn"}).ready()
    fleet.east.patch("ConfigMap", "drifted", {"data": {"values": "changed by hand"}})
    drifted.reconcile().until(lambda: drifted.condition("Drifted").get("status") == "True")
    crashed.ready().target.set_outcome("crashed", "fail")
    crashed.until(lambda: crashed.condition("Healthy").get("status") == "False")
    fleet.existing("broken").wait("InstallFailed")
    fleet.existing("astray").wait("ClusterNotFound")
    return fleet


def test_metrics_alerts_dashboard_and_logs_tell_of_a_troubled_fleet(prometheus, troubled):
    check_the_metrics(troubled)
    check_the_names_and_labels(troubled)
    check_the_alerts(prometheus, troubled)
    check_the_logs(troubled)
    for query in panel_queries():
        # A rate needs two scrapes. `or vector(0)` would hide a query that finds nothing.
        bare = query if "== 0" in query else query.removesuffix(" or vector(0)")
        eventually(lambda bare=bare: prometheus.query(bare), explain=lambda bare=bare: bare)
    check_that_a_short_recovery_ends_no_alert(prometheus, troubled)


def check_the_metrics(fleet):
    hub, agent = (scrape(address(fleet.sandbox, service)) for service in ("hub", AGENT))
    named = hub.samples("helmspoke_release_unready", release_namespace=fleet.namespace)
    assert {(each.labels["release"], each.labels["cluster"]) for each in named} == {
        ("broken", "east"),
        ("astray", ""),
    }
    assert hub.value("helmspoke_releases", cluster="east", ready="True") >= 1
    assert hub.value("helmspoke_releases", cluster="", reason="ClusterNotFound") >= 1
    assert hub.value("helmspoke_releases_suspended", cluster="east") >= 1
    assert hub.value("helmspoke_release_conditions", cluster="east", condition="Drifted") >= 1
    degraded = hub.samples("helmspoke_release_degraded", release_namespace=fleet.namespace)
    assert [(each.labels["release"], each.labels["cluster"]) for each in degraded] == [
        ("crashed", "east")
    ]
    for status in ("True", "False"):
        assert hub.value("helmspoke_releases_health", cluster="east", healthy=status) >= 1
    assert hub.value("helmspoke_release_sets") >= 1
    assert hub.value("helmspoke_cluster_connected", cluster="east") == 1
    assert hub.value("helmspoke_kubernetes_requests_total", method="PATCH", code="200") >= 4
    assert agent.value("helmspoke_agent_connected") == 1
    assert agent.value("helmspoke_agent_releases", ready="True") >= 1
    assert agent.value("helmspoke_agent_sources", state="ok") >= 1
    for result in ("succeeded", "failed"):
        runs = "helmspoke_agent_helm_duration_seconds_count"
        assert agent.value(runs, command="install", result=result) >= 1


def check_the_names_and_labels(fleet):
    """The page lists exactly what is exposed, and rules and panels ask for nothing else."""
    families = [f for name in ("hub", AGENT) for f in scrape(address(fleet.sandbox, name)).families]
    labels = {sample.name: set(sample.labels) for family in families for sample in family.samples}
    exposed = {
        family.name + "_total" * (family.type == "counter"): set(family.samples[0].labels) - {"le"}
        for family in families
        if family.name.startswith("helmspoke_") and not family.name.endswith("_created")
    }
    rows = re.findall(r"^\| `(helmspoke_\w+)` \|([^|]*)\|", PAGE, re.MULTILINE)
    assert {name: set(re.findall(r"\w+", cell)) for name, cell in rows} == exposed

    queries = [rule["expr"] for group in rule_groups() for rule in group["rules"]]
    queries += [*panel_queries(), dashboard()["templating"]["list"][1]["query"]]
    for query in queries:
        names = re.findall(r"\b(?:helmspoke|process)_\w+", query)
        assert names and set(names) <= set(labels), query
        grouped = re.findall(r"\w+", " ".join(re.findall(r"\b(?:by|on) \(([^)]*)\)", query)))
        known = {"job", "instance", "namespace"}.union(*(labels[name] for name in names))
        assert {*grouped, *re.findall(r'(\w+)(?:=|!=|=~|!~)"', query)} <= known, query


def check_the_alerts(prometheus, fleet):
    def advice():
        return [alert["annotations"]["description"] for alert in prometheus.alerts()]

    eventually(lambda: f"Run `helmspoke why broken -n {fleet.namespace}`." in advice())
    eventually(lambda: f"Run `helmspoke why crashed -n {fleet.namespace} --live`." in advice())
    eventually(lambda: "HelmspokeReleasesDrifted" in prometheus.active())
    untrue = re.compile("Down|NotServing|Disconnected")
    eventually(lambda: not any(map(untrue.search, prometheus.active())))
    eventually(lambda: {rule["health"] for rule in prometheus.rules()} == {"ok"})


def check_that_a_short_recovery_ends_no_alert(prometheus, fleet):
    def evaluated():
        rule = next(r for r in prometheus.rules() if r["name"] == "HelmspokeReleaseDegraded")
        return rule["lastEvaluation"]

    fleet.east.set_outcome("crashed", "ready")
    series = f'helmspoke_release_degraded{{release_namespace="{fleet.namespace}"}}'
    eventually(lambda: not prometheus.query(series))
    for _ in range(2):  # The first may have begun before the series ended.
        before = evaluated()
        eventually(lambda before=before: evaluated() != before)

    alerts = (a for a in prometheus.alerts() if a["labels"].get("release") == "crashed")
    assert fleet.namespace in {alert["labels"]["release_namespace"] for alert in alerts}


def check_the_logs(fleet):
    for service in ("hub", AGENT):
        lines = [json.loads(line) for line in fleet.logs(service).split("\n")[:-1]]
        about = [line for line in lines if line.get("release") == f"{fleet.namespace}/broken"]
        assert {line["cluster"] for line in about} == {"east"}, service
        assert all({"time", "level", "logger", "message"} <= set(line) for line in lines)


def test_waiting_at_a_gate_fires_no_alert_and_a_rollback_does(prometheus, fleet, sets):
    def alerts(name, **labels):
        wanted = {"alertname": f"Helmspoke{name}", **labels}.items()
        return [alert for alert in prometheus.alerts() if wanted <= alert["labels"].items()]

    def failing():
        """The reasons of this test's sets that fire the alert. It can't name a namespace."""
        reasons = {alert["labels"]["reason"] for alert in alerts("ReleaseSetFailing")}
        return reasons & {"AwaitingApproval", "DependencyNotReady", "RolledBack", "RollbackStopped"}

    sets.join("east")
    db = sets.create("db").ready()
    first = db.status["revision"]
    db.edit(values={"a": 1}).ready()
    gate = {"waves": [{"name": "prod", "clusterSelector": {}, "approval": "Manual"}]}
    db.patch(rollout=gate, template={"spec": {"values": {"a": 2}}}).wait("AwaitingApproval")
    after_db = {"dependsOn": [{"kind": "HelmReleaseSet", "name": "db"}]}
    sets.create("api", after_db).wait("DependencyNotReady")
    fleet.release("web", **after_db).wait("DependencyNotReady")
    fleet.release("astray", dependsOn=[{"name": "absent"}]).wait("DependencyNotReady")

    # It is the last change, so the rules have seen all the others.
    here = {"release_namespace": fleet.namespace}
    eventually(lambda: alerts("ReleaseNotReady", release="astray", **here))
    assert len(alerts("ReleaseNotReady", **here)) == 1
    eventually(lambda: not failing())

    db.patch_metadata(annotations=RollbackRequest("1", first, now=True).as_annotations())
    db.wait("RolledBack")
    eventually(lambda: alerts("ReleaseSetRolledBack"))
    eventually(lambda: failing() == {"DependencyNotReady"})
    db.patch_metadata(annotations=RollbackRequest("2", "0" * 20).as_annotations())
    db.wait("RollbackStopped")
    eventually(lambda: alerts("ReleaseSetRollbackStopped"))
    assert failing() == {"DependencyNotReady"}


def test_what_depends_on_a_gate_waits_at_it_too():
    def summary(name, reason, awaited=None, parent=None):
        ready = str(reason == "InstallSucceeded")
        waiting_for = awaited and f"HelmRelease apps/{awaited}"
        return ReleaseSummary(
            Key("apps", name), "east", ready, reason, waiting_for=waiting_for, parent=parent
        )

    ready = {"type": "Ready", "status": "False", "reason": "AwaitingApproval", "message": ""}
    status = {"observedGeneration": 1, "conditions": [ready | {"observedGeneration": 1}]}
    db = FilledHub().unsaved(HELM_RELEASE_SET, "db", release_set()["spec"], status)
    releases = [
        summary("catching-up", "AwaitingWindow"),
        summary("next", "DependencyNotReady", "catching-up"),
        summary("last", "DependencyNotReady", "next"),
        summary("db-east", "InstallSucceeded", parent=db.key),
        summary("web-east", "DependencyNotReady", "db-east"),
        summary("db-west", "UpgradeFailed", parent=db.key),
        summary("web-west", "DependencyNotReady", "db-west"),
        summary("ring", "DependencyNotReady", "ring"),
        summary("held", "RolledBack"),
    ]

    scraped = Scrape(of_releases(releases, waiting_at_gates(releases, [db])))

    named = {each.labels["release"] for each in scraped.samples("helmspoke_release_unready")}
    assert named == {"db-west", "web-west", "ring", "held"}


def test_without_a_leader_alerts_fire_and_only_a_replica_with_rights_is_ready(
    prometheus, spare_address, fleet
):
    hub = fleet.sandbox.processes.get("hub")

    @contextlib.contextmanager
    def replica(port, *args):
        argv = [*hub.argv, "--identity=replica", f"--metrics-listen={port}", *args]
        with subprocess.Popen(argv, env=hub.env, stderr=subprocess.DEVNULL) as child:
            try:
                yield port
            finally:
                child.kill()

    def probe(port, path):
        with contextlib.suppress(urllib3.exceptions.HTTPError):
            return get(port, path)[0]

    with contextlib.ExitStack() as until_down:
        forbidden = until_down.enter_context(replica(spare_address, "--namespace=default"))
        with replica(free_address()) as standby:
            eventually(lambda: probe(standby, "/readyz") == 200)
            assert scrape(standby).value("helmspoke_leader") == 0
            assert scrape(standby).value("helmspoke_cluster_connected") is None
        eventually(lambda: probe(forbidden, "/healthz") == 200)
        eventually(lambda: scrape(forbidden).value("helmspoke_kubernetes_requests_total"))
        assert probe(forbidden, "/readyz") == 503

        with fleet.stopped("hub"):
            expected = {"HelmspokeHubNotServing", "HelmspokeAgentDisconnected"}
            eventually(lambda: prometheus.active() >= expected)
            until_down.close()
            eventually(lambda: "HelmspokeHubDown" in prometheus.active())


def test_the_hub_answers_grpc_health_checks(sandbox):
    info = sandbox.cluster("hub").within("helmspoke-system").get("ConfigMap", "helmspoke-hub")
    trust = grpc.ssl_channel_credentials(info["data"]["caBundle"].encode())
    with grpc.secure_channel(info["data"]["enrollAddress"], trust) as channel:

        def check(service):
            request = health_pb2.HealthCheckRequest(service=service)
            stub = health_pb2_grpc.HealthStub(channel)
            return stub.Check(request, timeout=30, wait_for_ready=True).status

        assert check("") == health_pb2.HealthCheckResponse.SERVING
        with pytest.raises(grpc.RpcError, match="EnrolmentService"):
            check("another.Service")


def test_the_page_lists_every_alert(tools):
    rows = re.findall(r"^\| `(Helmspoke\w+)` \| ?(\w*) \|", PAGE, re.MULTILINE)
    rules = [rule for group in rule_groups() for rule in group["rules"]]
    assert dict(rows) == {rule["alert"]: rule.get("for", "") for rule in rules}


def test_series_do_not_grow_with_releases_and_the_failures_are_the_ones_named():
    def scraped(count):
        waiting = [
            ReleaseSummary(
                Key("apps", f"a-{n}"), "east", "False", "DependencyNotReady", healthy="False"
            )
            for n in range(count)
        ]
        failed = ReleaseSummary(Key("apps", "z"), "east", "False", "InstallFailed")
        offline = ReleaseSummary(Key("apps", "y"), "west", "Unknown", "ClusterOffline")
        return Scrape(of_releases([*waiting, failed, offline]))

    few, many = scraped(MOST_NAMED), scraped(5000)

    assert [len(f.samples) for f in few.families] == [len(f.samples) for f in many.families]
    assert many.value("helmspoke_releases") == 5002
    assert many.value("helmspoke_releases_health") == 5000
    assert many.value("helmspoke_release_degraded") == MOST_NAMED
    assert many.value("helmspoke_release_unready") == MOST_NAMED
    assert many.value("helmspoke_release_unready", release="z") == 1
    assert many.value("helmspoke_release_unready", release="y") is None


def test_a_reason_that_another_program_made_up_adds_no_series():
    made_up = Condition(type="Ready", status="False", reason="Attempt12345")
    assert readiness(made_up) == ("False", "Other")
