"""What a plan says about real charts in a real cluster."""

import json

import pytest

from tests.harness import DEPLOYMENT, ECHO, chart_files, hook
from tests.plans.samples import CRD, WIDGET
from tests.plans.support import edited, plan, proposal

DANGEROUS = """\
apiVersion: v1
kind: Service
metadata: {name: svc}
spec:
  type: {{ .Values.type | default "ClusterIP" }}
  ports: [{name: http, port: 80}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
immutable: true
data: {a: {{ .Values.frozen | default "one" }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: dice}
data: {random: {{ randAlphaNum 16 | quote }}, day: {{ now | date "2006-01-02" | quote }}, same: x}
{{- if not .Values.slim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}
{{- end }}
"""


@pytest.fixture
def group(fleet):
    yield (name := f"{fleet.namespace}.example.com")
    fleet.east.delete("CustomResourceDefinition", f"widgets.{name}")


@pytest.mark.concurrent
def test_the_dangers_of_an_upgrade(fleet):
    templates = {"a.yaml": DANGEROUS, "b.yaml": DEPLOYMENT, "c.yaml": hook("post-upgrade")}
    chart = fleet.chart(chart_files(templates), via="http")
    fresh = plan(fleet, proposal(fleet.manifest("web", chart=chart))).only
    assert fresh.fields("ConfigMap dice")["data"]["after"].splitlines() == [
        *("random: (differs on every render)", "day: (differs on every render)", "same: x")
    ]
    web = fleet.release("web", chart=chart, install={"disableWait": True}).ready()

    change = plan(
        fleet, edited(web, values={"slim": 1, "workload": "hang", "type": "NodePort"})
    ).only

    assert [danger["kind"] for danger in change["dangers"]] == ["DeletesData", "Restarts", "Hook"]
    assert change.dangers("Hook") == ["The post-upgrade hook Pod web-hook would run"]
    assert change.objects["PersistentVolumeClaim data"] == "delete"
    assert "ConfigMap kept would stay" in change.notes
    assert change.fields("ConfigMap dice") == {
        "data.random": {
            "path": "data.random",
            "change": "change",
            "note": "differs on every render",
        }
    }
    port = change.values("Service svc")["spec.ports[http].nodePort"]
    assert port == (None, "(chosen by the cluster)")

    refused = plan(
        fleet, edited(web, values={"frozen": "two"}, upgrade={"disableHooks": True})
    ).only
    assert (refused["action"], refused["reason"]) == ("fail", "UpgradeFailed")
    assert [danger["kind"] for danger in refused["dangers"]] == ["Immutable"]
    assert refused.values("ConfigMap frozen") == {"data.a": ("one", "two")}
    web.patch(values={"frozen": "two"}).wait("UpgradeFailed", "immutable")


@pytest.mark.concurrent
def test_a_chart_whose_crds_and_namespace_do_not_exist_yet(fleet, group):
    crd, widget, namespace = (
        CRD.replace("GROUP", group),
        WIDGET.replace("GROUP", group),
        f"{fleet.namespace}-new",
    )
    templates = ECHO | {"widget.yaml": widget, "hook.yaml": hook("pre-install")}
    chart = fleet.chart(chart_files(templates, files={"crds/a.yaml": crd}), via="http")
    user = fleet.chart(chart_files({"widget.yaml": widget}, name="user"), via="http")
    spec = {
        "targetNamespace": namespace,
        "releaseName": "operator",
        "commonMetadata": {"labels": {"a": "b"}},
    }
    manifests = [
        fleet.manifest("operator", chart=chart, install={"createNamespace": True}, **spec),
        fleet.manifest(
            "later", chart=user, targetNamespace=namespace, dependsOn=[{"name": "operator"}]
        ),
        fleet.manifest("no-crd", chart=user),
        fleet.manifest("no-namespace", targetNamespace=f"{namespace}-2"),
    ]

    planned = plan(fleet, *map(proposal, manifests))

    assert planned.actions == {
        "operator": "install",
        "later": "install",
        "no-crd": "fail",
        "no-namespace": "fail",
    }
    operator = planned.of("operator")
    assert list(operator.objects) == [
        *(f"Namespace {namespace}", f"CustomResourceDefinition widgets.{group}"),
        *("ConfigMap operator", "Widget operator"),
    ]
    assert operator.values("Widget operator") == {
        "metadata": (None, "labels:\n  a: b"),
        "spec": (None, "size: 1"),
    }
    assert "could not check" in operator.notes and operator.dangers("Hook")
    assert "a dependency must bring" in planned.of("later").notes
    assert "doesn't serve" in planned.of("no-crd").dangers("Fails")[0]
    assert "createNamespace" in planned.of("no-namespace")["message"]

    installed = fleet.release(
        "operator", chart=chart, install={"createNamespace": True}, **spec
    ).ready()
    wider = crd.replace("{size:", "{colour: {type: string}, size:")
    chart.publish(chart_files(templates, version="1.1.0", files={"crds/a.yaml": wider}))
    installed.patch(suspend=True, chart={"spec": {"version": "1.1.0"}})
    values = {"widget": {"colour": "red"}}
    assert plan(fleet, edited(installed, values=values)).only["action"] == "fail"
    replacing = plan(
        fleet, edited(installed, values=values, upgrade={"crds": "CreateReplace"})
    ).only
    assert (replacing["action"], len(replacing.dangers("CRD"))) == ("upgrade", 1)
    assert replacing.values("Widget operator") == {
        "spec.size": ("1", None),
        "spec.colour": (None, "red"),
    }


