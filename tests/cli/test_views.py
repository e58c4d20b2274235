"""What `get`, `why` and `graph` print."""

import json

import pytest

from helmspoke_agent.inputs.origins import summarise_origins
from helmspoke_cli.operate.selection import Selection
from helmspoke_cli.operate.views import explanation, graph_formats, tables
from helmspoke_cli.operate.views.listing import Listing
from helmspoke_cli.output import Format
from helmspoke_core.fleet.graph import around, build_graph
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.reader import mark_orphans
from tests.cli.hub_objects import NOW, Cached, member, release, release_set, text

HISTORY = [
    {"namespace": "data", "name": "db", "version": 3, "status": "failed"}
    | {"chartName": "pg", "chartVersion": "1.3.0"},
    {"namespace": "data", "name": "db", "version": 2, "status": "deployed"}
    | {"chartName": "pg", "chartVersion": "1.2.0", "lastDeployed": "2029-12-29T12:00:00Z"},
]
ROLLOUT = release_set(
    "ingress",
    "RolloutFailed",
    clusters=3,
    updated=2,
    failed=1,
    healthy=1,
    wave="rest",
    waves=[
        {"name": "canary", "state": "Done", "clusters": 1, "updated": 1, "ready": 1}
        | {"healthy": 1},
        {"name": "rest", "state": "Rolling", "clusters": 2, "updated": 1, "failed": 1},
    ],
    failures=[{"cluster": "west", "reason": "UpgradeFailed", "message": "It timed out"}],
)


def test_a_table_shows_no_readiness_of_an_earlier_spec():
    items = [
        release("db", "UpgradeFailed", history=HISTORY[1:], spec={"suspend": True}),
        release("web", meta={"generation": 2}, health="WorkloadsReady"),
    ]
    assert text(Listing(Selection(namespace=""), Format.TABLE).first(items, NOW)).splitlines() == [
        "NAMESPACE   NAME   CLUSTER   CHART      REVISION   READY     REASON          HEALTHY   "
        "AGE   STATUS",
        "apps        db     east      pg@1.2.0   2          False     UpgradeFailed   -         "
        "5m    (suspended) About db",
        "apps        web    east      -          -          Unknown   NotObserved     -         "
        "5m    No hub has looked at generation 2 yet",
    ]


@pytest.mark.parametrize(
    ("reason", "history", "wanted", "cells"),
    [
        ("UpgradeFailed", HISTORY, "1.3.0", ["pg@1.2.0->1.3.0", "2"]),
        ("UpgradeFailed", HISTORY[1:], "1.4.0", ["pg@1.2.0->1.4.0", "2"]),
        ("InstallFailed", HISTORY[:1], "1.3.0", ["pg@none->1.3.0", ""]),
        ("Fine", HISTORY[1:], "1.2.0", ["pg@1.2.0", "2"]),
    ],
)
def test_a_row_has_the_version_that_is_deployed_and_the_one_that_is_wanted(
    reason, history, wanted, cells
):
    row = tables.row(release("db", reason, history=history, lastAttemptedRevision=wanted), NOW)
    assert [row["CHART"], row["REVISION"]] == cells


def test_why_has_the_deployed_revision_beside_the_failed_one():
    shown = text(explanation.explanation([release("db", "UpgradeFailed", history=HISTORY)], NOW))
    assert "revision 3, failed, chart pg@1.3.0\n" in shown
    assert "revision 2, deployed, chart pg@1.2.0\n" in shown


@pytest.mark.parametrize(
    "ready",
    [
        release(history=HISTORY[1:]),
        release_set(history=[{"number": 1, "revision": "a", "finished": "2029-12-29T12:00:00Z"}]),
    ],
)
def test_what_is_ready_shows_its_last_change_and_not_its_last_check(ready):
    shown = text(explanation.explanation([ready], NOW))
    assert ": Ready, last changed 3d ago\n" in shown
    assert "Changed     2029-12-29T12:00:00Z, 3d ago\n" in shown
    assert "5m" not in shown + text(tables.reasons([ready], NOW, namespaces=False))


@pytest.mark.parametrize(
    ("parents", "marked"),
    [([release_set(orphans=["west"])], ["west"]), ([release_set()], []), ([], ["east", "west"])],
)
async def test_a_child_that_its_set_no_longer_manages_is_marked(parents, marked):
    items = await mark_orphans(Cached(parents), [member("web", "east"), member("web", "west")])
    assert [i.cluster for i in items if "(orphaned)" in tables.row(i, NOW)["STATUS"]] == marked


