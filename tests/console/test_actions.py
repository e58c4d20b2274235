"""Each action, done on real clusters: in the browser, and by a form that has no script."""

import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
from selenium.webdriver import Keys

from helmspoke_core.api import names
from tests.console.forms import fields_of, words_of
from tests.console.serving import console_on
from tests.harness import eventually
from tests.protect.support import PROTECT, accounts, asks, files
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
    console.post(f"{path}/approve", **fields_of(shows(console, f"{path}/approve", first)))
    red = web.ready().status["revision"]
    green = web.edit(values={"colour": "green"}).wait("AwaitingApproval").status["revision"]
    browser.open(console.url(path)).sees(green, within="#heading")

    ask(browser, "Approve prod", "1 cluster: east", "1 release to upgrade", "green")
    blue = web.edit(values={"colour": "blue"}).wait("AwaitingApproval").status["revision"]
    browser.click("Approve", DIALOG).sees("Nothing was done", "not the newest", within=DIALOG)

    assert [each["spec"]["revision"] for each in fleet.hub.list("Approval")] in ([], [first])

    browser.sees(blue, within="#heading")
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


def test_an_approval_is_refused_if_its_wave_has_changed(fleet, sets, console):
    sets.join("east")
    web, path = sets.create("web", rollout=GATED), f"/sets/{fleet.namespace}/web/approve"
    of_one = fields_of(shows(console, path, "1 cluster:"))
    sets.join("west")
    of_two = fields_of(shows(console, path, "2 clusters:"))

    assert "has changed" in console.post(path, 409, **of_one)

    web.patch(rollout={"maxUnavailable": "100%"}).wait("AwaitingApproval")

    assert "has changed" in console.post(path, 409, **of_two)
    assert of_one["revision"] == of_two["revision"] == web.status["revision"]
    assert not fleet.hub.list("Approval")


def test_a_deletion_is_approved_only_as_shown_and_by_an_approver_in_their_name(
    fleet, sets, browser
):
    viewer, approver = person(fleet, "viewer", "viewer"), person(fleet, "approver", "approver")
    sets.join("east", "west", "north")
    template = {"protect": PROTECT, "values": {"accounts": ["a", "b", "c"]}}
    web = sets.create("web", template, fleet.chart(files()), rollout={"maxUnavailable": 3}).ready()
    path, scope = f"/sets/{fleet.namespace}/web", {"namespaces": (fleet.namespace,)}
    approve = f"{path}/approve-deletion"
    with (
        console_on(viewer.kubeconfig, **scope) as viewing,
        console_on(approver.kubeconfig, **scope) as approving,
    ):
        asks(web.edit(values={"accounts": ["b", "c"]}).child("east"), "a")
        of_a = fields_of(shows(approving, approve, "data-confirm"))
        asks(web.edit(values={"accounts": ["c"]}).child("east"), "a", "b")
        of_both = fields_of(shows(approving, approve, "6 protected objects"))
        shows(viewing, path, "ApprovalRequired")

        for action, role in (("approve-deletion", "approver"), ("suspend", "editor")):
            question = viewing.get(f"{path}/{action}", 403)
            assert f"ClusterRole helmspoke-{role}" in question and "data-confirm" not in question
            # The question that comes back has the command, so that the next request is complete.
            fields = fields_of(viewing.post(f"{path}/{action}", 409, uid=of_both["uid"]))
            refused = viewing.post(f"{path}/{action}", 403, **fields)
            assert f"ClusterRole helmspoke-{role}" in refused
        assert "has changed" in approving.post(approve, 409, **of_a)
        assert "or replaced" in approving.post(approve, 409, **of_both | {"uid": "another"})
        assert (fleet.hub.list("Approval"), web.get()["spec"].get("paused", False)) == ([], False)

        browser.open(approving.url(f"/releases/{fleet.namespace}/web-east"))
        ask(browser, "Approve deletion", "would delete, on east", "--request")
        agree(browser, "Approve deletion", "approved the deletion of 2")
        web.child("east").ready()
        assert (accounts(fleet.east), accounts(fleet.cluster("west"))) == (["c"], ["a", "b", "c"])

        shows(approving, approve, "4 protected objects")
        ask(browser.open(approving.url(path)), "Approve deletion", "would delete, on north, west")
        agree(browser, "Approve deletion", "approved the deletion of 4")

    assert web.ready().child("west").status["history"][0]["approvedBy"] == [approver.user]
    assert accounts(fleet.cluster("west")) == accounts(fleet.cluster("north")) == ["c"]


def test_a_cluster_and_a_source_are_suspended_and_resumed(fleet, sets, console):
    cluster = sets.without_agent("idle", access=fleet.namespace)
    fleet.source("GitRepository", "config", url="https://git.example.com/config")
    places = {
        ("TargetCluster", cluster): f"/clusters/{cluster}",
        ("GitRepository", "config"): f"/sources/gitrepository/{fleet.namespace}/config",
    }
    for named, page in places.items():
        for path, suspended in ((f"{page}/suspend", True), (f"{page}/resume", False)):
            console.post(path, **fields_of(shows(console, path, "data-confirm")))

            assert fleet.hub.get(*named)["spec"]["suspend"] is suspended


def test_a_form_with_no_script_does_what_it_showed_once_as_its_command_does(fleet, sets, console):
    def requests():
        return web.get()["metadata"].get("annotations", {})

    web = fleet.release("web", sets.without_agent("idle", access=fleet.namespace))
    path = f"/releases/{fleet.namespace}/web/reconcile"
    plain = fields_of(shows(console, path, "data-confirm"))

    assert "--force" in words_of(console.post(path, **plain, force="on", review="on"))
    forced = fields_of(console.post(path, 409, **plain, force="on"))
    assert not requests()

    with ThreadPoolExecutor() as threads:
        answers = list(threads.map(lambda _: words_of(console.post(path, **forced)), range(2)))
    first = requests()
    answers.append(words_of(console.post(path, **forced)))

    assert sorted("not carried out again" in each for each in answers) == [False, True, True]
    assert requests() == first and first.keys() == {names.REQUESTED_AT, names.FORCE_AT}

    ran = fleet.helmspoke(*shlex.split(forced["command"])[1:], env={"KUBECONFIG": "/dev/null"})

    assert ran.returncode == 0, ran.stderr
    assert requests().keys() == first.keys() and not requests().items() & first.items()
