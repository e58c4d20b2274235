"""What holds on every screen, in a real browser: safe, accessible, and usable on a phone."""

import html
from pathlib import Path

import pytest
from yarl import URL

from helmspoke_cli.console import pages
from tests.console.browser import PHONE
from tests.console.reading import Part
from tests.console.screens import AUDIT, MARKUP, SCREENS, show_fleet
from tests.harness import eventually

pytestmark = pytest.mark.slow

_SAFE = ("mishaps", "otherHosts", "markup")
_ACCESSIBLE = ("headings", "names", "ids", "contrast", "colourAlone")


@pytest.fixture(scope="module", autouse=True)
def _witness(driver):
    name = driver.install_addon(str(Path(__file__).with_name("witness")), temporary=True)
    yield
    driver.uninstall_addon(name)


def audit(browser, exhibit, screens, *checks):
    """Run checks of audit.js on each screen, and report all faults at once."""
    faults = []
    for screen in screens:
        browser.open(exhibit.url(screen), live=False)
        faults += [f"{screen.replace('mm', '')}: {fault}" for fault in browser.run(AUDIT, *checks)]
    assert not faults, "\n".join(faults)


def test_the_list_of_screens_has_every_page():
    shapes = {
        tuple(route.path.split("/"))
        for routes in pages.ROUTES
        for route in routes
        if route.method == "GET"
    }
    visited = [URL(screen).path.split("/") for screen in SCREENS]

    def fits(shape, path):
        pairs = zip(shape, path, strict=False)
        return len(shape) == len(path) and all(a == b or a.startswith("{") for a, b in pairs)

    assert {shape for shape in shapes if not any(fits(shape, path) for path in visited)} == set()


def test_every_screen_obeys_the_policy_and_is_accessible_in_light_and_dark(exhibit, browser):
    audit(browser, exhibit, show_fleet(exhibit), *_SAFE, *_ACCESSIBLE)


def test_every_screen_fits_a_phone_and_keeps_markup_as_text(exhibit, browser):
    screens = show_fleet(exhibit, awkward=True)
    served = [exhibit.get(screen) for screen in screens if "absent" not in screen]

    audit(browser.resize(PHONE), exhibit, screens, *_SAFE, "sideways")
    assert not any("<injected" in page for page in served)
    assert sum(MARKUP in html.unescape(page) for page in served) > len(served) / 2


def test_every_screen_says_that_it_loads_and_then_fills_in_by_itself(exhibit, browser):
    screens = show_fleet(exhibit)
    exhibit.store.loading = True

    for screen in screens:
        page = Part(exhibit.http.get(exhibit.url(screen)).text)
        assert "Loading the fleet" in page and "storefront" not in page, screen
    browser.open(exhibit.url("/sets/shop/storefront"), live=False).sees("fills in by itself")
    exhibit.store.loading = False
    browser.sees("storefront", "Waves")


def test_each_kind_of_fault_would_be_found(exhibit, browser):
    browser.open(exhibit.url("/"))
    flawed = f"""<h1 id="main">{MARKUP}</h1><button></button><a href="http://127.0.0.1:1/">a</a>
        <b class="state">b</b><i style="color: red">{"c" * 999}</i>"""
    browser.run("document.body.insertAdjacentHTML('beforeend', arguments[0])", flawed)
    browser.run("document.querySelector('body > i').style.color = 'silver'")
    checks = {*_SAFE, *_ACCESSIBLE, "sideways"}

    def all_are_found():
        assert {fault.partition(":")[0] for fault in browser.run(AUDIT, *checks)} == checks
        return True

    eventually(all_are_found)