def test_names_and_wide_tables_are_as_kubectls():
    items = [member("db", "east", history=HISTORY), release_set("db", revision="abc")]
    items[0].status["conditions"][0]["message"] = "long " * 50 + "end"
    assert text(Listing(Selection(), "name").first(items, NOW)).split() == [
        "helmrelease.helmspoke.io/db-east",
        "helmreleaseset.helmspoke.io/db",
    ]
    wide = [
        line.split() for line in text(Listing(Selection(), "wide").first(items, NOW)).splitlines()
    ]
    of_release, of_set = dict(zip(*wide[:2], strict=False)), dict(zip(*wide[3:], strict=False))
    assert (of_release["HELM-RELEASE"], of_release["SET"], wide[1][-1]) == ("data/db", "db", "end")
    assert of_set["REVISION"] == "abc"


def test_a_named_set_shows_its_progress_by_wave():
    listing = Listing(Selection.of(["set/ingress"]), Format.TABLE)
    assert text(listing.first([ROLLOUT], NOW)) == (
        "NAME      UPDATED   FAILED   OFFLINE   WAVE   READY   REASON          HEALTHY   AGE   "
        "STATUS\n"
        "ingress   2/3       1        0         rest   False   RolloutFailed   1/3       5m    "
        "About ingress\n"
        "\n"
        "WAVE     STATE     CLUSTERS   UPDATED   READY   FAILED   OFFLINE   SUSPENDED   HEALTHY   "
        "DEGRADED\n"
        "canary   Done      1          1         1       0        0         0           1         "
        "0\n"
        "rest     Rolling   2          1         0       1        0         0           0         "
        "0\n"
        "\n"
        "CLUSTER   REASON          STATUS\n"
        "west      UpgradeFailed   It timed out\n"
    )


def test_a_fleet_is_grouped_by_reason_with_failures_first():
    items = [release(f"r{n}", cluster=f"c{n % 2}") for n in range(5)]
    items += [release("a", "Progressing"), release("b", "Progressing"), release("c", "TestFailed")]
    assert text(Listing(Selection(), Format.TABLE, by_reason=True).first(items, NOW)) == (
        "REASON        COUNT   CLUSTERS   LONGEST   NAMES\n"
        "TestFailed    1       1          5m        c\n"
        "Progressing   2       1          5m        a, b\n"
        "Ready         5       2          5m        r0, r1, r2 and 2 more\n"
    )


def test_a_watch_prints_only_what_would_show_and_keeps_its_columns():
    listing = Listing(Selection.of(["web"]), Format.TABLE, watch=True)
    _, first = text(listing.first([release(reason="DependencyNotReady")], NOW)).splitlines()
    assert text(listing.changed(release(reason="DependencyNotReady", failures=1), NOW)) == ""
    assert text(listing.changed(release("other"), NOW)) == ""
    second = text(listing.changed(release(), NOW))
    assert second.index("About web") == first.index("About web")
    assert "NotFound" in text(listing.changed(HubObject.absent(release().ref), NOW))


def test_json_is_one_object_for_one_name_and_otherwise_a_list():
    def kind(*words):
        listing = Listing(Selection.of(words), Format.JSON)
        return json.loads(text(listing.first([release()], NOW)))["kind"]

    assert (kind("web"), kind("releases"), kind()) == ("HelmRelease", "List", "List")


def test_an_explanation_has_the_chain_the_time_the_retry_and_the_remedy():
    source = {"kind": "GitRepository", "namespace": "apps", "name": "git", "revision": "a"}
    chain = [
        release("web", "DependencyNotReady", cluster="west", sources=[source | {"newest": "b"}]),
        release("db", "UpgradeFailed", nextRetry="2030-01-01T12:05:40Z"),
    ]
    assert text(explanation.explanation(chain, NOW)) == (
        "… HelmRelease apps/web on west: DependencyNotReady for 5m\n"
        "└─ ✗ HelmRelease apps/db on east: UpgradeFailed for 5m\n"
        "\n"
        "Cause       About db\n"
        "Since       2030-01-01T12:00:00Z, 5m ago\n"
        "Next retry  2030-01-01T12:05:40Z, in 40s\n"
        "Remedy      Fix the chart, the values or the cluster. To retry at once: "
        "helmspoke reconcile -n apps db\n"
        "\n"
        "HelmRelease apps/web:\n"
        "Sources     GitRepository apps/git at a; the newest is b\n"
    )


def test_a_message_cannot_drive_the_terminal():
    failed = release("db", "UpgradeFailed")
    failed.status["conditions"][0]["message"] = "one\x1b[2J\ntwo\x07"
    shown = text(explanation.explanation([failed], NOW))
    assert "Cause       one\\x1b[2J\n            two\\x07\n" in shown


