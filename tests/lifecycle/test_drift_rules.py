"""The pure rules of drift repair: merging, giving up on a field, and which Jobs to run again."""

from datetime import UTC, datetime, timedelta

import pytest

from helmspoke_agent.cluster.kind_watches import WAS_DELETED
from helmspoke_agent.health.expiring_job import ExpiringJob
from helmspoke_agent.lifecycle.drift.merging import overlay
from helmspoke_agent.lifecycle.drift.pointers import keep_live_value, leaves_unset
from helmspoke_agent.lifecycle.drift.repairs import RepairLog
from helmspoke_agent.ownership.record import MOST_REPAIRED_FIELDS, OwnerRecord
from helmspoke_core.api.kinds import Key
from helmspoke_helm.manifests import ObjectRef
from helmspoke_helm.storage.record import Place

WEB = ObjectRef("v1", "ConfigMap", "shop", "web")
OWNER = OwnerRecord(hub_key=Key("shop", "web"), installation="a", place=Place("secret", "shop"))
START = datetime(2030, 1, 1, tzinfo=UTC)


def named(*pairs):
    return [{"name": name, "value": int(value)} for name, value in pairs]


@pytest.mark.parametrize(
    ("wanted", "live", "result"),
    [
        ({"a": 1, "b": None}, {"a": 2, "b": 3, "c": 4}, {"a": 1, "b": 3, "c": 4}),
        (named("a1", "a2"), named("x0", "a1", "a9"), named("x0", "a1", "a2")),
        (named("a1", "b2"), named("b2", "x0"), named("a1", "b2", "x0")),
        ([{"key": 1}], [{"key": 2, "default": 3}], [{"key": 1, "default": 3}]),
        (["a"], ["a", "b"], ["a"]),
    ],
)
def test_overlay_sets_what_is_wanted_and_keeps_the_rest(wanted, live, result):
    assert overlay(wanted, live) == result


def test_a_kept_path_follows_an_item_that_has_moved():
    wanted = {"items": named("a1")}
    keep_live_value(wanted, {"items": named("x0", "a2")}, "/items/1/value")
    assert wanted == {"items": named("a2")}


@pytest.mark.parametrize(
    ("pointer", "unset"), [("/a/b", False), ("/a/c", True), ("/list/3/x", False), ("/z/y", True)]
)
def test_which_paths_a_manifest_leaves_unset(pointer, unset):
    assert leaves_unset({"a": {"b": None}, "list": []}, pointer) is unset


@pytest.mark.parametrize(
    ("minutes", "outcomes"),
    [
        pytest.param([0, 1, 2, 3, 500, 1000], "RRRLLL", id="a controller"),
        pytest.param([0, 300, 600, 900], "RRRL", id="at each long interval"),
        pytest.param([0, 1, 2, 3, 4, 5], "R.R.RL", id="a slow controller"),
        pytest.param([0, 10, 20, 30, 40, 50, 60], "R.R.R.R", id="a person, now and then"),
        pytest.param([0, 1, 2, 3, 1442, 1443], "RRRLRL", id="once more after a day"),
        pytest.param([0, 1, 2, 3, 12, 13], "RRRL.R", id="after it was undone by hand"),
        pytest.param([9000, 9001, 9002, 3], "RRRR", id="times in the future"),
    ],
)
def test_a_field_is_left_for_a_day_after_three_repairs_in_a_row(minutes, outcomes):
    """At each check, the field is repaired (R), is left (L), or has not drifted (.)."""
    owner = OWNER
    for minute, outcome in zip(minutes, outcomes, strict=True):
        log = RepairLog(owner, 1, START + timedelta(minutes=minute))
        if outcome != ".":
            assert log.gives_up(WEB, "/data/a") is (outcome == "L"), minute
        if outcome == "R":
            log.note_repair(WEB, "/data/a")
        owner = owner.copy_with(repaired=log.to_store())


@pytest.mark.parametrize(
    ("steps", "interrupted"),
    [
        ("running:1 deleted", True),
        ("changed:1 running:1 deleted", True),
        ("Suspended:1 changed:1 deleted", True),
        ("running:1 changed:2 deleted", False),
        ("changed:2 running:1 deleted", False),
        ("changed:2 Complete:2 deleted", False),
        ("Failed:2 deleted", False),
        ("running:1 missed deleted", False),
        ("running:1 deleted changed:3 deleted", False),
        ("deleted", False),
    ],
)
def test_a_job_was_interrupted_only_if_it_cannot_have_finished(steps, interrupted):
    job = ExpiringJob()
    for step, _, version in (each.partition(":") for each in steps.split()):
        metadata = {"resourceVersion": version}
        events = {"changed": metadata, "deleted": metadata | {WAS_DELETED: True}, "missed": None}
        if step in events:
            job.note_event(events[step])
        else:
            conditions = [] if step == "running" else [{"type": step, "status": "True"}]
            job.note_read({"metadata": metadata, "status": {"conditions": conditions}})
    assert job.was_interrupted is interrupted


def test_the_owner_record_counts_a_bounded_number_of_fields():
    log = RepairLog(OWNER, 1, START)
    for number in range(MOST_REPAIRED_FIELDS + 1):
        log.note_repair(WEB, f"/data/{number}")
    assert len(log.to_store()) == MOST_REPAIRED_FIELDS
