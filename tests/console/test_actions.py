"""Each action, done on real clusters: in the browser, and by a form that has no script."""

import pytest
from selenium.webdriver import Keys

from helmspoke_core.api import names
from tests.console.forms import confirm, fields_of, words_of
from tests.console.serving import console_on
from tests.harness import eventually
from tests.protect.support import accounts, asks, protected
from tests.trust.test_roles import person

pytestmark = pytest.mark.concurrent

DIALOG, BUTTONS = "#question", "main .heading .buttons"
GATED = {"waves": [{"name": "prod", "clusterSelector": {}, "approval": "Manual"}]}


def ask(browser, button, *words):
    return browser.click(button, BUTTONS).sees(*words, within=DIALOG)


def agree(browser, button, result):
    browser.click(button, f"{DIALOG} footer").sees(result, within="#notice")


def focus(browser):
    return browser.run("return document.activeElement.textContent")


def shows(console, path, words):
    """The page, once the console has seen the change that it is about."""
    return eventually(lambda: words in (page := console.get(path)) and page)


def test_a_set_is_approved_paused_resumed_and_rolled_back(fleet, sets, console, browser):
    sets.join("east")
    web = sets.create("web", {"values": {"colour": "red"}}, rollout=GATED)
    first, path = web.wait("AwaitingApproval").status["revision"], f"/sets/{fleet.namespace}/web"
    confirmed = fields_of(shows(console, f"{path}/approve", first))
    console.post(f"{path}/approve", **confirmed)
    red = web.ready().status["revision"]
    web.edit(values={"colour": "green"}).wait("AwaitingApproval")
    browser.open(console.url(path))

    ask(browser, "Approve prod", "1 cluster: east", "1 release to upgrade", "green")
    blue = web.edit(values={"colour": "blue"}).wait("AwaitingApproval").status["revision"]
    browser.click("Approve", DIALOG).sees("Nothing was done", "not the newest", within=DIALOG)

    assert "not the newest" in console.post(f"{path}/approve", 409, **confirmed)
    assert [each["spec"]["revision"] for each in fleet.hub.list("Approval")] in ([], [first])

    browser.click("Review it", DIALOG).sees(f"--revision {blue}", "blue", within=DIALOG)
    agree(browser, "Approve", f"approved revision {blue}")
    web.ready().child("east").echoes({"colour": "blue"})

    ask(browser, "Pause", "helmspoke suspend").click("Cancel", DIALOG)
    assert not web.get()["spec"].get("paused")
    agree(ask(browser, "Pause", "still uninstalls"), "Pause", "paused")
    assert web.get()["spec"]["paused"]
    agree(ask(browser, "Resume", "The rollout goes on"), "Resume", "resumed")
    assert not web.ready().get()["spec"]["paused"]

    ask(browser, "Roll back", f"--to {red}", "can't restore", "1 release to upgrade")
    browser.click("Now", DIALOG).sees("--now", "1 release to upgrade", within=DIALOG)
    agree(browser, "Roll back", "requested")
    web.wait("RolledBack").child("east").echoes({"colour": "red"})

    back, approved, *_ = web.status["history"]
    assert web.status["rollback"]["now"]
    assert back["by"] == approved["approvals"][0]["by"]
    assert f"Signed in as {back['by']}" in console.get(path)


def test_a_release_is_reconciled_suspended_resumed_and_rolled_back(fleet, console, browser):
    web = fleet.release("web", values={"colour": "red"}).ready()
    web.patch(values={"colour": "blue"}).echoes({"colour": "blue"}).ready()
    path = f"/releases/{fleet.namespace}/web"
    browser.open(console.url(path))

    ask(browser, "Reconcile", "1 cluster: east").click("Force", DIALOG)
    agree(browser.sees("--force", within=DIALOG), "Reconcile", "reconcile requested")
    web.until(lambda: len(web.revisions()) == 3).ready()

    browser.find(f"{BUTTONS} [href$=suspend]").send_keys(Keys.ENTER)
    browser.sees("helmspoke suspend", within=DIALOG)
    assert focus(browser) == "Cancel"
    browser.press(Keys.ESCAPE).no_longer_sees("Suspend", DIALOG)
    assert focus(browser) == "Suspend"
    assert not web.get()["spec"].get("suspend")
    browser.press(Keys.ENTER).sees("helmspoke suspend", within=DIALOG)
    browser.press(Keys.TAB, Keys.ENTER).sees("suspended", within="#notice")
    assert web.get()["spec"]["suspend"]

    before_the_hold = fields_of(shows(console, f"{path}/resume", "data-confirm"))
    agree(ask(browser, "Resume", "is deployed"), "Resume", "resumed")
    web.ready()

    ask(browser, "Roll back", "--to 1").find("#to-2").click()
    browser.sees("--to 2", within=DIALOG).find("#to-1").click()
    browser.sees("--to 1", "red", within=DIALOG)
    browser.run("for (const _ of [1, 2]) document.querySelector('[data-confirm]').click()")
    browser.sees("rollback to revision 1 requested", within="#notice")
    web.wait("RolledBack").echoes({"colour": "red"})

    generation = {"generation": web.get()["metadata"]["generation"]}
    assert "has changed" in console.post(f"{path}/resume", 409, **before_the_hold | generation)
    assert len(web.revisions()) == 4

    agree(ask(browser, "Resume", "ends the rollback's hold"), "Resume", "no longer holds it")
    web.echoes({"colour": "blue"})