READS_DB = {"valuesFrom": [{"kind": "HelmRelease", "name": "db", "output": "conn"}]}
DIAMOND = [
    release("db"),
    release("api", needs=["db"], spec=READS_DB),
    release("jobs", "ValuesError", needs=["db"]),
    release("web", "DependencyNotReady", cluster="west", needs=["api", "jobs"]),
]


def tree(items, **options):
    return text(graph_formats.tree(build_graph(items, **options), "apps"))


def test_a_tree_reads_in_the_order_of_installation():
    assert tree(DIAMOND) == (
        "✓ db on east: Ready\n"
        "├─ ✓ api on east: Ready (reads conn)\n"
        "│  └─ … web on west: DependencyNotReady\n"
        "└─ ✗ jobs on east: ValuesError\n"
        "   └─ … web on west: DependencyNotReady (see above)\n"
    )


def test_a_tree_shows_cycles_and_what_is_missing():
    lost = release("c", needs=[{"name": "gone", "namespace": "ops"}])
    assert tree([release("a", needs=["b"]), release("b", needs=["a"]), lost]) == (
        "✗ ops/gone: NotFound\n"
        "└─ ✓ c on east: Ready\n"
        "✓ a on east: Ready\n"
        "└─ ✓ b on east: Ready\n"
        "   └─ ✓ a on east: Ready (cycle)\n"
    )


def test_a_set_stands_for_its_members_unless_they_are_asked_for():
    template = {"template": {"spec": {"dependsOn": [{"name": "db-${cluster.name}"}]}}}
    items = [release_set("db", clusters=1), release_set("web", spec=template, clusters=1)]
    items += [member("db", "east"), member("web", "east", needs=["db-east"])]
    assert tree(items) == "✓ set db on 1 cluster: Ready\n└─ ✓ set web on 1 cluster: Ready\n"
    assert "└─ ✓ db-east on east: Ready (member)\n   └─ ✓ web-east" in tree(items, children=True)


def test_a_name_narrows_the_graph_to_what_comes_before_and_after_it():
    narrowed = around(build_graph(DIAMOND), [DIAMOND[1].ref])
    assert [ref.key.name for ref in narrowed.nodes] == ["api", "db", "web"]


def test_mermaid_and_dot_have_each_node_and_edge():
    graph = build_graph(DIAMOND[:2])
    assert text(graph_formats.mermaid(graph, "apps")).splitlines()[:4] == [
        "flowchart LR",
        '  n1["api<br>on east<br>Ready"]:::green',
        '  n2["db<br>on east<br>Ready"]:::green',
        '  n2 -->|"reads conn"| n1',
    ]
    assert text(graph_formats.dot(graph, "apps")).splitlines()[3:] == [
        '  n1 [label="api\\non east\\nReady", fillcolor="#d3f2d9"];',
        '  n2 [label="db\\non east\\nReady", fillcolor="#d3f2d9"];',
        '  n2 -> n1 [label="reads conn"];',
        "}",
    ]


def test_an_output_with_a_variable_is_not_read_as_mermaid_or_dot():
    entry = {"kind": "HelmRelease", "name": "db", "output": '${cluster.vars.a"<b>\\}'}
    reader = release_set(spec={"template": {"spec": {"valuesFrom": [entry]}}})
    graph = build_graph([release("db"), reader])
    label = "reads #36;#123;cluster.vars.a#34;#60;b#62;#92;#125;"
    assert f'  n1 -->|"{label}"| n2' in text(graph_formats.mermaid(graph, "apps"))
    assert r'[label="reads ${cluster.vars.a\"<b>\\}"];' in text(graph_formats.dot(graph, "apps"))


def test_what_waits_for_a_cycle_is_drawn_beneath_it():
    items = [release("a", needs=["y"]), release("x", needs=["y"]), release("y", needs=["x"])]
    assert tree(items) == (
        "✓ y on east: Ready\n"
        "├─ ✓ a on east: Ready\n"
        "└─ ✓ x on east: Ready\n"
        "   └─ ✓ y on east: Ready (cycle)\n"
    )


@pytest.mark.parametrize(("count", "complete"), [(99, True), (150, False)])
def test_a_key_that_status_had_no_room_for_is_not_called_a_default(count, complete):
    found = summarise_origins({f"key{number}": "spec.values" for number in range(count)})
    shown = text(explanation.values(release(valuesOrigins=[each.as_json() for each in found])))
    assert ("chart's default" in shown) == complete
