"""Rollbacks of a set and its history, through the planners of sets and releases."""

import json

import pytest

from helmspoke_core.api.kinds import HELM_RELEASE, SECRET, TARGET_CLUSTER
from helmspoke_core.api.status import READY, Condition
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.fleet.history import rollback_target
from helmspoke_core.installation.enrolment import enrolment_key
from helmspoke_hub.releases.plan import plan_release
from helmspoke_hub.set_revisions import secret
from helmspoke_hub.sets.history import ledger
from helmspoke_hub.sets.plan import plan_set
from helmspoke_hub.state.data_cache import DataRef
from tests.harness.hub_state import CHART
from tests.sets.played_fleet import KEY, PlayedFleet, wave

HOUR = 3600
GATES = {"approval": "Manual", "windows": [{"schedule": "0 0 * * *", "duration": "1h"}]}


def fleet_with(**rollout):
    waves = [wave("canary", "a", soak="1m"), wave("prod", "b", "c", **GATES)]
    return promote(PlayedFleet(["a", "b", "c"], {"waves": waves, **rollout}))


def promote(fleet):
    return fleet.run().wait(60).approve("prod").run().wait(60)


@pytest.fixture
def fleet():
    """It has gone from v1 at commit c1 to v2 at c2. The window is closed."""
    fleet = fleet_with(maxUnavailable=1)
    fleet.first, fleet.commit = fleet.status.revision, "c2"
    fleet.run(1)
    promote(fleet.edit("v2")).wait(HOUR)
    assert set(fleet.versions.values()) == {("v2", "c2")}
    return fleet


def order_of_changes(fleet):
    rounds = []
    for _ in range(8):
        rounds.append([])
        fleet.on_change = lambda cluster, version: rounds[-1].append(cluster)
        fleet.run(1)
    return list(filter(None, rounds))


def test_a_rollback_restores_the_pins_in_waves_with_no_soak_approval_or_window(fleet):
    assert rollback_target(fleet.status, None).revision == fleet.first
    fleet.events.clear()

    assert order_of_changes(fleet.roll_back(fleet.first)) == [["a"], ["b"], ["c"]]
    assert set(fleet.versions.values()) == {("v1", "c1")}
    assert fleet.ready.reason == "RolledBack" and "resume set/web -n apps" in fleet.ready.message
    assert fleet.story[-2:] == [("Rollout", "RolledBack"), ("Rollback", "Succeeded")]
    assert fleet.status.history[0].by == "operator"
    assert [(each.reason, each.warning) for each in fleet.events] == [("RollingBack", True)]
    fleet.hub.plan_purely(plan_set, fleet.parent, fleet.memory, fleet.now)


def test_now_moves_every_cluster_at_once_even_while_the_set_is_paused(fleet):
    fleet.spec["paused"] = True

    assert order_of_changes(fleet.roll_back(fleet.first, now=True)) == [["a", "b", "c"]]


def test_now_writes_the_specs_of_all_children_before_any_status(fleet):
    fleet.roll_back(fleet.first, now=True).reconcile_set()

    first = fleet.decide(plan_release, fleet.child("a"))
    fleet.reconcile_set()

    assert first.order.desired and first.status is None
    assert (plan_release, fleet.child("a").key) in fleet.hub.woken
    assert fleet.decide(plan_release, fleet.child("a")).status


def reapply(fleet):
    fleet.annotations = {}
    fleet.save()


@pytest.mark.parametrize(
    "happening",
    [
        lambda fleet: fleet.restart(),
        lambda fleet: fleet.restart(restored=True),
        lambda fleet: (reapply(fleet), fleet.restart(restored=True)),
        lambda fleet: setattr(fleet, "commit", "c3"),
        lambda fleet: fleet.edit("v3"),
        lambda fleet: fleet.reconcile(),
        reapply,
    ],
)
def test_a_rollback_holds_until_it_is_resumed(fleet, happening):
    fleet.roll_back(fleet.first).run()

    happening(fleet)
    fleet.run().wait(23 * HOUR)

    assert (set(fleet.versions.values()), fleet.ready.reason) == ({("v1", "c1")}, "RolledBack")
    fleet.resume().run().wait(60)
    assert fleet.versions["a"] == (fleet.spec["template"]["spec"]["values"]["tag"], fleet.commit)
    assert (fleet.tags[1:], fleet.ready.reason) == (["v1", "v1"], "AwaitingApproval")
    assert "RollbackEnded" in [each.reason for each in fleet.events]


def test_an_old_request_that_is_applied_again_is_not_taken_again(fleet):
    asked = fleet.roll_back(fleet.first).run().annotations
    fleet.resume().run()
    fleet.annotations = asked

    assert fleet.save().run().status.rollback is None


