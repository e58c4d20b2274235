"""Status says when the cluster's CRDs are not those of the chart."""

import json

import pytest

from tests.harness import chart_files
from tests.harness.tenancy import grant
from tests.lifecycle.support import crd

OUTDATED = "CRDsOutdated"


def with_defaults_left_out(group, kind, **served):
    """A CRD that the API server stores in another form: it adds fields, and drops empty ones."""
    body = crd(group, kind, **served)
    for version in body["spec"]["versions"]:
        version |= {"deprecated": False, "additionalPrinterColumns": []}
        version["schema"]["openAPIV3Schema"] |= {"description": "", "nullable": False}
    return body | {"status": {"storedVersions": []}}


def files(group, version, **served):
    subcharts = "".join(
        f"- {{name: {name}, version: 1.0.0, condition: {name}.enabled}}\n" for name in ("a", "b")
    )
    found = {
        "Chart.yaml": f"apiVersion: v2\nname: echo\nversion: {version}\ndependencies:\n{subcharts}",
        "crds/deep/widget.json": json.dumps(with_defaults_left_out(group, "Widget", **served)),
        "crds/README.md": "* not: [YAML",
    }
    for name, kind in (("a", "Gadget"), ("b", "Unused")):
        found[f"charts/{name}/Chart.yaml"] = f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n"
        found[f"charts/{name}/crds/crd.yaml"] = json.dumps(crd(group, kind, **served))
    return chart_files(values={"a": {"enabled": True}, "b": {"enabled": False}}, files=found)


def crd_writes(fleet):
    """The agent's applies name a charset, so the API server counts them as patches."""
    metrics = fleet.east.kubectl("get", "--raw=/metrics").splitlines()
    wanted = ("apiserver_request_total", 'resource="customresourcedefinitions"', 'verb="PATCH"')
    return [line for line in metrics if all(part in line for part in wanted)]


def test_crds_that_an_upgrade_left_behind_are_reported_until_they_are_current(fleet, group):
    chart = fleet.chart(files(group, "1.0.0", v1=True))
    web = fleet.release("web", chart=chart, driftDetection={"mode": "warn"}).ready()
    assert not web.condition(OUTDATED)

    chart.publish(files(group, "2.0.0", v1=True, v2=True))
    named = f"gadgets.{group} (differs), widgets.{group} (differs). "
    remedy = ("upgrade.crds: CreateReplace", f"reconcile web -n {fleet.namespace} --force")
    web.wait_condition(OUTDATED, "True", "CRDsDiffer", (f"else: {named}", "echo@2.0.0", *remedy))
    assert "CreateReplace" in fleet.helmspoke("why", "web", "-n", fleet.namespace).stdout

    before = crd_writes(fleet)
    assert web.reconcile().ready().condition(OUTDATED)
    assert crd_writes(fleet) == before != []

    fleet.east.apply(crd(group, "Gadget", v1=True, v2=True))
    web.reconcile().wait_condition(OUTDATED, words=[f"else: widgets.{group} (differs). "])

    web.patch(upgrade={"crds": "CreateReplace"}).ready().annotate(forceAt="now")
    assert not web.wait("UpgradeSucceeded", "revision 3").condition(OUTDATED)


@pytest.mark.concurrent
def test_skipped_crds_are_reported_unless_they_are_ignored_or_unreadable(fleet, group):
    chart = fleet.chart(files(group, "1.0.0", v1=True))
    skip = {"chart": chart, "install": {"crds": "Skip"}, "upgrade": {"crds": "Skip"}}
    ignore = [{"paths": [""], "target": {"kind": "CustomResourceDefinition"}}]
    grant(fleet, "narrow")
    skipping = fleet.release("skipping", **skip)
    failing = fleet.release("failing", values={"broken": "on purpose"}, **skip)
    ignoring = fleet.release("ignoring", driftDetection={"ignore": ignore}, **skip)
    narrow = fleet.release("narrow", serviceAccountName="narrow", **skip)

    for release in (skipping.ready(), failing):
        release.wait_condition(OUTDATED, words=[f"widgets.{group} (missing)"])
    for release in (ignoring, narrow):
        assert not release.ready().condition(OUTDATED)

    assert "unuseds" not in skipping.condition(OUTDATED)["message"]
    skipping.patch(values={"b": {"enabled": True}})
    skipping.wait_condition(OUTDATED, words=[f"unuseds.{group} (missing)"])


def test_new_values_alone_do_not_compare_current_crds_again(fleet, group):
    chart = fleet.chart(chart_files(files={"crds/a.json": json.dumps(crd(group, "A", v1=True))}))
    web = fleet.release("web", chart=chart).ready()
    before = crd_writes(fleet)

    web.patch(values={"message": "new"}).wait("UpgradeSucceeded", "revision 2")

    assert crd_writes(fleet) == before != []
