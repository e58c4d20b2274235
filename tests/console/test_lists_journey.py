"""The grid, the lists and the search, in a real browser on a real fleet."""

import shlex

import pytest
from selenium.webdriver import Keys

from helmspoke_core.api.names import RELEASE_LABEL
from tests.harness import chart_files, eventually

pytestmark = pytest.mark.concurrent


def test_an_operator_spots_skew_in_the_grid_and_finds_releases_clusters_and_sources(
    fleet, sets, console, browser
):
    sets.join("east", ring="canary")
    sets.join("west")
    chart = fleet.chart(chart_files(version="1.0.0"), via="http")
    chart.publish(chart_files(version="1.1.0"))
    web = sets.create("web", chart.spec(version="1.0.0"), chart)
    browser.open(console.url(f"/fleet?namespace={fleet.namespace}"))
    web.ready()
    browser.sees("All clusters 2", "Skew 0").sees("east Ready, 1.0.0", "west Ready, 1.0.0")

    # A new version reaches the canary, and waits there.
    rollout = sets.canary()
    rollout["waves"].append({"name": "prod", "clusterSelector": {}, "approval": "Manual"})
    web.patch(rollout=rollout, template={"spec": chart.spec(version="1.1.0")})
    browser.sees("Skew 1", "east Ready, 1.1.0").sees("not the usual version behind")
    browser.click("Skew").no_longer_sees("east", within="#grid").sees("west", within="#grid")
    browser.click("behind", within="#grid").sees("web-west", "echo 1.0.0", within="#heading")
    browser.sees("AwaitingApproval", "has not reached this release", within="#why")

    browser.click("Rollouts", within=".top").sees("1 of 2 updated", "prod 2 of 2")

    browser.click("Releases", within=".top").sees("web-east", "web-west")
    browser.find("#filter-q").send_keys("WEB")
    eventually(lambda: "q=WEB" in browser.address)
    browser.no_longer_sees("helmspoke get").press(" west").no_longer_sees("web-east")
    assert browser.run("return [document.activeElement.id, document.activeElement.value]") == [
        "filter-q",
        "WEB west",
    ]
    browser.open(browser.address).sees("web-west").no_longer_sees("web-east")

    browser.click("Clusters", within=".top").sees("east", "west", "Connected", "1 ready")
    browser.find("#filter-q").send_keys(f"{sets.label}=canary")
    browser.sees(f"helmspoke get clusters -l {sets.label}=canary")
    assert browser.texts("tbody th") == ["east"]
    _, *arguments = shlex.split(browser.text("#equal-command code"))
    printed = fleet.helmspoke(*arguments, "-o", "name").stdout
    assert printed.split() == ["targetcluster.helmspoke.io/east"]

    # The cluster leaves the set, and its release stays behind.
    browser.click("east", within="tbody").sees(f"{sets.label}=canary", within="#labels")
    sets.describe("east", {sets.label: None})
    browser.sees("web-east", "no longer selects this cluster", within="#orphans")
    browser.no_longer_sees(sets.label, within="#labels")

    browser.click("Sources", within=".top").sees("2 ready", "echo 1.0.0", "echo 1.1.0")
    browser.click("2 ready").sees("Releases that use it", "web-east", "Revisions in use")

    browser.press("/", "web", Keys.ENTER)
    eventually(lambda: "/search?q=web" in browser.address)
    browser.sees("Sets 1", "Releases 2")
    assert browser.texts("tbody th")[0] == f"{fleet.namespace}/web"

    # No hub takes these, so they cost only their creation.
    for number in range(51):
        fleet.release(f"app-{number:02}", "hub", chart, {"labels": {RELEASE_LABEL: "nobody"}})
    browser.click("Releases", within=".top").sees("All 53")
    browser.find("select[name=cluster] [value=hub]").click()
    browser.sees("of 51").click("Next").sees("app-50", "51 of 51").no_longer_sees("app-49")
