"""What `why`, `get`, `wait`, `reconcile` and `resume` make of a gate, a hold or a suspension."""

from dataclasses import replace

import pytest

from helmspoke_cli.operate import requests
from helmspoke_cli.operate.resuming import what_stays
from helmspoke_cli.operate.selection import Selection
from helmspoke_cli.operate.views import explanation, gates
from helmspoke_cli.operate.views.listing import Listing
from helmspoke_cli.operate.wait_loop import news_of
from helmspoke_cli.operate.wait_outcome import Goal, Outcome, judge
from helmspoke_cli.output import Format
from helmspoke_core.api.kinds import TARGET_CLUSTER
from helmspoke_core.api.rollback import RollbackRequest
from helmspoke_core.fleet.gates import is_due_to_move, is_held, resume_ends_hold
from helmspoke_core.fleet.reader import Surroundings, blocker_chain
from tests.cli.hub_objects import NOON, NOW, Cached, item, member, release, release_set, text

OLD, NEW = "a" * 20, "b" * 20
HISTORY = [{"number": 2, "revision": NEW, "changes": ["chart 1.0.0 -> 2.0.0"]}]
BY_HAND = {"to": OLD, "left": NEW, "by": "oncall", "at": NOON}
AUTOMATIC = {"to": OLD, "left": NEW, "automatic": True, "at": NOON, "cause": "east crashed"}
APPROVE = f"helmspoke approve set/web -n apps --wave prod --revision {NEW}"
SUSPENDED = item(TARGET_CLUSTER, "east", spec={"suspend": True})


def gated(reason, **more):
    waves = [{"name": "canary", "state": "Done"}, {"name": "prod", "state": reason}]
    return release_set(reason=reason, waves=waves, revision=NEW, history=HISTORY, **more)


def held(hold=BY_HAND, reason="RolledBack", **more):
    return release_set(reason=reason, rollback=hold, revision=OLD, history=HISTORY, **more)


def asked(to):
    annotations = RollbackRequest("token", to).as_annotations()
    return {"annotations": {name: value for name, value in annotations.items() if value}}


def views_of(subject):
    """What `why`, `get NAME`, `get` and a wait's progress show."""
    named, listed = Selection.of(["web"]), Selection()
    return [
        text(explanation.explanation([subject], NOW)),
        *(text(Listing(s, Format.TABLE).first([subject], NOW)) for s in (named, listed)),
        news_of(subject, Goal()),
    ]


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (gated("AwaitingApproval"), ["Wave prod waits for approval", APPROVE]),
        (
            gated("AwaitingWindow", nextWindow="2030-01-02T02:00:00Z"),
            ["Wave prod waits for its window, which opens at 2030-01-02T02:00:00Z"],
        ),
        (held(), [f"revision {OLD} by oncall at {NOON}", "helmspoke resume -n apps set/web"]),
        (held(AUTOMATIC), ["by onFailure", "helmspoke reconcile -n apps set/web"]),
        (
            release(reason="RolledBack", rollback={"to": 3, "by": "operator", "at": NOON}),
            ["revision 3 by operator", "helmspoke resume -n apps web"],
        ),
    ],
)
def test_every_view_says_what_is_awaited_and_gives_the_command(subject, words):
    for shown in views_of(subject):
        assert [word for word in words if word not in shown] == [], shown
        assert "Next retry" not in shown


def test_why_and_a_named_set_also_show_the_change_and_the_time_until_the_window():
    for shown in views_of(gated("AwaitingWindow", nextWindow="2030-01-02T02:00:00Z"))[:2]:
        assert "02:00:00Z, in 13h\n" in shown
        assert f"Change      Revision {NEW}\n            chart 1.0.0 -> 2.0.0\n" in shown
        assert "kubectl edit -n apps helmreleasesets.helmspoke.io web" in shown


def test_the_message_of_a_gate_is_never_cut():
    child = release(reason="AwaitingWindow")
    child.status["conditions"][0]["message"] = "wait " * 40 + "until 02:00"
    assert all("until 02:00" in shown for shown in views_of(child))


def test_a_gate_of_an_earlier_spec_offers_no_approval():
    assert not any(
        APPROVE in s for s in views_of(gated("AwaitingApproval", meta={"generation": 2}))
    )


def test_the_name_in_a_hold_cannot_drive_the_terminal():
    assert "\x1b" not in text(views_of(held(BY_HAND | {"by": "a\x1b[2J"})))


