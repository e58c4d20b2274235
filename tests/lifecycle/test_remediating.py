"""When a failure is remediated, and what follows the remediation."""

import pytest

from tests.harness import DEPLOYMENT, ECHO, chart_files
from tests.lifecycle.support import HOOKED, REMEDIATE_AT_ONCE, uid

UNINSTALL = {"remediation": {"retries": 0, "remediateLastFailure": True, "strategy": "uninstall"}}
STALE = """\
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
  {{- if has (toString .Release.Revision) (.Values.conflicts | default list) }}
  resourceVersion: "1"
  {{- end }}
"""
"""The API server answers with a real conflict, in the revisions that `conflicts` lists."""
NAMESPACE = """\
apiVersion: v1
kind: Namespace
metadata: {name: {{ .Release.Namespace }}, labels: {from: chart}}
"""


@pytest.mark.concurrent
def test_take_ownership_prevents_an_uninstall_only_if_something_was_taken_over(fleet):
    take = {"takeOwnership": True}
    chart = fleet.chart(HOOKED)
    common = {"chart": chart, "install": REMEDIATE_AT_ONCE | take, "upgrade": UNINSTALL | take}
    fresh = fleet.release("fresh", values={"hook": "fail"}, **common)
    later = fleet.release("later", **common).ready()
    by_hand = fleet.east.config_map("later-output", {"a": "by hand"})

    later.patch(values={"hook": "fail", "output": {"a": "chart"}})

    assert fresh.wait("UninstallSucceeded").revisions() == []
    later.wait("UpgradeFailed", "No remediation uninstalls it").wait_condition("Stalled")
    assert uid(fleet.east, "ConfigMap", "later-output") == by_hand["metadata"]["uid"]


@pytest.mark.concurrent
def test_a_release_that_an_upgrades_last_remediation_uninstalled_is_installed_again(fleet):
    selected = DEPLOYMENT.replace("{release: ", "{colour: {{ .Values.colour }}, release: ")
    chart = fleet.chart(chart_files({"workload.yaml": selected}))
    web = fleet.release("web", chart=chart, values={"colour": "red"}, upgrade=UNINSTALL).ready()

    web.patch(values={"colour": "blue"}).wait("InstallSucceeded")

    assert (
        fleet.east.get("Deployment", "web")["spec"]["selector"]["matchLabels"]["colour"] == "blue"
    )


@pytest.mark.concurrent
def test_a_conflict_spends_no_remediation_unless_it_lasts(fleet):
    common = {"chart": fleet.chart(chart_files(ECHO | {"stale.yaml": STALE}))}
    passing = fleet.release("passing", upgrade=UNINSTALL, **common)
    lasting = fleet.release("lasting", upgrade=REMEDIATE_AT_ONCE, **common)

    passing.ready().patch(values={"conflicts": ["2"]})
    lasting.ready().patch(values={"conflicts": [str(revision) for revision in range(2, 20)]})

    assert passing.wait("UpgradeSucceeded").statuses() == ["superseded", "failed", "deployed"]
    assert "failures" not in passing.status
    lasting.wait("RollbackSucceeded", "the object has been modified")


@pytest.mark.concurrent
def test_a_chart_may_template_the_namespace_that_was_created_for_it(fleet):
    chart = fleet.chart(HOOKED | {"templates/namespace.yaml": NAMESPACE})
    create = {"createNamespace": True}
    installs = {
        "server": create,
        "client": create | {"serverSideApply": False},
        "failing": create | {"remediation": {"retries": 1, "remediateLastFailure": True}},
    }
    server, client, failing = (
        fleet.release(
            name,
            chart=chart,
            releaseName=name,
            targetNamespace=f"{fleet.namespace}-{name}",
            install=install,
            uninstall={"disableWait": True},
            values={"hook": "fail"} if name == "failing" else {},
        )
        for name, install in installs.items()
    )
    foreign = fleet.release("foreign", chart=chart, install=create)

    for release in (server, client):
        assert release.ready().statuses() == ["deployed"]
        namespace = fleet.east.get("Namespace", release.target.namespace)
        assert namespace["metadata"]["labels"]["from"] == "chart"
        release.delete()
    foreign.wait("InstallFailed", "Namespace", "belongs to no Helm release")
    failing.wait_condition("Stalled", words=["2 attempt"]).wait("UninstallSucceeded")
    assert fleet.east.get("Namespace", failing.target.namespace)["status"]["phase"] == "Active"
    for release in (server, client):
        left = fleet.east.find("Namespace", release.gone().target.namespace)
        assert left is None or left["status"]["phase"] == "Terminating"
    failing.delete().gone()
    fleet.east.delete("Namespace", failing.target.namespace)
