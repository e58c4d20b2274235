"""The rules of a rollout, one example at a time."""

from dataclasses import replace

import pytest

from helmspoke_hub.sets.rollout.model import (
    Health,
    MemberState,
    RolloutPhase,
    RolloutPolicy,
    RolloutProgress,
    WorkloadState,
)
from helmspoke_hub.sets.rollout.waves import plan_rollout

FAILED, BUSY, READY, ABSENT = Health
TWO_WAVES = RolloutPolicy(soaks=(60, 0))
UPGRADE = RolloutProgress("new", last_good="old")


def on(revision, health=READY, **more):
    return {"revision": revision, "health": health, **more}


def fleet(*waves):
    """Clusters a0, a1... in the first wave, b0... in the second."""
    return [
        MemberState(f"{'abc'[wave]}{number}", wave, **state)
        for wave, states in enumerate(waves)
        for number, state in enumerate(states)
    ]


OLD, NEW, JOINER = on("old"), on("new"), {}


@pytest.mark.parametrize(
    ("canaries", "rest", "phase", "moves"),
    [
        pytest.param([OLD], [OLD], RolloutPhase.ROLLING, {"a0": "new"}, id="canary first"),
        pytest.param([on("new", BUSY)], [OLD], RolloutPhase.ROLLING, {}, id="not before Ready"),
        pytest.param([NEW], [OLD], RolloutPhase.SOAKING, {}, id="nor before the soak"),
        pytest.param(
            [on("new", FAILED), OLD], [OLD], RolloutPhase.FAILED, {}, id="a failure stops it"
        ),
        pytest.param(
            [on("new", FAILED)], [JOINER], RolloutPhase.FAILED, {"b0": "old"}, id="a joiner"
        ),
        pytest.param([on("bad", FAILED)], [OLD], RolloutPhase.ROLLING, {"a0": "new"}, id="a fix"),
        pytest.param(
            [on("old", inactive=True)], [OLD], RolloutPhase.BLOCKED, {}, id="an offline wave"
        ),
        pytest.param([], [OLD], RolloutPhase.BLOCKED, {}, id="an empty wave"),
        pytest.param(
            [on("old", unwritable=True)], [OLD], RolloutPhase.BLOCKED, {}, id="a barred wave"
        ),
        pytest.param(
            [NEW, on("old", unwritable=True)], [OLD], RolloutPhase.SOAKING, {}, id="one barred"
        ),
        pytest.param(
            [on("new", reported=False)], [OLD], RolloutPhase.ROLLING, {}, id="only recalled"
        ),
        pytest.param(
            [NEW, on("new", FAILED, inactive=True)], [OLD], RolloutPhase.FAILED, {}, id="died"
        ),
        pytest.param(
            [NEW], [NEW, {"unwritable": True}], RolloutPhase.SOAKING, {"b1": "old"}, id="fallback"
        ),
        pytest.param([NEW], [NEW], RolloutPhase.DONE, {}, id="no soak that shields nobody"),
    ],
)
def test_a_wave_opens_only_on_proof(canaries, rest, phase, moves):
    made = plan_rollout(TWO_WAVES, fleet(canaries, rest), UPGRADE, now=0, halted=False)
    assert (made.phase, made.moves) == (phase, moves)


def test_a_soak_starts_over_when_the_wave_falters():
    def after(progress, health, now):
        return plan_rollout(
            TWO_WAVES, fleet([on("new", health)], [OLD]), progress, now, halted=False
        )

    soaking = after(UPGRADE, READY, 100)
    assert soaking.wake_at == 160
    assert after(soaking.progress, READY, 160).moves == {"b0": "new"}
    assert after(after(soaking.progress, BUSY, 150).progress, READY, 160).wake_at == 220


@pytest.mark.parametrize(
    ("canary", "since"),
    [
        pytest.param(on("new", reported=False, presumed_ready=True), 100, id="unheard"),
        pytest.param(on("new", BUSY, presumed_ready=True), 100, id="new controls"),
        pytest.param(
            on("new", BUSY, inactive=True, presumed_ready=True), 100, id="not yet connected"
        ),
        pytest.param(on("new", BUSY, reported=False), None, id="something to apply"),
        pytest.param(on("new", FAILED), None, id="failed"),
        pytest.param(on("new", inactive=True), None, id="offline"),
    ],
)
def test_a_soak_outlasts_a_wait_for_a_report_but_does_not_end_in_one(canary, since):
    soaking = replace(UPGRADE, soaking_since=100)
    made = plan_rollout(TWO_WAVES, fleet([canary], [OLD]), soaking, now=999, halted=False)
    failed = frozenset({"a0"} if canary["health"] is FAILED else ())
    assert (made.progress, made.moves) == (replace(soaking, soaking_since=since, failed=failed), {})


