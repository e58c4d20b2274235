"""The plan of a rollback to a Helm revision, on a real cluster."""

import base64
import json

import pytest

from tests.harness import DEPLOYMENT, chart_files, hook
from tests.plans.support import plan

SETTINGS = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  colour: {{ .Values.colour }}
  login: {{ .Values.password | default "none" | b64enc | quote }}
"""
EXTRA = "{{- if .Values.workload }}\n" + DEPLOYMENT + "{{- end }}"
PASSWORDS = ("zq7hunter2xw", "vb3letmein9k")


def back_to(fleet, revision):
    return plan(fleet, {"kind": "HelmRelease", "name": "web", "helmRevision": revision})


@pytest.mark.concurrent
def test_it_shows_what_the_rollback_then_does_and_needs_no_source(fleet):
    templates = {"a.yaml": SETTINGS, "b.yaml": EXTRA, "c.yaml": hook("pre-rollback")}
    chart = fleet.chart(chart_files(templates), via="http")
    web = fleet.release("web", chart=chart, values={"colour": "red"}).ready()
    chart.publish(chart_files(templates, version="1.1.0"))
    web.wait("UpgradeSucceeded").patch(values={"colour": "blue", "workload": "ready"}).ready()
    fleet.source("HelmRepository", chart.source.name, url=f"{chart.source.url}/gone")
    web.wait("SourceNotReady")

    change, missing = back_to(fleet, 1).only, back_to(fleet, 9).only

    assert (change["chartBefore"], change["chartAfter"]) == ("echo@1.1.0", "echo@1.0.0")
    assert change.objects == {"ConfigMap settings": "update", "Deployment web": "delete"}
    assert change.values("ConfigMap settings") == {"data.colour": ("blue", "red")}
    assert change.dangers("Hook") == ["The pre-rollback hook Pod web-hook would run"]
    assert (missing["action"], missing["reason"]) == ("fail", "RollbackStopped")
    assert len(web.revisions()) == 3

    web.annotate(rollbackAt="1", rollbackTo="1").wait("RolledBack")
    assert web.target.data("ConfigMap", "settings")["colour"] == "red"
    assert not web.target.find("Deployment", "web")
    assert web.status["history"][0]["changes"] == [
        *("chart 1.1.0 → 1.0.0", "values: colour, workload")
    ]


@pytest.mark.concurrent
def test_it_shows_no_secret_of_either_revision(fleet):
    reads = [{"kind": "Secret", "name": "login", "valuesKey": "value", "targetPath": "password"}]
    chart = fleet.chart(chart_files({"a.yaml": SETTINGS}), via="http")
    fleet.east.secret("login", {"value": PASSWORDS[0]})
    web = fleet.release("web", chart=chart, valuesFrom=reads, values={"colour": "red"}).ready()
    fleet.east.secret("login", {"value": PASSWORDS[1]})
    web.wait("UpgradeSucceeded")

    with_inputs = back_to(fleet, 1)
    fleet.east.delete("Secret", "login")
    without_inputs = back_to(fleet, 1)

    encoded = [base64.b64encode(each.encode()).decode() for each in PASSWORDS]
    for found in (with_inputs, without_inputs):
        assert list(found.only.fields("ConfigMap settings")) == ["data.login"]
        assert not [each for each in (*PASSWORDS, *encoded) if each in json.dumps(found.body)]
    assert web.status["history"][0]["changes"] == ["values"]
