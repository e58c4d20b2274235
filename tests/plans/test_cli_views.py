"""A plan as text and as JSON, and how the answers of several namespaces become one plan."""

import json

import pytest

from helmspoke_cli.output import Format, document_text, printable, render
from helmspoke_cli.plan.result import merge
from helmspoke_cli.plan.views import diff, text
from helmspoke_cli.plan.views.document import document
from helmspoke_core.api.plan import FieldChange
from helmspoke_hub.plans.grouping import LITERAL_PLACEHOLDER
from tests.plans.cli_samples import (
    FLEET,
    LABEL,
    RESTARTS,
    answer,
    assert_harmless,
    changed,
    danger,
    field,
    group,
    hostile_plan,
    plan_of,
)


def shown(plan, colour=False, **options):
    return "".join(f"{render(line, colour=colour)}\n" for line in text.lines(plan, **options))


def test_a_plan_is_its_summary_then_its_dangers_then_its_groups():
    assert (
        shown(FLEET)
        == """\
Plan: 200 releases to upgrade, 1 would fail, 1 unknown, 2 unchanged.

Dangers
  apps/db on east
    ✗ Fails         the template fails: size is required
  2 releases on 2 clusters: apps/web-north, apps/web-south
    ! Deletes data  PersistentVolumeClaim apps/data would be deleted
  199 releases on 199 clusters: apps/web-edge-000, apps/web-edge-001, apps/web-edge-002 and 196 more
    ! Restarts      the Pods of Deployment apps/web would restart

✗ Fail: apps/db on east
  Reason  UpgradeFailed
  │ the template fails:
  │   size is required

~ Upgrade: 197 clusters get this
  Clusters  edge-000, edge-001, edge-002 and 194 more
  Releases  apps/web-edge-000, apps/web-edge-001, apps/web-edge-002 and 194 more
  Chart     web@1.0.0 -> web@1.1.0
  ${cluster.name} stands for each cluster's own name.

  ~ Deployment apps/web would be updated
      ~ spec.replicas: 2 -> 3
      + spec.template.spec.containers[web].env[ZONE]:
          + name: ZONE
          + value: a
      - spec.strategy:
          - type: Recreate
        (and 2 chart labels or checksums)

  ~ ConfigMap apps/web would be updated
      ~ data.config:
            [a]
          - host=old
          + host=${cluster.name}
            ...
          + x
        ... changes to 2 more fields are not shown: the diff is too large

  ~ Secret apps/web would be updated
      ~ data.password: (sensitive)
      ~ data.salt  # differs on every render

  ~ Only chart labels and checksums change in Service apps/web, ServiceAccount apps/web

~ Upgrade: 2 clusters get this
  Clusters  north, south
  Releases  apps/web-north, apps/web-south
  Chart     web@1.0.0 -> web@1.1.0

  - PersistentVolumeClaim apps/data would be deleted
    ... changes to 12 more objects are not shown: the diff is too large

~ Upgrade: apps/cache on east
  Chart  redis@7.0.0
  Helm would make a new revision, but no object changes.

? Unknown: apps/far on moon
  Reason  ClusterOffline
  │ moon is offline

= Unchanged: 2 releases on 2 clusters: apps/dns-east, apps/dns-west

Note: A plan doesn't cover these objects in the files: 1 Role

Plan: 200 releases to upgrade, 1 would fail, 1 unknown, 2 unchanged.
"""
    )


def test_the_full_form_names_everything_that_the_short_one_counts():
    full = shown(FLEET, in_full=True)

    assert "edge-196" in full
    assert f"  ~ Service apps/web would be updated\n      ~ {LABEL}\n" in full
    assert "checksum/config" in full
    assert "194 more" not in full


def test_old_values_are_red_and_new_ones_green():
    assert "\x1b[31m2\x1b[0m -> \x1b[32m3\x1b[0m" in shown(FLEET, colour=True)


@pytest.mark.parametrize(
    ("change", "rows"),
    [
        (field("a", None, "1\n"), ["+ a: 1"]),
        (field("a", "'b: c'"), ["- a: 'b: c'"]),
        (field("a", "nginx:1", "nginx:2"), ["~ a: nginx:1 -> nginx:2"]),
        (field("a", "{}", "b: c"), ["~ a:", "    - {}", "    + b: c"]),
        (field("a", None, "- b"), ["+ a:", "    + - b"]),
        (field("a", "b" * 40, "c" * 40), ["~ a:", f"    - {'b' * 40}", f"    + {'c' * 40}"]),
        (field("a", None, "|\n  b\n   c\n"), ["+ a: |", "    + b", "    +  c"]),
        (field("a", "1", "2", note="why"), ["~ a: 1 -> 2  # why"]),
        (FieldChange(path="a", change="remove"), ["- a"]),
        (field("a", lines=["@", " @", "", "+"]), ["~ a:", "      ...", "      @", "", "    +"]),
    ],
)
def test_a_field_takes_one_line_if_it_can(change, rows):
    found = diff.plain_text(group("upgrade", objects=[changed("Pod", "web", change)]))

    assert [row[4:] for row in found.splitlines()[1:]] == rows


