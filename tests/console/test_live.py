"""Stale data never looks live: the hub, the console or the session ends under an open page."""

import contextlib
import socket
import time
from datetime import timedelta

import pytest
import time_machine
from yarl import URL

from helmspoke_cli.console.app import make_app
from helmspoke_cli.console.fleet import feed
from helmspoke_cli.console.fleet.leader import LeaderCheck
from helmspoke_cli.console.fleet.store import Store
from helmspoke_cli.console.server import answering
from helmspoke_cli.console.sign_in.local import LocalSignIn
from helmspoke_cli.console.web import audience
from helmspoke_core.api.kinds import HELM_RELEASE, LEASE, Key
from helmspoke_core.kube.client import connect
from tests.cli.hub_objects import release
from tests.console.serving import console_on, in_background
from tests.console.signing_in import (
    account_kubeconfig,
    bind,
    everything,
    running_provider,
    team_console,
)
from tests.faults.proxy import Proxy
from tests.harness import eventually


def looks_stale(browser, why):
    browser.sees("Not live", why, within=".banner").sees("Not live", within="#liveness")
    script = """
        const filters = (e) => e ? getComputedStyle(e).filter + filters(e.parentElement) : "";
        return filters(document.querySelector("main table"))"""
    return "grayscale" in browser.run(script)


def looks_live(browser):
    browser.sees("Live", within="#liveness.live")
    return not (browser.texts(".banner") or browser.texts("[data-stale]"))


def becomes(browser, words):
    """Wait for a page that replaces itself. A script that runs meanwhile has no result."""
    eventually(lambda: words in (browser.run("return document.body?.innerText") or ""))
    return browser


@contextlib.contextmanager
def serving_at(port, sign_in, hub, *releases):
    """A console with no cluster, which can be stopped and then started at the same port."""
    store = Store()
    for each in releases:
        store.put(HELM_RELEASE, each.body)
    with (
        socket.create_server(("127.0.0.1", port)) as listener,
        in_background(answering(make_app(store, sign_in, everything, hub=hub), listener)),
    ):
        yield URL.build(scheme="http", host="127.0.0.1", port=listener.getsockname()[1])


@pytest.mark.slow
def test_a_page_that_loses_its_console_says_so_and_never_takes_another_for_it(browser):
    first, second = LocalSignIn(None, "operator"), LocalSignIn(None, "operator")
    with serving_at(0, first, "staging", release("api")) as origin:
        browser.open(origin / "releases" % {"token": first.token}).sees("api")
        assert browser.address == str(origin / "releases"), "it is safe to share"
    assert looks_stale(browser, "This page has lost the console")

    with serving_at(origin.port, first, "staging", release("web")):
        assert looks_live(browser)
        assert "web" in browser.text() and "api" not in browser.text()

    # As when the next console's address is opened in another tab: all tabs share the cookie.
    browser.driver.add_cookie({"name": f"helmspoke-{origin.port}", "value": second._cookie})
    with serving_at(origin.port, second, "production", release("payments")):
        assert looks_live(becomes(browser, "payments"))
        assert "production" in browser.text("header")

    with serving_at(origin.port, first, "staging"):
        becomes(browser, "Open the console with its token")


@pytest.mark.slow
def test_a_page_whose_session_expires_shows_nothing_more_and_signs_in_again(browser, tmp_path):
    with running_provider() as provider, team_console(provider, tmp_path) as team:
        team.store.put(HELM_RELEASE, release("api").body)
        browser.open(f"{team.origin}/releases?q=api", live=False)
        browser.find("[name=sub]").send_keys("viewer@example.com")
        assert looks_live(browser.click("Authorize").sees("api"))

        with time_machine.travel(time.time() + timedelta(hours=9).total_seconds()):
            becomes(browser, "Your session has ended")
        assert "api" not in browser.text("body")

        browser.click("Sign in").find("[name=sub]").send_keys("viewer@example.com")
        assert looks_live(browser.click("Authorize").sees("api"))
        assert browser.address == f"{team.origin}/releases?q=api"


