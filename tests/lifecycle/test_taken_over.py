"""An object that another release has taken over stays with it, whatever its first release does."""

import pytest

from tests.harness import ECHO, chart_files, hook
from tests.lifecycle.support import REMEDIATE_AT_ONCE, uid
from tests.plans.support import edited, plan

SHARED = """\
{{- range .Values.shared }}
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: {{ . }}}, data: {of: {{ $.Release.Name }}}}
  - {apiVersion: v1, kind: Secret, metadata: {name: {{ . }}-{{ $.Release.Name }}}}
{{- end }}
"""
HOOK = "{{- if .Values.hook }}\n" + hook("post-install,post-upgrade") + "{{ end }}"
CHART = chart_files(ECHO | {"shared.yaml": SHARED, "hook.yaml": HOOK})


@pytest.mark.concurrent
def test_an_object_stays_with_the_release_that_took_it_over(fleet):
    east, chart = fleet.east, fleet.chart(CHART)
    uninstall = {"remediation": {"remediateLastFailure": True, "strategy": "uninstall"}}
    specs = {
        "repaired": {"driftDetection": {"mode": "enabled"}},
        "upgraded": {"upgrade": {"takeOwnership": True}},
        "dropped": {},
        "rolled-back": {"upgrade": REMEDIATE_AT_ONCE},
        "reinstalled": {"upgrade": uninstall, "install": {"remediation": {"retries": 0}}},
        "deleted": {},
    }
    first = {
        name: fleet.release(name, chart=chart, values={"shared": [f"{name}-map"]}, **spec)
        for name, spec in specs.items()
    }
    for release in first.values():
        release.ready()
    maps = [f"{name}-map" for name in specs]
    fleet.release(
        "heir", chart=chart, values={"shared": maps}, install={"takeOwnership": True}
    ).ready()
    taken = {name: east.get("ConfigMap", name) for name in maps}

    def plan_of(name, **values):
        return plan(fleet, edited(first[name], values=values)).only

    dropping = plan_of("dropped")
    assert dropping.objects == {
        "ConfigMap dropped": "update",
        "Secret dropped-map-dropped": "delete",
    }
    assert "ConfigMap dropped-map would be left" in dropping.notes

    first["upgraded"].patch(values={"round": 1})
    first["dropped"].patch(values={"shared": None})
    first["rolled-back"].patch(values={"hook": "fail"})
    first["reinstalled"].patch(values={"hook": "fail"})
    first["deleted"].delete()
    words = ["ConfigMap repaired-map", f"{fleet.namespace}/heir"]
    first["repaired"].reconcile().wait_condition("Drifted", "False", "NoDriftDetected", words)
    first["upgraded"].wait("UpgradeSucceeded", "took over: ConfigMap upgraded-map")
    keeping = plan_of("upgraded", shared=["upgraded-map"], round=2)
    assert (keeping["action"], keeping.objects) == ("upgrade", {"ConfigMap upgraded": "update"})
    first["upgraded"].patch(values={"round": 2}).wait("UpgradeSucceeded", "revision 3")
    first["upgraded"].wait_condition("Healthy")
    assert "took over" not in first["dropped"].wait("UpgradeSucceeded").condition()["message"]
    first["rolled-back"].wait("RollbackSucceeded")
    first["reinstalled"].wait("InstallFailed", "reinstalled-hook")
    first["deleted"].gone()

    assert {name: east.get("ConfigMap", name) for name in maps} == taken
    assert east.find("Secret", "upgraded-map-upgraded")
    assert east.find("Secret", "deleted-map-deleted") is None
    assert east.find("Secret", "dropped-map-dropped") is None

    first["upgraded"].annotate(forceAt="now").wait("UpgradeSucceeded", "revision 4")
    assert east.data("ConfigMap", "upgraded-map") == {"of": "upgraded"}
    assert uid(east, "ConfigMap", "upgraded-map") == taken["upgraded-map"]["metadata"]["uid"]


@pytest.mark.concurrent
def test_a_record_keeps_its_seal_if_the_edit_for_a_taken_object_is_cut_short(fleet):
    east, record = fleet.east, "sh.helm.release.v1.web.v1"
    web = fleet.release("web", chart=fleet.chart(CHART), values={"shared": ["map"]}).ready()
    taken = {"annotations": {"meta.helm.sh/release-name": "heir"}}
    east.patch("ConfigMap", "map", {"metadata": taken})
    east.patch("Secret", record, {"immutable": True})

    web.patch(values={"round": 1}).wait("ReconcileError", "immutable")

    # With no seal, the revision would have to be deployed again.
    web.patch(values={"round": None}).wait("InstallSucceeded", "revision 1")
    east.delete("Secret", record)
