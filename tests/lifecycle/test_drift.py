"""Drift detection against a real API server."""

import pytest

from tests.harness import ECHO, chart_files

SECRET = """\
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData: {user: admin, password: from-the-chart}
"""


def drifted(release, status, reason, *words):
    return release.reconcile().wait_condition("Drifted", status, reason, words)


@pytest.mark.concurrent
def test_warn_names_what_drifted_and_enabled_repairs_it_with_no_revision(fleet):
    chart = fleet.chart(chart_files(ECHO | {"secret.yaml": SECRET}))
    web = fleet.release(
        "web",
        chart=chart,
        values={"workload": "ready"},
        install={"serverSideApply": False},
        driftDetection={"mode": "warn"},
    ).ready()
    fleet.east.patch("Deployment", "web", {"metadata": {"labels": {"added": "by-others"}}})
    drifted(web, "False", "NoDriftDetected")

    selected = {"template": {"spec": {"containers": [{"name": "main", "image": "other"}]}}}
    fleet.east.patch("Deployment", "web", {"spec": selected})
    fleet.east.patch("Secret", "web", {"stringData": {"password": "by-hand"}})
    fleet.east.delete("ConfigMap", "web")
    named = (
        "Deployment web (/spec/template/spec/containers/0/image)",
        "Secret web (/data/password)",
        "ConfigMap web (missing)",
    )
    drifted(web, "True", "DriftDetected", *named).ready()
    assert fleet.east.find("ConfigMap", "web") is None

    drifted(web.patch(driftDetection={"mode": "enabled"}), "False", "DriftCorrected", *named)
    assert web.echoed() == {"workload": "ready"}
    assert fleet.east.data("Secret", "web")["password"] == "from-the-chart"
    deployment = fleet.east.get("Deployment", "web")
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"] == "example"
    assert deployment["metadata"]["labels"]["added"] == "by-others"
    assert web.statuses() == ["deployed"]


@pytest.mark.concurrent
def test_a_repair_comes_by_itself_and_spares_what_is_ignored_or_exempt(fleet):
    chart = fleet.chart(chart_files(ECHO | {"secret.yaml": SECRET}))
    ignore = [{"paths": ["/data/password"], "target": {"kind": "Sec.*"}}]
    detection = {"mode": "enabled", "ignore": ignore}
    web = fleet.release("web", chart=chart, interval="1s", driftDetection=detection).ready()

    exempt = {"annotations": {"helmspoke.io/driftDetection": "disabled"}}
    fleet.east.patch("ConfigMap", "web", {"metadata": exempt, "data": {"chart": "by-hand"}})
    fleet.east.patch("Secret", "web", {"stringData": {"user": "other", "password": "rotated"}})

    web.wait_condition("Drifted", "False", "DriftCorrected", ["Repaired Secret web (/data/user)"])
    assert fleet.east.data("Secret", "web") == {"user": "admin", "password": "rotated"}
    assert web.reconcile().target.data("ConfigMap", "web")["chart"] == "by-hand"