def test_programs_get_the_gate_and_the_hold():
    chain = [gated("AwaitingApproval"), held()]
    waiting, back = explanation.document(chain, with_values=False)["chain"]
    assert (waiting["gate"]["command"], waiting["hold"]) == (APPROVE, None)
    assert (back["gate"], back["hold"]["by"]) == (None, "oncall")


CHILD = member("web", "east", spec={"setRevision": OLD})


@pytest.mark.parametrize(
    ("around", "words"),
    [
        (
            Surroundings(SUSPENDED, gated("Rolling")),
            ["east is suspended", "helmspoke resume cluster/east", "chart 1.0.0 -> 2.0.0"],
        ),
        (Surroundings(None, gated("AwaitingApproval")), [f"{NEW} has not reached", APPROVE]),
        (
            Surroundings(None, release_set(reason="Paused", revision=OLD)),
            ["apps/web is Paused", "About web\n", "helmspoke resume -n apps set/web"],
        ),
        (Surroundings(None, held()), ["by oncall", "helmspoke resume -n apps set/web"]),
    ],
)
def test_why_on_a_ready_child_says_what_keeps_a_change_from_it(around, words):
    shown = text(explanation.explanation([CHILD], NOW, around=around))
    assert [word for word in words if word not in shown] == [], shown


def test_why_on_a_child_mentions_its_set_only_if_that_matters():
    def shown(child, parent):
        return text(explanation.explanation([child], NOW, around=Surroundings(None, parent)))

    assert "Set " not in shown(CHILD, release_set(revision=OLD))
    assert "no longer selects east" in shown(replace(CHILD, orphaned=True), gated("Rolling"))


@pytest.mark.parametrize(
    ("reason", "chain"), [("RollbackStopped", ["web", "web-west"]), ("RolledBack", ["web"])]
)
async def test_a_stopped_rollback_is_blamed_on_a_child_that_failed_to_go_back(reason, chain):
    children = [
        member("web", "east", "UpgradeFailed", spec={"setRevision": NEW}),
        member("web", "north", "Progressing", spec={"setRevision": OLD}),
        member("web", "west", "UpgradeFailed", spec={"setRevision": OLD}),
    ]
    found = await blocker_chain(Cached(children), held(reason=reason))
    assert [each.meta.key.name for each in found] == chain
    assert "by oncall" in text(explanation.explanation(found, NOW))


BACK = Goal(rolled_back=True)


@pytest.mark.parametrize(
    ("goal", "now", "outcome"),
    [
        (Goal(fail_fast=True), gated("AwaitingApproval"), None),
        (Goal(fail_fast=True), gated("AwaitingWindow"), None),
        (Goal(), held(), Outcome.FAILED),
        (Goal(healthy=True), held(AUTOMATIC), Outcome.FAILED),
        (Goal(), held(reason="RollbackStopped"), Outcome.FAILED),
        (Goal(), held(reason="RollingBack"), None),
        (Goal(fail_fast=True), held(reason="RollingBack"), Outcome.FAILED),
        (Goal(), held(meta={"generation": 2}), None),
        (Goal(), held(meta=asked(None)), None),
        (Goal(), held(meta=asked(OLD), handledRollbacks=["token"]), Outcome.FAILED),
        (Goal(), release(meta=asked("3")), None),
        (Goal(), release(meta=asked(None), lastHandledRollbackAt="token"), Outcome.DONE),
        (Goal(fail_fast=True), release(reason="ValuesError", meta=asked(None)), Outcome.FAILED),
        (BACK, held(), Outcome.DONE),
        (BACK, held(meta=asked(NEW)), None),
        (BACK, release_set(), None),
        (replace(BACK, fail_fast=True), held(reason="RollingBack"), None),
        (BACK, held(reason="RollbackStopped"), Outcome.FAILED),
        (BACK, release(reason="AgentTooOld", stalled="AgentTooOld", meta=asked("3")), 3),
        (Goal(fail_fast=True, cluster_resumed=True), release(reason="Suspended"), None),
        (Goal(leaving={CHILD.ref: OLD}), CHILD, None),
        (Goal(leaving={CHILD.ref: NEW}), CHILD, Outcome.DONE),
    ],
)
def test_a_wait_goes_on_at_a_gate_and_ends_at_a_hold(goal, now, outcome):
    assert judge(goal, now, now) == outcome


