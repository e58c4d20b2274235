"""Which actions an object offers, and what each question says, with no cluster."""

import asyncio
import shlex

import pytest
import typer

from helmspoke_cli.console.actions.once import MOST_REMEMBERED, Confirmations, Outcome
from helmspoke_cli.console.actions.question import Asking, hold_token
from helmspoke_cli.console.fleet.rights import Rights
from helmspoke_cli.console.web.addresses import address_of
from helmspoke_cli.console.web.buttons import buttons_of
from helmspoke_cli.main import app
from helmspoke_cli.operate.selection import Selection
from helmspoke_core.api.kinds import (
    GIT_REPOSITORY,
    HELM_RELEASE,
    HELM_RELEASE_SET,
    TARGET_CLUSTER,
    Key,
)
from helmspoke_core.api.names import ROLLBACK_AT, ROLLBACK_TO
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import Kube
from tests.cli.hub_objects import NOON, member, release, release_set
from tests.cli.test_revision_rules import HOLD, NEW, OLD, ROLLED_BACK, helm, history, rolling
from tests.console.forms import fields_of, words_of

UPGRADED = ("3:deployed", "2:failed", "1:superseded")
SUSPENDED, DELETING = {"suspend": True}, {"deletionTimestamp": NOON}
HELD = {"reason": "RolledBack", "rollback": {"to": 2, "revision": 4, "at": NOON}}
AUTOMATIC = {"reason": "RolledBack", "rollback": HOLD | {"automatic": True, "left": NEW}}
REQUESTED = {"annotations": {ROLLBACK_AT: "t", ROLLBACK_TO: "1"}}
CLICK = """
const button = document.querySelector("[data-confirm]");
const click = { detail: arguments[0], bubbles: true, cancelable: true };
button.dispatchEvent(new MouseEvent("click", click));
return button.disabled;
"""


def cluster(name="east", labels=(), **spec):
    metadata = {"uid": name, "generation": 1, "labels": dict(labels)}
    return HubObject(TARGET_CLUSTER, TARGET_CLUSTER.body(Key("", name), metadata, spec=spec))


def source(**spec):
    metadata, spec = {"uid": "config", "generation": 1}, {"url": "https://git.example.com", **spec}
    return HubObject(
        GIT_REPOSITORY, GIT_REPOSITORY.body(Key("apps", "config"), metadata, spec=spec)
    )


def deleting(*names, total=None):
    objects = [{"kind": "PersistentVolumeClaim", "name": name} for name in names]
    pending = {"request": "0" * 16, "action": "upgrade", "objects": objects}
    return {
        "reason": "ApprovalRequired",
        "pendingDeletion": pending | {"total": total or len(names)},
    }


def ask(exhibit, item, action, status=200, **options):
    return exhibit.put(item).get(address_of(item.ref, action, **options), status)


class Clusters:
    """The part of a view that the buttons read."""

    def get(self, ref):
        return cluster(ref.key.name, suspend=ref.key.name == "stopped")


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (release(), "Reconcile, Suspend"),
        (release(seen=0), "Reconcile, Suspend"),
        (release(cluster="stopped"), "Suspend"),
        (release(reason="InstallFailed"), "*Reconcile, Suspend"),
        (helm(*UPGRADED), "Reconcile, Suspend, Roll back"),
        (helm(*UPGRADED, spec=SUSPENDED), "*Resume, Roll back"),
        (helm(*ROLLED_BACK, **HELD), "Reconcile, Suspend, *Resume, Roll back"),
        (helm(*UPGRADED, meta=DELETING), ""),
        (release(meta=DELETING, **deleting("data")), "*Approve deletion"),
        (rolling(reason="AwaitingApproval"), "*Approve stage, Reconcile, Pause, Roll back"),
        (
            rolling("Done AwaitingWindow Pending", reason="AwaitingWindow", history=[]),
            "Reconcile, Pause",
        ),
        (rolling(reason="RolloutFailed"), "Reconcile, Pause, *Roll back"),
        (rolling(reason="Paused", paused=True), "*Resume, Roll back"),
        (rolling(**AUTOMATIC), "Reconcile, Pause, Resume, Roll back"),
        (cluster(), "Suspend"),
        (source(suspend=True), "*Resume"),
        (HubObject.forbidden(release().ref), ""),
    ],
)
def test_only_actions_that_make_sense_are_offered_and_the_most_useful_is_primary(item, expected):
    buttons = buttons_of(item, Clusters())

    assert ", ".join("*" * each.primary + each.words for each in buttons) == expected


