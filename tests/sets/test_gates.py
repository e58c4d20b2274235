"""Approvals and windows, through the planners of sets and releases, on a virtual clock."""

import pytest

from helmspoke_core.api.kinds import APPROVAL, HELM_RELEASE, TARGET_CLUSTER
from helmspoke_core.api.names import LAPSED, ROLLBACK_AT
from helmspoke_core.api.status import READY, stored_condition
from helmspoke_core.report import Findings, Report
from helmspoke_hub.releases.plan import plan_release
from helmspoke_hub.sets.plan import plan_set
from tests.releases.test_rollback_requests import HOLD, ROLLED_BACK
from tests.sets.played_fleet import MIDNIGHT, PlayedFleet, wave

HOUR = 3600
FIRST_HOUR = [{"schedule": "0 0 * * *", "duration": "1h"}]


def fleet_with(*, at_once="100%", **gates):
    waves = [wave("canary", "a"), wave("prod", "b", "c", **gates)]
    return PlayedFleet(["a", "b", "c"], {"waves": waves, "maxUnavailable": at_once}).run()


@pytest.fixture
def manual():
    return fleet_with(approval="Manual").approve("prod").run()


def lapsed(fleet):
    return [LAPSED in each.meta.labels for each in fleet.hub.view.all(APPROVAL)]


def test_a_wave_waits_for_its_approval_and_says_how_to_give_it(manual):
    manual.edit("v2").run()

    revision = manual.status.revision
    assert (manual.tags, manual.ready.reason) == (["v2", "v1", "v1"], "AwaitingApproval")
    assert f"approve set/web -n apps --wave prod --revision {revision}`" in manual.ready.message
    assert [each.state for each in manual.status.waves] == ["Done", "AwaitingApproval", "Pending"]
    manual.hub.plan_purely(plan_set, manual.parent, manual.memory, manual.now)

    manual.events.clear()
    manual.approve("prod", by="ops").run()

    assert manual.tags == ["v2"] * 3 and lapsed(manual) == [True, True]
    assert [(a.wave, a.by) for a in manual.status.history[0].approvals] == [("prod", "ops")]
    assert [each.reason for each in manual.events] == ["WaveApproved", "WaveStarted", "WavePassed"]


def test_a_new_hub_shows_no_wait_for_an_approval_before_it_has_assessed_the_set(manual):
    manual.edit("v2").run().disconnect("b").approve("prod").connect("b")
    manual.report("b")
    manual.reconcile_set()
    manual.disconnect("b").work("b")
    assert manual.child("b").spec.values["tag"] == "v2"

    manual.restart().connect("b")
    early = manual.decide(plan_release, manual.child("b"))
    assert (early.status, early.order.desired) == (None, b"")

    assert manual.run().tags == ["v2"] * 3


def test_an_approval_of_another_revision_or_wave_opens_nothing(manual):
    old = manual.status.revision
    manual.edit("v2").run().approve("prod", old).approve("canary").run()

    assert manual.tags == ["v2", "v1", "v1"]


def test_an_approval_lapses_with_its_revision_even_if_that_returns(manual):
    manual.disconnect("a").edit("v2").run().approve("prod").run()
    approved = manual.status.revision
    manual.edit("v3").run().edit("v2").connect("a").run()

    assert manual.status.revision == approved
    assert (manual.tags, manual.ready.reason) == (["v2", "v1", "v1"], "AwaitingApproval")


def test_a_wave_can_be_approved_before_its_turn_and_before_its_pins_are_resolved():
    fleet = PlayedFleet(["a", "b"], {"waves": [wave("c", "a"), wave("p", "b", approval="Manual")]})
    fleet.reconcile_set()
    unresolved = fleet.status.revision

    fleet.approve("p").run()

    assert fleet.status.revision != unresolved and fleet.tags == ["v1", "v1"]
    assert fleet.status.history[0].former_ids == (unresolved,)


def test_a_newer_commit_needs_an_approval_of_its_own(manual):
    manual.commit = "c2"
    first = manual.run().status.revision
    manual.commit = "c3"
    manual.run().approve("prod", first).run()

    assert [commit for _, commit in manual.versions.values()] == ["c3", "c1", "c1"]


