"""The slow parts of a page, in the browser. The test ends each pause itself."""

import pytest

from tests.harness import eventually

pytestmark = pytest.mark.slow

ADD_PART = """
const realTimeout = setTimeout.bind(window);
window.pauses = [];
window.setTimeout = (work, pause) => {
  if (new Error().stack.includes("deferred.js")) return pauses.push({ work, pause });
  return realTimeout(work, pause);
};
window.loads = 0;
const box = (window.box = document.createElement("div"));
box.id = "box";
box.append(document.createElement("div"));
box.firstChild.dataset.load = "/none";
box.addEventListener("loaded", () => window.loads++);
document.body.append(box);
"""
CHANGE_OFTEN = """
for (let times = 0; times < 20; times++) {
  box.dataset.renew = Number(box.dataset.renew ?? 0) + 1;
  document.dispatchEvent(new Event("refreshed"));
}
"""


def test_a_part_is_renewed_once_for_many_changes_and_ever_less_often(exhibit, browser):
    def loaded(times):
        eventually(lambda: browser.run("return window.loads") == times)

    browser.open(exhibit.url("/clusters")).run(ADD_PART + CHANGE_OFTEN)
    loaded(1)
    browser.run("pauses.at(-1).work()")
    loaded(2)
    browser.run(CHANGE_OFTEN)
    assert browser.run("return box.firstChild.hasAttribute('data-outdated')")
    browser.run("pauses.at(-1).work()")
    loaded(3)

    assert browser.run("return pauses.map((each) => each.pause)") == [500, 1000]
    assert not browser.run("return box.firstChild.hasAttribute('data-outdated')")


def test_a_part_that_fails_says_so_and_can_be_tried_again(exhibit, browser):
    browser.open(exhibit.url("/clusters")).run(
        ADD_PART + "document.dispatchEvent(new Event('refreshed'))"
    )
    browser.sees("There is no such page", within="#box h2").click("Try again", within="#box")

    eventually(lambda: browser.run("return window.loads") == 2)
    assert browser.run("return box.contains(document.activeElement)")