def test_an_offline_cluster_is_named_and_goes_back_on_its_return_outside_the_window(fleet):
    enrolled = {
        "labels": {"name": "c"},
        "annotations": {enrolment_key(fleet.hub.view.settings.name): "{}"},
    }
    fleet.hub.put(TARGET_CLUSTER, "c", {"access": [{"namespace": "*"}]}, **enrolled)
    fleet.disconnect("c").roll_back(fleet.first).run()
    assert fleet.ready.reason == "RolledBack" and "Not back yet: c" in fleet.ready.message

    fleet.connect("c").run()

    assert fleet.versions["c"] == ("v1", "c1") and "Not back" not in fleet.ready.message


def test_a_cluster_that_returns_after_the_hold_still_goes_back_outside_the_window(fleet):
    fleet.disconnect("c").roll_back(fleet.first, now=True).run().edit("v3").resume().run()

    assert fleet.connect("c").run().tags == ["v3", "v1", "v1"]


def test_a_cluster_that_joins_during_a_hold_waits_for_its_window_and_its_dependencies():
    waves = [wave("canary", "a"), wave("prod", "b", "c", windows=GATES["windows"])]
    fleet = PlayedFleet(["a", "b"], {"waves": waves})
    first = fleet.needs_db("v1").run().status.revision
    fleet.needs_db("v2").run().roll_back(first, now=True).run()

    assert fleet.join("c").run().tags == ["v1", "v1", None]
    assert fleet.wait(HOUR).report_db("c", ready=True).run().tags[2] is None
    assert fleet.wait(23 * HOUR).tags[2] == "v1"


def test_a_rollback_hurries_a_revert_that_is_written_and_waits_for_a_window():
    fleet = PlayedFleet(["a"], {"waves": [wave("prod", "a", windows=GATES["windows"])]})
    first = fleet.needs_db("v1").run().status.revision
    fleet.needs_db("v2").run().needs_db("v1", down="a").run().wait(HOUR)
    assert (fleet.tags, fleet.child("a").spec.set_revision) == (["v2"], first)

    assert fleet.roll_back(first, now=True).run().tags == ["v1"]


def test_a_rollback_does_not_wait_for_a_dependency_that_waits_at_a_gate():
    fleet = PlayedFleet(["a"], {})
    first = fleet.needs_db("v1").run().status.revision
    fleet.needs_db("v2").run()
    waits = Condition.of(READY, False, Reason.AWAITING_WINDOW, "").as_json()
    spec = {"cluster": "a", "chart": CHART, "values": {"new": 1}}
    fleet.hub.put(HELM_RELEASE, "db-a", spec, {"conditions": [waits]})

    assert fleet.roll_back(first).run().tags == ["v1"]


def test_a_cluster_that_has_left_the_set_is_named_and_left_as_it_is(fleet):
    fleet.spec["clusterSelector"] = wave("", "a", "b")["clusterSelector"]

    assert fleet.roll_back(fleet.first).run().tags == ["v1", "v1", "v2"]
    assert fleet.ready.message.endswith("left as they are: c")


def test_a_rollback_that_fails_stops_and_now_finishes_it(fleet):
    fleet.broken.add(("v1", "c1"))
    fleet.roll_back(fleet.first).run()

    assert (fleet.tags[1:], fleet.ready.reason) == (["v2", "v2"], "RollbackStopped")
    assert "a: UpgradeFailed" in fleet.ready.message and "--now" in fleet.ready.message
    assert fleet.roll_back(fleet.first, now=True).run().tags[1:] == ["v1", "v1"]


@pytest.mark.parametrize(("now", "tag"), [(False, "v2"), (True, "v1")])
def test_only_now_skips_a_dependency_that_is_not_ready(now, tag):
    fleet = PlayedFleet(["a"], {})
    db = fleet.hub.put(HELM_RELEASE, "db", {"cluster": "a", "chart": CHART})
    fleet.hub.report(db)
    first = fleet.edit("v1", dependsOn=[{"name": "db"}]).run().status.revision
    fleet.edit("v2", dependsOn=[{"name": "db"}]).run()
    fleet.hub.report(db, ready=Condition.of(READY, False, Reason.UPGRADE_FAILED, ""))

    assert fleet.roll_back(first, now=now).run().tags == [tag]
    assert ("a is waiting for HelmRelease apps/db" in fleet.ready.message) != now


