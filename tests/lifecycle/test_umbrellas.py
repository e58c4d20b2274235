"""Umbrella charts, whose templates are HelmReleases."""

from tests.harness import chart_files
from tests.lifecycle.support import (
    HOOKED,
    REMEDIATE_AT_ONCE,
    is_stuck,
    let_pods_succeed,
    set_finalizers,
)

CHILDREN = """\
{{- define "child" }}
---
apiVersion: helmspoke.io/v1
kind: HelmRelease
metadata:
  name: {{ .name }}
spec:
  cluster: {{ .cluster }}
  chart: {{ toJson .chart }}
  dependsOn: {{ toJson (.needs | default list) }}
  upgrade: {remediation: {retries: 0}}
  values: {{ toJson .values }}
{{- end }}
{{- $v := .Values }}
{{- if $v.below }}
{{- $values := set (deepCopy $v) "below" (rest $v.below) }}
{{ include "child" (dict "name" (first $v.below) "cluster" "hub" "chart" $v.self "values" $values) }}
{{- else }}
{{- $needs := list }}
{{- range $name, $cluster := dict "a" "east" "b" "west" "c" "hub" }}
{{- $own := merge (dict "colour" $v.colour) (get $v $name | default dict) }}
{{ include "child" (dict "name" $name "cluster" $cluster "chart" $v.leaf "needs" $needs "values" $own) }}
{{- $needs = list (dict "name" $name) }}
{{- end }}
{{- end }}
"""  # noqa: E501


def test_umbrellas_three_deep_install_roll_back_and_go_in_order_with_one_busy_process(fleet):
    umbrella = fleet.chart(chart_files({"children.yaml": CHILDREN}, name="umbrella"), via="http")
    values = {
        "self": umbrella.spec()["chart"],
        "leaf": fleet.chart(HOOKED, via="http").spec()["chart"],
        "below": ["middle", "bottom"],
        "colour": "red",
        "b": {"workload": "hang"},
    }
    middle, bottom, a, b, c = map(fleet.existing, ("middle", "bottom", "a", "b", "c"))
    east, west, hub = fleet.east, fleet.west, fleet.hub
    with fleet.restarted("agent-hub", "--concurrency=1"):
        top = fleet.release("top", "hub", umbrella, values=values, upgrade=REMEDIATE_AT_ONCE)
        is_stuck(b)
        c.wait("DependencyNotReady")
        is_stuck(top, on="HelmRelease middle")
        let_pods_succeed(b)
        top.ready()
        assert all(child.condition()["status"] == "True" for child in (middle, bottom, a, b, c))
        assert c.echoed() == {"colour": "red"}

        top.patch(values={"colour": "blue", "c": {"hook": "fail"}}).wait("RollbackSucceeded")
        assert [r["config"]["colour"] for r in a.revisions()] == ["red", "blue", "red"]
        assert c.ready().echoed() == {"colour": "red"}

        set_finalizers(hub, "ConfigMap", "c", "example.com/hold")
        set_finalizers(west, "ConfigMap", "b", "example.com/hold")
        top.delete()
        b.wait("DependentsRemain")
        assert b.statuses()[-1] == "deployed"
        set_finalizers(hub, "ConfigMap", "c")
        c.gone()
        assert a.wait("DependentsRemain").statuses()[-1] == "deployed"
        set_finalizers(west, "ConfigMap", "b")
        top.gone()

    assert hub.list("HelmRelease") == []
    assert east.list("ConfigMap") == west.list("ConfigMap") == []