def test_deleting_the_approval_stops_the_clusters_that_have_not_moved():
    fleet = fleet_with(approval="Manual", at_once=1).approve("prod").run()
    fleet.edit("v2").run().approve("prod").run(1)
    fleet.hub.state.objects.update(fleet.hub.view.all(APPROVAL)[-1], None)

    assert (fleet.run().tags, fleet.ready.reason) == (["v2", "v2", "v1"], "AwaitingApproval")


@pytest.mark.parametrize("withdrawal", ["deleted", "replaced"])
def test_a_spec_that_is_written_but_unsent_waits_again_when_its_approval_is_gone(
    manual, withdrawal
):
    manual.needs_db("v2", down="c").run().approve("prod").run()
    if withdrawal == "deleted":
        manual.hub.state.objects.update(manual.hub.view.all(APPROVAL)[-1], None)
    else:
        manual.edit("v1")

    manual.run().report_db("c", ready=True).run()

    assert (manual.tags[2], manual.ready.reason) == ("v1", "AwaitingApproval")
    assert stored_condition(manual.child("c").status, READY).reason == "AwaitingApproval"
    assert len(set(manual.approve("prod").run().tags)) == 1 and manual.ready.holds


def test_a_restore_at_a_gate_changes_no_cluster(manual):
    manual.commit = "c2"
    history, changes = manual.run().status.history, []
    manual.on_change = lambda *change: changes.append(change)

    manual.restart(restored=True).run()

    assert (changes, manual.ready.reason) == ([], "AwaitingApproval")
    assert manual.status.history == history


def test_what_only_the_canary_ran_is_not_good_enough_for_a_gated_cluster_that_joins():
    waves = [wave("canary", "a"), wave("prod", "b", approval="Manual")]
    fleet = PlayedFleet(["a"], {"waves": waves}).run().edit("v2").run()

    assert (fleet.join("b").run().tags, fleet.ready.reason) == (["v2", None], "AwaitingApproval")


def test_a_cluster_that_resolves_its_pin_after_the_window_has_closed_still_finishes():
    fleet = PlayedFleet(["a"], {"waves": [wave("only", "a", windows=FIRST_HOUR)]}).edit("bad")

    assert fleet.run(1).wait(HOUR).ready.reason == "RolloutFailed"


def test_a_change_of_a_clusters_vars_needs_an_approval_too(manual):
    spec = {"access": [{"namespace": "*"}], "vars": {"n": "1"}}
    for name in manual.agents:
        manual.hub.put(TARGET_CLUSTER, name, spec, labels={"name": name})
    manual.edit("v${cluster.vars.n}x").run().approve("prod").run()
    manual.hub.put(TARGET_CLUSTER, "b", spec | {"vars": {"n": "2"}}, labels={"name": "b"})

    assert (manual.run().tags[1], manual.ready.reason) == ("v1x", "AwaitingApproval")
    assert manual.approve("prod").run().tags[1] == "v2x"


def test_a_revert_that_the_gated_wave_never_left_needs_no_approval(manual):
    manual.edit("v2").run().edit("v1").run()

    assert (manual.tags, manual.ready.reason) == (["v1"] * 3, "RolloutSucceeded")


def test_only_the_newest_lapsed_approvals_are_kept(manual):
    for _ in range(30):
        manual.approve("prod", "0" * 20)

    assert lapsed(manual.run()) == [True] * 20


def test_a_wave_waits_for_its_window_and_says_when_that_opens():
    fleet = fleet_with(windows=FIRST_HOUR).wait(HOUR).edit("v2").run()

    assert (fleet.tags, fleet.ready.reason) == (["v2", "v1", "v1"], "AwaitingWindow")
    assert (
        fleet.status.next_window == "2030-01-02T00:00:00Z" and "01-02T00:00" in fleet.ready.message
    )
    assert fleet.wait(23 * HOUR - 1).tags == ["v2", "v1", "v1"]
    assert fleet.reconcile_set().wake_at == MIDNIGHT + 24 * HOUR
    assert (fleet.wait(1).tags, fleet.status.next_window) == (["v2"] * 3, None)


