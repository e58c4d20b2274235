"""Of a long history, only the needed records are read."""

import asyncio
import tracemalloc

import pytest

from helmspoke_agent.helm.program import Helm
from helmspoke_core.api.kinds import Key
from helmspoke_core.kube.client import connect
from helmspoke_helm.storage.drivers import SQL_CONNECTION, Drivers
from helmspoke_helm.storage.moving import move
from helmspoke_helm.storage.record import Place, Record
from tests.harness import ECHO, chart_files, hook
from tests.harness.tenancy import write_record
from tests.lifecycle.support import REMEDIATE_AT_ONCE
from tests.trust.support import all_that_left

MIB = 2**20


def revisions(records):
    return [record.revision for record in records]


def with_status(record, version, status):
    return record | {"version": version, "info": record["info"] | {"status": status}}


async def test_every_driver_reads_few_records_and_a_move_holds_few_at_a_time(
    fleet, database, monkeypatch, tmp_path
):
    monkeypatch.setenv(SQL_CONNECTION, database[SQL_CONNECTION])
    monkeypatch.setenv("PATH", fleet.east.env["PATH"])
    helm = Helm(tmp_path, fleet.east.kubeconfig, "sql", busy=1, waiting=1)
    drivers, release = Drivers("sql", helm.create_sql_tables, 4 * MIB), Key(fleet.namespace, "web")
    places = [Place(driver, fleet.namespace) for driver in ("secret", "sql", "configmap")]
    body = {"name": "web", "namespace": fleet.namespace, "info": {}, "manifest": "#" * MIB}
    statuses = 19 * ["superseded"] + ["deployed"] + 20 * ["failed"]

    async with connect(fleet.east.kubeconfig) as kube:
        for version, status in enumerate(statuses, 1):
            record = Record(with_status(body, version, status), {"team": str(version)})
            await drivers.open(kube, "secret").put(fleet.namespace, record)
        tracemalloc.start()
        try:
            for place, next_place in zip(places, [*places[1:], None], strict=True):
                history = await drivers.history(kube, place, release)
                assert revisions(history) == [40, 39, 38, 37, 36, 20]
                assert [(each.status, each.labels["team"]) for each in history.revisions()] == [
                    (statuses[version - 1], str(version)) for version in range(40, 0, -1)
                ]
                if next_place:
                    await move(drivers, kube, history, place, next_place)
                    assert await drivers.reader(kube, place, "web").entries() == []
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        # A record that goes between the list and the read is no damage.
        reader = drivers.reader(kube, places[-1], "web")
        await asyncio.to_thread(fleet.east.delete, "ConfigMap", history.unread[0].storage_name)
        assert revisions([record async for record in reader.read(history.unread[:2])]) == [34]

    assert peak < len(statuses) * MIB // 2


@pytest.mark.concurrent
def test_a_release_is_adopted_upgraded_and_uninstalled_past_old_records_that_are_damaged(fleet):
    first = fleet.release("web", deletionPolicy="Orphan").ready()
    [record] = first.revisions()
    first.delete().gone()
    for version in range(1, 13):
        status = "deployed" if version == 12 else "superseded"
        damaged = b"damaged" if version <= 6 else None
        write_record(fleet.east, with_status(record, version, status), damaged)

    web = fleet.release("web", adopt=True, maxHistory=0).wait("InstallSucceeded", "revision 12")
    web.patch(values={"v": 2}).wait("UpgradeSucceeded", "revision 13")

    assert [each["version"] for each in web.status["history"]] == [13, 12, 11, 10, 9, 8, 7]
    web.delete().gone()
    assert fleet.east.find("ConfigMap", "web") is None


def test_an_unread_revision_keeps_its_seal_and_its_secrets(fleet):
    password = "zq7hunter2xw"
    fleet.east.secret("login", {"value": password})
    reads = [{"kind": "Secret", "name": "login", "valuesKey": "value", "targetPath": "password"}]
    templates = {"test.yaml": hook("test", "check")}
    chart = fleet.chart(chart_files(ECHO | templates))
    spec = {"chart": chart, "maxHistory": 0, "test": {"enable": True}}
    web = fleet.release("web", valuesFrom=reads, **spec).ready()
    [good] = web.revisions()
    failed_test = [good["hooks"][0] | {"last_run": {"phase": "Failed"}}]
    bad = good | {"config": {}, "hooks": failed_test, "manifest": good["manifest"] + "\n"}
    with fleet.stopped("agent-east"):
        write_record(fleet.east, with_status(good, 1, "superseded"))
        for version in range(2, 8):
            write_record(fleet.east, with_status(bad, version, "superseded"))
        write_record(fleet.east, with_status(bad, 8, "deployed"))
        web.patch(valuesFrom=None, values={"broken": f"{password}!"})

    assert password not in all_that_left(web.wait("UpgradeFailed", "[redacted]!"))

    web.patch(values={"broken": None, "check": "fail"}, upgrade=REMEDIATE_AT_ONCE)
    web.wait("RollbackSucceeded", "to revision 1 ")


@pytest.mark.concurrent
@pytest.mark.parametrize("claimed", [8, 99])
def test_helm_is_not_run_if_it_would_take_an_unread_record_for_the_newest(fleet, claimed):
    web = fleet.release("web", maxHistory=0, suspend=True).wait("Suspended")
    other = fleet.release("other").ready()
    record = other.revisions()[0] | {"name": "web", "manifest": ""}
    for version in range(2, 9):
        write_record(fleet.east, with_status(record, version, "failed"))
    disguised = Record(with_status(record, claimed, "failed"), {}).encode()
    labels = {"owner": "helm", "name": "web", "status": "failed", "version": "1"}
    fleet.east.secret("sh.helm.release.v1.web.v1", {"release": disguised}, labels=labels)

    web.patch(suspend=False, adopt=True).wait("StateError", "holds another revision")

    assert len(web.revisions()) == 8
