"""The rules of the grid of sets by clusters."""

import pytest

from helmspoke_core.api.kinds import HELM_RELEASE_SET
from tests.cli.hub_objects import release_set
from tests.console.listed import COMMIT, child, cluster, running, snapshot, tenant
from tests.console.reading import Part

UNUSUAL = "not the usual version"


def column(exhibit, query=""):
    """The first set's cell in each row."""
    return {name: cells[1] for name, cells in Part(exhibit.get(f"/fleet{query}")).rows.items()}


def test_a_cell_links_to_its_release_and_only_an_unusual_version_is_marked(exhibit):
    exhibit.put(release_set(revision="new"), *map(cluster, "abcd"))
    exhibit.put(child("web", "a"), child("web", "b"), child("web", "c", "1.1"))

    assert column(exhibit) == {
        "c": f"Ready, 1.1, {UNUSUAL}",
        "a": "Ready, 1.0",
        "b": "Ready, 1.0",
        "d": "",
    }
    assert Part(exhibit.get("/fleet")).link(f"Ready, 1.1, {UNUSUAL}") == "/releases/apps/web-c"


def test_a_failed_upgrade_shows_the_version_that_still_runs(exhibit):
    history = [snapshot("2.0", "failed"), snapshot("1.0")]
    exhibit.put(release_set(), child("web", "a", reason="UpgradeFailed", history=history))
    exhibit.put(child("web", "b", reason="InstallFailed", history=history[:1]))
    exhibit.put(child("web", "c", health="Degraded"))

    assert column(exhibit) == {
        "a": "UpgradeFailed, 1.0",
        "b": "InstallFailed",
        "c": "Degraded, 1.0",
    }


def test_an_earlier_set_revision_is_marked_although_the_version_is_the_same(exhibit):
    exhibit.put(
        release_set(revision="new", history=[{"revision": "new", "formerIds": ["unpinned"]}])
    )
    exhibit.put(child("web", "a"), child("web", "b", revision="old"))
    exhibit.put(child("web", "c", revision="unpinned"))

    assert column(exhibit) == {"b": "Ready, 1.0 behind", "a": "Ready, 1.0", "c": "Ready, 1.0"}


def test_in_a_tie_the_version_that_is_rolled_out_is_the_usual_one(exhibit):
    exhibit.put(release_set(revision="new"))
    exhibit.put(child("web", "a", "1.0"), child("web", "b", "2.0", revision="old"))

    assert column(exhibit) == {"b": f"Ready, 2.0, {UNUSUAL} behind", "a": "Ready, 1.0"}


def test_manifests_show_the_commit_that_they_are_in_sync_with(exhibit):
    def of_manifests(name, reason):
        synced = {"kind": "GitRepository", "name": "x", "revision": f"main@{COMMIT}"}
        history = [snapshot("0.0.0+1", appVersion="main@sha1:" + "1" * 40)]
        spec = {"manifests": {}}
        return child("web", name, reason=reason, spec=spec, history=history, sources=[synced])

    exhibit.put(of_manifests("a", "Fine"), of_manifests("b", "Fine"))
    exhibit.put(release_set(), of_manifests("c", "UpgradeFailed"))

    assert column(exhibit)["a"] == "Ready, main@abcdef0"
    assert column(exhibit)["c"] == f"UpgradeFailed, main@1111111, {UNUSUAL}"


def test_orphans_are_marked_beyond_those_that_status_names_and_when_the_set_is_gone(exhibit):
    spec = {"clusterSelector": {"matchLabels": {"env": "prod"}}}
    exhibit.put(release_set(spec=spec, revision="new", orphans=["a"], orphaned=2))
    exhibit.put(cluster("a"), cluster("b"), cluster("c", labels={"env": "prod"}))
    exhibit.put(child("web", "a", revision="old"), child("web", "b"), child("web", "c"))
    exhibit.put(child("gone", "c"))

    assert column(exhibit, "?set=web") == {
        "a": "Ready, 1.0 orphan",
        "b": "Ready, 1.0 orphan",
        "c": "Ready, 1.0",
    }
    assert column(exhibit, "?set=gone") == {"c": "Ready, 1.0 orphan"}


def test_a_member_without_a_release_differs_from_a_cluster_that_is_not_selected(exhibit):
    failures = [{"cluster": "a", "reason": "AccessDenied"}]
    exhibit.put(release_set(spec={"clusterSelector": {}}, clusters=2, failures=failures))
    exhibit.put(cluster("a"), cluster("b"), cluster("c", spec={"cordoned": True}))

    assert column(exhibit) == {"a": "AccessDenied", "b": "Not created", "c": ""}


