"""A deletion ends, or says why not, when what the release needs has gone before it."""

import json

from tests.harness import ECHO, chart_files, eventually
from tests.lifecycle.support import crd
from tests.plans.support import edited, plan

JOB = """\
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-NAME
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "WEIGHT"}
spec:
  template:
    metadata: {annotations: {sandbox.helmspoke.io/outcome: NAME}}
    spec: {restartPolicy: Never, containers: [{name: main, image: example}]}
"""


def widget_chart(fleet, group):
    widget = f"apiVersion: {group}/v1\nkind: Widget\nmetadata:\n  name: {{{{ .Release.Name }}}}"
    templates = {
        "widget.yaml": "{{ if .Values.widget }}\n" + widget + "\n{{ end }}",
        "hook.yaml": widget + "-hook\n  annotations: {helm.sh/hook: pre-delete}\n",
    }
    return fleet.chart(chart_files(ECHO | templates))


def test_a_release_outlives_the_crd_of_its_objects(fleet, group):
    east, definition = fleet.east, json.dumps(crd(group, "Widget", v1=True))
    operator = fleet.release("operator", chart=fleet.chart(chart_files({"crd.yaml": definition})))
    operator.ready()
    common = {"chart": widget_chart(fleet, group), "values": {"widget": True}}
    deleted, upgraded = (fleet.release(name, **common) for name in ("deleted", "upgraded"))
    deleted.ready(), upgraded.ready()
    operator.delete().gone()
    eventually(lambda: f"{group}/v1" not in east.kubectl("api-versions"))

    assert plan(fleet, edited(upgraded, values={"widget": False})).only["action"] == "upgrade"
    deleted.delete()
    upgraded.patch(values={"widget": False})

    assert deleted.gone().revisions() == []
    assert east.find("ConfigMap", "deleted") is None
    upgraded.wait("UpgradeSucceeded")


def test_a_deletion_names_an_api_that_is_down_and_ends_once_it_is_gone(fleet, group):
    east = fleet.east
    east.apply(crd(group, "Widget", v1=True))
    eventually(lambda: f"{group}/v1" in east.kubectl("api-versions"))
    web = fleet.release("web", chart=widget_chart(fleet, group), values={"widget": True}).ready()
    east.delete("CustomResourceDefinition", f"widgets.{group}")
    eventually(lambda: east.find("APIService", f"v1.{group}") is None)
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    east.create(
        {
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": f"v1.{group}"},
            "spec": spec | {"service": {"namespace": fleet.namespace, "name": "deleted"}},
        }
    )
    try:
        eventually(
            lambda: east.get("APIService", f"v1.{group}").get("status", {}).get("conditions")
        )
        web.delete().wait("ReconcileError", "Widget web", f"{group}/v1", "APIService")
    finally:
        east.delete("APIService", f"v1.{group}")

    web.gone()


def test_a_deletion_stops_a_running_hook_and_keeps_a_finished_one(fleet):
    jobs = {
        f"{name}.yaml": JOB.replace("NAME", name).replace("WEIGHT", str(weight))
        for weight, name in enumerate(("ready", "hang"))
    }
    chart = fleet.chart(chart_files(ECHO | jobs))
    web = fleet.release("web", chart=chart, timeout="30m")
    web.until(lambda: fleet.east.find("Job", "web-hang"))

    web.delete().gone()

    assert [job["metadata"]["name"] for job in fleet.east.list("Job")] == ["web-ready"]