def test_a_deletion_is_approved_only_as_shown_and_by_an_approver_in_their_name(fleet):
    viewer, approver = person(fleet, "viewer", "viewer"), person(fleet, "approver", "approver")
    web, path = protected(fleet, "a", "b", "c").ready(), f"/releases/{fleet.namespace}/web"
    approve, scope = f"{path}/approve-deletion", {"namespaces": (fleet.namespace,)}
    with (
        console_on(viewer.kubeconfig, **scope) as viewing,
        console_on(approver.kubeconfig, **scope) as approving,
    ):
        asks(web.patch(values={"accounts": ["b", "c"]}), "a")
        one = fields_of(shows(approving, approve, "1 protected object"))
        asks(web.patch(values={"accounts": ["c"]}), "a", "b")
        two = fields_of(shows(approving, approve, "2 protected objects"))
        eventually(lambda: "ApprovalRequired" in viewing.get(path))
        suspend = {"uid": two["uid"], "command": f"helmspoke suspend -n {fleet.namespace} web"}
        suspend["command"] += "".join(two["command"].partition(" --context")[1:])

        for action, role, fields in (
            ("approve-deletion", "approver", two),
            ("suspend", "editor", suspend),
        ):
            question = viewing.get(f"{path}/{action}", 403)
            assert f"ClusterRole helmspoke-{role}" in question
            assert "data-confirm" not in question
            assert f"ClusterRole helmspoke-{role}" in viewing.post(
                f"{path}/{action}", 403, **fields
            )
        assert "data-load" not in approving.get(f"{path}/rollback", 403)
        assert "has changed" in approving.post(approve, 409, **one)
        assert "or replaced" in approving.post(approve, 409, **two | {"uid": "another"})
        assert (fleet.hub.list("Approval"), web.get()["spec"].get("suspend", False)) == ([], False)

        assert "approved the deletion of 2" in approving.post(approve, **two)

    assert web.ready().status["history"][0]["approvedBy"] == [approver.user]
    assert accounts(fleet.east) == ["c"]


def test_a_cluster_and_a_source_are_suspended_and_resumed(fleet, sets, console):
    cluster = sets.without_agent("idle", access=fleet.namespace)
    fleet.source("GitRepository", "config", url="https://git.example.com/config")
    places = {
        ("TargetCluster", cluster): f"/clusters/{cluster}",
        ("GitRepository", "config"): f"/sources/gitrepository/{fleet.namespace}/config",
    }
    for named, path in places.items():
        for action, suspended in (("suspend", True), ("resume", False)):
            shows(console, f"{path}/{action}", "data-confirm")
            confirm(console, f"{path}/{action}")

            assert fleet.hub.get(*named)["spec"]["suspend"] is suspended


def test_a_choice_that_was_made_with_no_script_is_shown_before_it_is_done(fleet, sets, console):
    web = fleet.release("web", sets.without_agent("idle", access=fleet.namespace))
    path = f"/releases/{fleet.namespace}/web/reconcile"
    plain = fields_of(shows(console, path, "data-confirm"))

    again = console.post(path, 409, **plain, force="on")

    assert "--force" in words_of(again)
    assert "data-confirm" in console.post(path, **fields_of(again), review="on")
    assert "annotations" not in web.get()["metadata"]

    console.post(path, **fields_of(again))

    assert web.get()["metadata"]["annotations"].keys() == {names.REQUESTED_AT, names.FORCE_AT}