def test_the_real_command_parses_each_equal_command_and_means_the_same(exhibit):
    asked = [
        (rolling(), "approve", {}, {"wave": "stage", "revision": NEW}),
        (rolling(), "rollback", {"to": "1", "now": "on"}, {"to": OLD, "now": True}),
        (rolling(), "suspend", {}, {}),
        (rolling(paused=True), "resume", {}, {}),
        (rolling(), "reconcile", {"force": "on"}, {"force": True, "reset": False}),
        (helm(*UPGRADED), "rollback", {"now": "on"}, {"to": "1", "now": False}),
        (release("all"), "reconcile", {"reset": "on"}, {"force": False, "reset": True}),
        (release("set"), "suspend", {}, {}),
        (release(**deleting("data")), "approve-deletion", {}, {"request": "0" * 16}),
        (cluster(), "suspend", {}, {}),
        (source(suspend=True), "resume", {}, {}),
    ]
    commands = typer.main.get_command(app).commands
    for item, action, options, flags in asked:
        page = ask(exhibit, item, action, **options)
        program, verb, *arguments = shlex.split(fields_of(page)["command"])
        parsed = commands[verb].make_context(verb, arguments).params
        words = parsed.get("names") or [parsed["name"]]
        selection = Selection.of(words, parsed["namespace"], everything=False)

        assert fields_of(page)["command"] in words_of(page)
        assert (program, verb) == ("helmspoke", action.removesuffix("-deletion"))
        assert {name: parsed[name] for name in flags} == flags
        assert selection.admits(item)
        assert (selection.namespace or "") == item.meta.key.namespace


@pytest.mark.parametrize(
    ("hub", "user", "end"),
    [
        ({}, None, "web"),
        ({"context": "a $b"}, None, "web --context 'a $b'"),
        ({"context": "a", "kubeconfig": "/my hub"}, None, "web --kubeconfig '/my hub' --context a"),
        ({"context": "a", "kubeconfig": "/servers-own"}, "one-of-a-team", "web"),
    ],
)
def test_a_command_names_the_hub_as_the_console_did_except_for_a_team(hub, user, end):
    asking = Asking(release(), {}, None, None, Kube(None, None, "", **hub).as_user(user))

    assert asking.command("suspend") == f"helmspoke suspend -n apps {end}"


def test_a_question_states_the_consequences_and_limits_that_the_command_does(exhibit):
    exhibit.put(cluster("stopped", suspend=True))
    said = [
        (rolling(), "suspend", "Deleting the set still uninstalls its releases"),
        (rolling(), "rollback", "CRDs, which keep their newer definition"),
        (rolling(paused=True), "approve", "The set is paused"),
        (rolling(**AUTOMATIC), "reconcile", f"ends the rollback's hold, and tries revision {NEW}"),
        (rolling(**AUTOMATIC), "resume", f"the rolled-back revision {NEW} returns"),
        (rolling(**AUTOMATIC), "resume", "Unless its spec or a source has changed"),
        (helm(*ROLLED_BACK, **HELD), "reconcile", "that hold stays"),
        (helm(*ROLLED_BACK, **HELD), "resume", "It ends the rollback's hold"),
        (helm(*UPGRADED, spec=SUSPENDED), "rollback", "is suspended, so the rollback waits"),
        (helm(*UPGRADED, spec=SUSPENDED, meta=REQUESTED), "resume", "only lifts the suspension"),
        (release(cluster="stopped", spec=SUSPENDED), "resume", "its cluster, stopped, is susp"),
        (release(reason="ClusterOffline"), "reconcile", "Cluster east is offline"),
        (release(**deleting("a", total=3)), "approve-deletion", "numbers 1 to 1 of 3"),
    ]
    for item, action, words in said:
        assert words in words_of(ask(exhibit, item, action))


