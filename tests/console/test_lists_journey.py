"""The grid, the lists and the search, in a real browser on a real fleet."""

import shlex

import pytest
from selenium.webdriver import Keys

from tests.harness import eventually

pytestmark = pytest.mark.concurrent


def test_an_operator_spots_skew_in_the_grid_and_finds_releases_clusters_and_sources(
    fleet, sets, console, browser
):
    sets.join("east", ring="canary")
    sets.join("west")
    rollout = sets.canary()
    rollout["waves"].append({"name": "prod", "clusterSelector": {}, "approval": "Manual"})
    web = sets.create("web", {"values": {"colour": "red"}}).ready()
    browser.open(console.url(f"/fleet?namespace={fleet.namespace}"))
    browser.sees("All clusters 2", "Skew 0").sees("east", "west", "Ready", within="#grid")

    web.patch(rollout=rollout, template={"spec": {"values": {"colour": "blue"}}})
    web.wait("AwaitingApproval")
    browser.sees("Skew 1").sees("behind", within="[id='cluster:west']")
    browser.click("Skew").no_longer_sees("east", within="#grid").sees("west", within="#grid")
    assert browser.find("#grid .cell.behind").get_attribute("href").endswith("/web-west")

    browser.click("Rollouts", within=".top").sees("1 of 2 updated", "Wave prod waits for approval")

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
    assert fleet.helmspoke(*arguments, "-o", "name").split() == ["targetcluster.helmspoke.io/east"]

    browser.click("Sources", within=".top").sees("2 ready", "× 2")  # noqa: RUF001
    browser.click("2 ready").sees("Releases that use it", "web-east", "Revisions in use")

    browser.press("/", "web", Keys.ENTER).sees("Sets 1", "Releases 2")
    assert browser.texts("tbody th")[0] == f"{fleet.namespace}/web"
