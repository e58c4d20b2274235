"""What every page has, in a real browser: the keyboard, the theme, the clock and copying."""

from datetime import UTC, datetime, timedelta

import pytest
from selenium.webdriver import Keys
from yarl import URL

from helmspoke_cli.console.fleet.tones import Tone
from tests.cli.hub_objects import release
from tests.harness import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def page(exhibit, browser):
    exhibit.put(release("api"), release("web", "UpgradeFailed"), release("worker"))
    return browser.open(exhibit.url("/releases"))


def focused(browser):
    return browser.run("const e = document.activeElement; return e.id || e.ariaLabel || e.href")


def add(browser, markup):
    """Put something in the page, outside the part that is kept live."""
    browser.run("document.body.insertAdjacentHTML('beforeend', arguments[0])", markup)


def test_the_first_tab_stop_skips_to_the_content(page):
    page.press(Keys.TAB).sees("Skip to the content", within=":focus").press(Keys.ENTER)

    assert focused(page) == "main"


def test_j_and_k_move_between_rows_and_enter_opens_one(page):
    rows = page.run("return [...document.querySelectorAll('tbody th a')].map(a => a.href)")

    assert [focused(page.press(key)) for key in "jjjjk"] == [rows[i] for i in (0, 1, 2, 2, 1)]
    page.press(Keys.ENTER)
    eventually(lambda: page.address == rows[1])


def test_g_and_a_key_go_to_a_screen_but_not_while_typing(page):
    page.press("/", "gc")
    assert page.find("#find").get_property("value") == "gc"

    page.press(Keys.ESCAPE, "gf")
    eventually(lambda: URL(page.address).path == "/fleet")


def test_the_help_lists_the_key_of_each_screen_and_escape_closes_it_and_the_menu(page):
    keys = page.run("return [...document.querySelectorAll('[data-key]')].map(a => a.dataset.key)")

    page.press("?").sees(*(f"g {key}" for key in keys), within="#keys")
    page.press(Keys.ESCAPE).no_longer_sees("Keyboard", within="#keys")

    page.find(".menu summary").click()
    page.sees("Signed in as operator", within=".menu > div")
    page.press(Keys.ESCAPE).no_longer_sees("Signed in", within=".menu > div")
    assert focused(page) == "Signed in as operator"


def test_the_theme_is_remembered(page):
    def background():
        return page.run("return getComputedStyle(document.body).backgroundColor")

    at_first = background()
    page.find("#theme").click()
    chosen = background()
    page.driver.refresh()

    assert at_first != chosen == background()
    page.find("#theme").click()
    assert background() == at_first


def test_each_state_has_a_shape_of_its_own(page):
    add(page, "".join(f'<b class="state {tone}">{tone}</b>' for tone in Tone))
    shapes = page.run(
        "return [...document.querySelectorAll('body > b')]"
        ".map(b => getComputedStyle(b, '::before').maskImage.split('\"')[1])"
    )
    drawings = page.run(
        "return Promise.all(arguments[0].map(a => fetch(a).then(r => r.ok && r.text())))", shapes
    )

    assert all(drawings)
    assert len(set(drawings)) == len(Tone)


def test_times_tick_by_the_consoles_clock_if_the_devices_is_wrong(page):
    now = datetime.now(UTC)
    for clock, minutes in (("ago", -5 * 60 - 30), ("until", 30)):
        at = (now + timedelta(minutes=minutes)).isoformat()
        add(page, f'<time id="{clock}" data-clock="{clock}" datetime="{at}"></time>')
    page.sees("5h ago", within="#ago").sees("in 2", "m ", within="#until")

    page.run("const now = window.Date.now; window.Date.now = () => now() + 3 * 86400e3")
    page.sees("3d ago", within="#ago").sees("now", within="#until")

    page.run("document.dispatchEvent(new Event('visibilitychange'))")  # As after a night's sleep.
    page.sees("5h ago", within="#ago").sees("in 2", "m ", within="#until")


def test_the_button_of_one_action_never_becomes_that_of_another(exhibit, browser):
    page = browser.open(exhibit.put(release("web")).url("/releases/apps/web"))
    page.sees("Live", within="#liveness.live")
    page.run("window.first = document.querySelector('[data-ask][href$=reconcile]')")

    exhibit.put(release("web", spec={"suspend": True}))
    page.sees("Resume", within=".buttons")

    assert page.run("return [first.textContent, first.isConnected]") == ["Reconcile", False]


def test_a_command_can_be_copied(page):
    add(page, '<p id="copy"><code>helmspoke get</code><button data-copy>Copy</button></p>')
    page.run("window.setTimeout = () => 0")  # "Copied" would last only a moment.

    page.click("Copy", within="#copy").sees("Copied", within="#copy")
    page.find("#find").send_keys(Keys.CONTROL, "v")

    assert page.find("#find").get_property("value") == "helmspoke get"
