"""The graph's pages, with no cluster."""

import html
import re

import pytest

from helmspoke_cli.console.fleet.rights import Rights
from helmspoke_cli.console.pages.graph.choice import MOST_EDGES, MOST_NODES
from tests.cli.hub_objects import member, release, release_set
from tests.console.browser import PHONE
from tests.console.listed import tenant
from tests.console.reading import Part

WAITS = "DependencyNotReady"


def reads(name, *outputs, kind="HelmRelease"):
    return {"valuesFrom": [{"kind": kind, "name": name, "output": each} for each in outputs]}


def elsewhere(namespace, name, reason="Fine", **more):
    return release(name, reason, meta={"namespace": namespace}, **more)


def nodes(page):
    """What a screen reader says of each node, by its name, from left to right."""
    said = map(html.unescape, re.findall(r'class="node [^>]*><title>(.*?)</title>', page))
    return {re.split("[ :]", each.partition("/")[2])[0]: each for each in said}


def edges(page):
    """Each row of the table that says the same as the drawing."""
    rows = re.findall(r'<tr><th scope="row">.*?</tr>', page, re.DOTALL)
    return [Part(row, None).text for row in rows]


def test_it_draws_dependencies_and_outputs_across_clusters_and_marks_what_holds_up(exhibit):
    exhibit.put(release("db", "InstallFailed"), release("cache"), release("alone"))
    exhibit.put(release("api", WAITS, cluster="west", needs=["cache"], spec=reads("db", "a", "b")))

    page = exhibit.get("/graph?namespace=apps")

    assert list(nodes(page).values()) == [
        "HelmRelease apps/cache on east: Ready",
        "HelmRelease apps/db on east: InstallFailed",
        f"HelmRelease apps/api on west: {WAITS}",
    ]
    assert edges(page) == [
        "api on west cache on east Readiness Not waiting",
        "api on west db on east Outputs a, b Held up",
    ]
    assert re.findall(r'<g class="edge (.*?)"', page) == ["dependency", "output blocked"]
    assert "a, b" in Part(page, "canvas")
    assert Part(page, "unconnected").links == ["/releases/apps/alone"]


def test_a_set_is_one_node_with_the_edges_of_all_its_children(exhibit):
    exhibit.put(release_set("db", clusters=2), release_set("web", clusters=2))
    exhibit.put(member("db", "east"), member("db", "west", "InstallFailed"))
    exhibit.put(member("web", "east", needs=["db-east"]))
    exhibit.put(member("web", "west", WAITS, needs=["db-west"]))
    exhibit.put(release("dns", spec=reads("web", "address", kind="HelmReleaseSet")))

    page = exhibit.get("/graph")

    assert list(nodes(page)) == ["db", "web", "dns"]
    assert nodes(page)["db"] == "HelmReleaseSet apps/db on 2 clusters: Ready"
    assert edges(page) == [
        "dns on east Set web Output address Not waiting",
        "Set web Set db Readiness Held up",
    ]

    around_child = exhibit.get("/releases/apps/web-east/graph")
    assert set(nodes(around_child)) == {"db", "web", "web-east", "dns"}
    assert "web-east on east Set db Readiness Not waiting" in edges(around_child)
    assert "web-east on east Set web Its spec, as a member Not waiting" in edges(around_child)


def test_around_a_release_is_all_that_it_needs_and_all_that_needs_it_but_no_sibling(exhibit):
    needs = {"disk": [], "db": ["disk"], "api": ["db"], "web": ["api"], "sibling": ["db"]}
    exhibit.put(*(release(name, needs=needed) for name, needed in needs.items()))

    page = exhibit.get("/releases/apps/api/graph")

    assert list(nodes(page)) == ["disk", "db", "api", "web"]
    assert [name for name, said in nodes(page).items() if "centre" in said] == ["api"]
    assert "sibling" in nodes(exhibit.get(Part(page, "edges").link("db")))


def test_a_cycle_and_a_dependency_that_does_not_exist_are_named(exhibit):
    needs = {"a": ["b"], "b": ["a"], "c": ["a", "gone"], "self": ["self"]}
    page = exhibit.put(*(release(name, needs=needed) for name, needed in needs.items())).get(
        "/graph"
    )

    assert [row.split()[0] for row in edges(page) if "In a cycle" in row] == ["a", "b", "self"]
    assert nodes(page)["gone"].endswith("Does not exist")
    assert "/releases/apps/gone" not in page


