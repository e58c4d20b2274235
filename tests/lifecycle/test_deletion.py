"""What deleting a release removes, and what it leaves."""

import pytest

from tests.harness import ECHO, chart_files
from tests.lifecycle.support import is_stuck, set_finalizers, with_hooks

KEPT = """\
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-kept
  annotations: {helm.sh/resource-policy: keep}
"""


@pytest.mark.concurrent
def test_an_orphaned_or_suspended_release_keeps_running_and_can_be_adopted(fleet):
    orphan = fleet.release("orphan", deletionPolicy="Orphan")
    suspended = fleet.release("suspended").ready().patch(suspend=True)

    for release in (orphan, suspended):
        assert release.ready().delete().gone().statuses() == ["deployed"]
    assert fleet.east.list("Secret", "helmspoke.io/record=owner") == []

    heir = fleet.release("heir", releaseName="orphan").wait("AdoptionRequired")
    assert heir.patch(adopt=True).ready().statuses() == ["deployed"]


@pytest.mark.concurrent
def test_uninstall_options_are_honoured(fleet):
    workload = {"workload": "ready"}
    history = fleet.release("history", uninstall={"keepHistory": True})
    pods = fleet.release("pods", values=workload, uninstall={"deletionPropagation": "orphan"})
    hasty = fleet.release("hasty", uninstall={"disableWait": True})
    kept = fleet.release("kept", chart=fleet.chart(chart_files(ECHO | {"kept.yaml": KEPT})))
    set_finalizers(hasty.ready().target, "ConfigMap", "hasty", "example.com/hold")
    # Helm follows the keep annotation in the chart.
    kept.ready().target.patch(
        "Secret", "kept-kept", {"metadata": {"annotations": {"helm.sh/resource-policy": None}}}
    )

    for release in (history, pods, hasty, kept):
        release.ready().delete()
    for release in (history, pods, hasty, kept):
        release.gone()

    assert history.statuses() == ["uninstalled"]
    assert len(fleet.east.list("ReplicaSet")) == 1
    assert [each["metadata"]["name"] for each in fleet.east.list("ConfigMap")] == ["hasty"]
    assert fleet.east.find("Secret", "kept-kept")
    again = fleet.release("history", install={"replace": True}).wait("InstallSucceeded")
    assert again.statuses() == ["superseded", "deployed"]


@pytest.mark.concurrent
def test_a_deletion_ends_only_when_the_objects_are_gone(fleet):
    web = fleet.release("web", uninstall={"timeout": "1s"}).ready()
    set_finalizers(fleet.east, "ConfigMap", "web", "example.com/hold")

    web.delete().wait("UninstallFailed", "ConfigMap web", "example.com/hold")
    assert web.revisions() == []

    set_finalizers(fleet.east, "ConfigMap", "web")
    web.gone()


@pytest.mark.concurrent
def test_a_failing_delete_hook_blocks_the_deletion_until_hooks_are_disabled(fleet):
    chart = fleet.chart(with_hooks(backup="pre-delete"))
    web = fleet.release("web", chart=chart, values={"backup": "fail"}).ready()

    web.delete().wait("UninstallFailed", "web-backup", "uninstall.disableHooks")
    assert fleet.east.find("ConfigMap", "web")

    web.patch(uninstall={"disableHooks": True}).gone()
    assert fleet.east.find("ConfigMap", "web") is None


@pytest.mark.concurrent
def test_a_deletion_does_not_wait_for_a_stuck_install(fleet):
    web = is_stuck(fleet.release("web", timeout="30m", values={"workload": "hang"}))

    web.delete().gone()

    assert fleet.east.list("Deployment") == fleet.east.list("Secret") == []