def test_what_the_command_would_refuse_cannot_be_confirmed(exhibit):
    exhibit.put(cluster("stopped", suspend=True))
    refused = [
        (rolling(), "approve", {"revision": OLD}, "is not the newest"),
        (rolling(), "approve", {"wave": "<b>"}, "has no wave <b>"),
        (rolling(rollback=HOLD), "approve", {}, "A rollback holds"),
        (rolling(paused=True), "suspend", {}, "is already paused"),
        (release(), "resume", {}, "is not suspended"),
        (release(), "rollback", {}, "has never been installed"),
        (release(), "approve-deletion", {}, "no deletion"),
        (release(cluster="stopped"), "reconcile", {}, "which is suspended"),
        (helm(*UPGRADED, meta=DELETING), "rollback", {}, "is being deleted"),
    ]
    for item, action, options, words in refused:
        page = ask(exhibit, item, action, 409, **options)

        assert words in words_of(page)
        assert "data-confirm" not in page
        assert "<b>" not in page
    ask(exhibit, rolling(), "rollback", 400, to="1" * 65)
    ask(exhibit, source(), "reconcile", 404)


def test_a_rollback_offers_the_revisions_that_it_can_return_to(exhibit):
    page = ask(exhibit, helm(*UPGRADED), "rollback")
    again = history()[1] | {"number": 3, "action": "Rollback"}
    of_set = ask(exhibit, rolling(history=[again, *history()], rollback=HOLD), "rollback")

    assert [f'id="to-{number}"' in page for number in (3, 2, 1)] == [True, False, True]
    assert 'data-load="/releases/apps/web/plan?to=1"' in page
    assert (of_set.count('name="to"'), fields_of(of_set)["to"]) == (1, OLD)
    for item, to in ((helm(*ROLLED_BACK, **HELD), None), (helm(*UPGRADED), "2")):
        undecided = ask(exhibit, item, "rollback", to=to)

        assert 'id="to-1"' in undecided
        assert "data-confirm" not in undecided


def test_a_question_names_the_clusters_that_it_reaches_and_the_user_may_read(exhibit):
    names = [f"c{number}" for number in range(9)]
    waves = [
        {"name": name, "clusterSelector": {"matchLabels": {"ring": name}}, "approval": "Manual"}
        for name in ("canary", "stage", "prod")
    ]
    web = rolling(waves=waves, clusters=9)
    exhibit.put(*(member("web", name) for name in names))
    exhibit.put(*(cluster(name, {"ring": "stage" if name < "c2" else "prod"}) for name in names))
    exhibit.put(release("user", spec={"valuesRef": [{"kind": "GitRepository", "name": "config"}]}))

    assert "9 clusters: c0, c1, c2, c3, c4, c5 and 3 more" in ask(exhibit, web, "suspend")
    assert "2 clusters: c0, c1<" in ask(exhibit, web, "approve")
    assert "1 release, on 1 cluster: east" in ask(exhibit, source(), "suspend")

    exhibit.limit_to(Rights(frozenset((k.name, "apps") for k in (HELM_RELEASE, HELM_RELEASE_SET))))

    assert "2 clusters<" in ask(exhibit, web, "approve")
    ask(exhibit, source(), "suspend", 403)


