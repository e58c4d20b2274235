"""Helm's three storage drivers: stale locks, moving history, and a database outage."""

import base64
import random
import shutil

import pytest

from tests.harness import chart_files
from tests.lifecycle.support import (
    HELM_WAITS,
    REMEDIATE_AT_ONCE,
    helm_history,
    is_stuck,
    let_pods_succeed,
    uid,
    write_chart,
)


def on_driver(release, driver):
    return release.until(lambda: release.status.get("storageDriver") == driver).ready()


@pytest.mark.parametrize("driver", ["secret", "configmap", "sql"])
def test_a_lock_left_by_a_killed_agent_is_broken_with_no_uninstall(fleet, database, driver):
    env = database | {"HELM_DRIVER": driver}
    spec = {"install": REMEDIATE_AT_ONCE, "upgrade": REMEDIATE_AT_ONCE, **HELM_WAITS}
    with fleet.restarted("agent-east", env=env):
        new = fleet.release("new", values={"workload": "hang"}, **spec)
        old = fleet.release("old", **spec).ready().patch(values={"workload": "hang"})
        workloads = [uid(is_stuck(r).target, "Deployment", r.name) for r in (new, old)]

        fleet.sandbox.stop("agent-east", kill=True)
        assert helm_history(new, env) == ["pending-install"]
        assert helm_history(old, env) == ["deployed", "pending-upgrade"]
        let_pods_succeed(new)
        let_pods_succeed(old)
        fleet.sandbox.start("agent-east", env=env)

        assert helm_history(new.ready(), env) == ["failed", "deployed"]
        assert helm_history(old.ready(), env) == ["superseded", "failed", "deployed"]
        assert [uid(fleet.east, "Deployment", r.name) for r in (new, old)] == workloads


def test_history_moves_between_drivers_with_no_new_revision(fleet, database):
    def switch(driver, env):
        fleet.sandbox.restart("agent-east", [f"--helm-storage-driver={driver}"], env)

    chart = fleet.chart(via="http")
    big = fleet.release("big", chart=chart).ready()
    web = fleet.release("web").ready().patch(values={"v": 2}).ready()
    noise = base64.b64encode(random.Random(0).randbytes(1_500_000)).decode()
    chart.publish(chart_files(version="2.0.0", files={"noise.txt": noise}))
    assert big.wait("ReleaseTooLarge", "--helm-storage-driver=sql").statuses() == ["deployed"]
    both = ["superseded", "deployed"]

    with fleet.restarted("agent-east", "--helm-storage-driver=configmap"):
        assert on_driver(web, "configmap").statuses("ConfigMap") == both
        assert web.revisions() == []

        switch("sql", database)
        assert helm_history(on_driver(web, "sql"), database | {"HELM_DRIVER": "sql"}) == both
        assert web.revisions("ConfigMap") == []
        big.wait("UpgradeSucceeded", "echo@2.0.0")

        switch("secret", {})
        web.wait("StorageDriverMismatch", "HELM_DRIVER_SQL_CONNECTION_STRING")
        assert web.revisions() == []

        switch("secret", database)
        assert on_driver(web, "secret").statuses() == both
        big.wait("ReleaseTooLarge", "The history on the sql driver")
        assert big.revisions() == []
        assert helm_history(big, database | {"HELM_DRIVER": "sql"}) == both


def test_of_two_histories_under_one_name_neither_is_overwritten(fleet, tmp_path):
    folder, on_config_maps = write_chart(tmp_path, chart_files()), {"HELM_DRIVER": "configmap"}
    fleet.east.helm("install", "web", folder)
    fleet.east.helm("uninstall", "web", "--keep-history")
    fleet.east.helm("install", "web", folder, env=on_config_maps)

    web = fleet.release("web", adopt=True).wait("StorageDriverMismatch", "obsolete")
    assert (web.statuses(), web.statuses("ConfigMap")) == (["uninstalled"], ["deployed"])

    fleet.east.delete("Secret", "sh.helm.release.v1.web.v1")
    assert (web.ready().statuses(), web.statuses("ConfigMap")) == (["deployed"], [])


def test_on_sql_a_manual_upgrade_is_corrected_and_an_outage_changes_nothing(
    fleet, postgres, database, tmp_path
):
    env = database | {"HELM_DRIVER": "sql"}
    with fleet.restarted("agent-east", env=env):
        # Helm's table has no room for the labels of a name this long.
        web = fleet.release("web", releaseName="w" * 53, values={"by": "hub"}).ready()
        folder = write_chart(tmp_path, chart_files())
        fleet.east.helm("upgrade", web.helm_name, folder, "--set=by=hand", env=env)
        assert web.wait("UpgradeSucceeded", "revision 3").echoed() == {"by": "hub"}

        postgres.stop()
        fleet.sandbox.restart("agent-east", env=env)
        web.patch(values={"by": "edit"}).wait("StateError", "SQL database")
        new = fleet.release("new").wait("StateError", "SQL database")
        assert web.echoed() == {"by": "hub"}
        assert fleet.east.find("ConfigMap", "new") is None
        assert postgres.password not in str(web.status) + fleet.logs("agent-east")

        postgres.start()
        web.wait("UpgradeSucceeded", "revision 4").delete().gone()
        assert (helm_history(web, env), helm_history(new.ready(), env)) == ([], ["deployed"])


def test_a_release_that_is_in_sync_starts_no_process(fleet, tmp_path):
    path, calls, spy = fleet.east.env["PATH"], tmp_path / "calls", tmp_path / "helm"
    spy.write_text(f'#!/bin/sh\necho "$*" >> {calls}\nexec {shutil.which("helm", path=path)} "$@"')
    spy.chmod(0o755)
    web = fleet.release("web", driftDetection={"mode": "enabled"}, test={"enable": True}).ready()

    with fleet.restarted("agent-east", env={"PATH": f"{tmp_path}:{path}"}):
        web.reconcile().patch(timeout="1m").ready()
        assert fleet.namespace not in calls.read_text()

        web.patch(values={"v": 2}).ready()
        assert f"upgrade web --namespace={fleet.namespace}" in calls.read_text()
