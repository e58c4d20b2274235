"""The pure rules of drift repair: merging, and giving up on a field."""

from datetime import UTC, datetime, timedelta

import pytest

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
    ("minutes", "interval", "outcomes"),
    [
        pytest.param([0, 1, 2, 3, 500, 1000], 10, "RRRLLL", id="it stays left"),
        pytest.param([0, 61, 122, 183, 244], 10, "RRRRR", id="now and then"),
        pytest.param([0, 1, 2, 63, 64], 10, "RRRRR", id="after a quiet hour"),
        pytest.param([0, 300, 600, 900], 300, "RRRL", id="at each long interval"),
    ],
)
def test_a_field_is_left_after_three_repairs_in_quick_succession(minutes, interval, outcomes):
    owner, found = OWNER, ""
    for minute in minutes:
        log = RepairLog(owner, 1, START + timedelta(minutes=minute), timedelta(minutes=interval))
        if not (is_left := log.gives_up(WEB, "/data/a")):
            log.note_repair(WEB, "/data/a")
        found += "L" if is_left else "R"
        owner = owner.copy_with(repaired=log.to_store())
    assert found == outcomes


def test_the_owner_record_counts_a_bounded_number_of_fields():
    log = RepairLog(OWNER, 1, START, timedelta())
    for number in range(MOST_REPAIRED_FIELDS + 1):
        log.note_repair(WEB, f"/data/{number}")
    assert len(log.to_store()) == MOST_REPAIRED_FIELDS