def test_a_question_about_many_deletions_approves_only_what_it_shows(exhibit):
    volumes = [[f"volume-{group}-{number}" for number in range(100)] for group in range(3)]
    exhibit.put(*(member("web", f"c{n}", **deleting(*volumes[n % 3])) for n in range(6)))

    page = ask(exhibit, release_set(reason="ApprovalRequired"), "approve-deletion")

    assert len(fields_of(page)["deletions"].split()) == 4
    assert [names[-1] in page for names in volumes] == [True, True, False]
    assert "would delete, on c0, c3" in page
    assert "Approve again for 2 more releases" in page
    assert fields_of(page)["command"].count("--request") == 4


def test_a_hold_is_the_same_once_its_request_is_taken_and_differs_from_the_next():
    def held(token, **status):
        return release(
            meta={"annotations": REQUESTED["annotations"] | {ROLLBACK_AT: token}}, **status
        )

    taken = held("first", lastHandledRollbackAt="first", **HELD)

    assert hold_token(held("first")) == hold_token(taken) != hold_token(held("second"))
    assert hold_token(release()) == ""


def test_nothing_can_be_confirmed_while_the_data_is_not_live(exhibit, browser):
    path = "/releases/apps/web/suspend"
    fields = fields_of(ask(exhibit, release(), "suspend"))
    browser.open(exhibit.url("/releases/apps/web")).click("Suspend", "main .buttons")
    button = browser.find("#question [data-confirm]")
    assert button.is_enabled()

    exhibit.store.outage = "No answer."
    exhibit.put(release(reason="Progressing"))

    browser.sees("can't be confirmed now", within=".question")
    assert not button.is_enabled()
    assert "data-confirm" not in exhibit.get(path, 503)
    assert "Nothing was done" in exhibit.post(path, 503, **fields)


def test_a_question_on_a_page_stays_as_asked_and_a_failed_plan_blocks_no_rollback(exhibit, browser):
    exhibit.put(helm(*UPGRADED))
    browser.open(exhibit.url("/releases/apps/web/rollback")).find(
        "[data-load]:not([aria-busy]) button"
    )
    stamp = browser.find("main").get_attribute("data-stamp")

    exhibit.put(helm("4:deployed", "3:superseded"))

    browser.find(f"main:not([data-stamp='{stamp}'])")
    browser.sees("--to 1").sees("Roll back, without a plan?", within=".question > footer")
    browser.click("Roll back", ".question").sees("Nothing was done")


def test_the_second_click_of_a_double_click_confirms_nothing(exhibit, browser):
    """On a phone, a question's button can open right under the one that asked for it."""
    browser.open(exhibit.put(release()).url("/releases/apps/web")).click("Suspend", "main .buttons")
    browser.sees("helmspoke suspend", within="#question")

    sent = [browser.run(CLICK, detail) for detail in (2, 1)]

    assert sent == [False, True]
    browser.sees("Nothing was done", "has no cluster", within="#question")


async def test_a_confirmation_is_carried_out_once_and_to_its_end():
    confirmations, begun, may_end, runs = Confirmations(), asyncio.Event(), asyncio.Event(), []

    async def work():
        runs.append(outcome := Outcome(200, {"run": len(runs)}, has_acted=True))
        begun.set()
        await may_end.wait()
        return outcome

    abandoned = asyncio.create_task(confirmations.carry_out("form", work))
    await begun.wait()
    abandoned.cancel()
    meanwhile = asyncio.create_task(confirmations.carry_out("form", work))
    may_end.set()

    assert await meanwhile == await confirmations.carry_out("form", work) == (runs[0], True)
    assert await confirmations.carry_out("another", work) == (runs[1], False)


@pytest.mark.parametrize(("has_acted", "later"), [(False, 0), (True, MOST_REMEMBERED)])
async def test_a_confirmation_is_forgotten_if_it_did_nothing_or_is_old(has_acted, later):
    async def work():
        return Outcome(200, {}, has_acted)

    confirmations = Confirmations()
    for number in range(1 + later):
        await confirmations.carry_out(str(number), work)

    assert await confirmations.carry_out("0", work) == (await work(), False)