def test_a_cluster_that_has_begun_finishes_and_the_next_one_waits():
    fleet = fleet_with(windows=FIRST_HOUR, at_once=1).edit("v2")
    while fleet.tags[1] != "v2":
        fleet.run(1)

    fleet.wait(HOUR)

    assert (fleet.tags, fleet.ready.reason) == (["v2", "v2", "v1"], "AwaitingWindow")
    assert stored_condition(fleet.child("b").status, READY).holds


def test_a_cluster_that_catches_up_waits_for_the_window():
    fleet = fleet_with(windows=FIRST_HOUR).disconnect("c").edit("v2").run()
    assert fleet.ready.holds

    fleet.wait(HOUR).connect("c").run()

    assert (fleet.tags[2], fleet.ready.reason) == ("v1", "AwaitingWindow")
    assert fleet.ready.message.startswith("c has yet to take revision")
    assert (fleet.wait(23 * HOUR).tags[2], fleet.ready.holds) == ("v2", True)


def test_a_spec_that_a_dependency_kept_past_the_window_is_not_sent_until_the_next():
    fleet = fleet_with(windows=FIRST_HOUR).needs_db("v2", down="c").run().wait(HOUR)
    assert fleet.child("c").spec.values == {"tag": "v2"}

    fleet.report_db("c", ready=True).run()

    assert (fleet.tags[2], fleet.ready.reason) == ("v1", "AwaitingWindow")
    assert stored_condition(fleet.child("c").status, READY).reason == "AwaitingWindow"
    assert fleet.decide(plan_release, fleet.child("c")).wake_in == 600
    assert fleet.wait(23 * HOUR).tags[2] == "v2"


def test_a_child_that_was_rolled_back_by_itself_resumes_only_in_the_window():
    fleet = fleet_with(windows=FIRST_HOUR).wait(HOUR)
    child, agent = fleet.child("b"), fleet.hub.state.agents["b"]
    held = Findings(conditions=(ROLLED_BACK,), observed={"rollback": HOLD})
    agent.received(Report(child.key, agent.stamp(child.key), held))
    metadata = {"labels": child.meta.labels, "uid": child.meta.uid}
    asked = child.meta.annotations | {ROLLBACK_AT: "resume"}
    child = fleet.hub.put(HELM_RELEASE, "web-b", child.spec.as_set(), annotations=asked, **metadata)
    fleet.reconcile_set()

    assert not fleet.decide(plan_release, child).order.desired
    fleet.now += 23 * HOUR
    assert fleet.decide(plan_release, child).order.desired


def test_a_window_that_never_opens_is_named_and_stops_the_rollout():
    fleet = fleet_with(windows=[{"schedule": "0 0 30 2 *", "duration": "1h"}])

    assert (fleet.tags, fleet.ready.reason) == ([None] * 3, "InvalidSpec")
    assert 'Wave prod: A window has "0 0 30 2 *"' in fleet.ready.message


def test_a_suspended_cluster_that_blocks_its_wave_is_named_with_the_change(manual):
    spec = {"access": [{"namespace": "*"}], "suspend": True}
    manual.hub.put(TARGET_CLUSTER, "a", spec, labels={"name": "a"})

    message = manual.edit("v2").run().ready.message

    assert message.startswith("A change (values.tag) waits for wave canary")
    assert "a is suspended. Run `helmspoke resume cluster/a`" in message


def test_a_paused_set_names_the_change_that_waits(manual):
    manual.spec["paused"] = True
    manual.commit = "c2"

    assert (
        manual.edit("v2")
        .run()
        .ready.message.startswith(
            "A change (GitRepository apps/charts: c1 -> c2, values.tag) is waiting"
        )
    )


def test_a_cluster_that_never_enrolled_is_not_counted_as_updated():
    fleet = PlayedFleet(["a", "b"], {}).disconnect("b").run()

    assert fleet.child("b") and (fleet.status.updated, fleet.status.clusters) == (1, 2)