@pytest.mark.parametrize(
    ("subject", "cluster", "why"),
    [
        (release(), SUSPENDED, "helmspoke resume cluster/east"),
        (release(spec={"suspend": True}), None, "helmspoke resume -n apps web"),
        (release_set(clusters=2, suspended=2), None, "every cluster"),
        (release_set(spec={"template": {"spec": {"suspend": True}}}), None, "remove suspend"),
        (release_set(clusters=2, suspended=1), None, None),
        (release_set(clusters=0), None, None),
        (held(), None, None),
        (held(spec={"paused": True}), None, "also ends its rollback's hold"),
    ],
)
def test_a_reconcile_request_that_would_do_nothing_is_refused(subject, cluster, why):
    refusal = requests.refusal(subject, cluster)
    assert why in refusal if why else refusal is None


def test_reconcile_says_what_it_does_to_a_hold():
    (stays,), (ends,) = requests.remarks(held()), requests.remarks(held(AUTOMATIC))
    assert "that hold stays. To end the hold: helmspoke resume -n apps set/web" in stays
    assert f"tries revision {NEW} again" in ends
    assert requests.remarks(held(meta=asked(None))) == requests.remarks(release()) == []


@pytest.mark.parametrize(("handled", "left"), [("earlier", True), ("now", False)])
def test_a_forced_run_that_did_not_happen_is_noticed(handled, left):
    forced = {"annotations": {"helmspoke.io/forceAt": "now"}}
    now = release(meta=forced, lastHandledForceAt=handled)
    assert bool(requests.why_not_forced(now, now)) is left


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        (held(), True),
        (held(meta=asked(None)), False),
        (release(meta=asked("3")), True),
        (release(meta=asked("3"), lastHandledRollbackAt="token"), False),
    ],
)
def test_a_request_that_is_not_taken_yet_decides_whether_there_is_a_hold(subject, expected):
    assert is_held(subject) is expected


@pytest.mark.parametrize(
    ("subject", "ends"),
    [
        (held(spec={"paused": True}), True),
        (held(AUTOMATIC, "Paused", spec={"paused": True}), False),
        (release(reason="Suspended", rollback={"at": NOON}, spec={"suspend": True}), False),
        (release(reason="Suspended", rollback={"at": NOON}), True),
        (release(reason="RolledBack", meta=asked("1"), spec={"suspend": True}), False),
        (release(reason="ClusterOffline", rollback={"at": NOON}, spec={"suspend": True}), False),
        (release(reason="RollbackStopped", rollback={"at": NOON}, spec={"suspend": True}), True),
        (
            release(
                reason="RolledBack", rollback={"at": NOON, "revision": 4}, spec={"suspend": True}
            ),
            True,
        ),
    ],
)
def test_a_resume_lets_a_rollback_go_on_that_waited_for_it(subject, ends):
    assert resume_ends_hold(subject) is ends


def test_resume_says_what_rolls_out_next():
    chart = {"chart": {"spec": {"chart": "web", "version": "2.0.0"}}}
    waves = [{"name": "canary"}, {"name": "prod", "approval": "Manual", "windows": [{}]}]
    spec = {"template": {"spec": chart}, "rollout": {"waves": waves}}
    said = text(gates.after_resume(held(AUTOMATIC, spec=spec)))
    assert "chart web@2.0.0, in the waves canary, prod (approval, window) and rest" in said
    assert all(word in said for word in (NEW, "chart 1.0.0 -> 2.0.0", "east crashed"))
    reference = {"chartRef": {"kind": "OCIRepository", "name": "web"}}
    assert "chart of OCIRepository web" in text(gates.after_resume(release(spec=reference)))


def test_resume_names_what_still_stops_changes():
    notes = [
        *what_stays(CHILD, Surroundings(SUSPENDED, held())),
        *what_stays(held(), Surroundings()),
    ]
    assert [note.partition("helmspoke resume ")[2] for note in notes] == [
        "cluster/east",
        "-n apps set/web",
        "-n apps set/web",
    ]


@pytest.mark.parametrize(
    ("ring", "changes", "due"),
    [("0", {}, True), ("1", {}, False), ("2", {}, False), ("0", {"paused": True}, False)],
)
def test_a_resumed_cluster_catches_up_only_if_its_wave_is_open(ring, changes, due):
    waves = [{"name": f"w{n}", "clusterSelector": {"matchLabels": {"ring": n}}} for n in "01"]
    parent = gated("AwaitingApproval", spec={"rollout": {"waves": waves}, **changes})
    assert is_due_to_move(parent, CHILD, {"ring": ring}) is due
