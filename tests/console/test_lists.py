"""The rules of the lists of releases, sets and clusters, and of the search."""

import pytest
from yarl import URL

from helmspoke_cli.console.web.searching import Search
from tests.cli.hub_objects import release, release_set
from tests.console.listed import child, cluster, running, snapshot, source, tenant
from tests.console.reading import Part

LISTS = ("/releases", "/sets", "/clusters", "/sources")


@pytest.fixture
def shop(exhibit):
    history = [snapshot("1.10", "failed"), snapshot("1.9", lastDeployed="2020-01-01T00:00:00Z")]
    return exhibit.put(
        cluster("east", labels={"env": "prod"}),
        cluster("west", labels={"env": "test"}),
        release_set(revision="new", orphans=["west"]),
        child("web", "east", "1.10"),
        child("web", "west", "1.2", health="Degraded"),
        release("db", "UpgradeFailed", history=history, meta={"labels": {"tier": "data"}}),
        running("queue", "3.0", "DependencyNotReady", meta={"namespace": "jobs"}),
    )


def test_a_release_shows_its_state_place_version_and_why_it_is_not_ready(shop):
    listed = {name: cells[1:-1] for name, cells in Part(shop.get("/releases")).rows.items()}

    assert listed["db"] == ["UpgradeFailed About db", "east", "", "nginx 1.9 → wanted: 1.10"]
    assert listed["web-east"] == ["Ready", "east", "web", "nginx 1.10"]
    assert listed["web-west"][0] == "Degraded orphaned Pods of web-west"


def test_the_parameters_filter_and_sort_the_releases(shop):
    expected = {
        "": "db web-west queue web-east",
        "q=WEB+eas": "web-east",
        "q=about+db": "db",
        "q=1.2": "web-west",
        "q=w.*t": "",
        "q=tier=data": "db",
        "q=env=test": "web-west",
        "q=env=prod,!tier": "queue web-east",
        "namespace=jobs": "queue",
        "cluster=west": "web-west",
        "set=web&namespace=apps": "web-west web-east",
        "state=failed": "db",
        "state=ready": "web-east",
        "state=Degraded": "web-west",
        "state=DependencyNotReady": "queue",
        "sort=-state": "web-east queue web-west db",
        "sort=name": "db web-east web-west queue",
        "sort=version": "web-west db web-east queue",
    }

    assert {q: " ".join(Part(shop.get(f"/releases?{q}")).rows) for q in expected} == expected


def test_quick_filters_count_what_the_other_filters_leave_and_keep_them(shop):
    page = shop.get("/releases?cluster=east&state=failed")

    assert Part(page).chips == ["All 3", "Failed 1", "Waiting 1", "Ready 1"]
    assert Part(page).link("Waiting 1") == "/releases?cluster=east&state=waiting"


def test_a_head_says_how_it_sorts_and_links_to_the_other_direction(shop):
    page = shop.get(Part(shop.get("/releases?q=web")).link("Version"))

    assert 'aria-sort="ascending"><a href="/releases?q=web&amp;sort=-version">Version' in page
    assert page.count("aria-sort") == 1


def test_pages_cover_the_whole_list_and_keep_the_filters(exhibit):
    exhibit.put(release("other"), *(release(f"app-{n:02}") for n in range(60)))
    first = exhibit.get("/releases?q=app-&sort=-name")
    second = exhibit.get(Part(first).link("Next"))

    assert [*Part(first).rows, *Part(second).rows] == [f"app-{n:02}" for n in reversed(range(60))]
    assert len(Part(first).rows) == 50


def test_the_command_is_shown_only_where_it_lists_the_same(shop):
    shop.put(source("config", url="https://git.example.com/config"))
    expected = {
        "/releases": "releases -A",
        "/releases?namespace=apps&cluster=east&set=web": (
            "releases -n apps --cluster east -l helmspoke.io/set=web"
        ),
        "/releases?q=tier+in+(data,web)": "releases -A -l 'tier in (data,web)'",
        "/releases?q=env=prod": None,
        "/releases?q=web": None,
        "/releases?state=failed": None,
        "/sets?namespace=apps": "sets -n apps",
        "/clusters?q=env!=test": "clusters -l 'env!=test'",
        "/sources?kind=GitRepository": "gitrepositories -A",
    }

    for path, arguments in expected.items():
        commands = [f"helmspoke get {arguments}"] if arguments else []
        assert Part(shop.get(path)).commands == commands, path
    shop.limit_to(tenant("jobs"))
    assert Part(shop.get("/releases")).commands == ["helmspoke get releases -n jobs"]


def test_a_set_shows_its_progress_wave_revision_and_gate(exhibit):
    waves = [{"name": "canary", "state": "Done"}, {"name": "prod", "state": "AwaitingApproval"}]
    waves.append({"name": "rest", "state": "Pending", "clusters": 0})
    counts = {"clusters": 9, "updated": 2, "failed": 1}
    exhibit.put(
        release_set("web", "AwaitingApproval", waves=waves, revision="0123456789", **counts)
    )

    assert Part(exhibit.get("/sets")).rows["web"][1:5] == [
        "AwaitingApproval Wave prod waits for approval",
        "2 of 9 updated 1 failed",
        "prod 2 of 2",
        "01234567",
    ]


