"""`helmspoke ui` as a program: where it listens, what it prints, and how it ends."""

import re
import signal
import socket

import pytest
from yarl import URL

from helmspoke_cli.console import listening
from helmspoke_cli.console.settings import ConsoleSettings, TeamSettings
from helmspoke_core.faults import UserError
from tests.console.serving import Console, console_on
from tests.console.signing_in import ui, unreachable_kubeconfig
from tests.harness import eventually

TEAM = TeamSettings(oidc_issuer="https://provider.example")


@pytest.mark.concurrent
@pytest.mark.parametrize(
    ("flags", "stop"), [([], signal.SIGINT), (["--no-open"], signal.SIGTERM)], ids=["open", "quiet"]
)
def test_the_first_line_is_the_address_and_a_signal_ends_it_quietly(fleet, tmp_path, flags, stop):
    (browser := tmp_path / "browser").write_text('#!/bin/sh\necho "$1" > "$0.opened"\n')
    browser.chmod(0o755)
    opened, hidden = tmp_path / "browser.opened", fleet.new_namespace()
    for each, name in ((fleet, "shown"), (hidden, "hidden")):
        each.source("GitRepository", name, url="https://git.example/a")
    env = fleet.hub.env | {"BROWSER": str(browser), "HELMSPOKE_KUBECONFIG": "meant for a hub"}

    with ui("--listen", "127.0.0.1:0", "-n", fleet.namespace, *flags, env=env) as process:
        address = process.stdout.readline()
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{43}\n", address)
        console = Console(address.strip())
        page = eventually(lambda: "shown" in (html := console.get("/sources")) and html)
        assert "/hidden" not in page and console.token not in page
        if not flags:
            eventually(lambda: opened.exists() and opened.read_text() == address)
        with console.http.get(console.url("/events"), stream=True):
            process.send_signal(stop)
            assert process.wait() == 0
        assert process.stdout.read().count("\n") == 1, "only the hint follows the address"
    assert opened.exists() != bool(flags)


@pytest.mark.concurrent
def test_a_cluster_that_is_no_hub_is_an_error(fleet):
    with pytest.raises(UserError, match="is not a hub: choose"), console_on(fleet.east.kubeconfig):
        pass


def test_a_bad_kubeconfig_a_bad_namespace_and_a_hub_that_is_away_are_errors(tmp_path):
    with unreachable_kubeconfig(tmp_path) as away:
        for kubeconfig, settings, words in (
            (tmp_path / "missing", {}, "cannot use the kubeconfig"),
            (away, {"context": "other"}, "cannot use the kubeconfig.*other"),
            (away, {"namespaces": ("a/b",)}, "is not a Kubernetes name"),
            (away, {}, "did not answer"),
        ):
            with pytest.raises(UserError, match=words), console_on(kubeconfig, **settings):
                pass


def test_a_taken_port_is_an_error_if_it_was_chosen_and_else_a_free_one_is_used(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken = other.getsockname()[1]
        with pytest.raises(UserError, match="Another program has that port"):
            listening.listen(ConsoleSettings(listen=f"127.0.0.1:{taken}"))
        monkeypatch.setattr(listening, "USUAL_PORT", taken)
        with listening.listen(ConsoleSettings()) as listener:
            assert listener.getsockname()[1] != taken


@pytest.mark.parametrize(
    ("listen", "chosen"),
    [("", ("127.0.0.1", 4356)), ("localhost:0", ("127.0.0.1", 0)), ("[::1]:80", ("::1", 80))],
)
def test_it_listens_on_loopback(listen, chosen):
    assert listening.chosen_address(ConsoleSettings(listen=listen)) == chosen


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        *(
            ({"listen": listen}, "sign users in with OIDC")
            for listen in ("0.0.0.0:1", ":1", "[::]:1", "192.0.2.1:1", "console.example:1")
        ),
        ({"listen": "4356"}, "must be HOST:PORT, such as 127.0.0.1:"),
        ({"listen": ":1", "team": TEAM}, "needs --public-url"),
        ({"team": TeamSettings(oidc_client_id="console")}, "need --oidc-issuer"),
    ],
)
def test_only_a_console_with_oidc_may_listen_beyond_this_machine(settings, words):
    with pytest.raises(UserError, match=words):
        listening.chosen_address(ConsoleSettings(**settings))


def test_the_public_url_is_an_https_origin():
    def public(url):
        return listening.public_url(TeamSettings(public_url=url), None)

    assert str(public("https://Console.example:443/")) == "https://console.example"
    assert public("http://localhost:8080") == URL("http://localhost:8080")
    for url in ("http://console.example", "https://a.example/console", "a.example", "https://[a"):
        with pytest.raises(UserError, match="must be https://"):
            public(url)