@pytest.mark.concurrent
def test_a_page_says_that_the_hub_is_lost_and_then_catches_up(fleet, browser, monkeypatch):
    """Its user may read one namespace, so the console must find that out and follow only it."""
    monkeypatch.setattr(feed, "PROBE_SECONDS", 0.1)
    fleet.hub.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "me"}})
    bind(fleet, "helmspoke-viewer", kind="ServiceAccount", name="me", namespace=fleet.namespace)
    for each, name in ((fleet, "kept"), (fleet, "deleted"), (fleet.new_namespace(), "foreign")):
        each.source("GitRepository", name, url="https://git.example/a")
    server = URL(fleet.hub.kubectl("config", "view", "-o", "jsonpath={..server}"))

    with contextlib.closing(Proxy(server.authority)) as network:
        kubeconfig = account_kubeconfig(fleet, "me", f"https://{network.address}")
        with console_on(kubeconfig) as console:
            browser.open(console.url("/sources")).sees("kept", "deleted")

            with network.cut():
                assert looks_stale(browser, "The console has lost the hub")
                fleet.hub.delete("GitRepository", "deleted")
                fleet.source("GitRepository", "added", url="https://git.example/a")
                assert "deleted" in browser.text()

            assert looks_live(browser)
            shown = browser.text()
            assert "added" in shown and "deleted" not in shown and "foreign" not in shown

            with monkeypatch.context() as patch, network.silent():
                patch.setattr(feed, "SILENCE_SECONDS", 0.2)
                assert looks_stale(browser, "does not answer")


@pytest.mark.concurrent
async def test_the_lease_of_an_uninstalled_hub_is_no_outage_while_another_leads(fleet):
    fleet.hub.create(LEASE.body(Key(fleet.namespace, "helmspoke-hub"), spec={}))
    async with connect(fleet.hub.kubeconfig) as kube:
        check = LeaderCheck(kube)
        assert (await check.problem(), check.is_blind) == (None, False)


@pytest.mark.slow
def test_a_page_with_no_room_for_its_stream_polls_until_there_is(exhibit, browser, monkeypatch):
    def try_again():
        browser.run("dispatchEvent(new Event('online'))")  # As its timer would, 10 s later.

    monkeypatch.setattr(audience, "MOST_STREAMS_OF_A_USER", 1)
    with exhibit.put(release("api")).http.get(exhibit.url("/events"), stream=True):
        browser.open(exhibit.url("/releases"), live=False).sees("Every 10 s", within="#liveness")
        exhibit.put(release("web"))
        try_again()

        browser.sees("web").sees("Every 10 s", within="#liveness")
        assert not browser.texts("[data-stale]")
    eventually(lambda: try_again() or browser.texts("#liveness.live"))


@pytest.mark.slow
def test_a_page_fetches_itself_when_a_countdown_ends_and_when_it_is_old(exhibit, browser):
    def is_fetched_after(script):
        browser.run(f"document.querySelector('main h1').textContent = 'outdated'; {script}")
        return browser.no_longer_sees("outdated")

    browser.open(exhibit.url("/clusters"))

    assert is_fetched_after("""document.body.insertAdjacentHTML("beforeend",
        '<time data-clock="until" datetime="2000-01-01T00:00:00Z">in 1s</time>')""")
    # A minute passes. The stream then gives a sign of life, so that it is not given up.
    assert is_fetched_after("""
        const listen = EventSource.prototype.addEventListener, now = window.Date.now;
        let passed = 0, beat;
        EventSource.prototype.addEventListener = function (name, hear) {
          if (name === "beat") beat = hear;
          listen.call(this, name, hear);
        };
        dispatchEvent(new Event("online"));
        window.Date.now = () => now() + passed;
        passed = 61_000;
        beat({ type: "beat" });""")


@pytest.mark.slow
def test_a_page_rests_longer_only_while_its_fetches_stay_slow(exhibit, browser):
    fetches = [50, 450, 50, 900, 800, 9000, 9000, 50]
    script = """
        const address = new URL("pace.js?unused", document.querySelector("script[src]").src);
        return import(address).then(({ restAfter }) => arguments[0].map(restAfter))"""

    rests = browser.open(exhibit.url("/clusters")).run(script, fetches)

    assert rests == [200, 200, 200, 200, 800, 800, 5000, 200]


def test_slow_pages_take_turns_at_half_of_the_servers_time_after_a_burst():
    viewers = audience.Audience()
    for _ in range(100):
        viewers.note_refresh(0.25)

    turns = [viewers.take_turn(now=100) for _ in range(7)]
    assert turns == pytest.approx([98, 98.5, 99, 99.5, 100, 100.5, 101], abs=0.01)