def test_a_head_sums_up_all_clusters_and_the_worst_rows_come_first(exhibit):
    exhibit.put(release_set(), *(child("web", f"c{n:02}") for n in range(60)))
    exhibit.put(child("web", "x", "0.9"), child("web", "y", reason="UpgradeFailed"))
    first = exhibit.get("/fleet")
    second = exhibit.get(Part(first).link("Next"))

    assert list(Part(first).rows)[:3] == ["y", "x", "c00"]
    assert (len(Part(first).rows), len(Part(second).rows)) == (40, 22)
    assert Part(second).heads[1] == "apps web, Ready 1 failed 61 ready 1.0 61 0.9 1"
    assert next(iter(column(exhibit, "?sort=name"))) == "c00"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("only=attention", "broken lost old"),
        ("only=problems", "broken lost"),
        ("only=skew", "old"),
        ("q=BRO", "broken"),
        ("q=env=prod", "old fine"),
        ("q=env=prod+fi", "fine"),
        ("set=db", "fine"),
        ("namespace=data", "fine"),
    ],
)
def test_filters_choose_the_rows(exhibit, query, expected):
    exhibit.put(*(cluster(name, labels={"env": "prod"}) for name in ("fine", "old")))
    exhibit.put(cluster("broken"), cluster("lost", "ClusterOffline"), release_set(revision="new"))
    exhibit.put(child("web", "fine", reason="Progressing"), child("web", "old", revision="old"))
    exhibit.put(running("alone", reason="UpgradeFailed", cluster="broken"))
    exhibit.put(
        release_set("db", meta={"namespace": "data"}), child("db", "fine", namespace="data")
    )

    assert list(column(exhibit, f"?{query}")) == expected.split()


def test_sets_are_paged_with_the_worst_first_and_a_row_counts_what_it_does_not_show(exhibit):
    for number in range(12):
        reason = "UpgradeFailed" if number == 11 else "Fine"
        exhibit.put(release_set(f"s{number:02}"), child(f"s{number:02}", "a", reason=reason))
    exhibit.put(child("s10", "b"))
    first = exhibit.get("/fleet?namespace=apps")
    second = exhibit.get(Part(first).link("Next sets"))

    assert Part(first).heads[1].startswith("s11")
    assert [head[:3] for head in Part(second).heads[1:3]] == ["s07", "s08"]
    assert Part(second).rows["a"][-1] == "1 failed 7 ready"
    assert Part(second).chips == ["All clusters 2", "Problems or skew 1", "Problems 1", "Skew 0"]
    assert Part(exhibit.get("/fleet?namespace=apps&q=b")).heads[1].startswith("s10")


def test_a_tenant_gets_rows_from_their_releases_and_nothing_of_another_namespace(exhibit):
    exhibit.put(cluster("ours", labels={"env": "prod"}), cluster("theirs"), release_set())
    exhibit.put(child("web", "ours"), child("hidden", "theirs", namespace="other"))
    exhibit.put(child("hidden", "ours", reason="UpgradeFailed", namespace="other"))
    exhibit.get("/fleet")

    for rights in (tenant("apps"), tenant("apps", without=[HELM_RELEASE_SET])):
        exhibit.limit_to(rights)
        page = exhibit.get("/fleet")

        assert Part(page).rows == {"ours": ["ours", "Ready, 1.0"]}
        assert "hidden" not in Part(page).text
        assert "Problems 0" in Part(page).chips
    assert "You may not read clusters" in exhibit.get("/fleet?q=env=prod")
    assert "You may not read releases in other" in exhibit.get("/fleet?namespace=other", 403)


def test_each_empty_grid_says_what_to_do(exhibit):
    page = exhibit.put(cluster("a"), running("alone", cluster="a")).get("/fleet")
    assert "A HelmReleaseSet makes one release on each cluster" in page
    assert Part(page).link("list of releases") == "/releases"

    exhibit.put(release_set())
    assert "No cluster has skew" in exhibit.get("/fleet?only=skew")
    assert Part(exhibit.get("/fleet?q=absent")).link("clear the filters") == "/fleet"
    assert "No set matches" in exhibit.get("/fleet?set=absent")
    assert "There is no such filter" in exhibit.get("/fleet?only=what")


def test_a_full_page_with_the_longest_names_stays_under_the_size_limit(exhibit):
    namespace, clusters = "n" * 63, [f"{n:02}".ljust(253, "c") for n in range(41)]
    exhibit.put(*(cluster(name, "ClusterOffline") for name in clusters))
    for name in (f"{n:02}".ljust(63, "s") for n in range(11)):
        exhibit.put(release_set(name, meta={"namespace": namespace}, revision="newer"))
        exhibit.put(
            *(child(name, on, on, "DependencyNotReady", namespace=namespace) for on in clusters)
        )

    for path in ("/fleet", "/releases", "/sets", "/clusters", "/search?q=c"):
        assert len(exhibit.get(path).encode()) < 300_000, path