@pytest.mark.concurrent
def test_consumers_are_planned_with_the_new_output_or_are_unknown(fleet):
    late = {"kind": "ConfigMap", "name": "late"}
    port = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": "db",
        "as": "chart",
        "fields": {"host": "data.chart"},
    }
    fleet.east.config_map("late", {"host": "from-a-job"})
    produces = [{"kind": "ConfigMap", "name": "db-output"}, late, port]
    db = fleet.release(
        "db", values={"output": {"host": "a", "none": ""}}, produces=produces
    ).ready()
    for name, output in {"web": "db-output", "job": "late", "field": "db"}.items():
        reads = {"kind": "HelmRelease", "name": "db", "output": output, "valuesKey": "host"}
        fleet.release(name, "west", valuesFrom=[reads | {"targetPath": "host"}]).ready()

    planned = plan(fleet, edited(db, values={"output": {"host": "b", "none": ""}}))

    assert planned.actions == {"db": "upgrade", "web": "upgrade", "job": "unknown"}
    assert planned.of("web").values("ConfigMap web") == {
        "data.values": ("""'{"host":"a"}'""", """'{"host":"b"}'""")
    }
    assert plan(fleet, edited(db, timeout="4m")).actions == {"db": "none"}
    more_keys = plan(fleet, edited(db, produces=[produces[0], late | {"keys": ["port"]}, port]))
    assert "its output late is missing or incomplete" in more_keys.of("db").notes
    assert (
        "its output db-output would be deleted" in plan(fleet, edited(db, values={})).of("db").notes
    )

    fleet.release(
        "near",
        valuesFrom=[
            {"kind": "ConfigMap", "name": "db-output", "valuesKey": "host", "targetPath": "host"}
        ],
    ).ready()
    near = plan(fleet, edited(db, values={"output": {"host": "b"}})).of("near")
    assert near["action"] == "unknown" and "db-output in its cluster" in near["message"]


@pytest.mark.concurrent
def test_a_release_that_is_stuck_failed_or_not_ours(fleet):
    stuck = fleet.release("stuck", values={"workload": "ready"}).ready()
    stuck.patch(values={"workload": "hang"}).wait("Progressing", "waiting for")
    assert "being deployed" in plan(fleet, edited(stuck)).only.notes
    fixing = plan(fleet, edited(stuck, values={"workload": "ready"})).only
    assert list(fixing.values("Deployment stuck").values()) == [("hang", "ready")]

    once = {"remediation": {"retries": 0}}
    failed = fleet.release("failed", values={"workload": "fail"}, timeout="1s", install=once)
    failed.wait_condition("Stalled")
    assert "already failed" in plan(fleet, edited(failed)).only["message"]
    broken = plan(fleet, edited(failed, values={"broken": "as it must"})).only
    assert broken["action"] == "fail" and "as it must" in broken["message"]
    assert plan(fleet, edited(failed, values={})).only.objects == {
        "ConfigMap failed": "update",
        "Deployment failed": "delete",
    }

    url = f"{fleet.publisher.files_url}/echo"
    fleet.east.helm("install", "manual", "echo", "--repo", url, "--set=colour=red")
    for spec, expected in [
        ({}, ("fail", "AdoptionRequired")),
        ({"adopt": True, "values": {"colour": "red"}}, ("none", None)),
        ({"adopt": True, "values": {"colour": "blue"}}, ("upgrade", None)),
    ]:
        change = plan(fleet, proposal(fleet.manifest("manual", **spec))).only
        assert (change["action"], change.get("reason")) == expected
    assert change.values("ConfigMap manual")["data.values"][0] == "(sensitive)"


@pytest.mark.concurrent
def test_a_diff_that_is_too_large_is_cut_and_says_so(fleet):
    many = """\
{{- range $i := until 30 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: part-{{ $i }}}
data:
  {{- range $j := until 150 }}
  key-{{ $j }}: {{ repeat 20 "<tag> " | quote }}
  {{- end }}
{{- end }}
"""
    chart = fleet.chart(chart_files({"many.yaml": many}), via="http")

    planned = plan(fleet, proposal(fleet.manifest("large", chart=chart)))

    assert len(planned.only.objects) == 30
    assert any(each.get("cut") for each in planned.only["objects"])
    assert len(json.dumps(planned.body).replace("<", "\\u003c").replace(">", "\\u003e")) < 2**20


@pytest.mark.parametrize("flag", ["--plans=paths", "--helm-errors=reason-only", "--plans=off"])
def test_an_agent_can_keep_its_values_or_refuse(fleet, flag):
    fleet.east.config_map("site", {"values.yaml": "site: confidential"})
    web = fleet.release("web", valuesFrom=[{"kind": "ConfigMap", "name": "site"}]).ready()
    broken = fleet.manifest(
        "broken", valuesFrom=[{"kind": "ConfigMap", "name": "site", "targetPath": "broken"}]
    )

    with fleet.restarted("agent-east", flag):
        fleet.reconnected("agent-east")
        planned = plan(fleet, edited(web, values={"workload": "ready"}), proposal(broken))

    assert "confidential" not in str(planned.body)
    if flag == "--plans=off":
        assert (planned.only["action"], planned.only["reason"]) == ("unknown", "PlanRefused")
    else:
        assert planned.actions == {"web": "upgrade", "broken": "fail"}
        assert planned.of("web").values("ConfigMap web") == {"data.values": (None, None)}
