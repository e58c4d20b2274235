"""A rollback by hand, on real clusters: it runs once, needs no source, and holds until a resume."""

import secrets

import pytest

from tests.harness import ECHO, chart_files, hook

OUTPUT = {"kind": "ConfigMap", "name": "web-output"}


def ask(release, to, token=None):
    """Request a rollback, or with None a resume. Returns the token."""
    token = token or secrets.token_hex(4)
    release.annotate(rollbackAt=token, rollbackTo=to and str(to), rollbackBy="oncall")
    return token


def taken(release, to, token=None):
    token = ask(release, to, token)
    return release.until(lambda: release.status.get("lastHandledRollbackAt") == token)


def summary(release):
    fields = ("version", "status", "action", "rolledBackTo", "by", "changes")
    return [tuple(map(each.get, fields)) for each in release.status["history"]]


def test_a_rollback_needs_no_source_and_holds_until_it_is_resumed(fleet):
    config = fleet.git("config", {"values.yaml": "output: {host: old}"})
    spec = {"valuesRef": [config.ref], "produces": [OUTPUT], "driftDetection": {"mode": "enabled"}}
    web = fleet.release("web", **spec).ready()
    config.push({"values.yaml": "output: {host: bad}"})
    web.echoes({"output": {"host": "bad"}}).wait("UpgradeSucceeded")
    fleet.source("GitRepository", "config", url=f"{config.url}/gone")
    web.wait("SourceNotReady")
    fleet.hub.delete("HelmRepository", "echo")

    first = ask(web, 1)

    web.wait("RolledBack", "to revision 1 ", "helmspoke resume web", "HelmRepository")
    assert web.echoed() == {"output": {"host": "old"}}
    assert fleet.hub.data("ConfigMap", "web-output") == {"host": "old"}
    hold = web.status["rollback"]
    assert (hold["to"], hold["revision"], hold["by"]) == (1, 3, "oncall")
    assert summary(web) == [
        (3, "deployed", "rollback", 1, "oncall", ["values: output.host"]),
        (2, "superseded", "upgrade", None, None, ["values: output.host"]),
        (1, "superseded", "install", None, None, None),
    ]

    third, second, original = (each["digest"] for each in web.status["history"])
    assert third == original != second  # The command skips revisions with the same content.

    # The sources return, a tool replaces the object, the agent is killed, and an object drifts.
    fleet.source("HelmRepository", "echo", url=fleet.echo.source.url, interval="1h")
    fleet.source("GitRepository", "config", url=config.url, interval="1h")
    web.annotate(rollbackAt=None, rollbackTo=None, rollbackBy=None).patch(values={"more": 1})
    web.reconcile()
    with fleet.stopped("agent-east", kill=True):
        web.target.patch("ConfigMap", "web", {"data": {"values": "{}"}})
    web.echoes({"output": {"host": "old"}}).reconcile().wait("RolledBack")
    assert (len(web.revisions()), web.status["rollback"]) == (3, hold)

    # The fix is found before anything is deployed, although no poll is due for an hour.
    config.push({"values.yaml": "output: {host: fixed}"})
    taken(web, None).echoes({"output": {"host": "fixed"}, "more": 1}).ready()
    assert "rollback" not in web.status

    taken(web, 1, token=first).ready()
    assert [row[:5] for row in summary(web)[:2]] == [
        (4, "deployed", "upgrade", None, None),
        (3, "superseded", "rollback", 1, "oncall"),
    ]


def test_a_rollback_ends_a_wait_and_outlives_the_loss_of_all_but_the_owner_record(fleet):
    web = fleet.release("web", values={"workload": "ready"}).ready()
    web.patch(values={"workload": "hang"}).wait("Progressing", "waiting for Deployment")

    taken(web, 1).wait("RolledBack")

    assert web.statuses() == ["superseded", "failed", "deployed"]
    web.annotate(rollbackAt=None, rollbackTo=None).reconcile()
    with fleet.stopped("agent-east", kill=True), fleet.stopped("hub", kill=True):
        [saved] = web.assignments()
        fleet.east.within(saved["namespace"]).delete("Secret", saved["name"])
    web.reconcile().wait("RolledBack").wait_condition("Healthy")
    assert len(web.revisions()) == 3

    assert not web.delete().gone().target.find("Deployment", "web")


@pytest.mark.concurrent
def test_a_rollback_that_cannot_be_done_says_why_and_changes_nothing(fleet):
    chart = fleet.chart(chart_files(ECHO | {"undo.yaml": hook("pre-rollback", "undo")}))
    web = fleet.release("web", chart=chart, maxHistory=2).ready()
    web.patch(values={"undo": "fail"}).ready().patch(values={"undo": "ready"}).ready()

    taken(web, 1).wait("RollbackStopped", "no revision 1 ", "oldest is 2", "helmspoke resume web")
    taken(web, "0").wait("RollbackStopped", "not the number")
    assert "to" not in web.status["rollback"]
    taken(web.patch(suspend=True), 2).wait("Suspended", "rollback to revision 2 waits")
    assert [each["version"] for each in web.revisions()] == [2, 3]

    web.patch(suspend=False).wait("RollbackStopped", "to revision 2 failed", "web-undo")

    web.reconcile().wait("RollbackStopped")
    assert [each["version"] for each in web.revisions()] == [3, 4]
    assert summary(web)[0][:5] == (4, "failed", "rollback", 2, "oncall")
    assert web.echoed() == {"undo": "ready"}
    taken(web, 3).wait("RolledBack")

    web.target.helm("rollback", "web", "5")
    web.wait("RollbackStopped", "Someone else has run Helm", "revision 6 is deployed")


@pytest.mark.concurrent
def test_a_set_leaves_a_held_child_behind_and_gives_it_only_the_fix_when_it_is_resumed(fleet, sets):
    sets.join("east")
    web = sets.create("web", {"values": {"v": "good"}}).ready()
    child = web.edit(values={"v": "bad"}).ready().child("east").echoes({"v": "bad"})

    taken(child, 1).wait("RolledBack")
    web.edit(values={"v": "fixed"}).until(lambda: web.status.get("suspended") == 1)

    assert child.reconcile().wait("RolledBack").echoed() == {"v": "good"}
    taken(child, None).echoes({"v": "fixed"})
    web.ready()
    assert [each["config"]["v"] for each in child.revisions()] == ["good", "bad", "good", "fixed"]
