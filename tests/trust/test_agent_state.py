"""The agent's state stays correct through restarts, deletions and unusual objects."""

import json
import random
from dataclasses import replace

import pytest

from tests.harness import ECHO, chart_files, eventually, run
from tests.harness.private_servers import front
from tests.lifecycle.conftest import group  # noqa: F401 (a fixture)
from tests.lifecycle.support import REMEDIATE_AT_ONCE, crd, with_hooks
from tests.sources import servers
from tests.trust.support import restarting_with_no_cache


def test_a_release_is_not_ready_while_a_restarted_agent_waits_for_its_source(fleet):
    chart = fleet.chart()
    fleet.east.config_map("site", {"values.yaml": "v: 1"})
    with front(fleet, "git") as server:
        url = chart.source.url.replace(fleet.publisher.git_url, server.url)
        fleet.source("GitRepository", chart.source.name, url=url, timeout="1h")
        reads = [{"kind": "ConfigMap", "name": "site"}]
        web = fleet.release("web", chart=chart, valuesFrom=reads).ready()

        with restarting_with_no_cache(fleet, "east"):
            server.rules.append(servers.hang)
            fleet.east.config_map("site", {"values.yaml": "v: 2"})

        web.wait("Progressing", "Waiting for the chart")
        assert web.status["history"][0]["status"] == "deployed"
        server.rules.clear()
        server.closing.set()
        web.echoes({"v": 2}).ready()


def test_a_deletion_that_is_orphaned_while_its_agent_is_away_uninstalls_nothing(fleet):
    chart = fleet.chart(with_hooks(backup="pre-delete"))
    web = fleet.release("web", chart=chart, values={"backup": "fail"}).ready()

    with fleet.restarted("hub", "--offline-after=3s"):
        web.delete().wait("UninstallFailed")
        with fleet.stopped("agent-east"):
            web.wait("ClusterOffline", "deletionPolicy: Orphan").patch(
                deletionPolicy="Orphan"
            ).gone()
            tries = fleet.logs("agent-east").count("Uninstalling")
        eventually(lambda: not web.assignments())

    assert fleet.logs("agent-east").count("Uninstalling") == tries
    assert web.echoed() == {"backup": "fail"}
    assert fleet.east.find("Secret", "helmspoke.owner.web") is None


@pytest.mark.parametrize("kind", ["ConfigMap", "Secret"])
def test_an_input_with_helms_labels_is_still_followed(fleet, kind):
    write = fleet.east.config_map if kind == "ConfigMap" else fleet.east.secret
    labels = {"owner": "helm", "name": "something"}
    write("site", {"values.yaml": "v: 1"}, labels=labels)
    web = fleet.release("web", valuesFrom=[{"kind": kind, "name": "site"}]).ready()

    write("site", {"values.yaml": "v: 2"}, labels=labels)

    web.echoes({"v": 2})


def test_the_agents_own_secrets_are_written_again_when_they_are_deleted(fleet):
    (saved,) = fleet.release("web").ready().assignments()
    home = fleet.east.within("helmspoke-agent")
    identity = home.data("Secret", "helmspoke-identity")

    for name in (saved["name"], "helmspoke-identity"):
        home.delete("Secret", name)

    eventually(lambda: home.get("Secret", saved["name"]))
    assert eventually(lambda: home.data("Secret", "helmspoke-identity")) == identity


def test_an_agent_that_lost_its_assignments_still_gives_up_an_orphans_owner_record(fleet):
    web = fleet.release("web").ready()
    with fleet.stopped("agent-east"):
        (saved,) = web.assignments()
        fleet.east.within(saved["namespace"]).delete("Secret", saved["name"])
        web.patch(valuesFrom=[{"kind": "ConfigMap", "name": "absent"}], deletionPolicy="Orphan")

    web.wait("ValuesError").delete().gone()

    eventually(lambda: not fleet.east.find("Secret", "helmspoke.owner.web"))
    assert fleet.east.find("ConfigMap", "web")


@pytest.mark.parametrize(
    "status", ["Running", {"conditions": {"Ready": "no"}}, {"conditions": ["Ready", 1]}], ids=str
)
def test_an_odd_status_does_not_keep_a_failure_from_being_remediated(fleet, group, status):  # noqa: F811
    fleet.east.create(crd(group, "Widget", v1=True))
    eventually(lambda: fleet.east.serves(f"Widget.{group}"))
    head = {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": "w"}}
    widget = json.dumps(head | {"spec": "plain", "status": status})
    chart = fleet.chart(
        chart_files(ECHO | {"w.yaml": "{{ if .Values.odd }}\n" + widget + "\n{{ end }}"})
    )
    web = fleet.release("web", chart=chart, upgrade=REMEDIATE_AT_ONCE).ready()

    web.patch(values={"odd": True, "workload": "hang"}, timeout="2s")

    web.wait("RollbackSucceeded", "Not ready: Deployment web")
    assert web.statuses() == ["superseded", "failed", "deployed"]


def test_an_object_that_a_failed_upgrade_left_in_its_old_namespace_is_removed(fleet):
    old, new = fleet.new_namespace().east, fleet.new_namespace().east
    moving = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: moving, namespace: {{ .Values.to }}}\n"
    )
    files = with_hooks(gate="pre-upgrade") | {"templates/moving.yaml": moving}
    web = fleet.release("web", chart=fleet.chart(files), values={"to": old.namespace}).ready()

    web.patch(values={"to": new.namespace, "gate": "fail"}).wait("UpgradeFailed")
    assert old.find("ConfigMap", "moving")
    web.delete().gone()

    assert (old.find("ConfigMap", "moving"), new.find("ConfigMap", "moving")) == (None, None)


def test_old_revisions_make_room_on_a_volume_that_is_smaller_than_the_cache(fleet, tmp_path):
    mounted = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=12m none "$0" && exec "$@"']
    if run(*mounted, tmp_path, "true", check=False).returncode:
        pytest.skip("NOT TESTED ON THIS MACHINE: it lets no user mount a small volume")
    processes = fleet.sandbox.processes
    argv = processes.get("agent-east").argv

    def files(number):
        return {"values.yaml": f"v: {number}", "blob": random.randbytes(2 * 2**20)}

    def run_agent(argv):
        with fleet.stopped("agent-east"):
            processes.put(replace(processes.get("agent-east"), argv=argv))

    run_agent([*mounted, str(tmp_path), *argv, f"--cache-dir={tmp_path}"])
    try:
        for source in (fleet.git("git", files(0)), fleet.oci("oci", files(0))):
            web = fleet.release(source.name, valuesRef=[source.ref])
            for number in range(1, 8):
                source.push(files(number))
                web.echoes({"v": number})
            assert "Warning" not in {event["type"] for event in web.ready().events()}
    finally:
        run_agent(argv)