def test_a_cluster_shows_its_versions_labels_and_the_releases_that_the_user_may_see(shop):
    agents = [{"version": "0.2.0", "kubernetesVersion": "v1.34.3"}]
    shop.put(cluster("east", labels={"env": "prod"}, agents=agents, spec={"cordoned": True}))
    shop.put(cluster("lost", "ClusterOffline"))
    assert list(Part(shop.get("/clusters")).rows) == ["lost", "east", "west"]
    assert list(Part(shop.get("/clusters?q=v1.34")).rows) == ["east"]

    shop.limit_to(tenant("jobs", clusters=True))
    listed = Part(shop.get("/clusters")).rows
    assert listed["east"][1:] == ["Connected cordoned", "1 waiting", "0.2.0", "v1.34.3", "env=prod"]
    assert listed["west"][2] == "None"


def test_a_tenant_sees_nothing_of_another_namespace_in_rows_counts_menus_or_search(shop):
    shop.limit_to(tenant("jobs"))

    for path in ("/releases", "/sets", "/sources", "/search?q=e"):
        assert not {"web", "db", "apps", "west"} & set(Part(shop.get(path)).text.split()), path
    assert (
        Part(shop.get("/releases")).chips
        == Part(shop.get("/releases?q=e")).chips
        == ["All 1", "Waiting 1"]
    )
    assert Part(shop.get("/releases?q=env=prod")).rows == {}


def test_a_forbidden_list_names_the_role_to_ask_for(shop):
    shop.limit_to(tenant("jobs"))

    for path in LISTS:
        assert "helmspoke-viewer" in shop.get(f"{path}?namespace=apps", 403)


def test_an_empty_list_differs_from_one_that_nothing_matches(exhibit):
    for path in LISTS:
        assert f"No {path[1:]} yet" in exhibit.get(f"{path}?q=")
        assert Part(exhibit.get(f"{path}?q=absent")).link("clear the filters") == path


def test_no_parameter_breaks_a_page(shop):
    shop.put(source("config", url="https://git.example.com/config"))
    names = ("q", "set", "cluster", "namespace", "state", "sort", "kind", "only", "page", "columns")
    names += ("path", "url", "self")  # No page takes these, but functions have such arguments.
    values = ("-", "²", "\0", "a in (", "<b>%s{0}", "9" * 300, f"a in ({'b' * 70})")
    pages = (*LISTS, "/fleet", "/search", "/clusters/east", "/sources/gitrepository/apps/config")

    for path in pages:
        for value in values:
            assert "<b>%" not in shop.get(str(URL(path).with_query(dict.fromkeys(names, value))))
        for name in names:  # Alone, a parameter leaves rows for the rest of the page to show.
            shop.get(f"{path}?{name}=%25%0A%22")
    assert "This list sorts by state, name" in shop.get("/releases?sort=size")
    assert "at most 10 words and 200 characters" in shop.get(f"/releases?q={'a+' * 11}")


@pytest.mark.parametrize(
    ("text", "selects", "plain"),
    [
        ("env=prod", True, ()),
        ("env==test", False, ()),
        ("env!=test,zone!=a", True, ()),
        ("Web env in (test, prod)", True, ("web",)),
        ("env notin (prod)", False, ()),
        ("!env", False, ()),
        ("!zone", True, ()),
        ("env=PROD", False, ()),
        ("env in (prod", True, ("env", "in", "(prod")),
        (f"{'k' * 190}=", False, ()),
        ("env in (,)", False, ()),
        ("a=b=c .*", True, ("a=b=c", ".*")),
    ],
)
def test_a_search_has_label_selectors_and_all_else_is_plain_text(text, selects, plain):
    search = Search.of(text)

    assert (search.selects({"env": "prod"}), search.words) == (selects, plain)


def test_the_search_covers_all_kinds_with_the_best_match_first(exhibit):
    exhibit.put(release("a-web"), release("web"), release("unrelated"), release_set("web-shop"))
    exhibit.put(cluster("the-web"), release("webhook", "UpgradeFailed"), release("webapp"))
    exhibit.put(source("charts", url="https://web.example.com"))
    page = exhibit.get("/search?q=WEB")

    assert " ".join(Part(page).rows) == "web web-shop webhook webapp the-web a-web charts"
    assert Part(page).chips == ["All 7", "Sets 1", "Clusters 1", "Sources 1", "Releases 4"]
    assert list(Part(exhibit.get(Part(page).link("Sets 1"))).rows) == ["web-shop"]
    assert "Nothing matches" in exhibit.get("/search?q=absent")
    assert "Type part of a name" in exhibit.get("/search")
