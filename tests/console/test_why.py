"""The `why` chain on a release's page, with no cluster."""

import asyncio
import re

import pytest

from helmspoke_cli.console.fleet.rights import Rights
from helmspoke_cli.console.pages.why import steps_of
from helmspoke_cli.operate.views.explanation import explanation
from helmspoke_core.api.kinds import TARGET_CLUSTER
from helmspoke_core.faults import Reason
from helmspoke_core.fleet.diagnosis import remedy
from helmspoke_core.fleet.reader import blocker_chain
from tests.cli.hub_objects import NOON, NOW, Cached, item, member, release, release_set, text
from tests.console.reading import Part

WAITS = "DependencyNotReady"


def why(exhibit, *objects):
    """The chain of the first object."""
    return Part(exhibit.put(*objects).get(f"/releases/{objects[0].meta.key}"), "why")


def with_condition(subject, type_, message):
    found = {"type": type_, "status": "True", "reason": "Any", "message": message}
    subject.status["conditions"].append(found | {"observedGeneration": 1})
    return subject


def test_a_release_that_is_well_has_nothing_to_explain(exhibit):
    assert not why(exhibit, release(health="WorkloadsReady"))


def test_it_leads_across_clusters_to_the_root_cause_and_says_what_the_command_says(exhibit):
    failing = {"since": NOON, "attempt": 3, "reason": "InstallFailed", "message": "No disk"}
    objects = [
        release("web", WAITS, cluster="north", needs=["api"]),
        release("api", WAITS, cluster="west", needs=["db"]),
        release("db", "Progressing", failing=failing, lastAttemptedGeneration=1),
    ]
    shown = why(exhibit, *objects)

    assert shown.has_in_order(
        *("web on north DependencyNotReady", "About web", "api on west DependencyNotReady"),
        *("db on east InstallFailed attempt 3", "Root cause", "No disk", "Now About db", "Remedy"),
    )
    assert shown.commands == ["helmspoke reconcile -n apps db"]
    assert {"/releases/apps/api", "/releases/apps/db", "/clusters/west"} <= set(shown.links)
    printed = text(explanation(asyncio.run(blocker_chain(Cached(objects), objects[0])), NOW))
    for label in ("Cause", "Now", "Remedy"):
        assert re.search(f"^{label} +(.*)", printed, re.MULTILINE)[1] in shown


@pytest.mark.parametrize(
    ("status", "words"),
    [
        ({"nextRetry": "2999-01-01T00:00:00Z"}, "Next retry at 2999-01-01T00:00:00Z"),
        ({"stalled": "RetriesExceeded"}, "Next retry None: it is stalled"),
        ({}, "Next retry As soon as the cause changes"),
    ],
)
def test_it_says_when_the_root_cause_is_tried_again(exhibit, status, words):
    assert words in why(exhibit, release("web", "UpgradeFailed", **status))


def test_a_dependency_that_is_absent_has_no_link(exhibit):
    shown = why(exhibit, release("web", WAITS, needs=["db"]))

    assert shown.has_in_order("apps/db NotFound", "Create it, or remove the dependency")
    assert "/releases/apps/db" not in shown.links


def test_it_ends_at_a_dependency_that_the_user_may_not_read(exhibit):
    theirs = release("db", "InstallFailed", cluster="vault", meta={"namespace": "other"})
    exhibit.limit_to(Rights(frozenset({("HelmRelease", "apps")})))
    shown = why(
        exhibit, release("web", WAITS, needs=[{"name": "db", "namespace": "other"}]), theirs
    )

    assert "You may not read HelmRelease other/db" in shown
    page = exhibit.get("/releases/apps/web")
    assert not any(word in page for word in ("InstallFailed", "About db", "vault"))


def test_a_long_chain_keeps_both_of_its_ends(exhibit):
    chain = [release(f"r{n}", WAITS, needs=[f"r{n + 1}"]) for n in range(40)]
    shown = why(exhibit, *chain, release("r40", "InstallFailed"))

    assert shown.has_in_order("r0 on", "r5 on", "29 more links", "r35 on", "r40 on", "Root cause")
    assert "r20 on" not in shown


def test_it_says_what_keeps_changes_from_a_release_that_is_ready(exhibit):
    child = member("web", "east", spec={"setRevision": "old"}, rollback={"to": 2, "at": NOON})
    for type_ in ("InputsStale", "Drifted", "CRDsOutdated", "AgentOutdated"):
        with_condition(child, type_, f"It has {type_}")
    shown = why(
        exhibit,
        child,
        item(TARGET_CLUSTER, "east", spec={"suspend": True}),
        release_set("web", "Paused", spec={"paused": True}, revision="new"),
    )

    assert shown.has_in_order(
        *("east is suspended", "is Paused", "Its revision new has not reached this release"),
        *("It has InputsStale", "It has Drifted", "It has CRDsOutdated", "It has AgentOutdated"),
        "Rolled back to revision 2",
    )
    assert shown.commands == [
        "helmspoke resume cluster/east",
        "helmspoke resume -n apps set/web",
        "helmspoke resume -n apps web-east",
    ]


def test_a_suspension_or_pause_is_told_before_any_change_waits_for_it(exhibit):
    child = member("web", "east", spec={"suspend": True})
    shown = why(exhibit, child, release_set("web", spec={"paused": True}))

    assert shown.has_in_order("web-east is suspended", "web is paused")


def test_an_orphan_is_told_that_it_gets_no_changes(exhibit):
    shown = why(exhibit, member("web", "east"), release_set("web", orphans=["east"]))

    assert "no longer selects east, so this release gets no changes" in shown


def test_a_pending_deletion_names_its_objects_and_can_be_approved(exhibit):
    objects = [{"kind": "Namespace", "name": f"n{n}"} for n in range(25)]
    pending = {"request": "0" * 16, "action": "upgrade", "objects": objects, "total": 30}
    doomed = release("db", "ApprovalRequired", pendingDeletion=pending)
    shown = why(exhibit, release("web", WAITS, needs=["db"]), doomed)

    assert shown.has_in_order("Deletes Namespace n0", "n19", "and 10 more", "Approve deletion")
    assert "/releases/apps/db/approve-deletion" in shown.links


def test_a_message_cannot_offer_a_command(exhibit):
    failed = with_condition(release("web", "InstallFailed"), "Drifted", "Run: kubectl delete ns a")
    failed.status["conditions"][0]["message"] = "To fix it: kubectl delete ns b"

    assert why(exhibit, failed).commands == ["helmspoke reconcile -n apps web"]


@pytest.mark.parametrize(
    ("message", "shown"),
    [("See `helm list` there", "See helm list there"), ("Unexpected ` in a", "Unexpected ` in a")],
)
def test_only_backticks_in_pairs_are_taken_for_code(exhibit, message, shown):
    failed = release("web", "InstallFailed")
    failed.status["conditions"][0]["message"] = message

    assert shown in why(exhibit, failed)


def test_each_command_of_every_remedy_is_set_apart_whole():
    for reason in Reason:
        advice = remedy(release("web.v1", reason.value))
        steps = steps_of(advice)
        commands = [step.command for step in steps if step.command]

        assert len(commands) == len(re.findall("(?:helmspoke|kubectl) ", advice)), advice
        assert all(re.fullmatch(r"[^A-Z]*[^A-Z. ]", each) for each in commands), commands
        assert " ".join(filter(None, sum(steps, ()))).replace(".", "") == advice.replace(".", "")