def test_a_namespace_reaches_into_others_only_as_far_as_the_user_may_read(exhibit):
    def need(namespace, name):
        return [{"namespace": namespace, "name": name}]

    exhibit.put(release("web", needs=need("data", "db")), elsewhere("data", "disk"))
    exhibit.put(elsewhere("data", "db", "InstallFailed", cluster="vault", needs=["disk"]))
    exhibit.put(elsewhere("data", "probe", needs=need("apps", "web")), elsewhere("data", "other"))
    assert list(nodes(exhibit.get("/graph?namespace=apps"))) == ["disk", "db", "web", "probe"]

    exhibit.limit_to(tenant("apps"))
    for path in ("/graph", "/graph?namespace=apps", "/releases/apps/web/graph"):
        page = exhibit.get(path)
        assert list(nodes(page)) == ["db", "web"]
        assert nodes(page)["db"] == "HelmRelease data/db: You may not read it"
        assert not re.search("InstallFailed|vault|disk|probe", page)
    exhibit.get("/graph?namespace=data", 403)
    exhibit.get("/releases/data/db/graph", 403)


def test_a_change_of_state_moves_nothing(exhibit):
    def places():
        return re.findall(r'<g transform="(.*?)"|<path d="(.*?)"', exhibit.get("/graph"))

    exhibit.put(release("db"), release("api", needs=["db"]), release("web", needs=["db"]))
    before = places()
    exhibit.put(release("db", "InstallFailed"), release("web", WAITS, needs=["db"]))

    assert before and places() == before


@pytest.mark.parametrize(
    "needs_of",
    [lambda n: [0], lambda n: [n - 1], lambda n: range(max(n - 9, 0), n), lambda n: [0, n - 1]],
    ids=["star", "chain", "dense", "long edges"],
)
def test_too_large_a_group_is_cut_and_says_how_to_see_the_rest(exhibit, needs_of):
    exhibit.put(release("r0"))
    exhibit.put(*(release(f"r{n}", needs=[f"r{m}" for m in needs_of(n)]) for n in range(1, 120)))

    page = exhibit.get("/graph?namespace=apps")

    drawn, limit = nodes(page), Part(page, "limit")
    assert 10 < len(drawn) <= MOST_NODES and len(edges(page)) <= MOST_EDGES
    assert f"{120 - len(drawn)} objects are not drawn" in limit
    assert limit.commands == ["helmspoke graph -n apps"]
    assert 'class="badge more"' in page
    assert len(page.encode()) < 300_000
    assert "r119" in nodes(exhibit.get("/releases/apps/r119/graph"))


def test_many_groups_are_paged_whole_and_a_large_fleet_offers_its_namespaces(exhibit):
    for n in range(45):
        exhibit.put(release(f"db{n}"), release(f"web{n}", needs=[f"db{n}"]))
    exhibit.put(elsewhere("data", "a"), elsewhere("data", "b", needs=["a"]))

    offered = Part(exhibit.get("/graph"))
    first = exhibit.get(offered.link("apps"))
    second = exhibit.get(Part(first).link("Next"))

    assert offered.rows == {"apps": ["apps", "90"], "data": ["data", "2"]}
    assert (len(edges(first)), len(edges(second))) == (40, 5)
    assert len(nodes(first) | nodes(second)) == 90


def test_with_nothing_to_draw_it_says_why(exhibit):
    assert "Nothing is deployed here yet" in Part(exhibit.get("/graph"))
    assert "Nothing depends on anything" in Part(exhibit.put(release()).get("/graph"))
    assert "It needs nothing" in Part(exhibit.get("/releases/apps/web/graph"))
    exhibit.get("/sets/apps/web/graph", 404)
    exhibit.limit_to(Rights(frozenset()))
    assert "helmspoke-viewer" in Part(exhibit.get("/graph", 403))


def test_on_a_phone_the_centre_is_in_sight_and_the_edges_need_no_scrolling(exhibit, browser):
    exhibit.put(*(release(f"r{n}", spec=reads(f"r{n - 1}", "endpoint")) for n in range(1, 8)))

    browser.resize(PHONE).open(exhibit.url("/releases/apps/r4/graph"))

    for selector in (".centre", "#edges table"):
        box = browser.run(f"return document.querySelector('{selector}').getBoundingClientRect()")
        assert 0 <= box["left"] < box["right"] <= PHONE[0]