@pytest.mark.parametrize("fault", ["unknown", "unproven", "lost"])
def test_a_revision_that_cannot_be_used_changes_nothing_and_says_why(fleet, fault):
    to = {"unknown": "f" * 20, "lost": fleet.first}.get(fault)
    if fault == "unproven":
        to = fleet.edit("v3").run().status.revision
    if fault == "lost":
        fleet.lose(DataRef(SECRET, secret.secret_key("apps", to)))
    before = fleet.versions

    fleet.roll_back(to).edit("v4").run().wait(23 * HOUR)

    assert (fleet.versions, fleet.ready.reason) == (before, "RollbackStopped")
    why = {"unknown": "has no revision", "unproven": "never passed", "lost": "is missing"}[fault]
    assert why in fleet.ready.message
    assert fleet.resume().run().tags[0] == "v4"


def test_a_damaged_copy_of_the_history_stops_a_restored_set(fleet):
    fleet.roll_back(fleet.first).run().restart(restored=True)
    fleet.secrets[ledger.secret_ref(KEY)]["data"] = {"history.json": "e30x"}

    with pytest.raises(Fault, match="helmspoke-history-web has this set's history"):
        fleet.run()


@pytest.fixture(params=["commit", "template", "both"])
def failed(request):
    """Its canary has failed, and has been rolled back."""
    fleet = fleet_with(onFailure="Rollback")
    fleet.changes = []
    fleet.on_change = lambda *change: fleet.changes.append(change)
    fleet.commit = "c1" if request.param == "template" else "bad"
    fleet.work("a")
    return fleet.edit("v1" if request.param == "commit" else "bad").run()


def test_a_failed_revision_is_rolled_back_and_stays_away(failed):
    failed.restart().run().disconnect("a").run().connect("a").run()
    failed.restart(restored=True).run().wait(24 * HOUR)

    assert [cluster for cluster, _ in failed.changes] == ["a", "a"]
    assert set(failed.versions.values()) == {("v1", "c1")}
    assert failed.ready.reason == "RolledBack" and "a: UpgradeFailed" in failed.ready.message
    assert failed.story[-2:] == [("Rollout", "RolledBack"), ("Rollback", "Succeeded")]


def test_a_moment_without_members_is_no_fix(failed):
    failed.spec["clusterSelector"] = {"matchLabels": {"name": "typo"}}
    failed.save().run().spec["clusterSelector"] = {}

    assert (failed.save().run().ready.reason, len(failed.changes)) == ("RolledBack", 2)


def test_a_reconcile_request_tries_the_failed_revision_once_more(failed):
    failed.reconcile().run(30)

    assert [version for _, version in failed.changes[2:]] == [v for _, v in failed.changes[:2]]
    assert failed.ready.reason == "RolledBack"


def test_a_fix_ends_the_hold_and_goes_through_the_gates(failed):
    failed.commit = "c3"
    failed.work("a")
    failed.edit("v3").run().wait(60)

    assert (failed.tags, failed.ready.reason) == (["v3", "v1", "v1"], "AwaitingApproval")
    assert failed.versions["a"] == ("v3", "c3")


def test_a_first_revision_that_fails_has_nowhere_to_go_back_to():
    fleet = PlayedFleet(["a"], {"onFailure": "Rollback"}).edit("bad").run()

    assert (fleet.tags, fleet.ready.reason) == (["bad"], "RolloutFailed")


def test_history_names_changes_and_quotes_no_value(fleet):
    from_secret = [{"kind": "Secret", "name": "db"}]
    head = fleet.edit("s3cret", valuesFrom=from_secret).run().status.history[0]

    assert head.changes == ("values.tag", "valuesFrom")
    assert head.live_inputs == ("Secret db, in the target",)
    assert "s3cret" not in json.dumps(fleet.parent.status)


@pytest.mark.parametrize(("limit", "numbers", "secrets"), [(0, [9, 4], 2), (2, [9, 8, 7, 4], 2)])
def test_no_number_of_failures_pushes_out_the_last_good_revision(limit, numbers, secrets):
    fleet = PlayedFleet(["a"], {}, revisionHistoryLimit=limit)
    for tag in ("v1", "v2", "v3", "v4", *(f"bad{n}" for n in range(5))):
        fleet.edit(tag).run(5)

    assert [entry.number for entry in fleet.status.history] == numbers
    assert sum(body["type"] == secret.TYPE for body in fleet.secrets.values()) == secrets
    assert fleet.roll_back(rollback_target(fleet.status, None).revision).run().tags == ["v4"]


def test_a_set_of_an_earlier_release_can_go_back_to_what_it_ran_before_the_upgrade(fleet):
    fleet.lose(ledger.secret_ref(KEY))
    fleet.save({name: value for name, value in fleet.parent.status.items() if name != "history"})
    fleet.events.clear()
    assert (fleet.run().story, fleet.events) == ([("Rollout", "Succeeded")], [])

    fleet.edit("v3").run()

    assert fleet.roll_back(rollback_target(fleet.status, None).revision).run().tags == ["v2"] * 3