SILENT = on("new", BUSY, inactive=True, silent=True)


@pytest.mark.parametrize(
    ("wave", "progress", "phase", "moves"),
    [
        pytest.param([SILENT, OLD], UPGRADE, RolloutPhase.ROLLING, {}, id="keeps its slot"),
        pytest.param([SILENT, NEW], UPGRADE, RolloutPhase.ROLLING, {}, id="holds its wave"),
        pytest.param(
            [SILENT | {"silent": False}, NEW], UPGRADE, RolloutPhase.DONE, {}, id="never began"
        ),
        pytest.param(
            [SILENT, NEW], RolloutProgress("new", "new"), RolloutPhase.DONE, {}, id="proven"
        ),
        pytest.param(
            [SILENT, OLD], RolloutProgress("fix"), RolloutPhase.ROLLING, {"a1": "fix"}, id="a fix"
        ),
    ],
)
def test_a_cluster_that_a_revision_may_have_cut_off_is_waited_for(wave, progress, phase, moves):
    made = plan_rollout(
        RolloutPolicy(max_unavailable=1), fleet(wave), progress, now=0, halted=False
    )
    assert (made.phase, made.moves) == (phase, moves)


@pytest.mark.parametrize(("limit", "moved"), [(3, 3), ("25%", 2), ("1%", 1), ("100%", 10)])
def test_max_unavailable_bounds_a_wave_and_the_broken_go_first(limit, moved):
    members = fleet([OLD] * 9 + [on("old", FAILED)])
    moves = plan_rollout(
        RolloutPolicy(max_unavailable=limit), members, UPGRADE, 0, halted=False
    ).moves
    assert len(moves) == moved and "a9" in moves


def test_a_joiner_gets_nothing_that_cannot_be_written_for_it():
    made = plan_rollout(
        RolloutPolicy(), fleet([NEW, {"unwritable": True}]), UPGRADE, 0, halted=False
    )
    assert (made.progress.last_good, made.moves) == ("new", {})


def test_one_cluster_resolves_a_source_for_the_others():
    members = fleet([{"unresolved": frozenset({"chart"})}] * 3)
    assert plan_rollout(
        RolloutPolicy(), members, RolloutProgress("new"), 0, halted=False
    ).moves == {"a0": "new"}


STOPPED = replace(UPGRADE, failed=frozenset({"a0"}))
DONE = RolloutProgress("new", "new", waves_done=2)
STALE = on("new", stale=True)


@pytest.mark.parametrize(
    ("canaries", "rest", "progress", "phase", "moves"),
    [
        pytest.param(
            [on("new", BUSY), NEW], [OLD], STOPPED, RolloutPhase.FAILED, {}, id="being deleted"
        ),
        pytest.param(
            [JOINER, NEW], [OLD], STOPPED, RolloutPhase.FAILED, {"a0": "old"}, id="deleted"
        ),
        pytest.param(
            [OLD, OLD], [OLD], STOPPED, RolloutPhase.FAILED, {"a0": "new"}, id="it alone retries"
        ),
        pytest.param(
            [on("old", inactive=True), NEW], [OLD], STOPPED, RolloutPhase.FAILED, {}, id="inactive"
        ),
        pytest.param([NEW, NEW], [OLD], STOPPED, RolloutPhase.SOAKING, {}, id="Ready at last"),
        pytest.param(
            [on("new", BUSY, inactive=True, suspended=True), NEW],
            [OLD],
            STOPPED,
            RolloutPhase.SOAKING,
            {},
            id="set aside",
        ),
        pytest.param(
            [NEW], [on("new", FAILED), OLD], UPGRADE, RolloutPhase.FAILED, {}, id="a later wave"
        ),
        pytest.param(
            [on("bad")],
            [on("old", FAILED)],
            RolloutProgress("old", "old"),
            RolloutPhase.ROLLING,
            {"a0": "old"},
            id="a revert",
        ),
        pytest.param([STALE], [STALE], DONE, RolloutPhase.ROLLING, {"a0": "new"}, id="relabelled"),
        pytest.param(
            [NEW], [STALE], DONE, RolloutPhase.ROLLING, {"b0": "new"}, id="only a later wave"
        ),
        pytest.param(
            [STALE | {"inactive": True}], [STALE], DONE, RolloutPhase.BLOCKED, {}, id="no canary"
        ),
        pytest.param(
            [NEW], [on("old", stale=True)], UPGRADE, RolloutPhase.SOAKING, {}, id="in a soak"
        ),
        pytest.param(
            [STALE, on("new", FAILED)],
            [NEW],
            DONE,
            RolloutPhase.ROLLING,
            {"a0": "new"},
            id="an older failure",
        ),
    ],
)
def test_no_deletion_or_relabel_gets_round_a_wave(canaries, rest, progress, phase, moves):
    made = plan_rollout(TWO_WAVES, fleet(canaries, rest), progress, now=0, halted=False)
    assert (made.phase, made.moves) == (phase, moves)