@pytest.mark.parametrize(
    ("actions", "summary", "code", "strict_code"),
    [
        ([], "no release is affected", 0, 0),
        (["none"], "no changes. 1 release is up to date", 0, 0),
        (["none", "unknown"], "1 release unknown, 1 unchanged", 0, 6),
        (["uninstall", "install", "install"], "2 releases to install, 1 to uninstall", 0, 6),
        (["upgrade", "fail"], "1 release to upgrade, 1 would fail", 3, 3),
    ],
)
def test_the_summary_and_the_exit_code(actions, summary, code, strict_code):
    plan = plan_of(*(group(action, f"web-{n}") for n, action in enumerate(actions)))

    assert shown(plan).splitlines()[0] == f"Plan: {summary}."
    assert [plan.exit_code(for_changes=strict) for strict in (False, True)] == [code, strict_code]


def test_a_release_that_would_be_left_running_is_a_change():
    leaves = RESTARTS.copy_with(kind="Leaves", message="The cluster would leave the set")
    plan = plan_of(group("none", "web-a", dangers=[leaves]), group("none", "web-b"))

    assert shown(plan).startswith("Plan: 1 release to leave running without updates, 1 unchanged.")
    assert plan.exit_code(for_changes=True) == 6


def test_releases_that_the_hub_did_not_name_are_still_counted():
    huge = group("upgrade", clusters=("a", "b"), count=900, dangers=[RESTARTS])

    found = shown(plan_of(huge))

    assert "~ Upgrade: 900 releases get this" in found
    assert "900 releases: apps/web-a, apps/web-b and 898 more" in found
    assert "Clusters  a, b and maybe more" in found


def test_the_placeholder_is_not_explained_where_it_is_a_charts_own_text():
    objects = [changed("Pod", "web", field("a", None, "${cluster.name}"))]
    literal = group("upgrade", clusters=("a", "b"), objects=objects, notes=[LITERAL_PLACEHOLDER])

    assert "stands for" not in shown(plan_of(literal))


def test_an_unchanged_release_keeps_its_notes_and_dangers():
    leaves = danger("Leaves", "east would leave the set")
    plan = plan_of(group("none", notes=["it is suspended"], dangers=[leaves]), group("none", "db"))

    assert "! Leaves  east would leave the set" in shown(plan)
    assert "Note: it is suspended (apps/web on east)" in shown(plan)


def test_equal_groups_of_several_namespaces_become_one():
    same = {"objects": [changed("Pod", "web", field("a", "1", "2"))]}
    other = {"objects": [changed("Pod", "web", field("a", "1", "3"))]}
    first = answer(group("upgrade", "db", **other), group("upgrade", **same), notes=["a"])
    second = answer(
        group("upgrade", clusters=("east", "west"), namespace="shop", **same),
        group("fail", namespace="shop"),
        notes=["a", "b"],
    )

    plan = merge([first, second], ["c"])

    assert [(g.action, g.count, g.clusters, g.releases) for g in plan.groups] == [
        ("fail", 1, ("east",), ("shop/web",)),
        ("upgrade", 3, ("east", "west"), ("apps/web", "shop/web-east", "shop/web-west")),
        ("upgrade", 1, ("east",), ("apps/db",)),
    ]
    assert (plan.summary.changed, plan.summary.failed, plan.notes) == (4, 1, ("a", "b", "c"))


def test_a_failure_is_one_danger_whether_or_not_its_group_lists_it():
    immutable = danger("Immutable", "the selector can't change")
    plan = plan_of(
        group("fail", "a", message="refused", dangers=[immutable]),
        group("fail", "b", message="no\nchart"),
    )

    assert [each for each, _ in plan.dangers()] == [danger("Fails", "no chart"), immutable]


def test_json_has_every_field_also_when_it_is_empty():
    upgrade = group("upgrade", objects=[changed("Pod", "web", field("a", None, "1"))])

    found = document(plan_of(upgrade, group("none", "db")))

    assert found["summary"] == {"changed": 1, "unchanged": 1, "failed": 0, "unknown": 0}
    assert found["notes"] == []
    assert found["groups"][0]["diff"] == "~ Pod apps/web would be updated\n    + a: 1\n"
    assert found["groups"][0]["objects"][0]["fields"] == [
        {"path": "a", "change": "add", "before": None, "after": "1", "lines": [], "note": ""}
    ]
    assert found["groups"][1] == {
        "action": "none",
        "clusters": ["east"],
        "releases": ["apps/db"],
        "count": 1,
        "cut": 0,
        **dict.fromkeys(("diff", "reason", "message", "chartBefore", "chartAfter"), ""),
        **{name: [] for name in ("dangers", "objects", "notes")},
    }


def test_no_text_of_a_chart_controls_a_terminal_or_a_ci_job():
    for seed in range(60):
        plan = hostile_plan(seed)
        as_json = document_text(document(plan), Format.JSON)

        assert_harmless(shown(plan, in_full=seed % 2 == 0))
        assert_harmless(as_json)
        assert json.loads(as_json) == document(plan)
        for each in document(plan)["groups"]:
            assert_harmless(each["diff"])


def test_an_error_message_is_no_ci_command_either():
    assert (
        printable("a\n  ::error::b ##[group]", keep_lines=True) == "a\n  \\::error::b ##\\[group]"
    )