WELL = on("new", workloads=WorkloadState.CURRENT)
DEGRADED = on("new", workloads=WorkloadState.DEGRADED)
RESTARTING = on("new", workloads=WorkloadState.RESTARTING)
CHANGING = on("new", workloads=WorkloadState.CHANGING)


@pytest.mark.parametrize(
    ("canaries", "max_failures", "phase", "waves_done"),
    [
        pytest.param([WELL, DEGRADED], 0, RolloutPhase.FAILED, 0, id="one is degraded"),
        pytest.param([WELL, DEGRADED], 1, RolloutPhase.ROLLING, 1, id="which is allowed"),
        pytest.param([WELL, RESTARTING], 1, RolloutPhase.ROLLING, 1, id="so is restarting"),
        pytest.param([DEGRADED], 1, RolloutPhase.FAILED, 0, id="but one must be well"),
        pytest.param([WELL, CHANGING], 1, RolloutPhase.SOAKING, 0, id="no verdict yet"),
        pytest.param(
            [WELL, CHANGING | {"inactive": True}], 0, RolloutPhase.ROLLING, 1, id="offline"
        ),
    ],
)
def test_health_at_the_end_of_a_soak(canaries, max_failures, phase, waves_done):
    policy = replace(TWO_WAVES, max_failures=max_failures)
    soaked = replace(UPGRADE, soaking_since=0)
    made = plan_rollout(policy, fleet(canaries, [OLD]), soaked, now=60, halted=False)
    assert (made.phase, made.progress.waves_done) == (phase, waves_done)


@pytest.mark.parametrize(
    ("canary", "phase"),
    [
        (RESTARTING, RolloutPhase.DONE),
        (CHANGING, RolloutPhase.DONE),
        (DEGRADED, RolloutPhase.FAILED),
        (on("new", reported=False, workloads=WorkloadState.UNKNOWN), RolloutPhase.ROLLING),
    ],
)
def test_what_a_finished_canary_does_to_a_last_wave_without_a_soak(canary, phase):
    last_wave = replace(UPGRADE, waves_done=1)
    made = plan_rollout(TWO_WAVES, fleet([canary], [WELL]), last_wave, now=0, halted=False)
    assert made.phase is phase


def test_a_fix_goes_to_the_degraded_first():
    members = fleet([NEW, NEW, DEGRADED])
    made = plan_rollout(
        RolloutPolicy(max_unavailable=1), members, UPGRADE.restarted_for("fix"), 0, halted=False
    )
    assert made.moves == {"a2": "fix"}


def test_a_relabel_that_adds_an_input_is_not_stopped_by_a_cluster_that_was_already_degraded():
    finished_with_new_id = RolloutProgress("new", "old", waves_done=2)
    members = [
        MemberState("east", 0, "new", Health.READY, stale=True, workloads=WorkloadState.CURRENT),
        MemberState("west", 1, "new", Health.READY, workloads=WorkloadState.DEGRADED),
    ]

    made = plan_rollout(RolloutPolicy((60, 0)), members, finished_with_new_id, 0, halted=False)

    assert (made.moves, made.progress.degraded_before) == ({"east": "new"}, {"west"})
